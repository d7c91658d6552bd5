// The page on which a job is edited, checked while it is typed, tried and started.

import { action, outputArea } from "./action.js";
import { call, submitJob } from "./api.js";
import { codeArea } from "./code.js";
import { fill, h } from "./dom.js";
import { countOf } from "./format.js";
import { badge, failure } from "./parts.js";
import { jobText } from "./recipes.js";
import { trialCard } from "./trial.js";

const TYPING_MILLISECONDS = 500;

export function editorPage(draft, signal) {
  const verdict = h("div.verdict", { id: "verdict", role: "status" }, h("span.note", "Checking…"));
  const output = outputArea();
  let timer;
  let checking = false;
  const code = codeArea("The job, as JSON", draft.text ?? jobText(draft), () => {
    draft.text = code.input.value;
    verdict.ariaBusy = "true";
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_MILLISECONDS);
  });

  function showMistakes(mistakes) {
    const row = ({ line, key, message }) =>
      h(
        "li",
        line
          ? h("button.plainly", { type: "button", onclick: () => code.goTo(line) }, `Line ${line}`)
          : h("span.note", "The job"),
        h("span", key ? [h("code", key), " "] : null, message),
      );
    mistakes.sort((one, other) => (one.line ?? 0) - (other.line ?? 0));
    code.mark(mistakes);
    if (mistakes.length)
      fill(verdict, badge(countOf(mistakes.length, "mistake"), "bad"), h("ul.mistakes", mistakes.map(row)));
    else fill(verdict, badge("The job is valid", "good"));
  }

  async function check() {
    if (checking) return; // Each check costs the service a process.
    const text = code.input.value;
    checking = true;
    const error = await call("POST", "validate", {}, text).then(
      () => null,
      (refusal) => refusal,
    );
    checking = false;
    if (text !== code.input.value) return signal.aborted || check();
    verdict.ariaBusy = "false";
    if (error && !error.mistakes.length) fill(verdict, failure(error, check));
    else showMistakes(error?.mistakes ?? []);
  }

  async function start() {
    try {
      await submitJob(code.input.value);
    } catch (error) {
      if (!error.mistakes?.length) throw error;
      showMistakes(error.mistakes);
      code.goTo(error.mistakes[0].line ?? 1);
    }
  }

  const startButton = h("button.primary", { type: "button", onclick: action(output, start) }, "Start");
  code.input.setAttribute("aria-describedby", "verdict");
  code.input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) startButton.click();
  });
  signal.addEventListener("abort", () => clearTimeout(timer));
  check();
  const hint = [
    "JSON, with comments if you like. The ",
    h("a", { href: "api/schema", target: "_blank" }, "schema"),
    " has every key.",
  ];
  return [
    h("header.heading", h("div", h("div.title", h("h1", "Edit the job")), h("p.note", hint)), startButton),
    output,
    h("section.card.flush", code.element, verdict),
    trialCard(() => code.input.value),
  ];
}
