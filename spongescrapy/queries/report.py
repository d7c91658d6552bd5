"""What a report shows of a run."""

import base64
import gzip
import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import orjson

from spongescrapy import __version__, layout
from spongescrapy.crawl.summary import Summary
from spongescrapy.job.secrets import stored_urls
from spongescrapy.queries import link_findings, runs
from spongescrapy.queries.changes import explained_changes, not_kept
from spongescrapy.queries.pace import pace_of
from spongescrapy.queries.paging import Item, ResultPage, every_item
from spongescrapy.queries.record_search import RecordQuery, search
from spongescrapy.queries.status import status_of, summary_of
from spongescrapy.queries.view import CrawlView
from spongescrapy.queries.why import skipped

MAX_ROWS = 10_000
TABLE_BYTES = 20_000_000
MAX_PLACES = 100_000
"""Of all link findings together, which the other limits do not cut."""
MAX_TEXT_LENGTH = 2000
MAX_LIST = 20
MAX_VALUE_DEPTH = 12
MAX_PAGE_TEXT = 50_000
"""In place of `MAX_TEXT_LENGTH` for the `text` of records, until those have taken `PAGE_TEXTS` characters."""
PAGE_TEXTS = 10_000_000
_FORMATS = {"chunks": "markdown"}
"""A stored job may leave out an extractor's default."""


def gather(crawl: CrawlView, run: int | None = None) -> dict[str, Any]:
    """What the report shows of a run, by default the latest."""
    latest = crawl.latest_run().number
    run = runs.run_or_latest(crawl, run)
    summary = status_of(crawl) if run == latest else summary_of(crawl, run)
    stored = runs.job_of(crawl, run)

    def page_of_records(after: str | None, limit: int) -> ResultPage:
        matches = search(crawl, run, RecordQuery(), after, limit)
        return ResultPage(matches.items, matches.next)

    records = every_item(page_of_records)
    is_markdown = any(each.get("format", _FORMATS.get(each["type"])) == "markdown" for each in stored["extractors"])
    tables = {
        "records": _table(_with_texts(records), "The job's writers have them all.") | {"is_plain": not is_markdown},
        "changes": _changes(crawl, summary),
        "links": _links(crawl, summary),
        "errors": _failures(crawl, run),
    }
    if run == latest:
        tables["skipped"] = _table(map(_abridged_fields, skipped(crawl)), "`sponge why` lists them all.")
    return {
        "name": stored["name"],
        "start_urls": stored_urls(stored)[:3],
        "summary": summary,
        "points": pace_of(crawl.directory.run_folder(run) / layout.CRAWL_LOG),
        "tables": tables,
        "written_at": time.time(),
        "version": __version__,
    }


def _changes(crawl: CrawlView, summary: Summary) -> dict[str, Any]:
    """New pages come last, as they are the least loss if the table is cut."""
    kinds = (kind for kind in ("gone", "unknown", "changed", "new") if summary["changes"][kind])
    rows = chain.from_iterable(every_item(partial(explained_changes, crawl, summary["run"], kind)) for kind in kinds)
    table = _table((row | {"diff": None} for row in rows), "`sponge changes` lists them all.")
    return table | {"note": not_kept(crawl, summary)}


def _links(crawl: CrawlView, summary: Summary) -> dict[str, Any]:
    try:
        found = link_findings.findings(crawl, summary)
    except runs.MissingOutputError as error:
        return {"items": [], "missing": str(error)}
    check = link_findings.coverage(crawl, summary, found)
    page = link_findings.page_of_rows(found, None, len(found), MAX_PLACES)
    return {
        "items": page.items,
        "total": len(found),
        "rest": page.next and "The CSV has them all.",
        "check": check,
        "csv": base64.b64encode(gzip.compress(b"".join(link_findings.csv_chunks(found)), 6)).decode(),
        "csv_name": link_findings.csv_name(summary["run"], check),
    }


def _failures(crawl: CrawlView, run: int) -> dict[str, Any]:
    if run == crawl.latest_run().number:
        rows, note = runs.failures(crawl.frontier, counted=True), None
    else:
        rows = every_item(partial(runs.earlier_failures, crawl, run, counted=True))
        note = runs.causes_not_kept(crawl, run)
    return _table(map(_abridged_fields, rows), "The run's crawl.log has them all.") | {"note": note}


def _with_texts(records: Iterable[Item]) -> Iterator[Item]:
    left = PAGE_TEXTS
    for record in records:
        item = _abridged_fields(record)
        if isinstance(text := record.get("text"), str) and left > 0:
            item["text"] = _shortened(text, MAX_PAGE_TEXT)
            left -= len(item["text"])
        yield item


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def _abridged_fields(row: Item) -> Item:
    return {name: _abridged(value) for name, value in row.items()}


def _table(rows: Iterable[Item], rest: str) -> dict[str, Any]:
    """`rest` says where the other rows are, if the table is cut."""
    items: list[Item] = []
    size = 0
    try:
        for row in rows:
            if len(items) == MAX_ROWS or size > TABLE_BYTES:
                return {"items": items, "rest": rest}
            items.append(row)
            size += len(orjson.dumps(row))
    except runs.MissingOutputError as error:
        return {"items": [], "missing": str(error)}
    return {"items": items}


def _abridged(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return _shortened(value, MAX_TEXT_LENGTH)
    if isinstance(value, list | dict) and depth == MAX_VALUE_DEPTH:
        return "…"
    if isinstance(value, list):
        rest = [f"… ({len(value) - MAX_LIST:,} more)"] if len(value) > MAX_LIST else []
        return [_abridged(item, depth + 1) for item in value[:MAX_LIST]] + rest
    if isinstance(value, dict):
        rest = [f"({len(value) - MAX_LIST:,} more)"] if len(value) > MAX_LIST else []
        kept = {name: _abridged(item, depth + 1) for name, item in islice(value.items(), MAX_LIST)}
        return kept | dict(zip("…", rest, strict=False))
    return value
