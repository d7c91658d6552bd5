// What a run was for, and the button that takes it home.

import { action, outputArea } from "./action.js";
import { address, call } from "./api.js";
import { fill, h } from "./dom.js";
import { countOf, size } from "./format.js";
import { badge, failure, notice } from "./parts.js";

/** Above this, the browser saves the file by itself, and the page does not hold it. */
const MOST_HELD_BYTES = 300e6;
const KINDS = {
  table: {
    title: "The table",
    name: "CSV",
    nameBesideOthers: "the table (CSV)",
    unit: "row",
    about: "A row for each page, chunk or scraped item, for any spreadsheet.",
  },
  markdown: {
    title: "The text",
    name: "Markdown (ZIP)",
    unit: "file",
    about: "A Markdown file for each page or chunk, with its URL and title, in folders like the site's.",
  },
  archive: {
    title: "The archive",
    name: "WACZ",
    unit: "page",
    about: "This run and those before it in one file, for a player such as pywb.",
  },
  mirror: {
    title: "The copy of the site",
    name: "offline copy (ZIP)",
    unit: "file",
    about: "Unpack it, and open the index.html in the site's folder.",
  },
  links: {
    title: "The link audit",
    name: "broken links (CSV)",
    about: "A row for each link to mend, with the page that it is on.",
  },
};

async function save(url, { unit }) {
  const response = await fetch(url, { cache: "no-store" }).catch(() => null);
  if (!response) throw new Error("The service does not answer.");
  if (!response.ok) throw new Error((await response.json().catch(() => null))?.detail ?? "The download failed.");
  const file = await response.blob().catch(() => null);
  if (!file) throw new Error("The download broke off, and nothing was saved.");
  const name = /filename="(.+)"/.exec(response.headers.get("Content-Disposition"))[1];
  const href = URL.createObjectURL(file);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const amount = unit ? `${countOf(Number(response.headers.get("Sponge-Count")), unit)}, ` : "";
  const partial = JSON.parse(response.headers.get("Sponge-Partial"));
  const words = `Downloaded ${name}: ${amount}${size(file.size)}.`;
  return partial.length ? notice("warn", `${words} It is partial. ${partial.join(" ")}`) : h("p.note", words);
}

function downloadButton(runPath, result, output, isMain) {
  const kind = KINDS[result.kind];
  const url = address(`${runPath}/result`, { kind: result.kind });
  const name = (!isMain && kind.nameBesideOthers) || kind.name;
  const [words, style] = [`Download ${name}`, isMain ? ".primary" : ""];
  if (result.size > MOST_HELD_BYTES) {
    const onclick = () => fill(output, h("p.note", `Packing ${size(result.size)}. The download begins after that.`));
    return h(`a.button${style}`, { href: url, download: "", title: kind.about, onclick }, words);
  }
  const onclick = action(output, () => {
    fill(output, h("p.note", "Preparing the file…"));
    return save(url, kind);
  });
  return h(`button${style}`, { type: "button", title: kind.about, onclick }, words);
}

function resultView(runPath, results, output) {
  const [main] = results;
  const kind = KINDS[main.kind];
  const state = main.unavailable ? badge("nothing to download") : main.partial.length > 0 && badge("partial", "warn");
  const buttons = results
    .filter((result) => !result.unavailable)
    .map((result) => downloadButton(runPath, result, output, result === main));
  return [
    h(
      "div.grow",
      h("div.row", h("h2", kind.title), state),
      h("p.note", main.unavailable ?? kind.about),
      main.partial.length > 0 && h("p", main.partial.join(" ")),
    ),
    h("div.row", buttons),
  ];
}

export function resultCard(id) {
  const [view, output] = [h("div.row"), outputArea()];
  const element = h("section.card.result", { "aria-label": "Result", hidden: true }, view, output);
  let [asked, shown, shownRun] = [null, null, null];

  async function load(run, ticket) {
    const runPath = `jobs/${id}/runs/${run}`;
    try {
      const { items } = await call("GET", `${runPath}/results`);
      // The buttons stay while they say the same, and so does the focus.
      const state = JSON.stringify([run, items.map((each) => ({ ...each, size: each.size > MOST_HELD_BYTES }))]);
      if (ticket !== asked || state === shown) return;
      const hadFocus = view.contains(document.activeElement);
      if (run !== shownRun) fill(output);
      [shown, shownRun, element.hidden] = [state, run, !items.length];
      fill(view, items.length > 0 && resultView(runPath, items, output));
      if (hadFocus) view.querySelector("button, a")?.focus();
    } catch (error) {
      if (ticket !== asked) return;
      [asked, shown] = [null, null]; // The next status tries again.
      if (error.status === 0) return;
      element.hidden = false;
      fill(view, failure(error));
    }
  }

  /** It asks anew when the run has ended or given its first records, and whenever it has doubled. */
  function update({ run, outcome, records, bytes }) {
    const ticket = JSON.stringify([run, outcome, records > 0, Math.floor(Math.log2(bytes + 1))]);
    if (ticket !== asked) load(run, (asked = ticket));
  }

  return { element, update };
}
