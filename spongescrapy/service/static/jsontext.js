// Reading and changing a job's text, which may have comments and last commas.

const TOKEN = /"(?:[^"\\\n]|\\.)*"?|(?:\/\/|#).*|\/\*[\s\S]*?(?:\*\/|$)|[[\]{}:,]|[^\s[\]{}:,"#/]+|\//g;
const WIDTH = 46;

/** An object's keys and values in their order. Unlike an object it can repeat a key, which the service then names. */
export class Pairs extends Array {}

export function isObject(value) {
  return value != null && Object.getPrototypeOf(value) === Object.prototype;
}

/** A job may give one value in place of a list. */
export function listed(value) {
  return value == null ? [] : [value].flat();
}

function tokensOf(text) {
  return [...text.matchAll(TOKEN)].filter(([token]) => !/^(#|\/[/*])/.test(token));
}

/** Null unless the text is one object. */
export function readJob(text) {
  const tokens = tokensOf(text).map(([token]) => token);
  try {
    const job = JSON.parse(tokens.filter((token, at) => token !== "," || !/^[\]}]/.test(tokens[at + 1])).join(" "));
    return isObject(job) ? job : null;
  } catch {
    return null;
  }
}

/** On one line if that is short. `indent` is that of the line on which it starts. */
function spell(value, indent, mayJoin = true) {
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const inner = `${indent}  `;
  const pairs = value instanceof Pairs ? [...value] : isObject(value) && Object.entries(value);
  const parts = pairs
    ? pairs.map(([key, item]) => `${JSON.stringify(key)}: ${spell(item, inner)}`)
    : value.map((item) => spell(item, inner));
  const [open, close] = pairs ? "{}" : "[]";
  const line = open + parts.join(", ") + close;
  if (mayJoin && !line.includes("\n") && line.length + indent.length <= WIDTH) return line;
  return `${open}\n${parts.map((part) => inner + part).join(",\n")}\n${indent}${close}`;
}

export function textOf(job) {
  return `${spell(job, "", false)}\n`;
}

/** Where each key of the outermost object starts, where its value starts and ends, and where its comma is. */
function membersOf(tokens) {
  const members = [];
  let [depth, member] = [0, null];
  for (const { 0: token, index } of tokens) {
    if (token === "]" || token === "}") depth -= 1;
    if (depth === 1 && !member) members.push((member = { key: JSON.parse(token), start: index }));
    else if (depth === 1 && token === ",") [member.comma, member] = [index, null];
    else if (depth > 0 && !(depth === 1 && token === ":")) {
      member.value ??= index;
      member.end = index + token.length;
    }
    if (token === "[" || token === "{") depth += 1;
  }
  return members;
}

/** The text of a readable job with one key set, or removed by `undefined`. The rest stays as it was typed. */
export function withKey(text, key, value) {
  const tokens = tokensOf(text);
  const members = membersOf(tokens);
  const [member, last] = [members.findLast((each) => each.key === key), members.at(-1)];
  const splice = (within, start, end, put = "") => within.slice(0, start) + put + within.slice(end);
  const spaceBefore = (index) => text.slice(0, index).trimEnd().length;
  if (member && value !== undefined) return splice(text, member.value, member.end, spell(value, "  "));
  if (member) {
    const end = member.comma === undefined ? member.end : member.comma + 1;
    const endsLine = /^[ \t]*\r?\n/.test(text.slice(end));
    const rest = splice(text, endsLine ? spaceBefore(member.start) : member.start, end);
    const comma = member === last ? members.at(-2)?.comma : undefined;
    return comma === undefined ? rest : splice(rest, comma, comma + 1);
  }
  if (value === undefined) return text;
  const closing = tokens.at(-1).index;
  const added = splice(text, spaceBefore(closing), closing, `\n  ${JSON.stringify(key)}: ${spell(value, "  ")}\n`);
  return last && last.comma === undefined ? splice(added, last.end, last.end, ",") : added;
}
