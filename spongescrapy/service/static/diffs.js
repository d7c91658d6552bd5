// A run's changes, with the words that each page lost and gained. The job page and the report share it.

import { dropdown } from "./action.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { notedTable } from "./layouts.js";
import { badge, link } from "./parts.js";

const TAGS = { "-": "del", "+": "ins" };
const KINDS = { new: "New", changed: "Changed", gone: "Gone", unknown: "Unknown" };

function editLines({ field, parts }) {
  if (parts.some(([sign]) => sign === "=")) {
    const words = parts.map(([sign, text]) => (sign === "=" ? text : h(TAGS[sign], text)));
    return h("p", h("span.field", `~ ${field}: `), h("bdi", words));
  }
  return parts.map(([sign, text]) => h(TAGS[sign], h("span.field", `${sign} ${field}: `), h("bdi", text)));
}

function whatChanged({ url, change, detail, moved_to, edits, notes }) {
  const standing = change === "unknown" && (detail ? ". Its last records stand." : "Its last records stand.");
  return [
    link(url),
    (detail || standing) && h("p.note.cause", detail, moved_to && [" to ", link(moved_to)], standing),
    edits.length > 0 && h("div.diff", { tabindex: 0, role: "group", "aria-label": "Edits" }, edits.map(editLines)),
    notes.map((note) => h("p.note", note)),
  ];
}

const CHANGES = {
  title: "Changes",
  columns: [
    ["Change", (item) => badge(item.change), "narrow"],
    ["Page", whatChanged],
  ],
};

/** `read({change}, cursor)` answers as the API's `changes` does with `details`. */
export function changesView(summary, read) {
  const kinds = Object.entries(KINDS).map(([kind, words]) => [kind, `${words} (${count(summary.changes[kind])})`]);
  const change = dropdown("Kind of change", [["", "All changes"], ...kinds], () => table.restart());
  const isWhole = summary.outcome === "finished" && !summary.not_due;
  const nothing = isWhole
    ? ["No changes", "No page is new, changed or gone since the run before."]
    : ["No changes among the pages read", "Pages that the run has not read may have changed."];
  const readPage = async (cursor) => ({ ...(await read({ change: change.value }, cursor)), isFiltered: !!change.value });
  const refresh = !summary.outcome && h("button", { type: "button", onclick: () => table.restart() }, "Refresh");
  const table = notedTable({ ...CHANGES, nothing }, readPage, [change, refresh]);
  return table.element;
}
