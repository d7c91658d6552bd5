// How a run's records are shown. The report uses it too, so it calls no route.

import { fill, h } from "./dom.js";
import { count, shorten } from "./format.js";
import { markdownText, withoutMarkup } from "./markdown.js";
import { badge, link } from "./parts.js";
import { pagedTable, readerOf } from "./table.js";

const COMMON_FIELDS = new Set(["id", "type", "url", "change", "run", "fetched_at", "extractor"]);
/** Records of any other type are scraped items, whose fields become columns. */
const RECORDS_WITHOUT_COLUMNS = new Set(
  "page text chunk pdf links metadata gone removed broken_link unverified_link link_warning".split(" "),
);
const RECORD_COLUMNS = 6;
const MOST_SHOWN = 50_000;

function recordFields(record) {
  return Object.entries(record).filter(([name]) => !COMMON_FIELDS.has(name));
}

function recordValue(value, most) {
  const plain = (each) => (typeof each === "string" ? each : JSON.stringify(each));
  return value == null ? "" : shorten(Array.isArray(value) ? value.map(plain).join(", ") : plain(value), most);
}

function recordGist(record) {
  if (record.type === "gone") return record.moved_to ? `Moved to ${record.moved_to}` : "The page is gone";
  if (record.type === "removed") return `The page has lost ${count(record.ids?.length)} of its records`;
  if (record.type === "chunk" && record.headings?.length) return shorten(record.headings.join(" › "), 160);
  if (record.title) return recordValue(record.title, 120);
  if (record.type === "page") return "No title";
  const own = recordFields(record).filter(([, value]) => value != null);
  return shorten(own.map(([name, value]) => `${name}: ${recordValue(value, 120)}`).join(" · "), 160) || "No fields";
}

function recordBody(record, { isPlain, onWhy }) {
  const json = h("pre", { tabindex: 0 }, shorten(JSON.stringify(record, null, 2), MOST_SHOWN));
  const why = onWhy && h("button", { type: "button", onclick: () => onWhy(record.url) }, "Why was it crawled?");
  if (typeof record.text !== "string" || !RECORDS_WITHOUT_COLUMNS.has(record.type)) return [json, why];
  const text = record.text.slice(0, MOST_SHOWN);
  const rest = record.text.length - text.length;
  return [
    h("article.prose", { tabindex: 0, dir: "auto" }, isPlain ? h("p", text) : markdownText(text)),
    rest > 0 && h("p.note", `${count(rest)} more characters are in the download.`),
    h("details", h("summary", "As JSON"), json),
    why,
  ];
}

function recordDetails(record, words, options) {
  const body = h("div.record");
  const ontoggle = () => body.hasChildNodes() || fill(body, recordBody(record, options));
  return h("details", { ontoggle, open: options.isOpen }, h("summary", h("bdi", words)), body);
}

/** `isPlain`: texts are no Markdown. `onWhy(url)` adds a button to each record, and `isOpen` shows them opened. */
export function recordLayout(options = {}) {
  const isItem = (record) => !RECORDS_WITHOUT_COLUMNS.has(record.type);
  const change = ["Change", (record) => record.change && badge(record.change), "narrow"];
  const columns = [
    ["Record", (record) => [recordDetails(record, recordGist(record), options), link(record.url)]],
    ["Type", (record) => String(record.type ?? ""), "narrow"],
    change,
  ];

  function columnsFor(records) {
    const names = [...new Set(records.filter(isItem).flatMap((item) => recordFields(item).map(([name]) => name)))];
    if (!names.length) return columns;
    const more = names.length - RECORD_COLUMNS;
    const words = (record) => (!isItem(record) ? recordGist(record) : more > 0 ? `${more} more fields` : "As JSON");
    const field = (name) => [
      name,
      (record) => (isItem(record) && Object.hasOwn(record, name) ? recordValue(record[name], 200) : null),
      "field",
    ];
    const source = (record) => [recordDetails(record, words(record), options), link(record.url)];
    return [...names.slice(0, RECORD_COLUMNS).map(field), ["Page", source, "source"], change];
  }

  return { title: "Records", nothing: ["No records", "Records appear here as pages are read."], columns, columnsFor };
}

export const RECORDS = recordLayout();

export function recordSearchField() {
  const plain = { type: "search", autocapitalize: "off", autocomplete: "off", spellcheck: "false", maxlength: 1000 };
  return h("input.grow", { ...plain, "aria-label": "Search the records", placeholder: "Search URLs, titles and text" });
}

/** By the service's rules: the words in a row, in any case, and of a `page` record only the URL and the title. */
function recordHolds(record, phrase) {
  const fold = (text) => text.toLowerCase().toUpperCase().normalize().replace(/\s+/g, " ").trim();
  const leaves = (value) => (value && typeof value === "object" ? Object.values(value).flatMap(leaves) : [value ?? ""]);
  const own = record.type === "page" ? [record.title] : recordFields(record).map(([, value]) => value);
  const urls = [record.url];
  try {
    urls.push(decodeURIComponent(record.url));
  } catch {
    // It is not UTF-8, and is searched as it stands.
  }
  const holds = (text) => fold(text).includes(fold(phrase));
  return leaves([urls, own]).some((value) => holds(String(value)) || holds(withoutMarkup(String(value))));
}

/** A table of records that are already here, with a search among them. */
export function recordTable(records, options) {
  const field = recordSearchField();
  let found = records;
  const read = (cursor) => ({ ...readerOf(found)(cursor), isFiltered: found !== records });
  function onsubmit(event) {
    event.preventDefault();
    found = field.value.trim() ? records.filter((record) => recordHolds(record, field.value)) : records;
    table.restart();
  }
  const table = pagedTable(recordLayout(options), read, [h("form.row.grow", { onsubmit }, field, h("button", "Search"))]);
  return table.element;
}
