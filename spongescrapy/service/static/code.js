// A text area with line numbers, which shows each mistake on its line.

import { h, patch } from "./dom.js";

const FEWEST_LINES = 14;
const MOST_NUMBERED = 2000;

export function codeArea(label, text, oninput) {
  const input = h("textarea", {
    "aria-label": label,
    wrap: "off",
    spellcheck: "false",
    autocapitalize: "off",
    autofocus: true,
  });
  // It lies under the text area with the same text unseen, and gives both their size.
  const backdrop = h("div.backdrop", { "aria-hidden": "true" });
  let mistakes = [];

  function draw() {
    const lines = input.value.split("\n");
    const rows = lines.slice(0, MOST_NUMBERED).map((line, index) => {
      const messages = mistakes.filter((mistake) => mistake.line === index + 1).map((mistake) => mistake.message);
      return h(
        messages.length ? "div.wrong" : "div",
        h("b", `${index + 1}`),
        h("span", line),
        h("em", messages.join(" ")),
      );
    });
    patch(backdrop, rows);
    input.rows = Math.max(FEWEST_LINES, lines.length);
  }

  function mark(found) {
    mistakes = found;
    input.ariaInvalid = String(found.length > 0);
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

  input.value = text;
  input.addEventListener("input", () => {
    mistakes = []; // Their lines may have moved.
    draw();
    oninput();
  });
  draw();
  return { element: h("div.code", h("div", backdrop, input)), input, mark, goTo };
}
