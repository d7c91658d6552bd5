// The page that `sponge report` writes. Its data is in the page.

import { fitted } from "./chart.js";
import { fill, h } from "./dom.js";
import { count, moment } from "./format.js";
import { LAYOUTS, tabCounts } from "./layouts.js";
import { errorCount, figures, overview } from "./overview.js";
import { incompleteNotice, link, notice, stateBadge } from "./parts.js";
import { pagedTable, readerOf } from "./table.js";
import { tabs } from "./tabs.js";

function reportPanel(name, { items, rest, missing }, total) {
  const of = total > items.length ? ` of ${count(total)}` : "";
  return {
    title: LAYOUTS[name].title,
    build: () =>
      h(
        "div.stack",
        rest && notice("warn", `This table is cut: it has the first ${count(items.length)}${of} rows. ${rest}`),
        missing ? notice("warn", missing) : pagedTable(LAYOUTS[name], readerOf(items)).element,
      ),
  };
}

function showReport({ name, start_urls, summary, points, tables, written_at, version }) {
  const counts = tabCounts(summary, errorCount(summary));
  const panels = { overview: { title: "Overview", build: () => overview(summary, fitted(points, summary)) } };
  for (const [key, table] of Object.entries(tables)) {
    if (!table.rest && !table.missing) counts[key] = table.items.length;
    panels[key] = reportPanel(key, table, counts[key]);
  }
  const views = tabs(panels);
  views.setCounts(counts);
  fill(
    document.querySelector("main"),
    h(
      "header.heading",
      h(
        "div",
        h("div.title", h("h1", name), stateBadge(summary.outcome ?? summary.state)),
        h(
          "p.note",
          start_urls.map((url) => [link(url), " · "]),
          `Run ${summary.run}`,
        ),
      ),
    ),
    incompleteNotice(summary),
    summary.dead_end && notice("warn", summary.dead_end),
    summary.reason && notice(summary.outcome === "failed" ? "bad" : "warn", summary.reason),
    figures(summary),
    views.element,
    h("footer.note", `Written by SpongeScrapy ${version} on ${moment(written_at)}.`),
  );
}

showReport(JSON.parse(document.querySelector("#contents").textContent));
