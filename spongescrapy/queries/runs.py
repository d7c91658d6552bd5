"""A run's records, changes and failures, whole or a page at a time.

A run's files are much quicker to search than the log. But only the log is at hand on every host, and has the records
whatever the writers are. It holds the latest run alone.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from spongescrapy import layout
from spongescrapy.crawl.fetch import is_prerequisite
from spongescrapy.errors import UsageError
from spongescrapy.formats.crawllog import PREREQUISITE, parse_line
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import LogEntry, log_entries
from spongescrapy.frontier.model import Verdict
from spongescrapy.queries.paging import Item, ResultPage, every_item, page_of_lines, page_of_log
from spongescrapy.queries.view import CrawlView

_FAILED_LINE = rb"Z +(?:[45]\d\d|-\d{1,3}) "
"""Heritrix's codes from -1000 down are for URLs that were left out on purpose."""


class MissingOutputError(UsageError):
    """This crawl directory does not have that part of the run."""


def records(crawl: CrawlView, run: int, writers: list[Item], kind: str, after: str | None, limit: int) -> ResultPage:
    """`writers` are those of the job's stored form. An empty `kind` takes all types."""
    whole = (each for each in writers if each["type"] == "jsonl" and each.get("types") is None)
    name = next((str(each.get("path") or "records.jsonl") for each in whole), None)
    path = None if name is None else crawl.directory.run_folder(run) / name
    return _page(crawl, run, path, lambda entry: entry.records, ("type", kind), after, limit)


def changes(crawl: CrawlView, run: int, change: str, after: str | None, limit: int) -> ResultPage:
    path = crawl.directory.run_folder(run) / layout.CHANGES
    return _page(
        crawl, run, path, lambda entry: [entry.change] if entry.change else [], ("change", change), after, limit
    )


def all_changes(crawl: CrawlView, run: int | None = None) -> Iterator[Item]:
    """Each has `url` and `change`, and a changed page has a `diff`."""
    latest = crawl.latest_run().number
    if run is None or run == latest:
        return (entry.change for entry in log_entries(crawl.frontier) if entry.change)
    if not 1 <= run < latest or (crawl.directory.backend is None and run not in crawl.directory.run_numbers()):
        kept = ", ".join(map(str, crawl.directory.run_numbers()[-20:])) or "none"
        raise UsageError(f"{crawl.directory.path} has no run {run}. Its runs: {kept}.")
    return every_item(partial(changes, crawl, run, ""))


def failures(frontier: Frontier) -> Iterator[Item]:
    """Of the latest run."""
    for visit in frontier.visits([Verdict.FAILED]):
        if not is_prerequisite(visit.task):
            yield _failure(visit.task.url, visit.status, visit.detail, visit.task.via)


def logged_failures(crawl: CrawlView, run: int, after: str | None, limit: int) -> ResultPage:
    """Of an earlier run, whose crawl.log has only statuses."""

    def read(text: bytes) -> Item | None:
        line = parse_line(text.decode(errors="replace"))
        if line is None or 0 <= line.status < 400 or PREREQUISITE in line.annotations:
            return None
        detail = f"HTTP {line.status}" if line.status > 0 else f"no answer (crawl.log status {line.status})"
        return _failure(line.url, line.status, detail, line.via)

    path = crawl.directory.run_folder(run) / layout.CRAWL_LOG
    if not _is_whole(crawl, run, path):
        raise _missing(run)
    return page_of_lines(path, _FAILED_LINE, read, after, limit)


def _failure(url: str, status: int, detail: str, via: str | None) -> Item:
    return {"url": url, "status": status if status >= 100 else None, "detail": detail, "via": via}


def _page(
    crawl: CrawlView,
    run: int,
    path: Path | None,
    items_of: Callable[[LogEntry], list[Item]],
    wanted: tuple[str, str],
    after: str | None,
    limit: int,
) -> ResultPage:
    field, value = wanted

    def fits(item: Any) -> bool:
        return isinstance(item, dict) and (not value or item.get(field) == value)

    def read(line: bytes) -> Item | None:
        try:
            item: Item = orjson.loads(line)
        except orjson.JSONDecodeError:
            return None
        return item if fits(item) else None

    if path is not None and "." not in (after or "") and _is_whole(crawl, run, path):
        marker = orjson.dumps({field: value})[1:-1] if value else b"{"
        return page_of_lines(path, re.escape(marker), read, after, limit)
    if run != crawl.latest_run().number:
        raise _missing(run)
    return page_of_log(crawl.frontier, lambda entry: list(filter(fits, items_of(entry))), after, limit)


def _is_whole(crawl: CrawlView, run: int, path: Path) -> bool:
    """Among several hosts, one that was the coordinator for a while has only a part."""
    folder = crawl.directory.run_folder(run)
    is_ours = crawl.directory.backend is None or (folder / layout.SUMMARY).exists()
    return is_ours and path.is_file() and path.resolve().is_relative_to(folder.resolve())


def _missing(run: int) -> MissingOutputError:
    return MissingOutputError(
        f"That part of run {run} is not kept here. An earlier run has only its files, on the host that ended it, "
        "and its records need a jsonl writer."
    )
