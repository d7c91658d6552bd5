// The live page of one job.

import { outputArea } from "./action.js";
import { jobControls } from "./controls.js";
import { fill, h, patch } from "./dom.js";
import { feedCard } from "./feed.js";
import { countOf, moment } from "./format.js";
import { tabCounts } from "./layouts.js";
import { troubleText, watchJob } from "./live.js";
import { errorCount, figures, overview } from "./overview.js";
import { paceTracker } from "./pace.js";
import { tablePanels } from "./panels.js";
import { badge, card, empty, incompleteNotice, link, loading, notice, stateBadge } from "./parts.js";
import { runPicker } from "./runs.js";
import { tabs } from "./tabs.js";
import { whyBox } from "./why.js";

function titleOf(job, summary) {
  const more = job.start_urls.length - 1;
  const [seed] = job.start_urls;
  // Each has an element of its own, so that the link stays where it is when the others come and go.
  const facts = [
    h("span", seed && [link(seed), more > 0 && ` and ${countOf(more, "more seed")}`]),
    h("span", summary && `${seed ? " · " : ""}Run ${summary.run}`),
    h("span", job.next_run_at && ` · next run ${moment(job.next_run_at)}`),
  ];
  return [
    h(
      "div.title",
      h("h1", job.name),
      summary?.incomplete && badge("incomplete"),
      h("span", { role: "status" }, stateBadge(job.state)),
      summary?.outcome === "limit" && badge("limit"),
    ),
    h("p.note", facts),
  ];
}

function beforeFirstRun(job) {
  if (job.state === "running") return loading("Starting the crawl…");
  if (job.state === "queued")
    return empty("Waiting for its turn", "It starts as soon as the service has a free place.");
  return empty("Nothing has been crawled yet");
}

export function jobPage(id, query, signal) {
  const [page, title, messages, numbers, glance] = [
    h("div.stack", loading()),
    h("div"),
    h("div.output.stack"),
    h("div.output"),
    h("div"),
  ];
  const output = outputArea();
  const controls = jobControls(id, output, onJob);
  const picker = runPicker(id, query.get("run"), draw);
  const pace = paceTracker(id, draw);
  const shownRun = () => picker.summary() ?? job.status;
  let [job, views, trouble, tab, drawn] = [null, null, null, query.get("tab"), null];

  function panels() {
    const tables = tablePanels(id, shownRun);
    const onceBegun = ({ title, build }) => ({
      title,
      build: () => (shownRun() ? build() : empty("Nothing has been crawled yet")),
    });
    return {
      overview: { title: "Overview", build: () => glance },
      ...Object.fromEntries(Object.entries(tables).map(([name, panel]) => [name, onceBegun(panel)])),
      feed: { title: "Add URLs", build: () => feedCard(id) },
      job: {
        title: "Job",
        build: () =>
          card("The job, with its secrets masked", h("pre", { tabindex: 0 }, JSON.stringify(job.job, null, 2))),
      },
    };
  }

  /** The address names the tab and the run, so that a reload or a bookmark comes back to them. */
  function remember(chosenTab) {
    tab = chosenTab;
    const kept = Object.entries({ tab: tab !== "overview" && tab, run: picker.chosen() }).filter(([, value]) => value);
    const hash = `#/jobs/${id}${kept.length ? `?${new URLSearchParams(kept)}` : ""}`;
    if (hash !== location.hash && location.hash.startsWith(`#/jobs/${id}`)) history.replaceState(null, "", hash);
  }

  function draw() {
    if (signal.aborted) return;
    const summary = shownRun();
    const reason = picker.summary() ? summary.reason : (job.message ?? summary?.reason);
    const failed = picker.summary() ? summary.outcome === "failed" : job.state === "failed";
    if (summary) pace.note(summary);
    document.title = `${job.name} (${job.state}) · SpongeScrapy`;
    controls.update(job);
    patch(title, titleOf(job, summary));
    patch(
      messages,
      trouble && notice("bad", troubleText(trouble)),
      incompleteNotice(summary),
      summary?.dead_end && notice("warn", summary.dead_end),
      reason && notice(failed ? "bad" : "warn", reason),
    );
    patch(numbers, summary && figures(summary, pace.points()));
    patch(glance, summary ? overview(summary, pace.points()) : h("div.card", beforeFirstRun(job)));
    views.setCounts(summary ? { ...tabCounts(summary, errorCount(summary)), queue: job.status.queued } : {});
    // A table holds still while it is read. It is read anew for another run, and at a run's end unless it is in use.
    const inUse = views.element.lastChild.contains(document.activeElement);
    const stale = drawn?.run !== summary?.run || (drawn?.outcome !== summary?.outcome && !inUse);
    if (stale && !["overview", "feed", "job"].includes(tab)) views.rebuild();
    drawn = summary;
    remember(tab);
  }

  function onJob(latest) {
    [job, trouble] = [latest, null];
    if (!views) {
      [views, drawn] = [tabs(panels(), tab, remember), job.status];
      const heading = h("header.heading", title, h("div.row", picker.element, controls.element));
      fill(page, heading, output, messages, numbers, whyBox(id), views.element);
    }
    if (job.status) picker.noteLatest(job.status.run);
    draw();
  }

  function onTrouble(error) {
    trouble = error;
    if (error.status === 404)
      fill(
        page,
        empty("There is no such job", ["It may have been deleted. ", h("a", { href: "#/jobs" }, "See all jobs")]),
      );
    else if (job) draw();
    else patch(page, notice("bad", troubleText(error)));
  }

  watchJob(id, onJob, onTrouble, signal);
  return page;
}
