// The columns of each table.

import { h } from "./dom.js";
import { count } from "./format.js";
import { badge, link, toneOfStatus } from "./parts.js";
import { RECORDS } from "./records.js";

const MOST_SOURCES = 5;

function diffLines(diff) {
  const line = (text) => h({ "+": "ins", "-": "del" }[text[0]] ?? "span", text);
  return diff ? h("div.diff", diff.split("\n").map(line)) : null;
}

function sourceList(urls = [], total = urls.length) {
  const rest = total - Math.min(urls.length, MOST_SOURCES);
  return [
    urls.slice(0, MOST_SOURCES).map((url) => h("div", link(url))),
    rest > 0 && h("p.note", `and ${count(rest)} more`),
  ];
}

function reasonFor(item) {
  return item.detail ? h("p.note", String(item.detail)) : null;
}

const viaColumn = ["Found on", (item) => item.via && link(item.via)];
const verdictColumn = ["Verdict", (item) => badge(item.verdict), "narrow"];
const explainedColumn = ["URL", (item) => [link(item.url), reasonFor(item)]];

const FINDINGS = { broken_link: "broken", unverified_link: "unverified", link_warning: "warning" };

export const LAYOUTS = {
  records: RECORDS,
  changes: {
    title: "Changes",
    nothing: ["No changes", "Pages that are new, changed or gone since the run before appear here."],
    columns: [
      ["Change", (item) => badge(item.change), "narrow"],
      ["Page", (item) => [link(item.url), diffLines(item.diff)]],
    ],
  },
  links: {
    title: "Broken links",
    nothing: [
      "No broken links reported",
      'A job with "check_links": true tests every link, and reports when its run ends.',
    ],
    columns: [
      ["Finding", (item) => badge(FINDINGS[item.type]), "narrow"],
      ["Target", (item) => [link(item.url), reasonFor({ detail: item.error })]],
      ["Found on", (item) => sourceList(item.found_on, item.found_on_count)],
    ],
  },
  errors: {
    title: "Failed URLs",
    nothing: ["No failed URLs", "A URL appears here once its retries are used up."],
    columns: [
      [
        "Status",
        (item) => (item.status >= 100 ? badge(item.status, toneOfStatus(item.status)) : badge("no answer", "bad")),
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

/** What each tab's label counts. */
export function tabCounts(summary, errors) {
  const { changes } = summary;
  return {
    records: summary.records,
    changes: changes.new + changes.changed + changes.gone,
    links: summary.broken_links + summary.unverified_links + (summary.link_warnings ?? 0),
    errors,
    queue: summary.queued,
  };
}
