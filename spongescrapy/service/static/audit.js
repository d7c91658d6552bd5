// The job page's tables of what a run found wrong or changed.

import { dropdown } from "./action.js";
import { filteredTable } from "./filters.js";
import { LAYOUTS } from "./layouts.js";

/** The kind of which there are some comes first. */
function findingsOf(summary) {
  const kinds = [
    ["broken_link", "Broken"],
    ["unverified_link", "Could not be tested"],
    ["link_warning", "Warnings"],
  ];
  const hasNone = ([type]) => !summary[`${type}s`];
  return kinds.sort((a, b) => hasNone(a) - hasNone(b));
}

export function linksPanel(runPath, summary) {
  const fields = { type: dropdown("Kind of finding", findingsOf(summary)) };
  return filteredTable(LAYOUTS.links, `${runPath}/records`, fields).element;
}

export function changesPanel(runPath) {
  const changes = [
    ["", "All changes"],
    ["new", "New"],
    ["changed", "Changed"],
    ["gone", "Gone"],
  ];
  return filteredTable(LAYOUTS.changes, `${runPath}/changes`, { change: dropdown("Kind of change", changes) }).element;
}

export function errorsPanel(runPath) {
  return filteredTable(LAYOUTS.errors, `${runPath}/errors`).element;
}
