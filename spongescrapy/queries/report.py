"""What a report shows of a run."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import orjson

from spongescrapy import __version__, layout
from spongescrapy.job.secrets import stored_urls
from spongescrapy.queries import runs
from spongescrapy.queries.pace import pace_of
from spongescrapy.queries.paging import Item, every_item
from spongescrapy.queries.status import status_of, summary_of
from spongescrapy.queries.view import CrawlView
from spongescrapy.queries.why import skipped
from spongescrapy.records import LINK_FINDINGS

MAX_ROWS = 2000
TABLE_BYTES = 2_000_000
MAX_TEXT_LENGTH = 2000
MAX_LIST = 20
MAX_VALUE_DEPTH = 12


def gather(crawl: CrawlView, run: int | None = None) -> dict[str, Any]:
    """What the report shows of a run, by default the latest."""
    latest = crawl.latest_run().number
    run = latest if run is None else run
    changes = runs.all_changes(crawl, run)  # First, as its error names the runs that there are.
    summary = status_of(crawl) if run == latest else summary_of(crawl, run)
    stored = crawl.frontier.notes("job")["job"]

    def records(kind: str = "") -> Iterator[Item]:
        return every_item(partial(runs.records, crawl, run, stored["writers"], kind))

    findings = chain.from_iterable(records(kind) for kind in LINK_FINDINGS if summary.get(f"{kind}s"))
    failures = (
        runs.failures(crawl.frontier) if run == latest else every_item(partial(runs.earlier_failures, crawl, run))
    )
    tables = {
        "records": _table(records(), "The job's writers have them all."),
        "changes": _table(changes, "`sponge changes` lists them all."),
        "links": _table(map(_with_source_count, findings), "The job's writers have them all."),
        "errors": _table(failures, "The run's crawl.log has them all."),
    }
    if run == latest:
        tables["skipped"] = _table(skipped(crawl), "`sponge why` lists them all.")
    return {
        "name": stored["name"],
        "start_urls": stored_urls(stored)[:3],
        "summary": summary,
        "points": pace_of(crawl.directory.run_folder(run) / layout.CRAWL_LOG),
        "tables": tables,
        "written_at": time.time(),
        "version": __version__,
    }


def _with_source_count(finding: Item) -> Item:
    """The list itself is abridged."""
    return finding | {"found_on_count": len(finding.get("found_on") or ())}


def _table(rows: Iterable[Item], rest: str) -> dict[str, Any]:
    """`rest` says where the other rows are, if the table is cut."""
    items: list[Item] = []
    size = 0
    try:
        for row in rows:
            if len(items) == MAX_ROWS or size > TABLE_BYTES:
                return {"items": items, "rest": rest}
            item = {name: _abridged(value) for name, value in row.items()}
            items.append(item)
            size += len(orjson.dumps(item))
    except runs.MissingOutputError as error:
        return {"items": [], "missing": str(error)}
    return {"items": items}


def _abridged(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
        return f"{value[:MAX_TEXT_LENGTH]}… ({len(value) - MAX_TEXT_LENGTH:,} more characters)"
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
