// The list of jobs.

import { textField } from "./action.js";
import { call } from "./api.js";
import { h, patch } from "./dom.js";
import { countOf, moment, shorten } from "./format.js";
import { repeat, troubleText } from "./live.js";
import { badge, loading, notice, stateBadge } from "./parts.js";
import { grid, PAGE_SIZE } from "./table.js";

const PROBLEMS = {
  failed: ["last run failed", "bad"],
  objected: ["check failed", "bad"],
  incomplete: ["incomplete", "warn"],
  limit: ["reached a limit", "warn"],
  warning: ["warning", "warn"],
};
const TYPING_MILLISECONDS = 200;

function identity(job) {
  return [
    h("a.name", { href: `#/jobs/${job.id}` }, job.name),
    h("p.note.url", shorten(job.start_url ?? "", 90), job.seeds > 1 && ` and ${countOf(job.seeds - 1, "more seed")}`),
    h("p.note", `${job.kind} · created ${moment(job.submitted_at)}`),
  ];
}

function health({ state, problems }) {
  // "Finished" would read as success, and "failed" need not be said twice.
  const kinds = [...new Set(problems.map(({ kind }) => kind))].filter((kind) => kind !== state);
  const isHeldBack = problems.some(({ kind, detail }) => kind === "objected" && detail.includes("recrawl.max_gone"));
  const label = (kind) => (kind === "objected" && isHeldBack ? ["loss held back", "warn"] : PROBLEMS[kind]);
  const showsState = state !== "finished" || kinds.every((kind) => kind === "warning");
  return [
    h(
      "div.badges",
      showsState && stateBadge(state),
      kinds.map((kind) => badge(...label(kind))),
    ),
    problems.length > 0 && h("p.note", shorten(problems[0].detail, 160)),
  ];
}

function lastRun({ last_run: run, state }) {
  if (!run) return h("span.note", "None yet");
  const when = run.ended_at ? moment(run.ended_at) : state === "running" ? "under way" : "unfinished";
  const figures = [
    countOf(run.pages, "page"),
    run.queued > 0 && `${countOf(run.queued, "URL")} queued`,
    run.errors > 0 && countOf(run.errors, "error"),
  ];
  return [h("span", `Run ${run.run}, ${when}`), h("p.note", figures.filter(Boolean).join(" · "))];
}

function nextRun(job) {
  const later = ["running", "queued"].includes(job.state) ? "After this one" : "On hold";
  return [
    job.next_run_at ? h("span", moment(job.next_run_at)) : h("span.note", job.repeats ? later : "Not scheduled"),
    job.waiting_urls > 0 && h("p.note", `${countOf(job.waiting_urls, "URL")} kept for it`),
  ];
}

function jobList(jobs, isFiltered) {
  const columns = [
    ["Job", identity],
    ["State", health],
    ["Last run", lastRun, "last-run"],
    ["Next run", nextRun, "next-run"],
  ];
  const nothing = ["No jobs yet", [h("a", { href: "#/" }, "Paste a URL"), " to start the first crawl."]];
  return grid({ title: "Jobs", columns, nothing: isFiltered ? ["No job matches"] : nothing }, jobs);
}

export function jobsPage(signal) {
  const trouble = h("div.output");
  const list = h("div.rows.job-list", loading());
  const given = new URLSearchParams(location.hash.split("?")[1]);
  const search = textField("Filter the jobs", {
    type: "search",
    placeholder: "Name, URL, kind or state",
    value: given.get("search"),
  });
  const troubled = h("input", { type: "checkbox", checked: given.has("problems") });
  const turn = (words, onclick) => h("button", { type: "button", onclick }, words);
  const previousButton = turn("Previous", () => trail.length > 1 && refresh(trail.pop()));
  const nextButton = turn("Next", () => next != null && next !== trail.at(-1) && refresh(trail.push(next)));
  const pager = h("div.pager", { hidden: true }, h("span.note"), previousButton, nextButton);
  let [trail, next, latest, typing] = [[null], null, null, null];

  function filter() {
    const kept = Object.entries({ search: search.value.trim(), problems: troubled.checked });
    return Object.fromEntries(kept.filter(([, value]) => value));
  }

  /** The address names the filter, so that Back from a job comes back to it. */
  function refilter() {
    if (signal.aborted) return;
    const query = String(new URLSearchParams(filter()));
    history.replaceState(null, "", `#/jobs${query && `?${query}`}`);
    [trail, list.ariaBusy] = [[null], "true"];
    refresh();
  }

  async function refresh() {
    const [ticket, query, jobs] = [(latest = {}), filter(), []];
    let after = trail.at(-1);
    try {
      // The service searches for a bounded time, so a page may take several answers.
      do {
        const page = await call("GET", "job-list", { ...query, after, limit: PAGE_SIZE - jobs.length });
        if (ticket !== latest || signal.aborted) return;
        jobs.push(...page.items);
        after = page.next;
      } while (after != null && jobs.length < PAGE_SIZE);
      [next, list.ariaBusy] = [after, "false"];
      patch(trouble);
      patch(list, jobList(jobs, Object.keys(query).length > 0));
      previousButton.ariaDisabled = String(trail.length === 1);
      nextButton.ariaDisabled = String(next == null);
      pager.hidden = trail.length === 1 && next == null;
    } catch (error) {
      if (ticket === latest) patch(trouble, notice("bad", troubleText(error)));
    }
  }

  function oninput() {
    clearTimeout(typing);
    typing = setTimeout(refilter, TYPING_MILLISECONDS);
  }

  repeat(refresh, signal, 2000);
  const tools = h(
    "div.tools",
    { role: "search", oninput },
    search,
    h("label.tick", troubled, "Only those with problems"),
  );
  return [
    h("header.heading", h("h1", "Jobs"), h("a.button.primary", { href: "#/" }, "New crawl")),
    trouble,
    h("section.card.flush", tools, list, pager),
  ];
}
