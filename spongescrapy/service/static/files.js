// A run's files, each with what it is.

import { address } from "./api.js";
import { h } from "./dom.js";
import { filteredTable } from "./filters.js";
import { size } from "./format.js";

const OWN_FILES = [
  [/^crawl\.log$/, "A line for each URL that was asked for, with its time and status."],
  [/^changes\.jsonl$/, "The pages that are new, changed or gone since the run before."],
  [/^summary\.json$/, "The run's figures and its outcome."],
  [/^seeds\.jsonl$/, "How each start URL answered, and how many pages it led to."],
  [/^report\.html$/, "The run as one page that opens with no service."],
  [/^warc\/.*\.warc\.gz$/, "A part of the archive. It may need the earlier parts to replay: the WACZ has them all."],
  [/^warc\/.*\.open$/, "A part of the archive that is still being written."],
  [/^warc\/.*\.cdxj$/, "The index of the WARC file of the same name, for replay tools."],
];
const WRITERS_FILES = {
  jsonl: "The records that this run gave, as one JSON object a line.",
  csv: "The records that this run gave, as a table.",
  urls: "The URL of each page that gave records in this run.",
  print: "The records that this run gave, as plain text.",
  files: "A page or document, as the server sent it.",
};
const DEFAULT_PATHS = { jsonl: "records.jsonl", csv: "records.csv", urls: "urls.txt", files: "files" };
const OTHER_OUTPUTS = {
  markdown: "a folder of Markdown files",
  index: "a full-text index for `sponge search`",
  mirror: "a copy of the site that opens from disk",
};

function meaningOf(path, writers) {
  const placeOf = (writer) => (writer.path ?? DEFAULT_PATHS[writer.type])?.replace(/^\.\/|\/$/g, "");
  const writer = writers.find((each) => each.type in WRITERS_FILES && `${path}/`.startsWith(`${placeOf(each)}/`));
  const own = OWN_FILES.find(([pattern]) => pattern.test(path));
  return WRITERS_FILES[writer?.type] ?? own?.[1] ?? "Made by one of the job's writers.";
}

/** `job` is in its stored form. */
export function filesPanel(runPath, { writers }) {
  const download = ({ path }) => {
    const href = address(`${runPath}/files/${path.split("/").map(encodeURIComponent).join("/")}`);
    return [h("a.url", { href, download: "" }, path), h("p.note", meaningOf(path, writers))];
  };
  const layout = {
    title: "Files",
    nothing: ["No files here", "What the job's writers make appears here, on the service that wrote it."],
    columns: [
      ["File", download],
      ["Size", (file) => size(file.size), "number"],
    ],
  };
  const report = h("a.button", { href: address(`${runPath}/report`), download: "" }, "Download this run as a report");
  const others = writers.map(({ type }) => OTHER_OUTPUTS[type]).filter(Boolean);
  const kept = new Intl.ListFormat("en").format(others);
  return h(
    "div.stack",
    filteredTable(layout, `${runPath}/files`, {}, report).element,
    kept && h("p.note", `On the server, the job's directory also has ${kept}, which each run brings up to date.`),
  );
}
