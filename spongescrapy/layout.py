"""The names that the crawl keeps for itself in its directory."""

import os

STATE = "state"
ACTION = "action"
RUNS = "runs"
LATEST = "latest"
WARC = "warc"
BAD_LINES = "bad-lines"
IN_CRAWL_FOLDER = frozenset({STATE, ACTION, RUNS, LATEST, WARC, BAD_LINES})

CRAWL_LOG = "crawl.log"
CHANGES = "changes.jsonl"
SUMMARY = "summary.json"
IN_RUN_FOLDER = frozenset({CRAWL_LOG, CHANGES, SUMMARY})


def is_taken(path: str | os.PathLike[str], names: frozenset[str]) -> bool:
    """Whether a relative path is one of `names`, or lies below one. Some file systems ignore case."""
    return os.path.normpath(path).partition("/")[0].casefold() in names
