// Why a URL was or was not crawled.

import { action, outputArea, textField } from "./action.js";
import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { badge, link } from "./parts.js";

function sentence({ detail, checked_at, due_at }) {
  const local = [checked_at, due_at].filter(Boolean).reduce((text, time) => text.replace(time, moment(time)), detail);
  return `${local[0].toUpperCase()}${local.slice(1)}${local.endsWith(".") ? "" : "."}`;
}

function explanation(answer, run, showRecords) {
  const { url, verdict, detail, path, record_url } = answer;
  const steps = path.map((step) => h("li", link(step)));
  return h(
    "section.card.why",
    { "aria-label": "Why", tabindex: -1 },
    h("div.row", badge(verdict), link(url), h("span.note", `in run ${run}`)),
    detail && h("p", sentence(answer)),
    path.length > 1 && [h("p.note", "How the crawl came to it"), h("ol.path", steps)],
    record_url && h("div", h("button", { type: "button", onclick: () => showRecords(record_url) }, "Show its records")),
  );
}

/** A path, such as /about, is taken to be on the seed's host. */
function fullUrl(text, seed = "") {
  const origin = /^(https?:\/\/)?[^/?#:]+(:\d+)?(?=[/?#]|$)/i.exec(seed)?.[0];
  return origin && /^\/(?!\/)/.test(text) ? origin + text : text;
}

/** `shownRun()` gives the number of the run to ask about, and `seed()` the job's first. */
export function whyBox(id, shownRun, showRecords, seed) {
  const output = outputArea();
  const field = textField("URL to ask about", {
    type: "search",
    placeholder: "Why was a URL crawled, or not?",
    inputmode: "url",
    required: true,
    oninput: () => field.value || fill(output),
  });
  const onsubmit = action(output, async () => {
    let run, answer;
    do {
      run = shownRun();
      answer = await call("GET", `jobs/${id}/why`, { url: fullUrl(field.value.trim(), seed()), run });
    } while (run !== shownRun());
    return explanation(answer, run, showRecords);
  });
  const form = h("form.row", { role: "search", onsubmit }, field, h("button", "Why?"));

  function ask(url) {
    field.value = url;
    field.focus();
    form.requestSubmit();
  }

  /** For another run. */
  const askAgain = () => output.hasChildNodes() && field.value && form.requestSubmit();

  return { elements: [form, output], ask, askAgain };
}
