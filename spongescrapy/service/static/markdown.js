// Markdown as elements, for reading. Markup in it stays text, and an image is only a link.

import { h } from "./dom.js";

const MARKDOWN_DEPTH = 12;
const SPAN_DEPTH = 3;
const MARKDOWN_ITEM = /^( {0,3}(?:[-*+]|(\d{1,9})[.)]))(?: +|$)/;
const MARKDOWN_FENCE = /^ {0,3}(`{3,}(?=[^`]*$)|~{3,})/;
const MARKDOWN_HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const MARKDOWN_RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const MARKDOWN_QUOTE = /^ {0,3}> ?/;
// Every repeat has a bound, so that a page full of openers cannot hang the browser.
const MARKDOWN_SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~\n])/,
    /(?<ticks>`{1,5})(?!`)(?<code>[^]{1,1000}?)(?<!`)\k<ticks>(?!`)/,
    /(?<image>!?)\[(?<words>(?:\\.|[^\\[\]]|\[[^[\]]{0,300}\]){0,500})\]\((?<target><[^>\n]{0,2000}>|(?:\\.|[^\\\s()]|\([^\s()]{0,200}\)){0,2000})(?: "[^"]{0,300}")?\)/,
    /<(?<bare>https?:[^\s<>]{1,2000})>/,
    /(?<mark>\*{1,3}|~~)(?![\s*])(?<marked>(?:\\.|[^\\]){1,1000}?)(?<!\s)\k<mark>(?!\*)/,
    /(?<br><br>)/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

function markdownLink(target, words) {
  const href = target.replace(/^<|>$/g, "").replace(/\\([!-/:-@[-`{-~])/g, "$1");
  return /^https?:\/\//i.test(href) ? h("a", { href, target: "_blank", rel: "noopener noreferrer" }, words) : words;
}

function markdownSpan({ escaped, code, image, words, target, bare, mark, marked, br }, depth) {
  if (br) return h("br");
  if (code) return h("code", code.replace(/^ (.*) $/, "$1"));
  if (bare) return markdownLink(bare, bare);
  if (image) return markdownLink(target, ["[Image", words && [": ", markdownSpans(words, depth)], "]"]);
  if (target !== undefined) return markdownLink(target, markdownSpans(words, depth));
  return escaped ?? h({ "*": "em", "~~": "s" }[mark] ?? "strong", markdownSpans(marked, depth));
}

function markdownSpans(text, depth = 0) {
  const parts = [];
  let end = 0;
  for (const match of depth < SPAN_DEPTH ? text.matchAll(MARKDOWN_SPAN) : []) {
    parts.push(text.slice(end, match.index), markdownSpan(match.groups, depth + 1));
    end = match.index + match[0].length;
  }
  return [parts, text.slice(end)];
}

/** Leaves the words of links, emphasis and code, and undoes escapes. */
export function withoutMarkup(text, depth = 0) {
  if (depth === SPAN_DEPTH) return text;
  return text.replace(MARKDOWN_SPAN, (...match) => {
    const { escaped, code, bare, words, marked } = match.at(-1);
    return escaped ?? code ?? bare ?? withoutMarkup(words ?? marked ?? " ", depth + 1);
  });
}

function markdownTable([head, , ...rows]) {
  const cells = (line) => line.replace(/^\||(?<!\\)\| *$/g, "").split(/(?<!\\)\|/);
  const row = (line, tag) =>
    h(
      "tr",
      cells(line).map((cell) => h(tag, markdownSpans(cell.trim().replaceAll("\\|", "|")))),
    );
  const body = rows.map((line) => row(line, "td"));
  return h("div.scroller", { tabindex: 0 }, h("table", h("thead", row(head, "th")), h("tbody", body)));
}

function markdownBlocks(lines, depth) {
  if (depth > MARKDOWN_DEPTH) return h("p", lines.join("\n"));
  const blocks = [];
  const openers = [MARKDOWN_FENCE, MARKDOWN_HEADING, MARKDOWN_RULE, MARKDOWN_QUOTE, MARKDOWN_ITEM];
  let at = 0;

  function takeWhile(test) {
    const start = at;
    while (at < lines.length && test(lines[at])) at++;
    return lines.slice(start, at);
  }

  function list(start) {
    const items = [];
    for (let item; (item = MARKDOWN_ITEM.exec(lines[at] ?? "")) && !item[2] === !start; ) {
      const indent = " ".repeat(item[1].length + 1);
      const first = lines[at++].slice(item[0].length);
      const rest = takeWhile((line) => !line.trim() || line.startsWith(indent));
      items.push(h("li", markdownBlocks([first, ...rest.map((line) => line.slice(indent.length))], depth + 1)));
    }
    return h(start ? "ol" : "ul", { start }, items);
  }

  function block(line) {
    let match;
    if ((match = MARKDOWN_FENCE.exec(line))) {
      at++;
      const code = takeWhile((each) => !each.trim().startsWith(match[1]));
      at++;
      return h("pre", { tabindex: 0 }, code.join("\n"));
    }
    // The page's own headings take the first two levels.
    if ((match = MARKDOWN_HEADING.exec(line)) && ++at)
      return h(`h${Math.min(match[1].length + 2, 6)}`, markdownSpans(match[2]));
    if (MARKDOWN_RULE.test(line) && ++at) return h("hr");
    if ((match = MARKDOWN_ITEM.exec(line))) return list(match[2]);
    if (MARKDOWN_QUOTE.test(line)) {
      const quoted = takeWhile((each) => MARKDOWN_QUOTE.test(each)).map((each) => each.replace(MARKDOWN_QUOTE, ""));
      return h("blockquote", markdownBlocks(quoted, depth + 1));
    }
    if (line.startsWith("|") && /^\|[-:| ]+$/.test(lines[at + 1] ?? ""))
      return markdownTable(takeWhile((each) => each.startsWith("|")));
    const paragraph = takeWhile((each) => each.trim() && !openers.some((opener) => opener.test(each)));
    return h("p", markdownSpans(paragraph.join("\n")));
  }

  while (takeWhile((line) => !line.trim()) && at < lines.length) blocks.push(block(lines[at]));
  return blocks;
}

export function markdownText(text) {
  return markdownBlocks(text.split(/\r\n|[\n\r]/), 0);
}
