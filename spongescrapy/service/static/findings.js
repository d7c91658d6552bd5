// What a link check found, by target or by page. The job page and the report share it.

import { dropdown } from "./action.js";
import { fill, h, patch } from "./dom.js";
import { count, countOf } from "./format.js";
import { badge, link, notice } from "./parts.js";
import { pagedTable } from "./table.js";

const SHOWN_AT_FIRST = 5;
const SHOWN_AT_ONCE = 1000;
const WORDS = { broken_link: "broken", unverified_link: "unverified", link_warning: "warning" };
const FAULTS = "broken_link,unverified_link";
const HEADLINES = {
  complete: "No broken links",
  incomplete: "No broken links in the part that was checked",
  limit: "No broken links in the part that was checked",
  running: "No findings yet",
  stopped: "The check was stopped",
  failed: "The check failed",
  off: "Links were not checked",
  unknown: "No findings",
};

/** A list whose first few are shown. A button adds the rest, and leaves the focus on the first of them. */
function unfolding(items, render, noun) {
  const list = h("ul.places");
  const more = h("button.more", { type: "button", onclick: unfold });
  function unfold() {
    const first = add(SHOWN_AT_ONCE);
    first.tabIndex = -1;
    first.focus();
  }
  function add(amount) {
    const added = items.slice(list.children.length, list.children.length + amount).map(render);
    list.append(...added);
    const left = items.length - list.children.length;
    more.hidden = !left;
    fill(more, left > SHOWN_AT_ONCE ? `Show ${count(SHOWN_AT_ONCE)} more of ${count(left)}` : `Show ${countOf(left, `more ${noun}`)}`);
    return added[0];
  }
  add(SHOWN_AT_FIRST);
  return [list, more];
}

function whereOnThePage({ line, text, href }, url) {
  const facts = [
    line && `line ${line}`,
    text && h("bdi", text.startsWith("<") ? text : `“${text}”`),
    href && href !== url && h("code", href),
  ].filter(Boolean);
  return facts.length > 0 && h("p.note", facts.map((fact, at) => [at > 0 && " · ", fact]));
}

function problemOf({ error, redirects }) {
  return [
    h("p.note", error),
    redirects.map((hop) => h("p.note", `→ ${hop.status} redirect to `, link(hop.url))),
  ];
}

function pagesOf({ url, places }) {
  const pages = new Map();
  for (const place of places) pages.set(place.page, [...(pages.get(place.page) ?? []), place]);
  const render = ([page, own]) => h("li", link(page), own.map((place) => whereOnThePage(place, url)));
  return unfolding([...pages], render, "page");
}

function linksOf({ places }) {
  const render = ({ target, ...place }) =>
    h("li", link(target.url), " ", badge(WORDS[target.type]), whereOnThePage(place, target.url), problemOf(target));
  return unfolding(places, render, "link");
}

const COLUMNS = {
  target: [
    ["Finding", (finding) => badge(WORDS[finding.type]), "narrow"],
    ["Target", (finding) => [link(finding.url), problemOf(finding)]],
    ["Found on", pagesOf],
  ],
  page: [
    ["Page to fix", (row) => [link(row.page), h("p.note", countOf(row.places.length, "link"))]],
    ["Links", linksOf],
  ],
};

/** `read({type, by}, cursor)` answers as the API's `links` does. `csv` is the control that gives them all. */
export function findingsView(summary, read, csv) {
  const [broken, unverified, warnings] = Object.keys(WORDS).map((type) => summary[`${type}s`] ?? 0);
  const kinds = [
    [FAULTS, `Broken or unverified (${count(broken + unverified)})`],
    ["broken_link", `Broken (${count(broken)})`],
    ["unverified_link", `Could not be tested (${count(unverified)})`],
    ["link_warning", `Warnings (${count(warnings)})`],
  ];
  const views = [
    ["target", "By target"],
    ["page", "By page"],
  ];
  const type = dropdown("Kind of finding", kinds, () => table.restart());
  const by = dropdown("Grouping", views, () => table.restart());
  const verdict = h("div", { role: "status" });
  const layout = { title: "Broken links" };

  async function readPage(cursor) {
    const query = { type: type.value, by: by.value };
    const page = await read(query, cursor);
    if (query.type !== type.value || query.by !== by.value) return page;
    const { state, message } = page.check;
    const aside = warnings > 0 && query.type === FAULTS ? ` Listed apart: ${countOf(warnings, "warning")}.` : "";
    const isBlank = query.type === FAULTS && !page.total;
    layout.columns = COLUMNS[query.by];
    layout.nothing = isBlank ? [HEADLINES[state], message + aside] : ["None of this kind"];
    const amount = `${countOf(page.total, query.by)}${query.by === "page" ? " to fix" : ""}. `;
    const said = state === "complete" ? h("p.note", amount, message, aside) : notice("warn", message, aside);
    patch(verdict, !isBlank && said);
    verdict.hidden = isBlank;
    csv.hidden = !(broken + unverified + warnings);
    return page;
  }

  csv.hidden = verdict.hidden = true;
  const table = pagedTable(layout, readPage, [type, by, csv]);
  return h("div.stack", verdict, table.element);
}
