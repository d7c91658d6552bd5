// What the editor is for: a new job, a copy or an edit.
// Each has a `title`, a `hint`, the `address` of its draft, the `original` text, and `steps`, of which the last is the main one.

import { confirmed } from "./action.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { NEW_JOB } from "./drafts.js";
import { textOf } from "./jsontext.js";
import { jobText } from "./recipes.js";

const MASKS = "A secret shown as *** keeps its value while it goes to the same place.";
const [EDITED_MEANWHILE, UNFINISHED_RUN] = [412, 428];

const isAtWork = (job) => ["queued", "running"].includes(job.state);

function starting(from) {
  return { Start: ({ text }) => call("POST", "jobs", { from }, text) };
}

export function newJob(choice) {
  const hint = "Use the form or the JSON: each follows the other.";
  return { title: "Edit the job", hint, address: NEW_JOB, original: jobText(choice), steps: starting() };
}

export async function copyOf(id) {
  const [job, source] = await Promise.all([call("GET", `jobs/${id}`), call("GET", `jobs/${id}/source`)]);
  const secrets = job.from_command_line ? "Type each secret that is shown as *** again." : MASKS;
  const original = textOf({ ...source.job, name: `${job.name.slice(0, 60)}-copy` });
  const hint = ["The copy starts with no history.", original.includes("***") && ` ${secrets}`];
  return { title: `Copy ${job.name}`, hint, address: `#/jobs/${id}/copy`, from: id, original, steps: starting(id) };
}

/** Gives the job, or nothing if the user thinks better of it. */
async function save(id, text, query) {
  try {
    return await call("PUT", `jobs/${id}`, query, text);
  } catch (error) {
    if (error.status === EDITED_MEANWHILE) {
      const { revision } = await call("GET", `jobs/${id}`);
      const consequence = "Someone saved this job after you began. To see theirs, cancel and discard your edits.";
      if (await confirmed("Replace the other edit?", consequence, "Replace"))
        return save(id, text, { ...query, revision });
    } else if (error.status === UNFINISHED_RUN) {
      // A run that is at work may end while the question stands, and the new one must start all the same.
      const run = query.run || isAtWork(await call("GET", `jobs/${id}`));
      const consequence = `${error.message.split(". ")[0]}. A new run takes its place, and starts from the first page.`;
      if (await confirmed("Drop the unfinished run?", consequence, "Drop and save"))
        return save(id, text, { ...query, new_run: true, run });
    } else throw error;
  }
}

export async function editOf(id) {
  const [job, { job: written, revision }] = await Promise.all([
    call("GET", `jobs/${id}`),
    call("GET", `jobs/${id}/source`),
  ]);
  if (job.from_command_line) {
    const ways = ["Edit its file and restart the service, or ", h("a", { href: `#/jobs/${id}/copy` }, "copy it"), "."];
    return { refusal: ["This job is from the service's command line", ways] };
  }
  const step = (run) => (draft) => save(id, draft.text, { revision: draft.revision, run });
  const isActive = isAtWork(job);
  const isUnfinished = isActive || (job.status && job.status.state !== "ended");
  const effect = isUnfinished
    ? "The unfinished run goes on with the edit, and keeps what it has fetched."
    : "The job keeps its history, so the next run reports what has changed.";
  const original = textOf(written);
  return {
    title: `Edit ${job.name}`,
    hint: [effect, original.includes("***") && ` ${MASKS}`],
    address: `#/jobs/${id}/edit`,
    from: id,
    original,
    revision,
    steps: isActive ? { Save: step(false) } : { Save: step(false), "Save and run": step(true) },
  };
}
