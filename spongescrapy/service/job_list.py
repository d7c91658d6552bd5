"""What the list of jobs says of each: its kind, its last run, and whether it needs attention."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from spongescrapy.crawl.summary import count_of
from spongescrapy.job.secrets import stored_urls
from spongescrapy.service.entries import ACTIVE, JobEntry
from spongescrapy.service.jobs import MAX_JOBS, JobManager

Fault = Literal["failed", "objected", "incomplete", "limit", "warning"]


class Problem(NamedTuple):
    """Something about a job that its state does not tell."""

    kind: Fault
    detail: str


def row_of(jobs: JobManager, entry: JobEntry) -> dict[str, Any]:
    info = jobs.info(entry)
    status, last_run = info["status"], None
    if status:
        last_run = {key: status.get(key) for key in ("run", "outcome", "ended_at", "pages", "queued")}
        last_run["errors"] = sum(error["count"] for error in status["errors"])
    return {key: info[key] for key in ("id", "name", "state", "submitted_at", "next_run_at")} | {
        "kind": kind_of(entry.stored),
        "repeats": entry.stored["mode"] == "continuous",
        "start_url": next(iter(info["start_urls"]), None),
        "seeds": len(info["start_urls"]),
        "last_run": last_run,
        "waiting_urls": status.get("waiting_urls", 0) if status else 0,
        "problems": [problem._asdict() for problem in _problems(info)],
    }


def kind_of(job: dict[str, Any]) -> str:
    types = {plugin["type"] for plugin in (*job["extractors"], *job["writers"])}
    if job["check_links"]:
        return "Link check"
    kinds = {
        "warc": "Archive",
        "mirror": "Mirror",
        "fields": "Fields",
        "chunks": "Search",
        "text": "Text",
        "markdown": "Text",
    }
    return next((kind for name, kind in kinds.items() if name in types), "Site map")


def mentions(entry: JobEntry, words: list[str]) -> bool:
    """Whether each word, in lower case, is in the job's name, kind, state, id or start URLs."""
    text = " ".join([entry.name, kind_of(entry.stored), entry.state, entry.id, *stored_urls(entry.stored)]).lower()
    return all(word in text for word in words)


def has_problems(jobs: JobManager, entry: JobEntry) -> bool:
    if entry.state in ACTIVE:
        return bool(_problems(jobs.info(entry)))
    return _had_problems(jobs, entry.id, (entry.state, entry.order.key, entry.message))


@lru_cache(maxsize=2 * MAX_JOBS)
def _had_problems(jobs: JobManager, job_id: str, version: object) -> bool:
    """Remembered, as it takes opening the job's store, and holds until the job runs again."""
    return bool(_problems(jobs.info(jobs.get(job_id))))


def _problems(info: dict[str, Any]) -> list[Problem]:
    """The gravest first."""
    status, message, state = info["status"] or {}, info["message"], info["state"]
    reason, outcome = status.get("reason"), status.get("outcome")
    if state in ACTIVE and status.get("state") == "ended":  # That run is about to give way to the next.
        status, reason, outcome = {}, None, None
    problems = []
    # A message of the service's own is of a run that could not start or go on, or of a store that cannot be read.
    if state == "failed" or outcome == "failed" or (message and message != reason and state not in ACTIVE):
        problems.append(Problem("failed", message or reason or "The run failed."))
    elif reason and outcome in ("finished", "limit"):
        problems.append(Problem("objected", reason))
    elif message:
        problems.append(Problem("warning", message))
    if left := status.get("left"):
        amount = f"{count_of(left['urls'], 'URL')} of {count_of(left['hosts'], 'host')}"
        problems.append(Problem("incomplete", f"{amount} could not be fetched."))
    elif status.get("incomplete"):
        problems.append(Problem("incomplete", "Its output lacks pages."))
    if outcome == "limit":
        problems.append(Problem("limit", f"A limit ended it with {count_of(status['queued'], 'URL')} queued."))
    warnings = [*status.get("warnings", ()), *filter(None, [status.get("dead_end")])]
    return problems + [Problem("warning", warning) for warning in warnings]
