// Calls to the service. The token travels in a cookie that scripts cannot read.

const SIGNED_OUT = "The service no longer accepts this browser's token. Reload the page to enter the new one.";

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

export async function call(method, path, query, body) {
  let response;
  try {
    response = await fetch(address(path, query), { method, body, cache: "no-store" });
  } catch {
    throw new ApiError(0, "The service does not answer.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  const message = response.status === 401 ? SIGNED_OUT : (answer?.detail ?? `The service answered ${response.status}.`);
  throw new ApiError(response.status, message, answer?.mistakes ?? []);
}

export async function submitJob(text) {
  const job = await call("POST", "jobs", {}, text);
  location.hash = `#/jobs/${job.id}`;
}
