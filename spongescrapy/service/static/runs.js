// Choosing which of a job's runs to look at.

import { dropdown } from "./action.js";
import { call } from "./api.js";
import { h, patch } from "./dom.js";
import { countOf } from "./format.js";

const MOST_RUNS = 200;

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

  async function load(run) {
    latest = run;
    try {
      const { items } = await call("GET", `jobs/${id}/runs`, { limit: MOST_RUNS });
      earlier = items.filter((summary) => summary.run < run);
    } catch {
      latest = null; // The next status tries again.
      return;
    }
    const options = earlier.map(({ run, pages }) =>
      h("option", { value: run }, `Run ${run}: ${countOf(pages, "page")}`),
    );
    patch(element, h("option", { value: "" }, `Run ${run} (latest)`), options);
    if (!summary()) chosen = null;
    element.value = chosen ?? "";
    element.hidden = !earlier.length;
    onChange();
  }

  function summary() {
    return earlier.find((each) => each.run === chosen);
  }

  return { element, summary, chosen: () => chosen, noteLatest: (run) => run === latest || load(run) };
}
