// Jobs that are being edited. They are kept in memory only, since a job may hold passwords.

import { confirmed } from "./action.js";

/** By the address of its editor. Each has `text`, the `original` that it began as, and for a stored job its `revision`. */
export const drafts = new Map();

export const NEW_JOB = "#/edit";

export function isEdited(address) {
  const draft = drafts.get(address);
  return draft !== undefined && draft.text !== draft.original;
}

/** Asks first if edits would be lost, and says whether the draft has gone. */
export async function discard(address) {
  if (isEdited(address) && !(await confirmed("Discard your edits?", "They have not been saved.", "Discard")))
    return false;
  drafts.delete(address);
  return true;
}

/** Has the browser ask before a reload, or another site, takes the edits. */
export function guardDrafts() {
  addEventListener("beforeunload", (event) => [...drafts.keys()].some(isEdited) && event.preventDefault());
}
