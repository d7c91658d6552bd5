// How a run's records are shown.

import { fill, h } from "./dom.js";
import { shorten } from "./format.js";
import { badge, link } from "./parts.js";

const COMMON_FIELDS = new Set(["id", "type", "url", "change", "run", "fetched_at"]);
const MOST_SHOWN = 50_000;

function gist(record) {
  const own = Object.entries(record).filter(([name, value]) => !COMMON_FIELDS.has(name) && value != null);
  const text = (value) => shorten(typeof value === "string" ? value : JSON.stringify(value), 120);
  if (record.title) return text(record.title);
  return shorten(own.map(([name, value]) => `${name}: ${text(value)}`).join(" · "), 160) || "No fields of its own";
}

function recordDetails(record) {
  const whole = h("pre", { tabindex: 0 });
  const ontoggle = () => fill(whole, shorten(JSON.stringify(record, null, 2), MOST_SHOWN));
  return h("details", { ontoggle }, h("summary", h("bdi", gist(record))), whole);
}

export const RECORDS = {
  title: "Records",
  nothing: ["No records", "Records appear here as pages are read."],
  columns: [
    ["Record", (record) => [recordDetails(record), link(record.url)]],
    ["Type", (record) => String(record.type ?? ""), "narrow"],
    ["Change", (record) => record.change && badge(record.change), "narrow"],
  ],
};
