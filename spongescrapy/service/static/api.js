// Calls to the service. The token travels in a cookie that scripts cannot read.

import { awaitService, NO_ANSWER } from "./outage.js";

const SIGNED_OUT = "This browser is signed out, or the service has a new token. Reload the page to sign in.";
const GATEWAY_STATUSES = [502, 503, 504];

class ApiError extends Error {
  /** `status` is 0 when there was no answer. */
  constructor(status, message, mistakes = []) {
    super(message);
    this.status = status;
    this.mistakes = mistakes;
  }
}

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "" && value !== false);
  return `api/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

function outage() {
  awaitService();
  return new ApiError(0, NO_ANSWER);
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

export async function call(method, path, query, body) {
  let response, text;
  try {
    response = await fetch(address(path, query), { method, body, cache: "no-store" });
    text = await response.text();
  } catch {
    throw outage();
  }
  const answer = parsed(text);
  if (response.ok) return answer;
  if (!answer?.detail && GATEWAY_STATUSES.includes(response.status)) throw outage(); // A proxy speaks for it.
  const message = response.status === 401 ? SIGNED_OUT : (answer?.detail ?? `The service answered ${response.status}.`);
  throw new ApiError(response.status, message, answer?.mistakes ?? []);
}

export async function submitJob(text) {
  const job = await call("POST", "jobs", {}, text);
  location.hash = `#/jobs/${job.id}`;
}
