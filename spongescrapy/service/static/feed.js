// Handing a list of URLs to a job: dropped, picked or pasted.

import { action, dropdown, outputArea } from "./action.js";
import { address, call } from "./api.js";
import { backlogCard } from "./backlog.js";
import { fill, h } from "./dom.js";
import { count, countOf } from "./format.js";
import { card, notice } from "./parts.js";
import { pagedTable, readerOf } from "./table.js";

const MODES = [
  ["", "Fetch those not seen yet"],
  ["force", "Fetch them all, seen or not"],
  ["seeds", "Make them seeds, and widen the scope"],
  ["done", "Mark them as fetched"],
];

const TALLIES = {
  queued: "queued",
  waiting: "kept for the next run",
  marked: "marked as fetched",
  prefixes: "added to the scope's rules",
  seen: "already seen",
  out_of_scope: "out of scope",
  excluded: "excluded",
  unreadable: "unreadable",
};

const BAD_LINES = {
  title: "Unreadable lines",
  columns: [
    ["Line", (each) => count(each.line), "number"],
    ["Text", (each) => h("code.url", each.text)],
    ["Cause", (each) => each.cause],
  ],
};

function badLines(id, { bad_lines: lines, unreadable, upload }) {
  const words = `${lines.length < unreadable ? `The first ${lines.length} of ` : ""}${countOf(unreadable, "unreadable line")}`;
  const href = address(`jobs/${id}/feed/bad-lines/${upload}`);
  const tools = [h("strong.grow", words), h("a.button", { href, download: "" }, "Download them")];
  return pagedTable(BAD_LINES, readerOf(lines), tools).element;
}

function receipt(id, name, answer) {
  const parts = Object.keys(TALLIES)
    .filter((key) => answer[key])
    .map((key) => `${count(answer[key])} ${TALLIES[key]}`);
  const notes = answer.notes.filter((note) => !/, line \d+: (not a URL|longer than)/.test(note)); // The table has those.
  const lines = [`${name}: ${parts.join(", ") || "it holds no URL"}.`, ...notes];
  const tone = answer.unreadable || !parts.length ? "warn" : "good";
  return [notice(tone, lines.join("\n")), answer.upload && badLines(id, answer)];
}

export function feedCard(id) {
  const [output, backlog] = [outputArea(), backlogCard(id)];
  const mode = dropdown("What to do with the URLs", MODES);
  const pasted = h("textarea.list", {
    "aria-label": "URLs, one a line",
    placeholder: "Or paste URLs, one a line",
    rows: 4,
    required: true,
  });

  async function send(name, body) {
    fill(output, notice("busy", `Sending ${name}…`));
    const answer = await call("POST", `jobs/${id}/feed`, { name, ...(mode.value && { [mode.value]: true }) }, body);
    await backlog.refresh();
    return receipt(id, name, answer);
  }

  const onFiles = action(output, async (event) => {
    const files = [...(event.dataTransfer ?? picker).files];
    const receipts = [];
    picker.value = ""; // The same file may be picked again.
    zone.classList.remove("over");
    for (const file of files) {
      receipts.push(await send(file.name, file).catch((error) => notice("bad", `${file.name}: ${error.message}`)));
    }
    return receipts;
  });
  const picker = h("input.unseen", { type: "file", multiple: true, onchange: onFiles });
  const zone = h(
    "label.drop",
    { ondragover: () => zone.classList.add("over"), ondragleave: () => zone.classList.remove("over"), ondrop: onFiles },
    picker,
    h("strong", "Drop a list of URLs here, or pick a file"),
    h("span.note", "Plain text, CSV, a crawl.log or a recovery journal, also as gzip"),
  );
  const onsubmit = action(output, async () => {
    const answer = await send("Pasted list", pasted.value);
    pasted.value = "";
    return answer;
  });
  const form = h("form.stack", { onsubmit }, pasted, h("div.row", h("button", "Add these URLs")));
  return h("div.stack", card("Add URLs", h("div.stack", h("div.row", mode), zone, form, output)), backlog.elements);
}
