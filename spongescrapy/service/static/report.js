// The page that `sponge report` writes. Its data is in the page.

import { fitted } from "./chart.js";
import { changesView } from "./diffs.js";
import { fill, h } from "./dom.js";
import { findingsView } from "./findings.js";
import { count, moment } from "./format.js";
import { LAYOUTS, notedTable, tabCounts } from "./layouts.js";
import { runNotices } from "./notices.js";
import { errorCount, figures, overview } from "./overview.js";
import { badge, link, notice, stateBadge } from "./parts.js";
import { recordTable } from "./records.js";
import { pagedTable, readerOf } from "./table.js";
import { tabs } from "./tabs.js";

/** The findings of those types, as the API's `links` groups them. */
function findingRows(findings, { type, by }) {
  const wanted = findings.filter((finding) => type.split(",").includes(finding.type));
  if (by === "target") return wanted;
  const pages = new Map();
  for (const target of wanted) {
    for (const place of target.places) {
      if (!pages.has(place.page)) pages.set(place.page, []);
      pages.get(place.page).push({ ...place, target });
    }
  }
  return [...pages.keys()].sort().map((page) => ({ page, places: pages.get(page).sort((a, b) => a.line - b.line) }));
}

/** `packed` is gzip in Base64. */
async function save(name, packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const file = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).blob();
  h("a", { href: URL.createObjectURL(file), download: name }).click();
}

const VIEWS = {
  records: {
    title: "Records",
    view: ({ items, is_plain }) => [
      h("p.note", "Long values are shortened and say so. A search covers only what this file holds."),
      recordTable(items, { isPlain: is_plain }),
    ],
  },
  changes: {
    title: "Changes",
    view: ({ items, note }, summary) =>
      changesView(summary, ({ change }, cursor) => {
        const rows = items.filter((item) => !change || item.change === change);
        return { ...readerOf(rows)(cursor), note };
      }),
  },
  links: {
    title: "Broken links",
    view({ items, check, csv, csv_name }, summary) {
      const read = (query, cursor) => {
        const rows = findingRows(items, query);
        return { ...readerOf(rows)(cursor), total: rows.length, check };
      };
      const download = h("button", { type: "button", onclick: () => save(csv_name, csv) }, "Download CSV");
      return findingsView(summary, read, download);
    },
  },
  errors: {
    title: LAYOUTS.errors.title,
    view: ({ items, note }) => notedTable(LAYOUTS.errors, (cursor) => ({ ...readerOf(items)(cursor), note })).element,
  },
  skipped: { title: LAYOUTS.skipped.title, view: ({ items }) => pagedTable(LAYOUTS.skipped, readerOf(items)).element },
};

function reportPanel(name, table, summary, total) {
  const { items, rest, missing } = table;
  const of = total > items.length ? ` of ${count(total)}` : "";
  return {
    title: VIEWS[name].title,
    build: () =>
      h(
        "div.stack",
        rest && notice("warn", `This table is cut: it has the first ${count(items.length)}${of} rows. ${rest}`),
        missing ? notice("warn", missing) : VIEWS[name].view(table, summary),
      ),
  };
}

function showReport({ name, start_urls, summary, points, tables, written_at, version }) {
  const counts = tabCounts(summary, errorCount(summary));
  const panels = { overview: { title: "Overview", build: () => overview(summary, fitted(points, summary)) } };
  for (const [key, table] of Object.entries(tables)) {
    if (!table.rest && !table.missing && key !== "links") counts[key] = table.items.length;
    panels[key] = reportPanel(key, table, summary, table.total ?? counts[key]);
  }
  const state = summary.outcome ?? summary.state;
  const views = tabs(panels);
  views.setCounts(counts);
  fill(
    document.querySelector("main"),
    h(
      "header.heading",
      h(
        "div",
        h("div.title", h("h1", name), summary.incomplete && badge("incomplete"), stateBadge(state)),
        h(
          "p.note",
          start_urls.map((url) => [link(url), " · "]),
          `Run ${summary.run}`,
        ),
      ),
    ),
    runNotices(summary),
    figures(summary),
    views.element,
    h("footer.note", `Written by SpongeScrapy ${version} on ${moment(written_at)}.`),
  );
}

showReport(JSON.parse(document.querySelector("#contents").textContent));
