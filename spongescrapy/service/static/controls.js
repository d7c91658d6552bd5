// The buttons that steer a job.

import { action, confirmed } from "./action.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { drafts, isEdited } from "./drafts.js";
import { countOf } from "./format.js";

/** For each state: the main button's words and route. */
const MAIN_STEP = {
  queued: ["Pause", "pause"],
  running: ["Pause", "pause"],
  paused: ["Resume", "resume"],
  stopped: ["Resume", "resume"],
  waiting: ["Run now", "run"],
  finished: ["Run again", "run"],
  failed: ["Run again", "run"],
};
const ACTIVE = ["queued", "running"];
const STOPPABLE = [...ACTIVE, "paused", "waiting"];
const DOUBLE_PRESS_MILLISECONDS = 500;

const isUnfinished = (job) => Boolean(job.status) && job.status.state !== "ended";
const heldBack = (job) => (job.status?.held_back ?? 0) + (job.status?.doubted ?? 0);
const dropping = (job) => `Run ${job.status.run} is unfinished, and is dropped with its queue.`;

/** Other ways to run an idle job. Each applies `when` it does, and may `ask` first. */
const CARRY_ON = {
  words: "Continue",
  query: { continue: true },
  when: (job) => job.state === "finished" && job.status?.outcome === "limit",
};
const ACCEPT_LOSS = {
  words: "Accept the loss…",
  query: { accept_loss: true },
  when: (job) => !isUnfinished(job) && heldBack(job) > 0,
  ask: (job) => [
    `Accept the loss of ${countOf(heldBack(job), "page")}?`,
    "The site is crawled again, and this once nothing is held back: each page that is then missing or blank loses " +
      "its records, also in the writers' tables and indexes. If the site may only be down, wait instead.",
    "Accept and run",
  ],
};
const FULL = {
  words: "Run in full",
  hint: "Fetches and delivers every page, changed or not.",
  query: { full: true },
  when: (job) => Boolean(job.status),
  ask: (job) => isUnfinished(job) && ["Start a full run?", dropping(job), "Drop and run"],
};
const AFRESH = {
  words: "Start afresh…",
  hint: "Drops the unfinished run, and starts the next.",
  query: { new_run: true },
  when: (job) => isUnfinished(job) || Boolean(job.message?.includes("--new-run")),
  ask: (job) => [
    "Start a new run?",
    `${isUnfinished(job) ? dropping(job) : "What the store has lost stays lost."} The job keeps its history.`,
    "Drop and run",
  ],
};

function menu(items) {
  const opener = h("summary.button", "More");
  const element = h("details.menu", opener, h("div", { onclick: close }, items));
  function close() {
    element.open = false;
    opener.focus();
  }
  element.addEventListener("keydown", (event) => event.key === "Escape" && close());
  element.addEventListener("focusout", (event) => element.contains(event.relatedTarget) || (element.open = false));
  // Safari gives a pressed button no focus, so the menu would close before the click.
  element.lastChild.addEventListener("mousedown", (event) => event.preventDefault());
  return element;
}

export function jobControls(id, output, onJob) {
  const [editor, copier] = [`#/jobs/${id}/edit`, `#/jobs/${id}/copy`];
  let job;
  let steeredAt = -Infinity;

  async function steer(route, query, question) {
    const unsaved = ["Run without your edits?", "You have edited this job, and not saved it.", "Run as it was"];
    for (const asked of [["run", "resume"].includes(route) && isEdited(editor) && unsaved, question])
      if (asked && !(await confirmed(...asked))) return;
    steeredAt = performance.now();
    onJob(await call("POST", `jobs/${id}/${route}`, query));
  }

  async function takeMainStep(event) {
    // As clicks.js does for the pointer: the first press may have changed the words, or moved the focus here.
    if (event.detail || event.timeStamp - steeredAt > DOUBLE_PRESS_MILLISECONDS) await steer(MAIN_STEP[job.state][1]);
  }

  async function remove() {
    if (!(await confirmed(`Delete ${job.name}?`, "Its history, records and archives are deleted with it.", "Delete")))
      return;
    await call("DELETE", `jobs/${id}`);
    for (const address of [editor, copier]) drafts.delete(address);
    location.hash = "#/jobs";
  }

  const button = (work, ...words) => h("button", { type: "button", onclick: action(output, work) }, words);
  const hinted = (words, hint) => [words, hint && [" ", h("span.note", hint)]];
  const ways = [CARRY_ON, ACCEPT_LOSS, FULL, AFRESH];
  const runs = ways.map((way) => button(() => steer("run", way.query, way.ask?.(job)), hinted(way.words, way.hint)));
  const [carryOn, acceptLoss, ...rarer] = runs;
  // One button changes its words, so that the focus stays on it from Pause to Resume.
  const [main, stop, erase] = [button(takeMainStep), button(() => steer("stop"), "Stop"), button(remove, "Delete")];
  const edit = h("a.button", { href: editor }, isEdited(editor) ? "Edit (unsaved)" : "Edit");
  const copy = h("a.button", { href: copier }, hinted("Copy", "A new job from this one."));
  const buttons = [main, carryOn, acceptLoss, stop, edit, menu([copy, rarer]), erase];
  const element = h("div.row.controls", { role: "group", "aria-label": "Steer the job" }, buttons);
  erase.classList.add("danger");

  function update(latest) {
    job = latest;
    const [focused, isActive, [words]] = [document.activeElement, ACTIVE.includes(job.state), MAIN_STEP[job.state]];
    if (main.textContent !== words) main.textContent = words;
    main.classList.toggle("primary", words === "Resume");
    ways.forEach((way, index) => (runs[index].hidden = isActive || !way.when(job)));
    stop.hidden = !STOPPABLE.includes(job.state);
    edit.hidden = job.from_command_line;
    if (element.contains(focused) && focused.hidden) main.focus();
  }

  return { element, update };
}
