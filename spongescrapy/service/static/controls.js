// The buttons that steer a job.

import { action, confirmed } from "./action.js";
import { call } from "./api.js";
import { h } from "./dom.js";

/** For each state: the main button's words and route. */
const MAIN_STEP = {
  running: ["Pause", "pause"],
  paused: ["Resume", "resume"],
  stopped: ["Resume", "resume"],
  waiting: ["Run now", "run"],
  finished: ["Run again", "run"],
  failed: ["Run again", "run"],
};
const STOPPABLE = ["queued", "running", "paused", "waiting"];

export function jobControls(id, output, onJob) {
  let job;
  const steer = (words, step) => {
    const onclick = action(output, async () => onJob(await call("POST", `jobs/${id}/${step().route}`, step().query)));
    return h("button", { type: "button", hidden: true, onclick }, words);
  };
  async function remove() {
    if (!(await confirmed(`Delete ${job.name}?`, "Its history, records and archives are deleted with it.", "Delete")))
      return;
    await call("DELETE", `jobs/${id}`);
    location.hash = "#/jobs";
  }
  // One button changes its words, so that the focus stays on it from Pause to Resume.
  const main = steer("", () => ({ route: MAIN_STEP[job.state][1] }));
  const carryOn = steer("Continue", () => ({ route: "run", query: { continue: true } }));
  const stop = steer("Stop", () => ({ route: "stop" }));
  const element = h("div.row", { role: "group", "aria-label": "Steer the job" }, main, carryOn, stop);
  element.append(h("button.danger", { type: "button", onclick: action(output, remove) }, "Delete"));

  function update(latest) {
    job = latest;
    const focused = document.activeElement;
    const words = MAIN_STEP[job.state]?.[0] ?? "";
    if (main.textContent !== words) main.textContent = words;
    main.hidden = !words;
    main.classList.toggle("primary", job.state !== "running");
    carryOn.hidden = !(job.state === "finished" && job.status?.outcome === "limit");
    stop.hidden = !STOPPABLE.includes(job.state);
    if (element.contains(focused) && focused.hidden) element.querySelector("button:not([hidden])").focus();
  }

  return { element, update };
}
