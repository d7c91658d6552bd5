// Why a URL was or was not crawled.

import { action, outputArea, textField } from "./action.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { badge, link } from "./parts.js";

function explanation({ url, verdict, detail, path }) {
  const steps = path.map((step) => h("li", link(step)));
  return h(
    "section.card.why",
    { "aria-label": "Why" },
    h("div.row", badge(verdict), link(url)),
    detail && h("p", `${detail[0].toUpperCase()}${detail.slice(1)}${detail.endsWith(".") ? "" : "."}`),
    path.length > 1 && [h("p.note", "How the crawl came to it"), h("ol.path", steps)],
  );
}

export function whyBox(id) {
  const output = outputArea();
  const url = textField("URL to ask about", {
    type: "search",
    placeholder: "Why was a URL crawled, or not?",
    inputmode: "url",
    required: true,
    oninput: () => url.value || output.replaceChildren(),
  });
  const onsubmit = action(output, async () =>
    explanation(await call("GET", `jobs/${id}/why`, { url: url.value.trim() })),
  );
  return [h("form.row", { role: "search", onsubmit }, url, h("button", "Why?")), output];
}
