// Buttons and forms that call the service.

import { fill, h } from "./dom.js";
import { notice } from "./parts.js";

/** A listener that runs `work` once at a time, and puts what it gives, or its error, into `output`. */
export function action(output, work) {
  let working = false;
  return async (event) => {
    event.preventDefault();
    if (working) return;
    const control = event.submitter ?? event.currentTarget;
    working = true;
    control.ariaDisabled = "true"; // A disabled button would lose the focus.
    try {
      fill(output, await work(event));
    } catch (error) {
      const lines = (error.mistakes ?? []).map(({ key, message }) => (key ? `${key}: ${message}` : message));
      fill(output, notice("bad", lines.join("\n") || error.message));
    } finally {
      working = false;
      control.ariaDisabled = null;
    }
  };
}

export function outputArea() {
  return h("div.output.stack", { "aria-live": "polite" });
}

export function textField(label, attributes) {
  const plain = { type: "text", autocapitalize: "off", autocomplete: "off", spellcheck: "false" };
  return h("input.grow", { ...plain, "aria-label": label, ...attributes });
}

/** `options` maps each value to its words. */
export function dropdown(label, options, onchange) {
  return h(
    "select",
    { "aria-label": label, onchange },
    options.map(([value, words]) => h("option", { value }, words)),
  );
}

/** Asks before something that cannot be undone. */
export function confirmed(question, consequence, verb) {
  const choices = h(
    "form.row",
    { method: "dialog" },
    h("button", "Cancel"),
    h("button.danger", { value: "yes" }, verb),
  );
  const dialog = h("dialog", { "aria-label": question }, h("h2", question), h("p", consequence), choices);
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
