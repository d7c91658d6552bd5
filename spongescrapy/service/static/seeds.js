// How each of a run's seeds fared.

import { h } from "./dom.js";
import { filteredTable } from "./filters.js";
import { count, countOf } from "./format.js";
import { badge, empty, link } from "./parts.js";

function seedCell({ url, redirects_to, detail, over_limit }) {
  return [
    link(url),
    redirects_to && h("p.note", "Redirects to ", link(redirects_to)),
    detail && h("p.note", detail),
    over_limit > 0 && h("p.note", `Its max_pages left out ${countOf(over_limit, "URL")}.`),
  ];
}

const SEEDS = {
  title: "Seeds",
  nothing: ["No seeds", "The run came to none of the job's seeds."],
  columns: [
    ["Verdict", (seed) => badge(seed.verdict), "narrow"],
    ["Seed", seedCell],
    ["Pages", (seed) => count(seed.pages), "number"],
    ["Errors", (seed) => count(seed.errors), "number"],
  ],
};

export function seedsPanel(runPath, { outcome }) {
  if (outcome && outcome !== "interrupted") return filteredTable(SEEDS, `${runPath}/seeds`).element;
  return h("div.card", empty("Not counted yet", "How each seed fared is counted when the run comes to its end."));
}
