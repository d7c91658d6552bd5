// The tables of the job page, each with its filters.

import { action, confirmed, dropdown, outputArea, textField } from "./action.js";
import { address, call } from "./api.js";
import { h } from "./dom.js";
import { countOf, size } from "./format.js";
import { LAYOUTS } from "./layouts.js";
import { notice } from "./parts.js";
import { PAGE_SIZE, pagedTable } from "./table.js";

/** `fields` maps the name of each query parameter to its control. */
function filteredTable(layout, path, fields = {}, ...buttons) {
  const values = () => Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.value.trim()]));
  const unfiltered = JSON.stringify(values());
  let applied = values();
  const read = async (after) => ({
    ...(await call("GET", path, { ...applied, after, limit: PAGE_SIZE })),
    isFiltered: JSON.stringify(applied) !== unfiltered,
  });
  const apply = (event) => {
    event.preventDefault();
    applied = values();
    table.restart();
  };
  const onchange = (event) => event.target.matches("select") && apply(event);
  const controls = Object.values(fields);
  const form = h(
    "form.row.grow",
    { onsubmit: apply, onchange },
    controls,
    h("button", controls.some((control) => control.matches("input")) ? "Apply" : "Refresh"),
    buttons,
  );
  const table = pagedTable(layout, read, [form]);
  return { ...table, values };
}

function queueTable(id) {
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
    LAYOUTS.queue,
    path,
    fields,
    h("button.danger", { type: "button", onclick: drop }, "Drop…"),
  );
  return h("div.stack", output, table.element);
}

function filesTable(run) {
  const download = ({ path }) => {
    const href = address(`${run}/files/${path.split("/").map(encodeURIComponent).join("/")}`);
    return h("a.url", { href, download: "" }, path);
  };
  const layout = {
    title: "Files",
    nothing: ["No files yet", "What the job's writers make appears here."],
    columns: [
      ["File", download],
      ["Size", (file) => size(file.size), "number"],
    ],
  };
  const report = h("a.button", { href: address(`${run}/report`), download: "" }, "Download this run as a report");
  return filteredTable(layout, `${run}/files`, {}, report).element;
}

/** The kind of which there are some comes first. */
function findingsOf(summary) {
  const kinds = [
    ["broken_link", "Broken"],
    ["unverified_link", "Could not be tested"],
    ["link_warning", "Warnings"],
  ];
  const hasNone = ([type]) => !summary[`${type}s`];
  return kinds.sort((a, b) => hasNone(a) - hasNone(b));
}

/** `shownRun()` gives the summary of the run that is shown. */
export function tablePanels(id, shownRun) {
  const runPath = () => `jobs/${id}/runs/${shownRun().run}`;
  const changes = [
    ["", "All changes"],
    ["new", "New"],
    ["changed", "Changed"],
    ["gone", "Gone"],
  ];
  const panel = (name, route, fields = () => ({})) => ({
    title: LAYOUTS[name].title,
    build: () => filteredTable(LAYOUTS[name], `${runPath()}/${route}`, fields()).element,
  });
  return {
    records: panel("records", "records", () => ({
      type: textField("Record type", { placeholder: "Type, such as page or item" }),
    })),
    changes: panel("changes", "changes", () => ({ change: dropdown("Kind of change", changes) })),
    links: panel("links", "records", () => ({ type: dropdown("Kind of finding", findingsOf(shownRun())) })),
    errors: panel("errors", "errors"),
    queue: { title: LAYOUTS.queue.title, build: () => queueTable(id) },
    files: { title: "Files", build: () => filesTable(runPath()) },
  };
}
