// The tabs of the job page that show a run, and which of them a job has.

import { action, outputArea, textField } from "./action.js";
import { call } from "./api.js";
import { changesPanel, errorsPanel, linksPanel } from "./audit.js";
import { h } from "./dom.js";
import { filesPanel } from "./files.js";
import { filteredTable } from "./filters.js";
import { link, notice } from "./parts.js";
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
  const isSearched = view.isLatest() && job.enhancers.every(({ type }) => type === "dedup");
  const where = isSearched ? "A search finds them too, and the download has them all." : "The download has them all.";
  const note = leavesOut && h("p.note", `This run left out pages that stayed as they were. ${where}`);
  if (url) {
    const all = h("button", { type: "button", onclick: () => view.showRecords(null) }, "Show all records");
    const table = filteredTable(
      { ...layout, nothing: ["This run gave no record of the page"] },
      `${runPath}/records`,
      { url: h("input", { type: "hidden", value: url }) },
      all,
    );
    return h("div.stack", h("p", "The records of ", link(url)), !isSearched && note, table.element);
  }
  const type = textField("Record type", { placeholder: "Type, such as page", class: "grow short" });
  const table = filteredTable({ ...layout, verb: "Search" }, `${runPath}/records`, { q: recordSearchField(), type });
  return h("div.stack", note, table.element);
}

/** For a job that keeps no text: a notice with a button that makes it keep some. */
function textOffer(id, view) {
  const output = outputArea();
  const onclick = action(output, async () => {
    const { job, revision } = await call("GET", `jobs/${id}/source`);
    const extractors = [...(job.extractors ?? view.job().extractors), { type: "text", format: "markdown" }];
    view.onJob(await call("PUT", `jobs/${id}`, { revision, run: true }, JSON.stringify({ ...job, extractors })));
  });
  const words =
    "To see which words change, the job must keep each page's text. The next run then fetches it, and lists every " +
    "page as changed. The runs after that show the edits.";
  const button = h("button", { type: "button", onclick }, "Keep the text and run");
  const keepsText = view.job().extractors.some(({ type }) => type === "text" || type === "chunks");
  return !keepsText && h("div.stack", notice("plain", h("div", words), button), output);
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
    changes: panel("Changes", (path, summary) => changesPanel(path, summary, textOffer(id, view))),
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
