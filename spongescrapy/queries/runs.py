"""A run's records, changes and failures, whole or a page at a time.

A run's files are much quicker to search than the log. But only the log is at hand on every host, and has the records
whatever the writers are. It holds the latest run alone.
"""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

import orjson

from spongescrapy import layout
from spongescrapy.crawl.fetch import failure_of, is_guess, is_prerequisite
from spongescrapy.crawl.run.details import OTHER_ERRORS, details_of
from spongescrapy.crawl.run.opening import EARLIER_JOBS
from spongescrapy.crawl.summary import Summary
from spongescrapy.errors import UsageError
from spongescrapy.formats.crawllog import PREREQUISITE, parse_line
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import log_entries
from spongescrapy.frontier.model import Verdict
from spongescrapy.queries.paging import Item, ResultPage, every_item, page_of_lines, page_of_log
from spongescrapy.queries.status import status_of, summary_of
from spongescrapy.queries.view import CrawlView

_FAILED_LINE = rb"Z +(?:[45]\d\d|-\d{1,3}) "
"""Heritrix's codes from -1000 down are for URLs that were left out on purpose."""


class MissingOutputError(UsageError):
    """This crawl directory does not have that part of the run."""


def job_of(crawl: CrawlView, run: int) -> Item:
    """In its stored form. What is fixed for a run is as this run had it, and the rest may be a later run's."""
    earlier = crawl.frontier.notes(EARLIER_JOBS)
    last = min((number for number in map(int, earlier) if number >= run), default=None)
    job: Item = crawl.frontier.notes("job")["job"] if last is None else earlier[str(last)]
    return job


def records_file(crawl: CrawlView, run: int) -> Path | None:
    """The file of a jsonl writer that has all the run's records."""
    writers = job_of(crawl, run)["writers"]
    whole = (each for each in writers if each["type"] == "jsonl" and each.get("types") is None)
    name = next((str(each.get("path") or "records.jsonl") for each in whole), None)
    path = None if name is None else crawl.directory.run_folder(run) / name
    return path if path is not None and is_whole(crawl, run, path) else None


def changes(crawl: CrawlView, run: int, change: str, after: str | None, limit: int) -> ResultPage:
    """As changes.jsonl has them. An empty `change` takes all."""

    def pick(item: Item | None) -> Item | None:
        return item if item and change in ("", item.get("change")) else None

    path = crawl.directory.run_folder(run) / layout.CHANGES
    if "." not in (after or "") and is_whole(crawl, run, path):
        marker = f'"change":"{change}'.encode()
        return page_of_lines(path, marker, lambda line: pick(parse_record(line)), after, limit)
    if run != crawl.latest_run().number:
        raise missing_output(run)
    return page_of_log(crawl.frontier, lambda entry: [item] if (item := pick(entry.change)) else [], after, limit)


def all_changes(crawl: CrawlView, run: int | None = None) -> Iterator[Item]:
    """Each has `url` and `change`, and a changed page has a `diff`."""
    if (run := run_or_latest(crawl, run)) == crawl.latest_run().number:
        return (entry.change for entry in log_entries(crawl.frontier) if entry.change)
    return every_item(partial(changes, crawl, run, ""))


def run_or_latest(crawl: CrawlView, run: int | None) -> int:
    """Refuses a run that there is not, and names those that there are."""
    latest = crawl.latest_run().number
    if run is None or run == latest:
        return latest
    if not 1 <= run < latest or (crawl.directory.backend is None and run not in crawl.directory.run_numbers()):
        kept = ", ".join(map(str, crawl.directory.run_numbers()[-20:])) or "none"
        raise UsageError(f"{crawl.directory.path} has no run {run}. Its runs: {kept}.")
    return run


def figures_of(crawl: CrawlView, run: int) -> Summary:
    """Its summary, or the latest run's figures so far."""
    if run == crawl.latest_run().number:
        return status_of(crawl)
    if not is_here(crawl, run):
        raise missing_output(run)
    return summary_of(crawl, run)


def failures(frontier: Frontier, *, counted: bool = False) -> Iterator[Item]:
    """Of the latest run. `counted` takes the URLs that its summary counts as errors."""
    for visit in frontier.visits([Verdict.FAILED, Verdict.TOO_LARGE, Verdict.ROBOTS] if counted else [Verdict.FAILED]):
        is_barred = visit.verdict == Verdict.ROBOTS and "cannot be read" not in visit.detail
        if not (is_prerequisite(visit.task) or is_barred or (counted and is_guess(visit.task))):
            yield failure_of(visit)
    for key in frontier.note_keys(OTHER_ERRORS) if counted else ():
        yield from frontier.notes(OTHER_ERRORS, [key]).values()


def earlier_failures(crawl: CrawlView, run: int, after: str | None, limit: int, *, counted: bool = False) -> ResultPage:
    """As `failures`, from the run's files."""

    def pick(failure: Item) -> Item | None:
        verdict, guessed = failure.pop("verdict"), failure.pop("is_guess")
        return failure if (not guessed if counted else verdict == Verdict.FAILED) else None

    def read(text: bytes) -> Item | None:
        line = parse_line(text.decode(errors="replace"))
        if line is None or 0 <= line.status < 400 or PREREQUISITE in line.annotations:
            return None
        detail = f"HTTP {line.status}" if line.status > 0 else f"no answer (crawl.log status {line.status})"
        return {"url": line.url, "status": line.status if line.status > 0 else None, "detail": detail, "via": line.via}

    if path := details_file(crawl, run):
        return page_of_details(path, "failure", pick, after, limit)
    path = crawl.directory.run_folder(run) / layout.CRAWL_LOG
    if not is_whole(crawl, run, path):
        raise missing_output(run)
    return page_of_lines(path, _FAILED_LINE, read, after, limit)


def causes_not_kept(crawl: CrawlView, run: int) -> str | None:
    """Of an earlier run."""
    if details_file(crawl, run):
        return None
    return f"Run {run} was made by an earlier release, which kept only the status of a failure, and not its cause."


def details_file(crawl: CrawlView, run: int) -> Path | None:
    path = crawl.directory.run_folder(run) / layout.DETAILS
    return path if is_whole(crawl, run, path) else None


def page_of_details(
    path: Path, kind: str, pick: Callable[[Item], Item | None], after: str | None, limit: int
) -> ResultPage:
    def read(line: bytes) -> Item | None:
        detail = (parse_record(line) or {}).get(kind)
        return pick(detail) if detail else None

    return page_of_lines(path, re.escape(f'{{"{kind}":'.encode()), read, after, limit)


def details_in(path: Path, kind: str) -> Iterator[Item]:
    return every_item(partial(page_of_details, path, kind, lambda detail: detail))


def logged_details(crawl: CrawlView, kind: str) -> Iterator[Item]:
    """Of the latest run."""
    return (each[kind] for entry in log_entries(crawl.frontier) for each in details_of(entry) if kind in each)


def records_in(path: Path, types: Collection[str]) -> Iterator[Item]:
    def read(line: bytes) -> Item | None:
        record = parse_record(line)
        return record if record and record.get("type") in types else None

    return every_item(partial(page_of_lines, path, f'"type":"(?:{"|".join(types)})"'.encode(), read))


def parse_record(line: bytes) -> Item | None:
    """None for a line that is torn, or that another program wrote."""
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


def is_here(crawl: CrawlView, run: int) -> bool:
    """Whether this host has the run's files. Among several, one that was the coordinator for a while has a part."""
    folder = crawl.directory.run_folder(run)
    return folder.is_dir() if crawl.directory.backend is None else (folder / layout.SUMMARY).exists()


def is_whole(crawl: CrawlView, run: int, path: Path) -> bool:
    folder = crawl.directory.run_folder(run)
    return is_here(crawl, run) and path.is_file() and path.resolve().is_relative_to(folder.resolve())


def missing_output(run: int) -> MissingOutputError:
    return MissingOutputError(
        f"That part of run {run} is not kept here. An earlier run has only its files, on the host that ended it, "
        "and its records need a jsonl writer."
    )
