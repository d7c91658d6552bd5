// The live page of one job.

import { action, outputArea } from "./action.js";
import { call } from "./api.js";
import { jobControls } from "./controls.js";
import { fill, h, patch } from "./dom.js";
import { feedCard } from "./feed.js";
import { countOf, duration, moment } from "./format.js";
import { tabCounts } from "./layouts.js";
import { troubleText, watchJob } from "./live.js";
import { runNotices } from "./notices.js";
import { errorCount, figures, overview } from "./overview.js";
import { paceTracker } from "./pace.js";
import { needlessTabs, resultTab, runPanels } from "./panels.js";
import { badge, card, empty, link, loading, notice, stateBadge } from "./parts.js";
import { resultCard } from "./result.js";
import { runPicker } from "./runs.js";
import { tabs } from "./tabs.js";
import { whyBox } from "./why.js";

function repeats({ mode, schedule, interval }) {
  if (schedule) return [" · schedule ", h("code", schedule.cron), ` (${schedule.timezone ?? "UTC"})`];
  return mode === "continuous" && ` · runs again ${duration(interval)} after each run`;
}

function titleOf(job, summary) {
  const more = job.start_urls.length - 1;
  const [seed] = job.start_urls;
  // Each has an element of its own, so that the link stays where it is when the others come and go.
  const facts = [
    h("span", seed && [link(seed), more > 0 && ` and ${countOf(more, "more seed")}`]),
    h("span", summary && `${seed ? " · " : ""}Run ${summary.run}`),
    h("span", repeats(job.job)),
    h("span", job.next_run_at && ` · next run ${moment(job.next_run_at)}`),
  ];
  return [
    h(
      "div.title",
      h("h1", job.name),
      summary?.incomplete && badge("incomplete"),
      h("span", { role: "status" }, stateBadge(job.state)),
      summary?.outcome === "failed" && job.state !== "failed" && badge(`run ${summary.run} failed`, "bad"),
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

function jobCard(id, job) {
  const links = h(
    "div.row",
    h("a.button", { href: `#/jobs/${id}/edit` }, "Edit the job"),
    h("a.button", { href: `#/jobs/${id}/copy` }, "Copy it as a new job"),
  );
  const text = h("pre", { tabindex: 0 }, JSON.stringify(job, null, 2));
  return card("The job, with its secrets masked", h("div.stack", links, text));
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
  const result = resultCard(id);
  const view = {
    summary: shownRun,
    isLatest: () => !picker.summary(),
    job: () => job.job,
    recordUrl: query.get("url"),
    showRecords,
    onJob,
  };
  const why = whyBox(id, () => shownRun()?.run, showRecords, () => job.start_urls[0]);
  view.askWhy = why.ask;
  let [job, views, trouble, tab, drawn, told] = [null, null, null, query.get("tab"), null, null];
  /** Until the user picks a tab, the page shows the overview of a run under way, and then its result. */
  let isPicked = Boolean(tab);

  function panels() {
    const onceBegun = ({ title, build }) => ({
      title,
      build: () => (shownRun() ? build() : empty("Nothing has been crawled yet")),
    });
    const { records, links, ...others } = Object.fromEntries(
      Object.entries(runPanels(id, view)).map(([name, panel]) => [name, onceBegun(panel)]),
    );
    return {
      ...(resultTab(job) === "links" ? { links, records } : { records, links }),
      overview: { title: "Overview", build: () => glance },
      ...others,
      feed: { title: "Add URLs", build: () => feedCard(id) },
      job: { title: "Job", build: () => jobCard(id, job.job) },
    };
  }

  function fittingTab() {
    const summary = shownRun();
    const hasResult = ["finished", "limit"].includes(summary?.outcome);
    return hasResult && (summary.records || resultTab(job) === "links") ? resultTab(job) : "overview";
  }

  function showRecords(url) {
    [view.recordUrl, isPicked] = [url, true];
    views.open("records");
  }

  /** The address names the tab, the run and a page's records, so that a reload or a bookmark comes back to them. */
  function remember(chosenTab) {
    tab = chosenTab;
    if (tab !== "records") view.recordUrl = null;
    const place = { tab: isPicked && tab, run: picker.chosen(), url: view.recordUrl };
    const kept = Object.entries(place).filter(([, value]) => value);
    const hash = `#/jobs/${id}${kept.length ? `?${new URLSearchParams(kept)}` : ""}`;
    if (hash !== location.hash && location.hash.split("?")[0] === `#/jobs/${id}`) history.replaceState(null, "", hash);
  }

  function pick() {
    isPicked = true;
    remember(tab);
  }

  function runButton(words, flags) {
    const onclick = action(output, async () => onJob(await call("POST", `jobs/${id}/run`, flags)));
    return h("button", { type: "button", onclick }, words);
  }

  function drawMessages(summary) {
    const isLatest = !picker.summary();
    const mayRun = isLatest && ["finished", "failed", "waiting"].includes(job.state);
    const remedies = { rerun: runButton("Fetch what is left"), full: runButton("Fill it", { full: true }) };
    const message = isLatest && job.message !== summary?.reason && job.message;
    const notices = h(
      "div",
      trouble && notice("bad", troubleText(trouble)),
      message && notice(job.state === "failed" ? "bad" : "warn", message),
      runNotices(summary, mayRun ? remedies : {}),
    );
    // `patch` would leave one button with another's listener.
    if (notices.textContent === told) return;
    told = notices.textContent;
    fill(messages, [...notices.children]);
  }

  function draw() {
    if (signal.aborted) return;
    const summary = shownRun();
    if (summary) pace.note(summary);
    if (summary) result.update(summary);
    document.title = `${job.name} (${job.state}) · SpongeScrapy`;
    controls.update(job);
    patch(title, titleOf(job, summary));
    drawMessages(summary);
    patch(numbers, summary && figures(summary, pace.points()));
    patch(glance, summary ? overview(summary, pace.points()) : h("div.card", beforeFirstRun(job)));
    const counts = summary ? tabCounts(summary, errorCount(summary)) : {};
    views.setCounts({ ...counts, feed: job.status?.waiting_urls });
    views.hide(needlessTabs(job, summary));
    // A table holds still while it is read. It is read anew for another run, and at a run's end unless it is in use.
    const inUse = views.element.lastChild.contains(document.activeElement);
    const isOtherRun = drawn?.run !== summary?.run;
    const stale = isOtherRun || (drawn?.outcome !== summary?.outcome && !inUse);
    drawn = summary;
    if (!isPicked && tab !== fittingTab()) views.choose(fittingTab());
    else if (stale && !["overview", "feed", "job"].includes(tab)) views.rebuild();
    if (isOtherRun) why.askAgain();
    remember(tab);
  }

  function onJob(latest) {
    [job, trouble] = [latest, null];
    if (!views) {
      [views, drawn] = [tabs(panels(), tab ?? fittingTab(), remember), job.status];
      for (const type of ["click", "focusin"]) views.element.addEventListener(type, pick);
      const heading = h("header.heading", title, h("div.row", picker.element, controls.element));
      fill(page, heading, output, messages, result.element, numbers, why.elements, views.element);
    }
    if (job.status) picker.noteLatest(job.status);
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
