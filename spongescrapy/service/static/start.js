// The start page: paste a URL and press Start.

import { action, outputArea, textField } from "./action.js";
import { submitJob } from "./api.js";
import { h } from "./dom.js";
import { jobText, RECIPES } from "./recipes.js";

export function startPage(draft) {
  const output = outputArea();
  const url = textField("URL to crawl", {
    value: draft.url,
    placeholder: "https://example.org/",
    inputmode: "url",
    pattern: ".*\\S.*",
    required: true,
    autofocus: true,
  });
  const choice = ([value, { title, hint }]) =>
    h(
      "label.choice",
      h("input", { type: "radio", name: "recipe", value, checked: value === draft.recipe }),
      h("span", h("strong", title), h("span.note", hint)),
    );
  const oninput = () => Object.assign(draft, { url: url.value, recipe: form.elements.recipe.value, text: null });
  const form = h(
    "form.start",
    { oninput, onsubmit: action(output, () => submitJob(jobText(draft))) },
    h("h1", "What shall we crawl?"),
    h(
      "p.lead",
      "Paste a site's address. The crawl stays on that host, obeys robots.txt, and picks up where it left off.",
    ),
    h("div.row.big", url, h("button.primary", "Start")),
    output,
    h("fieldset.choices", h("legend.unseen", "What to collect"), Object.entries(RECIPES).map(choice)),
    h(
      "p.note",
      "For limits, fields to scrape or a schedule, ",
      h("a", { href: "#/edit" }, "edit the job"),
      " and try it on one page.",
    ),
  );
  return form;
}
