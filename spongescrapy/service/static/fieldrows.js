// The form of a job's first `fields` extractor: a row for each column of the table.

import { dropdown, textField } from "./action.js";
import { fill, h } from "./dom.js";
import { IN_JSON, labelled, lines, messagesOf, text } from "./inputs.js";
import { isObject, listed, Pairs } from "./jsontext.js";
import { prose } from "./keys.js";
import { card } from "./parts.js";

/** What a field takes from its match: the words, and the attribute. */
const TAKINGS = { text: ["Text"], all: ["Every text"], link: ["Link", "href"], image: ["Image", "src"] };
const HOW =
  "Each field is a column, with a name and a CSS selector. That says where it is on the page: `h2` is a heading, and `.price` is " +
  'what has `class="price"`. To see these, right-click the thing on the site and choose Inspect.';

function isXpath(selector) {
  return /^(\.{0,2}\/|\()/.test(selector);
}

function written(selector, taking = "text") {
  const attribute = TAKINGS[taking][1];
  const source = isXpath(selector)
    ? { xpath: selector + (attribute ? `/@${attribute}` : "") }
    : { css: selector + (attribute ? `::attr(${attribute})` : "") };
  if (taking === "text") return source.css ?? source;
  return { ...source, [attribute ? "absolute" : "all"]: true };
}

/** The selector and the taking that `written` makes this of. Null if there are none. */
function readSelector(value) {
  if (typeof value === "string") return [value, "text"];
  const source = value?.css ?? value?.xpath;
  if (typeof source !== "string") return null;
  const spelt = (each) => JSON.stringify(Object.entries(isObject(each) ? each : { css: each }).sort());
  const bare = source.replace(/(::attr\((href|src)\)|\/@(href|src))$/, "");
  const guesses = Object.keys(TAKINGS).map((taking) => [TAKINGS[taking][1] ? bare : source, taking]);
  return guesses.find((guess) => spelt(written(...guess)) === spelt(value)) ?? null;
}

function fieldRow(name, value, onRemove) {
  const parts = readSelector(value);
  const nameBox = textField("Field's name", { value: name, placeholder: "Name" });
  const selector = textField("Selector", { value: parts?.[0], placeholder: parts ? "Selector" : IN_JSON });
  const takings = Object.entries(TAKINGS).map(([key, [words]]) => [key, words]);
  const taking = dropdown("What to take", takings);
  const mistake = h("p.mistake");
  taking.value = parts?.[1] ?? "text";
  selector.disabled = taking.disabled = !parts;
  const remove = h("button", { type: "button", "aria-label": "Remove the field", onclick: () => onRemove(row) }, "×");
  const isBare = () => parts !== null && !selector.value.trim();
  const row = {
    element: h("li", nameBox, selector, taking, remove, mistake),
    focus: () => nameBox.focus(),
    isBlank: () => isBare() && !nameBox.value.trim(),
    name: () => nameBox.value.trim() || selector.value.replace(/\W+/g, " ").trim().replaceAll(" ", "_") || "field",
    value: () => (parts ? written(selector.value.trim(), taking.value) : value),
    mark: (messages) =>
      (mistake.textContent = messages.length && isBare() ? "It needs a selector." : messages.join(" ")),
  };
  return row;
}

export function fieldsForm(change) {
  let [rows, position] = [[], -1];
  const [list, mistake] = [h("ul.field-rows", { oninput: () => save() }), h("p.mistake")];
  const filled = () => rows.filter((row) => !row.isBlank());

  function save(options = {}) {
    const fields = Pairs.from(filled(), (row) => [row.name(), row.value()]);
    change((job) => {
      const extractors = listed(job.extractors);
      const keys = Object.entries({ ...extractors[position], fields, ...options });
      extractors[position] = Object.fromEntries(keys.filter(([, value]) => value !== undefined));
      return { extractors };
    });
  }

  function remove(row) {
    rows = rows.filter((each) => each !== row);
    row.element.remove();
    add.focus();
    save();
  }

  function addRow() {
    rows.push(fieldRow("", "", remove));
    list.append(rows.at(-1).element);
    rows.at(-1).focus();
  }

  const add = h("button", { type: "button", onclick: addRow }, "Add a field");
  const each = text({ placeholder: ".product" })((value) => save({ each: value && written(value) }));
  const urls = lines("/products/")((value) => save({ urls: value }));
  const [eachField, urlsField] = [labelled("One row for each", each.element), labelled("Only on pages", urls.element)];
  eachField.hint.append("If a page lists many things, the selector of one. The fields are then looked for inside it.");
  urlsField.hint.append("Whose URL contains one of these. Other pages are only read for links.");
  const options = h("div.fields", eachField.element, urlsField.element);
  const body = h("div.stack", h("p.note", prose(HOW)), h("div", list, mistake), h("div.row", add), options);
  const element = card("Fields to scrape", body);

  function show(job) {
    position = listed(job.extractors).findIndex((extractor) => extractor?.type === "fields");
    element.hidden = position < 0;
    if (element.hidden) return;
    const extractor = listed(job.extractors)[position];
    rows = Object.entries(isObject(extractor.fields) ? extractor.fields : {}).map((pair) => fieldRow(...pair, remove));
    fill(
      list,
      rows.map((row) => row.element),
    );
    each.show(readSelector(extractor.each)?.[0] ?? extractor.each);
    urls.show(extractor.urls);
  }

  function mark(mistakes) {
    const own = `extractors.${position}`;
    for (const row of rows) row.mark(row.isBlank() ? [] : messagesOf(mistakes, `${own}.fields.${row.name()}`));
    mistake.textContent = mistakes.find(({ key }) => key === `${own}.fields`)?.message ?? "";
    eachField.mark(messagesOf(mistakes, `${own}.each`));
    urlsField.mark(messagesOf(mistakes, `${own}.urls`));
  }

  return { element, show, mark };
}
