// The columns of each table.

import { h, patch } from "./dom.js";
import { badge, link, notice, toneOfStatus } from "./parts.js";
import { RECORDS } from "./records.js";
import { pagedTable } from "./table.js";

function reasonFor(item) {
  return item.detail ? h("p.note", String(item.detail)) : null;
}

const viaColumn = ["Found on", (item) => item.via && link(item.via)];
const verdictColumn = ["Verdict", (item) => badge(item.verdict), "narrow"];
const explainedColumn = ["URL", (item) => [link(item.url), reasonFor(item)]];

export const LAYOUTS = {
  records: RECORDS,
  errors: {
    title: "Failed URLs",
    nothing: ["No failed URLs", "A URL appears here once its retries are used up."],
    columns: [
      [
        "Status",
        (item) => (item.status >= 100 ? badge(item.status, toneOfStatus(item.status)) : badge("error", "bad")),
        "narrow",
      ],
      explainedColumn,
      viaColumn,
    ],
  },
  skipped: {
    title: "Skipped URLs",
    nothing: ["No skipped URLs", "The run took every URL that it met."],
    columns: [verdictColumn, explainedColumn, viaColumn],
  },
  trial: {
    title: "Links",
    nothing: ["No links", "The page links to nothing."],
    columns: [verdictColumn, explainedColumn],
  },
};

/** A `pagedTable` whose pages may have a `note` on what the run did not keep. */
export function notedTable(layout, read, tools) {
  const note = h("div", { hidden: true });
  async function readPage(cursor) {
    const page = await read(cursor);
    patch(note, page.note && notice("warn", page.note));
    note.hidden = !page.note;
    return page;
  }
  const table = pagedTable(layout, readPage, tools);
  return { ...table, element: h("div.stack", note, table.element) };
}

/** What each tab's label counts: the rows that it opens with. */
export function tabCounts(summary, errors) {
  const { changes } = summary;
  return {
    records: summary.records,
    changes: changes.new + changes.changed + changes.gone + changes.unknown,
    links: summary.broken_links + summary.unverified_links,
    errors,
    queue: summary.queued,
  };
}
