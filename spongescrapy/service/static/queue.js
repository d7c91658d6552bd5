// The URLs that wait, and dropping them.

import { action, confirmed, outputArea, textField } from "./action.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { filteredTable } from "./filters.js";
import { count, countOf } from "./format.js";
import { link, notice } from "./parts.js";

const LAYOUT = {
  title: "Queue",
  nothing: ["No queued URLs", "URLs that wait to be fetched appear here."],
  columns: [
    ["URL", (item) => link(item.url)],
    ["Depth", (item) => count(item.depth), "number"],
    ["Found on", (item) => item.via && link(item.via)],
  ],
};

export function queueTable(id) {
  const [path, output] = [`jobs/${id}/queue`, outputArea()];
  const drop = action(output, async () => {
    const filters = table.values();
    const which = [filters.host && `on ${filters.host}`, filters.pattern && `that match ${filters.pattern}`].filter(
      Boolean,
    );
    if (!which.length) return notice("warn", "Give a host or a pattern to say which URLs to drop.");
    if (!(await confirmed(`Drop the queued URLs ${which.join(" ")}?`, "This run will not fetch them.", "Drop")))
      return null;
    const { dropped, finished } = await call("DELETE", path, filters);
    table.restart();
    return notice("good", `Dropped ${countOf(dropped, "URL")}${finished ? "" : " so far, and the service goes on"}.`);
  });
  const fields = {
    host: textField("Host", { placeholder: "Host" }),
    pattern: textField("Pattern", { placeholder: "Regular expression" }),
  };
  const table = filteredTable(
    LAYOUT,
    path,
    fields,
    h("button.danger", { type: "button", onclick: drop }, "Drop…"),
  );
  return h("div.stack", output, table.element);
}
