// Choosing which of a job's runs to look at.

import { dropdown } from "./action.js";
import { call } from "./api.js";
import { h, patch } from "./dom.js";
import { countOf, moment } from "./format.js";

const MOST_RUNS = 200;
const OUTCOMES = { limit: "reached a limit", interrupted: "stopped" };

function runWords({ run, started_at, ended_at, outcome, incomplete, pages }, isLatest) {
  const date = started_at ?? ended_at;
  const facts = [
    `Run ${run}${isLatest ? " (latest)" : ""}`,
    date && moment(date),
    incomplete && outcome !== "failed" ? "incomplete" : (OUTCOMES[outcome] ?? outcome),
    outcome && countOf(pages, "page"),
  ];
  return facts.filter(Boolean).join(" · ");
}

/** `first` is the number of an earlier run, or nothing to follow the latest. */
export function runPicker(id, first, onChange) {
  let chosen = Number(first) || null;
  let earlier = [];
  let latest = null;
  const element = dropdown("Run", [], () => {
    chosen = Number(element.value) || null;
    onChange();
  });
  element.hidden = true;

  async function load(status, ticket) {
    let items;
    try {
      ({ items } = await call("GET", `jobs/${id}/runs`, { limit: MOST_RUNS }));
    } catch {
      latest = null; // The next status tries again.
      return;
    }
    if (ticket !== latest) return;
    earlier = items.filter((summary) => summary.run < status.run);
    const newest = items.find((summary) => summary.run === status.run) ?? status;
    const options = earlier.map((each) => h("option", { value: each.run }, runWords(each)));
    patch(element, h("option", { value: "" }, runWords(newest, true)), options);
    if (!summary()) chosen = null;
    element.value = chosen ?? "";
    element.hidden = !earlier.length;
    onChange();
  }

  function summary() {
    return earlier.find((each) => each.run === chosen);
  }

  function noteLatest(status) {
    const ticket = JSON.stringify([status.run, status.outcome, status.pages > 0]);
    if (ticket !== latest) load(status, (latest = ticket));
  }

  return { element, summary, chosen: () => chosen, noteLatest };
}
