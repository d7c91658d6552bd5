"""Every record that stood at the end of a run, also those that only an earlier run gave to the writers."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from spongescrapy.crawl.summary import Summary, count_of
from spongescrapy.errors import UsageError
from spongescrapy.frontier.history import PageHistory, Record, deflate, inflate, log_entries
from spongescrapy.queries import runs
from spongescrapy.queries.status import summary_of
from spongescrapy.queries.view import CrawlView
from spongescrapy.records import LINK_FINDINGS, PAGE, TOMBSTONES

_SCHEMA = """
CREATE TABLE record (id TEXT UNIQUE, run, type, data, fetched_at);
CREATE TABLE live (id TEXT PRIMARY KEY) WITHOUT ROWID;
"""
# Runs are read from the newest back, and the last word of the newest run stands. A deleted record has no data.
# The history counts as run 0, and of a record that several of its pages share, the copy that was fetched last stands.
_ENTER = """
INSERT INTO record VALUES (?, ?, ?, ?, ?)
ON CONFLICT (id) DO UPDATE SET type = excluded.type, data = excluded.data, fetched_at = excluded.fetched_at
WHERE run = excluded.run AND (run > 0 OR fetched_at < excluded.fetched_at)
"""
_UNFOUND = "SELECT count(*) FROM live WHERE id NOT IN (SELECT id FROM record)"


class SiteRecords:
    """Gathers them in a temporary file, so that memory does not grow with the site. The run's own come first."""

    def __init__(self, crawl: CrawlView, run: int, job: dict[str, Any]) -> None:
        """`job` is in its stored form."""
        self._crawl = crawl
        self._run = run
        self._job = job
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)
        self.gaps: list[str] = []
        """A sentence for each reason why some are missing."""

    def close(self) -> None:
        self._db.close()

    def gather(self) -> None:
        """Raises `MissingOutputError` for an earlier run whose records are not kept."""
        if self._run == self._crawl.latest_run().number:
            self._gather_latest()
        else:
            self._gather_earlier()

    def types(self) -> list[str]:
        return [kind for (kind,) in self._db.execute("SELECT DISTINCT type FROM record WHERE data NOT NULL")]

    def of_types(self, types: list[str]) -> Iterator[Record]:
        for kind, data in self._db.execute("SELECT type, data FROM record WHERE data NOT NULL ORDER BY rowid"):
            if kind in types:
                yield orjson.loads(inflate(data) or data)

    def _gather_latest(self) -> None:
        self._enter(self._run, (record for entry in log_entries(self._crawl.frontier) for record in entry.records))
        if self._run > 1:
            # The history has the records as they were before the enhancers.
            if all(enhancer["type"] == "dedup" for enhancer in self._job["enhancers"]):
                self._add_history()
            else:
                self._add_live_from_files()
        if self._crawl.latest_run().number != self._run:
            raise UsageError(f"Run {self._run + 1} began while the records of run {self._run} were read. Ask again.")

    def _live_pages(self) -> Iterator[PageHistory]:
        return (PageHistory.from_row(row) for row in self._crawl.frontier.history() if row.live)

    def _add_history(self) -> None:
        for page in self._live_pages():
            delivered = set(page.ids)
            standing = {"change": "unchanged", "run": page.run, "fetched_at": page.version.fetched_at}
            path = {"depth": page.depth, "via": page.via}
            records = (each for each in page.delivered.records if each["id"] in delivered)
            self._enter(0, (standing | each | (path if each["type"] == PAGE else {}) for each in records))

    def _add_live_from_files(self) -> None:
        ids = ((each,) for page in self._live_pages() for each in page.ids)
        self._db.executemany("INSERT OR IGNORE INTO live VALUES (?)", ids)
        for run in reversed(self._crawl.directory.run_numbers()):
            if run < self._run and self._db.execute(_UNFOUND).fetchone()[0]:
                self._enter(run, self._records_of(run) or ())
        self._db.execute("DELETE FROM record WHERE run < ? AND id NOT IN (SELECT id FROM live)", (self._run,))
        if lacking := self._db.execute(_UNFOUND).fetchone()[0]:
            self.gaps.append(
                f"It lacks {count_of(lacking, 'record')} of earlier runs, which no jsonl file here keeps as the "
                "enhancers left them. A full run gives them again."
            )

    def _gather_earlier(self) -> None:
        for run in range(self._run, 0, -1):
            if (records := self._records_of(run)) is None:
                if run == self._run:
                    raise runs.missing_output(run)
                self.gaps.append(f"It may lack pages that were last read in run {run} or before, which is not kept.")
                return
            count, changes = self._enter(run, records)
            summary: Summary = {}
            with suppress(UsageError):  # A run that was killed and abandoned has none.
                summary = summary_of(self._crawl, run)
            if count < summary.get("records", 0):
                self.gaps.append(f"The file of run {run} has only {count:,} of its {summary['records']:,} records.")
            if self._gave_every_page(summary, changes):
                return

    def _gave_every_page(self, summary: Summary, changes: set[str]) -> bool:
        """`changes` are those of the run's records. They show its `emit`, which may have been edited since."""
        if summary.get("outcome") != "finished" or summary.get("not_due") or self._job["recrawl"]["orphans"] == "skip":
            return False
        return all(change in changes for change in ("unchanged", "unknown") if summary["changes"][change])

    def _records_of(self, run: int) -> Iterator[Record] | None:
        path = runs.records_file(self._crawl, run, self._job["writers"])
        return None if path is None else _read(path)

    def _enter(self, run: int, records: Iterable[Record]) -> tuple[int, set[str]]:
        """Gives how many there were, and their changes."""
        count, changes = 0, set[str]()
        for record in records:
            count, kind = count + 1, record.get("type")
            changes.add(str(record.get("change")))
            if kind in TOMBSTONES:
                self._db.executemany(_ENTER, ((each, run, None, None, None) for each in record.get("ids", ())))
            elif kind not in LINK_FINDINGS or run == self._run:  # Each audit stands alone.
                data = deflate(orjson.dumps(record))
                self._db.execute(_ENTER, (record.get("id"), run, kind, data, record.get("fetched_at")))
        return count, changes


def _read(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        yield from filter(None, map(runs.parse_record, file))
