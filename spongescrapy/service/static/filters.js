// A table of one of the API's lists, under the controls that filter it.

import { call } from "./api.js";
import { h } from "./dom.js";
import { PAGE_SIZE, pagedTable } from "./table.js";

/** `fields` maps the name of each query parameter to its control. */
export function filteredTable(layout, path, fields = {}, ...buttons) {
  const values = () => Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.value.trim()]));
  const unfiltered = JSON.stringify(values());
  let applied = values();
  const read = async (after) => ({
    ...(await call("GET", path, { ...applied, after, limit: PAGE_SIZE })),
    isFiltered: JSON.stringify(applied) !== unfiltered,
  });
  const apply = (event) => {
    event.preventDefault();
    applied = values();
    table.restart();
  };
  const onchange = (event) => event.target.matches("select") && apply(event);
  const controls = Object.values(fields);
  const takesText = controls.some((control) => control.matches("input:not([type=hidden])"));
  const form = h(
    "form.row.grow",
    { onsubmit: apply, onchange },
    controls,
    h("button", layout.verb ?? (takesText ? "Apply" : "Refresh")),
    buttons,
  );
  const table = pagedTable(layout, read, [form]);
  return { ...table, values };
}
