// The tabs of the job page that show a run, and which of them a job has.

import { textField } from "./action.js";
import { changesPanel, errorsPanel, linksPanel } from "./audit.js";
import { h } from "./dom.js";
import { filesPanel } from "./files.js";
import { filteredTable } from "./filters.js";
import { link } from "./parts.js";
import { queueTable } from "./queue.js";
import { recordLayout, recordSearchField } from "./records.js";
import { seedsPanel } from "./seeds.js";

/** `view.recordUrl` narrows it to one page's records. */
function recordsPanel(runPath, summary, job, view) {
  const url = view.recordUrl;
  const texts = job.extractors.filter(({ type }) => type === "text" || type === "chunks");
  const isPlain = !texts.some(({ type, format }) => (format ?? (type === "chunks" && "markdown")) === "markdown");
  const layout = recordLayout({ isPlain, onWhy: view.askWhy, isOpen: Boolean(url) });
  const leavesOut = summary.run > 1 && job.recrawl.emit !== "all" && summary.changes.unchanged + summary.not_due > 0;
  const note = leavesOut && h("p.note", "This run left out pages that stayed as they were. The download has them all.");
  if (url) {
    const all = h("button", { type: "button", onclick: () => view.showRecords(null) }, "Show all records");
    const table = filteredTable(
      { ...layout, nothing: ["This run gave no record of the page"] },
      `${runPath}/records`,
      { url: h("input", { type: "hidden", value: url }) },
      all,
    );
    return h("div.stack", h("p", "The records of ", link(url)), note, table.element);
  }
  const type = textField("Record type", { placeholder: "Type, such as page", class: "grow short" });
  const table = filteredTable({ ...layout, verb: "Search" }, `${runPath}/records`, { q: recordSearchField(), type });
  return h("div.stack", note, table.element);
}

/** `view` has `summary()` of the run that is shown, `job()` in its stored form, and the ways between why and records. */
export function runPanels(id, view) {
  const panel = (title, build) => ({
    title,
    build: () => build(`jobs/${id}/runs/${view.summary().run}`, view.summary()),
  });
  return {
    records: panel("Records", (path, summary) => recordsPanel(path, summary, view.job(), view)),
    links: panel("Broken links", linksPanel),
    changes: panel("Changes", changesPanel),
    errors: panel("Failed URLs", errorsPanel),
    seeds: panel("Seeds", seedsPanel),
    queue: panel("Queue", () => queueTable(id)),
    files: panel("Files", (path) => filesPanel(path, view.job())),
  };
}

/** The names of the tabs that mean nothing for this job and run. */
export function needlessTabs({ job, status, start_urls }, summary) {
  const hasFindings = summary?.broken_links || summary?.unverified_links || summary?.link_warnings;
  const needless = {
    links: !job.check_links && !summary?.link_check && !hasFindings,
    changes: !(status?.run > 1),
    seeds: start_urls.length < 2 && !job.seeds_file,
    queue: summary?.run !== status?.run,
  };
  return Object.keys(needless).filter((name) => needless[name]);
}

/** The tab that holds what the job is for. */
export function resultTab({ job }) {
  return job.check_links && job.extractors.every(({ type }) => type === "page") ? "links" : "records";
}
