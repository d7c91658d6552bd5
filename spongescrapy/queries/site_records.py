"""Every record that stood at the end of a run, also those that only an earlier run gave to the writers."""

import sqlite3
from collections.abc import Iterable, Iterator

import orjson

from spongescrapy.crawl.summary import Summary, count_of
from spongescrapy.errors import UsageError
from spongescrapy.frontier.history import PageHistory, Record, deflate, inflate, log_entries
from spongescrapy.queries import runs
from spongescrapy.queries.paging import Item
from spongescrapy.queries.status import summary_of
from spongescrapy.queries.view import CrawlView
from spongescrapy.records import LINK_FINDINGS, PAGE, TOMBSTONES

_SCHEMA = """
CREATE TABLE record (id TEXT UNIQUE, run, type, url, data, fetched_at);
CREATE TABLE live (id TEXT PRIMARY KEY) WITHOUT ROWID;
"""
# Runs are read from the newest back, and the last word of the newest run stands. A deleted record has no data.
# The history counts as run 0, and of a record that several of its pages share, the copy that was fetched last stands.
_ENTER = """
INSERT INTO record VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT (id) DO UPDATE
SET type = excluded.type, url = excluded.url, data = excluded.data, fetched_at = excluded.fetched_at
WHERE run = excluded.run AND (run > 0 OR fetched_at < excluded.fetched_at)
"""
_UNFOUND = "SELECT count(*) FROM live WHERE id NOT IN (SELECT id FROM record)"


def history_has_records(job: Item) -> bool:
    """Whether they are what the job's writers get. It keeps them as they were before the enhancers."""
    return all(enhancer["type"] == "dedup" for enhancer in job["enhancers"])


def records_of_page(page: PageHistory, job: Item) -> Iterator[Record]:
    """As the job would give them for a live page that is unchanged, if `history_has_records`."""
    delivered = set(page.ids)
    standing = {"change": "unchanged", "run": page.run, "fetched_at": page.version.fetched_at}
    for record in page.delivered.records:
        if record["id"] in delivered or not job["enhancers"]:  # What dropped it may have been edited out since.
            yield standing | record | ({"depth": page.depth, "via": page.via} if record["type"] == PAGE else {})


class SiteRecords:
    """Gathers them in a temporary file, so that memory does not grow with the site. The run's own come first."""

    def __init__(self, crawl: CrawlView, run: int) -> None:
        self._crawl = crawl
        self._run = run
        self._job = runs.job_of(crawl, run)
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

    def has(self, kind: str, url: str) -> bool:
        self._db.execute("CREATE INDEX IF NOT EXISTS of_page ON record (url, type)")
        return bool(self._db.execute("SELECT 1 FROM record WHERE url = ? AND type = ?", (url, kind)).fetchone())

    def _gather_latest(self) -> None:
        self._enter(self._run, (record for entry in log_entries(self._crawl.frontier) for record in entry.records))
        if self._run == 1:
            return
        if history_has_records(self._job):
            self._enter(0, (record for page in self._live_pages() for record in records_of_page(page, self._job)))
        else:
            self._add_live_from_files()

    def _live_pages(self) -> Iterator[PageHistory]:
        return (PageHistory.from_row(row) for row in self._crawl.frontier.history() if row.live)

    def _add_live_from_files(self) -> None:
        ids = ((each,) for page in self._live_pages() for each in page.ids)
        self._db.executemany("INSERT OR IGNORE INTO live VALUES (?)", ids)
        for run in range(self._run - 1, 0, -1):
            if not self._db.execute(_UNFOUND).fetchone()[0] or self._enter_file(run) is None:
                break
        self._db.execute("DELETE FROM record WHERE run < ? AND id NOT IN (SELECT id FROM live)", (self._run,))
        if lacking := self._db.execute(_UNFOUND).fetchone()[0]:
            self.gaps.append(
                f"It lacks {count_of(lacking, 'record')} of earlier runs, which no jsonl file here keeps as this "
                "run's enhancers make them. A full run gives them again."
            )

    def _gather_earlier(self) -> None:
        if runs.records_file(self._crawl, self._run) is None:
            raise runs.missing_output(self._run)
        for run in range(self._run, 0, -1):
            if (changes := self._enter_file(run)) is None:
                self.gaps.append(
                    f"It may lack pages that were last read in run {run} or before, "
                    "which is not kept or had other enhancers."
                )
            if changes is None or self._gave_every_record(run, changes):
                return

    def _enter_file(self, run: int) -> set[str] | None:
        """Gives the changes of its records. After None, what runs before it have may be out of date."""
        path = runs.records_file(self._crawl, run)
        if path is None or runs.job_of(self._crawl, run)["enhancers"] != self._job["enhancers"]:
            return None
        with path.open("rb") as file:
            count, changes = self._enter(run, filter(None, map(runs.parse_record, file)))
        if count < (written := self._summary(run).get("records", 0)):
            self.gaps.append(f"The file of run {run} has only {count:,} of its {written:,} records.")
        return changes

    def _summary(self, run: int) -> Summary:
        try:
            return summary_of(self._crawl, run)
        except UsageError:  # A run that was killed and abandoned has none.
            return {}

    def _gave_every_record(self, run: int, changes: set[str]) -> bool:
        """`changes` are those of its records. They show a full run, and an edit of `emit` in the first release."""
        summary, recrawl = self._summary(run), runs.job_of(self._crawl, run)["recrawl"]
        if summary.get("outcome") != "finished" or summary.get("not_due") or recrawl["orphans"] == "skip":
            return False
        if recrawl["emit"] != "all" and "unchanged" not in changes:
            return False
        return all(change in changes for change in ("unchanged", "unknown") if summary["changes"][change])

    def _enter(self, run: int, records: Iterable[Record]) -> tuple[int, set[str]]:
        """Gives how many there were, and the changes of those that pages gave."""
        count, changes = 0, set[str]()
        for record in records:
            count, kind = count + 1, record.get("type")
            if kind in TOMBSTONES:
                self._db.executemany(_ENTER, ((each, run, None, None, None, None) for each in record.get("ids", ())))
                continue
            if kind not in LINK_FINDINGS:
                changes.add(str(record.get("change")))
            elif run != self._run:  # Each audit stands alone.
                continue
            data = deflate(orjson.dumps(record))
            self._db.execute(_ENTER, (record.get("id"), run, kind, record.get("url"), data, record.get("fetched_at")))
        return count, changes
