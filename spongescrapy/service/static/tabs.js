// Tabs, with the arrow keys, Home and End. A panel is built each time it is chosen.

import { fill, h, patch } from "./dom.js";
import { count } from "./format.js";

/** `panels` maps a name to `{title, build}`. */
export function tabs(panels, first, onChoice = () => {}) {
  const names = Object.keys(panels);
  const panel = h("div", { role: "tabpanel", id: "panel" });
  const buttons = names.map((name) =>
    h(
      "button",
      { type: "button", role: "tab", id: `tab-${name}`, "aria-controls": "panel", onclick: () => choose(name) },
      panels[name].title,
      h("span.tally"),
    ),
  );
  let [chosen, needless] = [null, []];

  function choose(name) {
    chosen = name;
    buttons.forEach((button, index) => {
      button.ariaSelected = String(names[index] === name);
      button.tabIndex = names[index] === name ? 0 : -1;
    });
    hide(needless);
    panel.setAttribute("aria-labelledby", `tab-${name}`);
    fill(panel, panels[name].build());
    onChoice(name);
  }

  function onkeydown(event) {
    const shown = names.filter((_, index) => !buttons[index].hidden);
    const at = shown.indexOf(chosen);
    const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % shown.length, Home: 0, End: -1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    open(shown.at(to));
  }

  function open(name) {
    choose(name);
    buttons[names.indexOf(name)].focus();
  }

  /** The chosen tab stays, until another is. */
  function hide(those) {
    needless = those;
    names.forEach((name, index) => (buttons[index].hidden = name !== chosen && those.includes(name)));
  }

  function setCounts(counts) {
    names.forEach((name, index) => patch(buttons[index].lastChild, counts[name] ? count(counts[name]) : null));
  }

  const list = h("div.tabs", { role: "tablist", "aria-label": "Views of the run", onkeydown }, buttons);
  choose(names.includes(first) ? first : names[0]);
  return { element: h("div", list, panel), setCounts, hide, choose, open, rebuild: () => choose(chosen) };
}
