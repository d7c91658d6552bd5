"""One pass over a list, in short transactions, which carries on after a kill.

The first URLs go in as they stand, so that the crawl starts at once. The rest are sorted first. That order is the same
every time, so the number of URLs sent, which is committed with each batch, is all that a resume needs.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import StoreError
from spongescrapy.feeding.batches import ListCommitter
from spongescrapy.feeding.rejected_lines import RejectedLines
from spongescrapy.feeding.requests import ImportAction, ImportRequest, ImportResult, unreadable
from spongescrapy.feeding.sorting import ExternalSorter
from spongescrapy.formats import journal, seeds
from spongescrapy.formats.lines import Lines
from spongescrapy.frontier.contract import RUN_SPACE, Frontier
from spongescrapy.frontier.model import Batch
from spongescrapy.job.schema import Job
from spongescrapy.web.identity import UrlKeys

UNSORTED = 20_000
BATCH = 2000
"""URLs a transaction. The crawl waits for one at most."""

_SPACE = f"{RUN_SPACE}feeding"
_LINES_A_TICK = 4096
_ANSWERED = frozenset({journal.ANSWERED, journal.INCLUDED, seeds.LOGGED_ANSWER})
_LEFT_TO_DO = frozenset({journal.QUEUED, seeds.LOGGED, seeds.LISTED})
_ALL = journal.TAGS | _ANSWERED | _LEFT_TO_DO

OnProgress = Callable[[str], None]
"""Called several times a second. It may raise, to end the import."""


def sorting_folder(directory: CrawlDirectory) -> Path:
    return directory.state / "sorting"


class ListImport:
    """One pass over a list: with `marks` it marks URLs as done, and otherwise it queues them. An import needs both."""

    def __init__(self, job: Job, directory: CrawlDirectory, request: ImportRequest, *, marks: bool) -> None:
        self._job, self._directory, self._request, self._marks = job, directory, request, marks
        self._what = repr((request.name, request.action.value, request.seeds, request.scoped, marks))
        rules = (job.identity.model_dump(), job.scope, job.allowed_domains)
        self._id = _digest(repr((self._what, request.version, request.is_growing, rules)))
        self._report = ImportResult()
        self._position = 0
        self._sent = 0
        self._line = 0
        self._prefixes: list[str] = []

    def is_needed(self, frontier: Frontier) -> bool:
        """False if the order has no such pass, or it is through."""
        action = self._request.action
        has_pass = (action == ImportAction.DONE) == self._marks or action in (ImportAction.AUTO, ImportAction.RECOVER)
        return has_pass and not self._note(frontier).get("done")

    def run(self, frontier: Frontier, on_progress: OnProgress, token: str | None = None) -> ImportResult:
        request = self._request
        if not self.is_needed(frontier):
            return ImportResult(was_done=True)
        self._frontier, self._token, self._on_progress = frontier, token, on_progress
        self._report.counts.earlier = self._sent = self._note(frontier).get("sent", 0)
        self._heard_at = time.monotonic()
        try:
            with ExitStack() as self._cleanup:
                self._import()
        except OSError as error:
            raise StoreError(f"Cannot import {request.name} into {self._directory.path}: {error}.") from error
        return self._report

    def _note(self, frontier: Frontier) -> dict[str, Any]:
        return dict(frontier.notes(_SPACE, [self._id]).get(self._id, {}))

    def _import(self) -> None:
        sorter, place = None, None
        if self._sent >= UNSORTED:
            sorter = self._open_sorter()
            place = sorter.resume()
        lines, url_list = self._open_list(after=place["line"] if place else 0)
        recovers = self._request.action == ImportAction.RECOVER or (
            self._request.action == ImportAction.AUTO and url_list.is_journal
        )
        if (
            self._marks
            and self._request.action != ImportAction.DONE
            and not (recovers and (url_list.is_journal or url_list.is_log))
        ):
            self._report.was_done = True
            return
        self._tags = (_ANSWERED if self._marks else _LEFT_TO_DO) if recovers else _ALL
        self._is_last_pass = not (recovers and self._marks)
        self._committer = ListCommitter(self._job, self._frontier, self._token, self._request, self._report.counts)
        self._rejected = RejectedLines(self._directory.path, self._request, *(place["bad"] if place else ()))
        self._cleanup.callback(self._rejected.close)

        records = self._records(lines, url_list)
        if place:
            self._position, self._line = UNSORTED, place["line"]
            self._report.counts.prefixes, self._report.counts.passed_over = place["other"]
        else:
            self._send(islice(records, UNSORTED), None)
        if self._position == UNSORTED:
            sorter = sorter or self._open_sorter()
            total = UNSORTED + self._sort(records, sorter, place["sorted"] if place else 0)
            self._send(sorter.merged(), total)
        self._report.counts.unreadable = self._rejected.count
        if self._is_last_pass:
            self._rejected.conclude(lines, url_list)
        note = None if self._request.repeatable else {"done": True}
        self._frontier.commit(self._token, Batch(notes={_SPACE: {self._id: note}}))
        if sorter:
            sorter.discard()

    def _open_list(self, after: int) -> tuple[Lines, seeds.UrlList]:
        try:
            self._size = self._request.path.stat().st_size
            file = self._cleanup.enter_context(self._request.path.open("rb"))
        except OSError as error:
            raise unreadable(self._request.path, error) from error
        lines = Lines(file, self._request.name, is_growing=self._request.is_growing)
        return lines, seeds.UrlList(lines, after, may_be_table=not self._request.is_transcript)

    def _open_sorter(self) -> ExternalSorter:
        path = sorting_folder(self._directory) / f"{_digest(self._what)}.runs"
        return self._cleanup.enter_context(closing(ExternalSorter(path, self._id, self._request.name)))

    def _records(self, lines: Lines, url_list: seeds.UrlList) -> Iterator[str]:
        """The key, URL, hops and via of each URL that this pass is about, joined by tabs, which none of them holds."""
        key, tags, counts = UrlKeys(self._job.identity).key, self._tags, self._report.counts
        next_tick = 0
        for self._line, tag, url, hops, via in url_list:
            if tag in tags:
                yield f"{key(url)}\t{url}\t{hops}\t{via}"
            elif not self._is_last_pass:
                pass
            elif tag == seeds.BAD:
                self._rejected.add(self._line, url)
            elif tag == seeds.PREFIX and self._request.seeds:
                self._prefixes.append(url)
            elif tag in (seeds.PREFIX, seeds.PREREQUISITE):
                counts.passed_over += 1
            if self._line >= next_tick:
                next_tick = self._line + _LINES_A_TICK
                self._share_prefixes()
                self._tick(f"read {self._line:,} lines ({min(1, lines.bytes_read / max(1, self._size)):.0%})")

    def _share_prefixes(self) -> None:
        if self._prefixes:
            self._committer.widen(self._prefixes)
            self._report.counts.prefixes += len(self._prefixes)
            self._prefixes.clear()

    def _sort(self, records: Iterator[str], sorter: ExternalSorter, count: int) -> int:
        for count, record in enumerate(records, count + 1):  # noqa: B020
            if sorter.add(record):
                sorter.spill(self._place(count))
        sorter.spill(self._place(count))
        return count

    def _place(self, count: int) -> dict[str, Any]:
        self._share_prefixes()
        counts, rejected = self._report.counts, self._rejected
        bad, other = [rejected.count, rejected.size()], [counts.prefixes, counts.passed_over]
        return {"line": self._line, "sorted": count, "bad": bad, "other": other}

    def _send(self, records: Iterator[str], total: int | None) -> None:
        take = self._committer.mark if self._marks else self._committer.queue
        while batch := list(islice(records, BATCH)):
            self._share_prefixes()
            self._position += len(batch)
            if self._position > self._sent:
                take(batch[self._sent - self._position :], {_SPACE: {self._id: {"sent": self._position}}})
                self._sent = self._position
            if total:
                self._tick(f"{'marked' if self._marks else 'fed'} {self._position:,} of {total:,} URLs")
        self._share_prefixes()

    def _tick(self, progress: str) -> None:
        self._on_progress(f"{self._request.name}: {progress}")
        if self._token and time.monotonic() - self._heard_at > 1:
            self._frontier.commit(self._token, Batch())
            self._heard_at = time.monotonic()


def _digest(text: str) -> str:
    return hashlib.sha1(text.encode(errors="replace")).hexdigest()[:20]
