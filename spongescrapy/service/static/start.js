// The start page: paste a URL and press Start.

import { action, outputArea, textField } from "./action.js";
import { submitJob } from "./api.js";
import { fill, h } from "./dom.js";
import { discard, drafts, isEdited, NEW_JOB } from "./drafts.js";
import { listed, readJob } from "./jsontext.js";
import { notice } from "./parts.js";
import { jobText, RECIPES } from "./recipes.js";

/** `choice` has the `url` and the `recipe`, and outlasts the page. */
export function startPage(choice) {
  const [output, reminder, start] = [outputArea(), h("div.output"), h("button.primary")];
  const url = textField("URL to crawl", {
    placeholder: "https://example.org/",
    inputmode: "url",
    pattern: ".*\\S.*",
    required: true,
    autofocus: true,
    oninput: () => (choice.url = url.value),
  });

  async function choose(recipe) {
    if (await discard(NEW_JOB)) choice.recipe = recipe;
    draw();
  }

  async function startOver() {
    await choose(choice.recipe);
    if (!url.readOnly) url.focus();
  }

  function draw() {
    const hasEdits = isEdited(NEW_JOB);
    const [seed] = hasEdits ? listed(readJob(drafts.get(NEW_JOB).text)?.start_urls) : [choice.url];
    // The edits may hold a password, which must not go along to another site.
    url.readOnly = hasEdits;
    url.value = seed?.url ?? seed ?? "";
    form.elements.recipe.value = choice.recipe;
    start.textContent = !hasEdits && RECIPES[choice.recipe].needsEditing ? "Next" : "Start";
    const ways = [
      h("a.button", { href: NEW_JOB }, "Go on editing"),
      h("button", { type: "button", onclick: startOver }, "Discard…"),
    ];
    fill(reminder, hasEdits && notice("busy", h("span", "Start runs the job as you edited it."), h("div.row", ways)));
  }

  async function submit() {
    if (!isEdited(NEW_JOB) && RECIPES[choice.recipe].needsEditing) return void (location.hash = NEW_JOB);
    await submitJob(isEdited(NEW_JOB) ? drafts.get(NEW_JOB).text : jobText(choice));
    drafts.delete(NEW_JOB);
  }

  const option = ([value, { title, hint }]) =>
    h(
      "label.choice",
      h("input", { type: "radio", name: "recipe", value, onchange: () => choose(value) }),
      h("span", h("strong", title), h("span.note", hint)),
    );
  const form = h(
    "form.start",
    { onsubmit: action(output, submit) },
    h("h1", "What shall we crawl?"),
    h(
      "p.lead",
      "Paste a site's address. The crawl stays on that host, obeys robots.txt, and picks up where it left off.",
    ),
    h("div.row.big", url, start),
    reminder,
    output,
    h("fieldset.choices", h("legend.unseen", "What to collect"), Object.entries(RECIPES).map(option)),
    h(
      "p.note",
      "For limits, scope or a schedule, ",
      h("a", { href: NEW_JOB }, "edit the job"),
      " and try it on one page.",
    ),
  );
  draw();
  return form;
}
