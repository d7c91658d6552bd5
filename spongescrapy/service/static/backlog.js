// The lists of URLs that are kept for a job's next run.

import { action, confirmed, outputArea } from "./action.js";
import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { countOf, moment, sum } from "./format.js";
import { repeat } from "./live.js";
import { card, link, notice } from "./parts.js";
import { PAGE_SIZE, pagedTable } from "./table.js";

const PURPOSES = { force: "to fetch, seen or not", done: "to mark as fetched", recover: "to recover from" };
const URLS = {
  title: "Kept URLs",
  nothing: ["It holds only scope rules"],
  columns: [["URL", (item) => link(item.url)]],
};

/** Its card is hidden while no list is kept. */
export function backlogCard(id) {
  const [path, output, body] = [`jobs/${id}/backlog`, outputArea(), h("div.stack")];
  const kept = card("Kept for the next run", body);
  let shown = null;

  function entry(list) {
    const read = (after) => call("GET", `${path}/${list.id}`, { after, limit: PAGE_SIZE });
    const urls = h("div");
    const purpose = list.seeds ? "as seeds" : (PURPOSES[list.action] ?? "to fetch");
    const details = h(
      "details.grow",
      { ontoggle: () => fill(urls, details.open && pagedTable(URLS, read).element) },
      h(
        "summary",
        h("span.url", list.name),
        h("span.note", ` · ${countOf(list.urls, "URL")} ${purpose} · ${moment(list.kept_at)}`),
      ),
      urls,
    );
    const remove = action(output, async () => {
      const consequence = `The next run will not take its ${countOf(list.urls, "URL")}.`;
      if (!(await confirmed(`Remove ${list.name}?`, consequence, "Remove"))) return null;
      show((await call("DELETE", `${path}/${list.id}`)).items);
      output.focus();
      return notice("good", `Removed ${list.name}.`);
    });
    const label = `Remove ${list.name}`;
    return h(
      "li.row",
      details,
      h("button.danger", { type: "button", onclick: remove, "aria-label": label }, "Remove…"),
    );
  }

  function show(lists) {
    const ids = lists.map((list) => list.id).join();
    if (ids === shown) return;
    shown = ids;
    kept.hidden = !lists.length;
    const total = countOf(sum(lists.map((list) => list.urls)), "URL");
    fill(body, h("p.note", `${total} in all. The next run takes them as it starts.`), h("ul.kept", lists.map(entry)));
  }

  async function refresh() {
    try {
      show((await call("GET", path)).items);
    } catch (error) {
      if (error.status === 0) return; // The page says so already.
      [shown, kept.hidden] = [null, false];
      fill(body, notice("bad", error.message));
    }
  }

  [kept.hidden, output.tabIndex] = [true, -1];
  const leaving = new AbortController();
  repeat(() => (shown != null && !kept.isConnected ? false : refresh()), leaving.signal, 3000);
  addEventListener("hashchange", () => leaving.abort(), { once: true });
  return { elements: [output, kept], refresh };
}
