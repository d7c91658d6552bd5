// Small pieces that every page uses.

import { h } from "./dom.js";
import { shorten } from "./format.js";

const TONES = {
  good: ["finished", "fetched", "follow", "new"],
  busy: ["running", "changed", "redirected"],
  warn: ["paused", "limit", "incomplete", "unknown", "unverified", "robots", "trap", "too_large"],
  bad: ["failed", "gone", "broken"],
};
const BADGE_WORDS = { limit: "reached a limit", robots: "robots.txt" };

export function toneOf(word) {
  return Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "plain";
}

export function toneOfStatus(status) {
  return status >= 500 ? "bad" : status >= 400 ? "warn" : status >= 300 ? "busy" : status >= 200 ? "good" : "bad";
}

export function badge(word, tone = toneOf(word)) {
  return h(`span.badge.${tone}`, Object.hasOwn(BADGE_WORDS, word) ? BADGE_WORDS[word] : `${word}`.replaceAll("_", " "));
}

export function stateBadge(state) {
  const element = badge(state);
  element.classList.add(state === "running" ? "pulsing" : "dotted");
  return element;
}

/** Only http and https become links. Any other URL is shown as text. */
export function link(url) {
  const text = shorten(String(url ?? ""), 200);
  if (!/^https?:\/\//i.test(text)) return h("span.url", text);
  return h("a.url", { href: url, target: "_blank", rel: "noopener noreferrer" }, text);
}

export function card(title, ...body) {
  return h("section.card", { "aria-label": title }, h("h2", title), body);
}

export function empty(title, hint) {
  return h("div.empty", h("strong", title), hint ? h("p", hint) : null);
}

export function notice(tone, ...body) {
  return h(`div.notice.${tone}`, tone === "bad" ? { role: "alert" } : {}, body);
}

export function loading(text = "Loading…") {
  return h("div.empty", { role: "status" }, h("span.spinner"), text);
}

export function failure(error, retry) {
  return notice("bad", h("span", error.message), retry && h("button", { type: "button", onclick: retry }, "Try again"));
}
