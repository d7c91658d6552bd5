"""The names that the crawl keeps for itself in its directory."""

import os

STATE = "state"
ACTION = "action"
RUNS = "runs"
LATEST = "latest"
WARC = "warc"
BAD_LINES = "bad-lines"
IN_CRAWL_FOLDER = frozenset({STATE, ACTION, RUNS, LATEST, WARC, BAD_LINES})
MIRROR = "mirror"

CRAWL_LOG = "crawl.log"
CHANGES = "changes.jsonl"
SUMMARY = "summary.json"
REPORT = "report.html"
DETAILS = ".details.jsonl"
IN_RUN_FOLDER = frozenset({CRAWL_LOG, CHANGES, SUMMARY, REPORT, DETAILS})
SEEDS = "seeds.jsonl"
"""A writer may have this name, and then the report on the seeds is left out."""


def is_taken(path: str | os.PathLike[str], names: frozenset[str]) -> bool:
    """Whether a relative path is one of `names`, or lies below one. Some file systems ignore case."""
    return os.path.normpath(path).partition("/")[0].casefold() in names


def is_taken_from_run(path: str | os.PathLike[str]) -> bool:
    """For a path that is relative to a run's folder, and may lead out of it by `..`."""
    from_crawl = os.path.normpath(os.path.join(RUNS, "0", path))
    if is_taken(from_crawl, frozenset({RUNS})):
        return is_taken("/".join(from_crawl.split("/")[2:]), IN_RUN_FOLDER)
    return is_taken(from_crawl, IN_CRAWL_FOLDER)
