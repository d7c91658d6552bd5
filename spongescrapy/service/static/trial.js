// Trying a job on one page.

import { action, outputArea, textField } from "./action.js";
import { fill, h } from "./dom.js";
import { count, countOf, shorten } from "./format.js";
import { prose } from "./keys.js";
import { LAYOUTS } from "./layouts.js";
import { badge, card, link, loading, notice, toneOfStatus } from "./parts.js";
import { pagedTable, readerOf } from "./table.js";

const COMMON_FIELDS = ["id", "type", "url", "change", "run", "fetched_at", "extractor"];
const MOST_COLUMNS = 12;

/** Scraped items as the table that they will be. */
function itemsLayout(items) {
  const names = [...new Set(items.flatMap(Object.keys))].filter((name) => !COMMON_FIELDS.includes(name));
  const cell = (value) =>
    value == null
      ? h("span.note", "no match")
      : shorten(typeof value === "string" ? value : JSON.stringify(value), 200);
  const columns = names.map((name) => [name, (item) => cell(item[name])]);
  return columns.length <= MOST_COLUMNS ? { title: "Records", columns } : LAYOUTS.records;
}

function trialResult({ url, status, records, links, notes, error }) {
  const followed = links.filter((each) => each.verdict === "follow").length;
  const gist = `${countOf(records.length, "record")}. It would follow ${count(followed)} of ${countOf(links.length, "link")}.`;
  const areItems = records.length > 0 && records.every((record) => record.type === "item");
  const recordTable = pagedTable(areItems ? itemsLayout(records) : LAYOUTS.records, readerOf(records));
  recordTable.element.classList.toggle("scraped", areItems);
  return [
    h("div.row", status && badge(status, toneOfStatus(status)), link(url), !error && h("span.note", gist)),
    error && notice("bad", `The page gave nothing: ${error}.`),
    notes.map((note) => notice("warn", h("span", prose(note)))),
    !error && [recordTable.element, pagedTable(LAYOUTS.trial, readerOf(links)).element],
  ];
}

/** `tryPage` takes a URL, which may be empty. Call `noteEdit` when the job changes. */
export function trialCard(tryPage) {
  const output = outputArea();
  const outdated = h("p.note", { hidden: true }, "The job has been edited since this try. Press Try again.");
  const url = textField("Page to try", { placeholder: "URL, or the first seed", inputmode: "url" });
  const onsubmit = action(output, async () => {
    outdated.hidden = true;
    fill(output, loading("Fetching the page…"));
    return trialResult(await tryPage(url.value.trim()));
  });
  const form = h("form.row", { onsubmit }, url, h("button", "Try"));
  const element = card("Try it on one page", h("div.stack", form, outdated, output));
  return { element, noteEdit: () => (outdated.hidden = !output.hasChildNodes()) };
}
