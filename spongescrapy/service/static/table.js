// A table that shows one page of a list at a time, so that its cost does not grow with the list.

import { fill, h, patch } from "./dom.js";
import { count, percent } from "./format.js";
import { empty, failure, loading } from "./parts.js";

export const PAGE_SIZE = 50;

/** `layout` has `title`, `nothing` (a title and a hint) and `columns`, each a [heading, cell, class], or `columnsFor(items)`. */
export function grid(layout, items) {
  if (!items.length) return empty(...layout.nothing);
  const columns = layout.columnsFor?.(items) ?? layout.columns;
  // The roles keep it a table for screen readers at phone width, where its rows are laid out as blocks.
  const cell = (item, [heading, render, kind]) =>
    h("td", { role: "cell", class: kind, "data-label": heading }, render(item));
  const headings = columns.map(([heading, , kind]) => h("th", { scope: "col", class: kind }, heading));
  return h(
    "table",
    { role: "table", "aria-label": layout.title },
    h("thead", h("tr", headings)),
    h(
      "tbody",
      items.map((item) =>
        h(
          "tr",
          { role: "row" },
          columns.map((column) => cell(item, column)),
        ),
      ),
    ),
  );
}

/** `read(cursor)` gives `{items, next, isFiltered, searched}`. `tools` stand above it, and call `restart` to filter. */
export function pagedTable(layout, read, tools = []) {
  const body = h("div.rows", loading());
  const range = h("span.note", { role: "status" });
  const previous = h(
    "button",
    { type: "button", onclick: () => trail.length > 1 && show(trail.slice(0, -1)) },
    "Previous",
  );
  const next = h("button", { type: "button", onclick: () => following && show([...trail, following]) }, "Next");
  const pager = h("div.pager", { hidden: true }, range, previous, next);
  let trail = [{ cursor: null, before: 0 }];
  let following = null;
  let latest = null;

  async function show(wanted) {
    const ticket = (latest = {});
    const { cursor, before } = wanted.at(-1);
    body.ariaBusy = "true";
    try {
      let page = await read(cursor);
      // The service searches for a bounded time, so a page may be empty and have a next one.
      while (!page.items.length && page.next != null && ticket === latest && element.isConnected) {
        patch(body, loading(page.searched ? `Searching… ${percent(page.searched)} done` : "Searching…"));
        page = await read(page.next);
      }
      if (ticket !== latest) return;
      const last = before + page.items.length;
      trail = wanted;
      following = page.next == null ? null : { cursor: page.next, before: last };
      const nothing = trail.length > 1 ? ["No more rows"] : page.isFiltered ? ["Nothing matches"] : layout.nothing;
      fill(body, grid({ ...layout, nothing }, page.items));
      const isCutShort = Boolean(following && page.isFiltered && page.searched && page.items.length < PAGE_SIZE);
      const progress = isCutShort ? `, with ${percent(page.searched)} of the run searched` : "";
      range.textContent = page.items.length ? `Rows ${count(before + 1)} to ${count(last)}${progress}` : "";
      next.textContent = isCutShort ? "Search on" : "Next";
      // A disabled button would lose the focus.
      previous.ariaDisabled = String(trail.length === 1);
      next.ariaDisabled = String(!following);
      pager.hidden = trail.length === 1 && !following;
      if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
    } catch (error) {
      if (ticket === latest)
        fill(
          body,
          failure(error, () => show(wanted)),
        );
    } finally {
      if (ticket === latest) body.ariaBusy = "false";
    }
  }

  const element = h("section.card.flush", tools.length > 0 && h("div.tools", tools), body, pager);
  show(trail);
  return { element, restart: () => show(trail.slice(0, 1)) };
}

/** Pages through a list that is already here. */
export function readerOf(items) {
  return (cursor) => {
    const end = (cursor ?? 0) + PAGE_SIZE;
    return { items: items.slice(end - PAGE_SIZE, end), next: end < items.length ? end : null };
  };
}
