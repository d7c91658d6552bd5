// A run at a glance, from its summary or its live status.

import { paceChart, recentRate } from "./chart.js";
import { h } from "./dom.js";
import { count, countOf, duration, rate, size, sum } from "./format.js";
import { badge, card, link, toneOf, toneOfStatus } from "./parts.js";

const MOST_ROWS = 12;

export function errorCount(summary) {
  return sum(summary.errors.map((error) => error.count));
}

export function figures(summary, points = []) {
  const live = summary.state === "running" && points.length > 0;
  const pace = live ? recentRate(points) : summary.pages / Math.max(summary.seconds, 0.1);
  const tiles = [
    ["Pages", count(summary.pages), countOf(summary.records, "record")],
    ["Pages a second", rate(pace), live ? "just now" : "on average"],
    ["Queued", count(summary.queued), summary.queued ? "URLs to fetch" : "nothing left"],
    ["Errors", count(errorCount(summary)), summary.errors.length ? countOf(summary.errors.length, "kind") : "none"],
    ["Downloaded", size(summary.bytes), `in ${duration(summary.seconds)}`],
  ];
  return h(
    "dl.figures",
    tiles.map(([name, value, note]) => h("div", h("dt", name), h("dd", value), h("dd.note", note))),
  );
}

/** Each row is [label, amount, tone]. */
function barList(rows, whenEmpty) {
  const shown = rows.filter(([, amount]) => amount);
  if (!shown.length) return h("p.note", whenEmpty);
  const most = Math.max(...shown.map(([, amount]) => amount));
  const row = ([label, amount, tone]) =>
    h(
      "li",
      h("span.label", { title: label }, label),
      h("span.amount", count(amount)),
      h("span.track", h(`i.${tone}`, { style: { width: `${(100 * amount) / most}%` } })),
    );
  return h("ul.bars", shown.map(row));
}

function hostBars({ hosts = [], queued }) {
  const rest = queued - sum(hosts.map((host) => host.queued));
  const rows = hosts.map((host) => [host.host || "files", host.queued, "busy"]);
  return barList(
    [...rows, [hosts.length ? "other hosts" : "all hosts", Math.max(rest, 0), "plain"]],
    "The queue is empty.",
  );
}

function workerBars({ workers, state }) {
  const role = (worker) =>
    worker.coordinator ? " (coordinator)" : state === "running" && !worker.present ? " (left)" : "";
  const rows = workers.map((worker) => [worker.name + role(worker), worker.pages, worker.present ? "busy" : "plain"]);
  return barList(rows, "No worker has fetched a page yet.");
}

function problemList({ errors, traps = [] }) {
  const trapped = traps.map((trap) => ({ ...trap, kind: trap.rule, detail: "taken for a trap, and not fetched" }));
  const problems = [...errors, ...trapped];
  if (!problems.length) return h("p.note", "No errors.");
  const row = (problem) =>
    h(
      "li",
      h("span", badge(problem.kind, problem.rule ? "warn" : "bad")),
      h("div", link(problem.example), h("p.note", problem.detail)),
      h("span.amount", count(problem.count)),
    );
  const hidden = problems.length - MOST_ROWS;
  return [
    h("ul.problems", problems.slice(0, MOST_ROWS).map(row)),
    hidden > 0 && h("p.note", `And ${countOf(hidden, "rarer kind")}.`),
  ];
}

export function overview(summary, points) {
  const statuses = Object.entries(summary.statuses).map(([code, amount]) => [code, amount, toneOfStatus(code)]);
  const changes = Object.entries(summary.changes).map(([name, amount]) => [name, amount, toneOf(name)]);
  return h(
    "div.overview",
    h(
      "div.stack",
      card("Pages a second", paceChart(points, !summary.outcome)),
      card("Errors by kind", problemList(summary)),
    ),
    h(
      "div.stack",
      card("Queue by host", hostBars(summary)),
      card("Statuses", barList(statuses, "No server has answered yet.")),
      card("Since the run before", barList(changes, "No pages yet.")),
      summary.workers && card("Workers", workerBars(summary)),
    ),
  );
}
