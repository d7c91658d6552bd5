// The page on which a job is edited, checked while it is typed, tried, and started or saved.

import { action, outputArea } from "./action.js";
import { call } from "./api.js";
import { codeArea } from "./code.js";
import { fill, h } from "./dom.js";
import { discard, drafts, isEdited } from "./drafts.js";
import { jobForm } from "./form.js";
import { countOf } from "./format.js";
import { readJob, withKey } from "./jsontext.js";
import { keysCard, prose } from "./keys.js";
import { badge, empty, failure, loading } from "./parts.js";
import { trialCard } from "./trial.js";

const TYPING_MILLISECONDS = 500;

/** `load` gives one of the purposes in saving.js. */
export function editorPage(load, signal) {
  const page = h("div.stack", loading());
  let leaving = new AbortController();
  async function open() {
    leaving.abort();
    leaving = new AbortController();
    try {
      const purpose = await load();
      if (signal.aborted) return;
      fill(page, purpose.refusal ? empty(...purpose.refusal) : editor(purpose, open, leaving.signal));
    } catch (error) {
      fill(page, failure(error, open));
    }
  }
  signal.addEventListener("abort", () => leaving.abort());
  open();
  return page;
}

function verdictOf(mistakes, warnings, goTo) {
  const row = ({ line, key, message }) =>
    h(
      "li",
      line
        ? h("button.plainly", { type: "button", onclick: () => goTo(line) }, `Line ${line}`)
        : h("span.note", "The job"),
      h("span", key ? [h("code", key), " "] : null, prose(message)),
    );
  const rows = [...mistakes, ...warnings].sort((one, other) => (one.line ?? 0) - (other.line ?? 0)).map(row);
  if (mistakes.length) return [badge(countOf(mistakes.length, "mistake"), "bad"), h("ul.mistakes", rows)];
  if (warnings.length)
    return [badge(`It can run, with ${countOf(warnings.length, "warning")}`, "warn"), h("ul.mistakes", rows)];
  return badge("The job is valid", "good");
}

function editor({ title, hint, address, from, original, revision, steps }, reopen, signal) {
  if (!isEdited(address)) drafts.set(address, { original, text: original, revision });
  const draft = drafts.get(address);
  const verdict = h("div.verdict", { id: "verdict", role: "status" }, h("span.note", "Checking…"));
  const output = outputArea();
  let timer;
  let checking = false;
  const code = codeArea("The job, as JSON", draft.text, () => {
    noteEdit();
    form.show(readJob(draft.text));
  });
  const form = jobForm((edit) => {
    const changes = Object.entries(edit(readJob(draft.text)));
    code.setText(changes.reduce((text, [key, value]) => withKey(text, key, value), draft.text));
    noteEdit();
    return readJob(draft.text);
  });

  function noteEdit() {
    draft.text = code.input.value;
    undo.hidden = !isEdited(address);
    trial.noteEdit();
    verdict.ariaBusy = "true";
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_MILLISECONDS);
  }

  function showVerdict(mistakes, validation) {
    const warnings = validation?.warnings ?? [];
    code.mark(mistakes, warnings);
    form.mark(mistakes, validation);
    fill(verdict, verdictOf(mistakes, warnings, code.goTo));
  }

  async function check() {
    if (checking) return; // Each check costs the service a process.
    const { text } = draft;
    checking = true;
    const [validation, error] = await call("POST", "validate", { from }, text).then(
      (answer) => [answer],
      (refusal) => [null, refusal],
    );
    checking = false;
    if (text !== draft.text) return signal.aborted || check();
    verdict.ariaBusy = "false";
    if (error && !error.mistakes.length) fill(verdict, failure(error, check));
    else showVerdict(error?.mistakes ?? [], validation);
  }

  const take = action(output, async (event) => {
    const sent = { ...draft };
    try {
      const job = await steps[event.currentTarget.textContent](sent);
      if (!job) return;
      // What was typed while the service answered is still an edit.
      if (draft.text === sent.text) drafts.delete(address);
      else Object.assign(draft, { original: sent.text, revision: job.revision });
      location.hash = `#/jobs/${job.id}`;
    } catch (error) {
      if (!error.mistakes?.length) throw error;
      showVerdict(error.mistakes);
      code.goTo(error.mistakes[0].line ?? 1);
    }
  });

  async function startOver() {
    if (!(await discard(address))) return;
    await reopen();
    document.querySelector("main").focus();
  }

  const undo = h("button", { type: "button", hidden: !isEdited(address), onclick: startOver }, "Discard…");
  const buttons = Object.keys(steps).map((words) => h("button", { type: "button", onclick: take }, words));
  buttons.at(-1).classList.add("primary");
  code.input.setAttribute("aria-describedby", "verdict");
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && buttons.at(-1).click();
  signal.addEventListener("abort", () => clearTimeout(timer));
  addEventListener("serviceback", form.explain, { signal });
  form.show(readJob(draft.text));
  check();
  const trial = trialCard((url) => call("POST", "try", { url, from }, draft.text));
  return [
    h("header.heading", h("div", h("div.title", h("h1", title)), h("p.note", hint)), h("div.row", undo, buttons)),
    output,
    h(
      "div.editor",
      form.element,
      h(
        "div.stack",
        h("section.card.flush", { "aria-label": "JSON", onkeydown }, code.element, verdict),
        trial.element,
        keysCard(),
      ),
    ),
  ];
}
