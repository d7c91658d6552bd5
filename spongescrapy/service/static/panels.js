// The tables of the job page, each with its filters.

import { textField } from "./action.js";
import { address } from "./api.js";
import { changesPanel, errorsPanel, linksPanel } from "./audit.js";
import { h } from "./dom.js";
import { filteredTable } from "./filters.js";
import { size } from "./format.js";
import { queueTable } from "./queue.js";
import { RECORDS } from "./records.js";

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

/** `shownRun()` gives the summary of the run that is shown. */
export function tablePanels(id, shownRun) {
  const runPath = () => `jobs/${id}/runs/${shownRun().run}`;
  const types = () => ({ type: textField("Record type", { placeholder: "Type, such as page or item" }) });
  return {
    records: { title: "Records", build: () => filteredTable(RECORDS, `${runPath()}/records`, types()).element },
    changes: { title: "Changes", build: () => changesPanel(runPath(), shownRun()) },
    links: { title: "Broken links", build: () => linksPanel(runPath(), shownRun()) },
    errors: { title: "Failed URLs", build: () => errorsPanel(runPath(), shownRun()) },
    queue: { title: "Queue", build: () => queueTable(id) },
    files: { title: "Files", build: () => filesTable(runPath()) },
  };
}
