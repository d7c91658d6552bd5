// The job page's tables of what a run found wrong or changed.

import { address, call } from "./api.js";
import { changesView } from "./diffs.js";
import { h } from "./dom.js";
import { findingsView } from "./findings.js";
import { LAYOUTS, notedTable } from "./layouts.js";
import { PAGE_SIZE } from "./table.js";

const NO_TEXT = /^The job keeps no text|^What differs is in none/;

function reader(path, always) {
  return (query, after) => call("GET", path, { ...always, ...query, after, limit: PAGE_SIZE });
}

export function linksPanel(runPath, summary) {
  const csv = h("a.button", { href: address(`${runPath}/links.csv`), download: "" }, "Download CSV");
  return findingsView(summary, reader(`${runPath}/links`), csv);
}

/** `textOffer` is shown once an edit turns up that the job kept no text of. */
export function changesPanel(runPath, summary, textOffer) {
  const [read, offer] = [reader(`${runPath}/changes`, { details: true }), h("div", { hidden: true }, textOffer)];
  async function readPage(query, after) {
    const page = await read(query, after);
    if (textOffer && page.items.some(({ notes }) => notes.some((note) => NO_TEXT.test(note)))) offer.hidden = false;
    return page;
  }
  return h("div.stack", offer, changesView(summary, readPage));
}

export function errorsPanel(runPath) {
  const read = reader(`${runPath}/errors`, { details: true });
  const refresh = h("button", { type: "button", onclick: () => table.restart() }, "Refresh");
  const table = notedTable(LAYOUTS.errors, (after) => read({}, after), [refresh]);
  return table.element;
}
