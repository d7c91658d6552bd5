// A text area with line numbers, which shows each mistake or warning on its line.

import { h, patch } from "./dom.js";

const FEWEST_LINES = 14;
const MOST_NUMBERED = 2000;

export function codeArea(label, text, oninput) {
  const input = h("textarea", {
    "aria-label": label,
    wrap: "off",
    spellcheck: "false",
    autocapitalize: "off",
  });
  // It lies under the text area with the same text unseen, and gives both their size.
  const backdrop = h("div.backdrop", { "aria-hidden": "true" });
  let [mistakes, warnings] = [[], []];

  function draw() {
    const lines = input.value.split("\n");
    const rows = lines.slice(0, MOST_NUMBERED).map((line, index) => {
      const messages = [...mistakes, ...warnings].filter((each) => each.line === index + 1).map((each) => each.message);
      return h(
        !messages.length ? "div" : mistakes.length ? "div.wrong.bad" : "div.wrong.warn",
        h("b", `${index + 1}`),
        h("span", line),
        h("em", messages.join(" ")),
      );
    });
    patch(backdrop, rows);
    input.rows = Math.max(FEWEST_LINES, lines.length);
  }

  /** Only a job with no mistakes has warnings. */
  function mark(foundMistakes, foundWarnings) {
    [mistakes, warnings] = [foundMistakes, foundWarnings];
    input.ariaInvalid = String(mistakes.length > 0);
    draw();
  }

  function setText(changed) {
    if (input.value !== changed) input.value = changed;
    [mistakes, warnings] = [[], []]; // Their lines may have moved.
    draw();
  }

  function goTo(line) {
    const lines = input.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, each) => length + each.length + 1, 0);
    const text = lines[line - 1] ?? "";
    input.focus({ preventScroll: true });
    input.setSelectionRange(start + text.length - text.trimStart().length, start + text.length);
    backdrop.children[line - 1]?.firstChild.scrollIntoView({ block: "nearest" });
  }

  input.addEventListener("input", () => {
    setText(input.value);
    oninput();
  });
  setText(text);
  return { element: h("div.code", h("div", backdrop, input)), input, mark, setText, goTo };
}
