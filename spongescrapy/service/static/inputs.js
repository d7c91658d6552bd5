// The inputs of the job's form. Each has an `element`, and `show` for the value that the JSON has.

import { h } from "./dom.js";
import { isObject, listed } from "./jsontext.js";

const PLAIN = { autocapitalize: "off", autocomplete: "off", spellcheck: "false" };
export const IN_JSON = "See the JSON";

/** `read` turns a value into text, and gives null for one that only the JSON can hold. `write` is the way back. */
function typed(element, read, write, set) {
  const { placeholder } = element;
  element.addEventListener("input", () => set(element.value.trim() ? write(element.value.trim()) : undefined));
  function show(value) {
    const text = value == null ? "" : read(value);
    Object.assign(element, { value: text ?? "", disabled: text === null });
    element.placeholder = text === null ? IN_JSON : placeholder;
  }
  return { element, show };
}

function plainly(value) {
  return typeof value === "object" ? null : String(value);
}

export function text(attributes = {}) {
  return (set) => typed(h("input", { type: "text", ...PLAIN, ...attributes }), plainly, String, set);
}

/** One of the input's units is `scale` of the job's. What is no number goes into the job as text, to be named there. */
export function number(placeholder, scale = 1) {
  const round = (value) => Number(value.toPrecision(12));
  const read = (value) => (typeof value === "number" ? String(round(value / scale)) : plainly(value));
  const write = (words) => (Number.isFinite(Number(words) * scale) ? round(Number(words) * scale) : words);
  return (set) => typed(h("input", { type: "text", inputmode: "decimal", placeholder, ...PLAIN }), read, write, set);
}

export function lines(placeholder) {
  const read = (value) => (listed(value).some(isObject) ? null : listed(value).join("\n"));
  const write = (words) => words.split(/\s*\n\s*/);
  return (set) => typed(h("textarea.list", { rows: 2, placeholder, ...PLAIN }), read, write, set);
}

/** `options` maps each value to its words. The first is the default, and is left out of the job. */
export function choice(options) {
  const [usual] = Object.keys(options);
  return (set) => {
    const other = h("option", { value: "", hidden: true }, IN_JSON);
    const onchange = () => set(element.value === usual ? undefined : element.value);
    const known = Object.entries(options).map(([value, words]) => h("option", { value }, words));
    const element = h("select", { onchange }, known, other);
    return {
      element,
      show: (value) => (element.value = Object.hasOwn(options, value ?? usual) ? (value ?? usual) : ""),
    };
  };
}

let fields = 0;

/** An input with its label, a place for a hint, and one for a mistake. */
export function labelled(label, input) {
  const id = (input.id = `field-${(fields += 1)}`);
  const [hint, mistake] = [h("p.note", { id: `${id}-hint` }), h("p.mistake", { id: `${id}-mistake` })];
  input.setAttribute("aria-describedby", `${mistake.id} ${hint.id}`);
  function mark(messages) {
    mistake.textContent = messages.join(" ");
    input.ariaInvalid = String(messages.length > 0);
  }
  return { element: h("div.field", h("label", { for: id }, label), input, mistake, hint), hint, mark };
}

/** What is said of a key, and of those inside it. */
export function messagesOf(mistakes, key) {
  return mistakes.filter((each) => `${each.key}.`.startsWith(`${key}.`)).map((each) => each.message);
}
