// Keeping a page up to date, through restarts of the service.

import { address, call } from "./api.js";

const RETRY_MILLISECONDS = 1500;

function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

function visible() {
  return new Promise((resolve) => {
    if (document.hidden) document.addEventListener("visibilitychange", resolve, { once: true });
    else resolve();
  });
}

/** Runs `work` again and again while the tab is in view, until `signal` fires or `work` gives false. */
export async function repeat(work, signal, milliseconds = RETRY_MILLISECONDS) {
  while (!signal.aborted && (await work()) !== false) {
    await pause(milliseconds);
    await visible();
  }
}

/** Ends when the stream breaks or the tab is hidden: a browser has only six connections for all tabs of one host. */
function listen(id, onJob, signal) {
  return new Promise((resolve) => {
    const stream = new EventSource(address(`jobs/${id}/events`));
    const listening = new AbortController();
    const end = () => {
      stream.close();
      listening.abort();
      resolve();
    };
    stream.addEventListener("status", (event) => onJob(JSON.parse(event.data)));
    stream.addEventListener("error", end); // Also at the stream's end, as when the job is deleted.
    signal.addEventListener("abort", end, { signal: listening.signal });
    document.addEventListener("visibilitychange", end, { signal: listening.signal });
  });
}

/** Calls `onJob` about once a second, and `onTrouble` for each failed attempt to connect. A deleted job ends it. */
export function watchJob(id, onJob, onTrouble, signal) {
  return repeat(async () => {
    try {
      const job = await call("GET", `jobs/${id}`); // A stream that fails does not tell why.
      if (signal.aborted) return false;
      onJob(job);
      if (!document.hidden) await listen(id, onJob, signal);
      return true;
    } catch (error) {
      if (!signal.aborted) onTrouble(error);
      return error.status !== 404;
    }
  }, signal);
}

export function troubleText(error) {
  return error.status === 0 ? "The service does not answer. Reconnecting…" : error.message;
}
