// Trying a job on one page.

import { action, outputArea, textField } from "./action.js";
import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { count, countOf } from "./format.js";
import { LAYOUTS } from "./layouts.js";
import { badge, card, link, loading, notice, toneOfStatus } from "./parts.js";
import { pagedTable, readerOf } from "./table.js";

function trialResult({ url, status, records, links, notes, error }) {
  const followed = links.filter((each) => each.verdict === "follow").length;
  const gist = `${countOf(records.length, "record")}. It would follow ${count(followed)} of ${countOf(links.length, "link")}.`;
  const recordTable = pagedTable(LAYOUTS.records, readerOf(records));
  return [
    h("div.row", status && badge(status, toneOfStatus(status)), link(url), !error && h("span.note", gist)),
    error && notice("bad", `The page gave nothing: ${error}.`),
    notes.map((note) => notice("warn", note)),
    !error && [recordTable.element, pagedTable(LAYOUTS.trial, readerOf(links)).element],
  ];
}

export function trialCard(readJob) {
  const output = outputArea();
  const url = textField("Page to try", { placeholder: "URL, or the first seed", inputmode: "url" });
  const onsubmit = action(output, async () => {
    fill(output, loading("Fetching the page…"));
    return trialResult(await call("POST", "try", { url: url.value.trim() }, readJob()));
  });
  return card("Try it on one page", h("div.stack", h("form.row", { onsubmit }, url, h("button", "Try")), output));
}
