// The URLs that wait: finding a section of them, dropping it, and keeping it out.

import { action, outputArea, textField } from "./action.js";
import { call } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { count, countOf } from "./format.js";
import { link, notice } from "./parts.js";
import { PAGE_SIZE, pagedTable } from "./table.js";

const LAYOUT = {
  title: "Queue",
  nothing: ["No queued URLs", "URLs that wait to be fetched appear here."],
  columns: [
    ["URL", (item) => link(item.url)],
    ["Depth", (item) => count(item.depth), "number"],
    ["Found on", (item) => item.via && link(item.via)],
  ],
};
const PATIENCE_MILLISECONDS = 15_000;

/** Calls `onCount` with the total so far, about twice a second, until it `isWhole` or nobody `wants` it. */
async function countUp(id, query, wants, onCount) {
  let total = { count: 0, examples: [], next: null };
  do {
    const step = await call("GET", `jobs/${id}/queue/count`, { ...query, after: total.next });
    if (!wants()) return;
    const examples = [...total.examples, ...step.examples].slice(0, 3);
    total = { ...step, count: total.count + step.count, examples, isWhole: step.next == null };
    onCount(total);
  } while (!total.isWhole);
}

function amountOf(total, noun) {
  return total.isWhole ? countOf(total.count, noun) : `At least ${countOf(total.count, noun)} (still counting)`;
}

function consequences(queued, known) {
  const [seed] = queued.start_urls;
  const gone =
    `${amountOf(known, "page")} of this section ${known.count === 1 ? "is" : "are"} in the job's history, and will be ` +
    "reported as gone (excluded) by the next run that does not fetch them. Writers that keep a store, such as a " +
    "database, then delete their records. A loss above recrawl.max_gone waits for you to accept it.";
  return [
    h("p.note", "Adds ", h("code", queued.exclude), " to the job's exclude. Edit the job to undo it."),
    (known.count > 0 || !known.isWhole) && notice("warn", gone),
    seed &&
      notice("warn", `The start URL ${seed} is in it. That is still fetched, but its links into the section are not.`),
  ];
}

/** Shows what `query` is taken to mean and counts it. Gives `{queued, keepsOut}`, or null if the user cancels. */
function askToDrop(id, query) {
  const [amount, examples, effects] = [
    h("p.amount", { role: "status" }, "Counting…"),
    h("ul.examples"),
    h("div.stack"),
  ];
  const meaning = h("p", { id: "drop-meaning" });
  const keep = h("input", { type: "checkbox", onchange: () => (keep.checked && !known ? countKnown() : draw()) });
  const go = h("button.danger", { value: "yes", onclick: (event) => isReady() || event.preventDefault() });
  const choice = h(
    "label.choice",
    keep,
    h(
      "span",
      h("strong", "Keep them out"),
      h("span.note", "In this run and later ones, also when new links lead there."),
    ),
  );
  const dialog = h(
    "dialog.dropping",
    { "aria-label": "Drop these URLs?", "aria-describedby": meaning.id },
    h(
      "div.stack",
      h("div", h("h2", "Drop these URLs?"), meaning),
      h("div", amount, examples),
      choice,
      h("div", { "aria-live": "polite" }, effects),
      h("form.row", { method: "dialog" }, h("button", { autofocus: true }, "Cancel"), go),
    ),
  );
  const began = Date.now();
  let [queued, known] = [null, null];

  // A very long count must not stand in the way for ever.
  const isCounted = (total) => total && (total.isWhole || Date.now() - began > PATIENCE_MILLISECONDS);
  const isReady = () => isCounted(queued) && (keep.checked ? isCounted(known) : queued.count > 0 || !queued.isWhole);

  function draw() {
    go.textContent = keep.checked ? "Drop and keep out" : "Drop";
    go.ariaDisabled = String(!isReady());
    if (!queued) return;
    meaning.textContent = queued.meaning;
    amount.textContent = `${amountOf(queued, "URL")} in the queue`;
    patch(
      examples,
      queued.examples.map((url) => h("li.note.url", url)),
    );
    const once = h("p.note", "Only those queued now go. New links to others, and later runs, bring the section back.");
    patch(effects, keep.checked && known ? consequences(queued, known) : once);
  }

  function watch(among, onCount) {
    const shown = (total) => (onCount(total), draw());
    countUp(id, { ...query, among }, () => dialog.open, shown).catch((error) =>
      fill(amount, notice("bad", error.message)),
    );
  }

  function countKnown() {
    known = { count: 0, isWhole: false };
    watch("history", (total) => (known = total));
    draw();
  }

  document.querySelector("main").append(dialog);
  dialog.showModal();
  watch("queue", (total) => (queued = total));
  draw();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? { queued, keepsOut: keep.checked } : null);
    });
  });
}

function dropReceipt({ dropped, finished }, { queued, keepsOut }) {
  const missed = finished && !keepsOut ? queued.count - dropped : 0;
  const lines = [
    finished ? `Dropped ${countOf(dropped, "URL")}.` : "The queue is long, so the service goes on dropping them.",
    missed > 0 && `The crawl had already taken ${count(missed)} more. To stop those too, keep them out.`,
    keepsOut && `${queued.meaning} are kept out from now on.`,
  ];
  return notice(missed > 0 ? "warn" : "good", lines.filter(Boolean).join(" "));
}

export function queueTable(id) {
  const [path, output] = [`jobs/${id}/queue`, outputArea()];
  const field = textField("Section", { placeholder: "Paste a URL, a host, /path/ or ?q=1" });
  const isPattern = h("input", { type: "checkbox" });
  const reading = h("p.reading", { role: "status" });
  let applied = {};

  /** Says whether anything is asked for. */
  function apply() {
    const text = field.value.trim();
    const query = (applied = text ? { [isPattern.checked ? "pattern" : "section"]: text } : {});
    const show = (total) => patch(reading, `${total.meaning}: `, h("strong", amountOf(total, "queued URL")));
    fill(reading);
    table.restart();
    // The table shows what is wrong with the query.
    if (text) countUp(id, query, () => query === applied && reading.isConnected, show).catch(() => fill(reading));
    return Boolean(text);
  }

  const drop = action(output, async () => {
    if (!apply()) return notice("warn", "Paste a URL, a host, a path or a query to say which URLs to drop.");
    const query = applied;
    const decision = await askToDrop(id, query);
    if (!decision) return null;
    fill(output, notice("busy", "Dropping…"));
    const answer = await (decision.keepsOut ? call("POST", `${path}/exclude`, query) : call("DELETE", path, query));
    apply();
    return dropReceipt(answer, decision);
  });
  const form = h(
    "form.row.grow",
    { onsubmit: (event) => (event.preventDefault(), apply()) },
    field,
    h("label.tick", isPattern, "Regular expression"),
    h("button", "Apply"),
    h("button.danger", { type: "button", onclick: drop }, "Drop…"),
  );
  const read = async (after) => ({
    ...(await call("GET", path, { ...applied, after, limit: PAGE_SIZE })),
    isFiltered: Object.keys(applied).length > 0,
  });
  const table = pagedTable(LAYOUT, read, [form, reading]);
  return h("div.stack", output, table.element);
}
