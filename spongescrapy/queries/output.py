"""A run's records and changes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from spongescrapy.errors import UsageError
from spongescrapy.frontier.history import LogEntry
from spongescrapy.queries.view import CrawlView


def log_entries(crawl: CrawlView, after: int = 0) -> Iterator[tuple[int, LogEntry]]:
    """The latest run's log, which every worker's directory can reach."""
    while entries := crawl.frontier.read(after, 200):
        for after, data in entries:
            yield after, LogEntry.decode(data)


def changes_of(crawl: CrawlView, run: int | None = None) -> Iterator[dict[str, Any]]:
    """Each has `url` and `change`, and a changed page has a `diff`."""
    if run in (None, crawl.latest_run().number):
        return (entry.change for _, entry in log_entries(crawl) if entry.change)
    assert run is not None
    path = crawl.directory.run_folder(run) / "changes.jsonl"
    if not path.exists():
        kept = ", ".join(map(str, crawl.directory.run_numbers()[-20:])) or "none"
        raise UsageError(f"{crawl.directory.path} has no run {run}. Its runs: {kept}.")
    return _read_lines(path)


def _read_lines(path: Path) -> Iterator[dict[str, Any]]:
    with open(path, "rb") as file:
        yield from (orjson.loads(line) for line in file if line.endswith(b"\n"))
