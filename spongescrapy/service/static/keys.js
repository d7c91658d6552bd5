// Help for each key of a job, from the service's schema.

import { textField } from "./action.js";
import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { countOf } from "./format.js";
import { card, failure } from "./parts.js";

const KINDS = {
  boolean: "true or false",
  integer: "a whole number",
  number: "a number",
  string: "text",
  array: "a list",
  object: "an object",
};
let loaded = null;

/** Each has `key`, `description`, `takes`, `default` and, for a plugin's option, `plugin`. */
function keysIn(schema) {
  const resolve = (node) => (node.$ref ? schema.$defs[node.$ref.split("/").at(-1)] : node);
  const formsOf = (node) => (resolve(node).anyOf ? resolve(node).anyOf.flatMap(formsOf) : [resolve(node)]);
  function* walk(object, prefix, plugin) {
    for (const [name, node] of Object.entries(object.properties ?? {})) {
      if (!node.description || name === "$schema") continue;
      const [key, forms] = [prefix + name, formsOf(node)];
      const choices = forms.flatMap((form) => form.enum ?? (form.const === undefined ? [] : [form.const]));
      const kind = forms[0].enum || forms[0].const ? [] : [KINDS[[forms[0].type].flat().at(-1)]];
      const takes = [...kind, ...choices.map((choice) => JSON.stringify(choice))].join(", ");
      yield { key, plugin, takes, description: node.description, default: node.default };
      if (key.startsWith("hosts.")) continue; // Its objects are the job's own again.
      for (const form of forms) {
        yield* walk(form, `${key}.`, plugin);
        if (!form.additionalProperties?.anyOf) continue;
        yield* walk(formsOf(form.additionalProperties)[0], `${key}.${key === "hosts" ? "HOST" : "NAME"}.`, plugin);
      }
    }
  }
  const plugins = ["extractor", "enhancer", "writer", "frontier"].flatMap((kind) =>
    schema.$defs[kind].allOf.flatMap((rule) => [
      ...walk(resolve(rule.then), "", `${rule.if.properties.type.const} ${kind}`),
    ]),
  );
  return [...walk(schema.else, ""), ...plugins];
}

export async function jobKeys() {
  return (loaded ??= keysIn(await call("GET", "schema")));
}

/** Text in which `this` is code. */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}

function entry({ key, plugin, takes, description, default: usual }) {
  const hasDefault = usual != null && typeof usual !== "object";
  const facts = [takes && `Takes ${takes}.`, hasDefault && `By default ${JSON.stringify(usual)}.`].filter(Boolean);
  return h(
    "div",
    h("dt", h("code", key), plugin && h("span.note", ` of the ${plugin}`)),
    h("dd", prose(description), " ", h("span.note", facts.join(" "))),
  );
}

export function keysCard() {
  const list = h("div.keys", { tabindex: 0, role: "group", "aria-label": "Keys" });
  const found = h("span.note", { role: "status" });
  const search = textField("Search the keys", { type: "search", placeholder: "proxy, csv, depth…", oninput: draw });

  async function draw() {
    try {
      const keys = await jobKeys();
      const words = search.value.toLowerCase().split(/\s+/);
      const has = (...texts) => words.every((word) => texts.join(" ").toLowerCase().includes(word));
      const byName = keys.filter((each) => has(each.key, each.plugin));
      const shown = new Set([...byName, ...keys.filter((each) => has(each.key, each.plugin, each.description))]);
      found.textContent = countOf(shown.size, "key");
      fill(list, h("dl", [...shown].map(entry)));
      list.scrollTop = 0;
    } catch (error) {
      fill(list, failure(error, draw));
    }
  }

  draw();
  return card("Help for each key", h("div.stack", h("div.row", search, found), list));
}
