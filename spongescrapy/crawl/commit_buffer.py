"""Gathers results, and commits them together: links, history, records and WARC bytes."""

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from spongescrapy.crawl.fetch import FetchResult, failure_of, is_guess, is_prerequisite
from spongescrapy.crawl.processing.batch import BatchBuilder
from spongescrapy.crawl.run.details import OTHER_ERRORS
from spongescrapy.errors import PageError
from spongescrapy.formats.crawllog import PREREQUISITE, format_line
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import LogEntry
from spongescrapy.frontier.model import Batch, Flag, Task, Verdict, Visit
from spongescrapy.records import TOMBSTONES

if TYPE_CHECKING:
    from spongescrapy.archive.recorder import WarcRecorder

URLS_AT_ONCE = 1000
"""The most links in one commit. Nobody else can use the store while it lasts."""

_ANSWERED = frozenset({Verdict.FETCHED, Verdict.NOT_ACCEPTED})
_LOSSES = ("gone", "unknown")


class CommitBuffer(BatchBuilder):
    """Holds a worker's results until its next commit."""

    def __init__(
        self, frontier: Frontier, token: str, recorder: "WarcRecorder | None", worker_number: int, *, replay: bool
    ) -> None:
        super().__init__(replay=replay)
        self._frontier = frontier
        self._token = token
        self._recorder = recorder
        self._worker_number = worker_number
        self._replay = replay
        self._results: list[FetchResult] = []
        self.before_commit: Callable[[list[FetchResult], Batch], None] | None = None
        """May change the results, and the batch that they are about to enter."""

    @property
    def has_news(self) -> bool:
        """A commit might let more URLs be leased."""
        return bool(self._results or self.batch.found or self.batch.forced)

    def add(self, result: FetchResult) -> None:
        if self._recorder is None and result.response is not None:
            result.response.body = b""
        self._results.append(result)

    def add_error(self, url: str, error: PageError) -> None:
        """Counts and lists one that is no fetch's outcome, such as a pipeline's at the run's end."""
        self.count_error(url, error)
        failure = {"url": url, "status": None, "detail": f"{error.kind}: {error.detail}", "via": None}
        self.note({OTHER_ERRORS: {f"{error.kind} {url}": failure}})
        entry = LogEntry(details=[{"failure": failure | {"verdict": None, "is_guess": False}}])
        self.batch.log.append(entry.encode())

    def commit(self) -> None:
        results, self._results = self._results, []
        if self._recorder is not None:
            self._archive(self._recorder, results)
        if self.before_commit is not None:
            self.before_commit(results, self.batch)
        for result in results:
            self._enter(result)
        batch, self.batch = self.batch, Batch(replay=self._replay)
        if len(batch.found) + len(batch.refused) > URLS_AT_ONCE:
            self._commit_links(batch)
        if batch != self.batch:
            self._frontier.commit(self._token, batch)
        if self._recorder is not None:
            self._recorder.committed()

    def _commit_links(self, batch: Batch) -> None:
        """Commits a batch's links ahead of it, in chunks. After a kill they are found again, which changes nothing.

        A request with a payload stays with the response that it came from, which may not yield the same one twice.
        """
        links = [task for task in batch.found if type(task) is Task]
        batch.found = [task for task in batch.found if type(task) is not Task]
        refused, batch.refused = batch.refused, []
        for start in range(0, len(links), URLS_AT_ONCE):
            self._frontier.commit(self._token, Batch(found=links[start : start + URLS_AT_ONCE], replay=batch.replay))
        for start in range(0, len(refused), URLS_AT_ONCE):
            self._frontier.commit(self._token, Batch(refused=refused[start : start + URLS_AT_ONCE]))

    def _archive(self, recorder: "WarcRecorder", results: list[FetchResult]) -> None:
        from spongescrapy.archive.recorder import FetchedExchange

        fetched: list[FetchedExchange] = []
        owners: list[FetchResult | None] = []
        for result in results:
            if (response := result.response) is not None and (fetch := result.fetch) is not None:
                digest = fetch.digest if response.body is response.exchange.payload else None
                fetched.append(
                    FetchedExchange(
                        response.exchange, fetch.previous.capture if fetch.previous else None, digest or None
                    )
                )
                fetched.extend(FetchedExchange(exchange, None) for exchange in response.loaded)
                owners += [result, *[None] * len(response.loaded)]
        if not fetched:
            return
        stored, notes = recorder.record(fetched)
        self.note(notes)
        for owner, (capture, annotation) in zip(owners, stored, strict=True):
            if owner is None:
                continue
            if annotation and annotation not in owner.annotations:
                owner.annotations.append(annotation)
            if owner.page is not None and owner.page.held is not None:
                owner.page.held_capture = capture
            elif owner.page is not None:
                owner.page.capture = capture

    def _enter(self, result: FetchResult) -> None:
        batch, task = self.batch, result.task
        if result.outcome is not None:
            batch.outcomes.append(result.outcome)
            self._count_outcome(result, result.outcome.visit)
        if result.page is not None:
            batch.history.append(result.page.to_row())
        if result.forget:
            batch.forgotten.append(task.key)
        if result.notes:
            self.note(result.notes)
        if result.response is not None:
            self.count("bytes", result.response.size)
        entry = LogEntry(self._line(result) if result.status else "", result.records or [])
        if result.change is not None:
            self.count(f"change:{result.change}")
            if result.change in ("new", "changed", "gone"):
                entry.change = {"url": result.page.url if result.page else task.url, "change": result.change}
                if result.diff:
                    entry.change["diff"] = result.diff
        if entry.records:
            self.count("records", len(entry.records))
            if deleted := sum(len(each.get("ids", ())) for each in entry.records if each.get("type") in TOMBSTONES):
                self.count("deleted", deleted)
        if result.error is not None or result.finding or result.change in _LOSSES:
            entry.details = list(_details(result))
        if entry.line or entry.records or entry.change or entry.details:
            batch.log.append(entry.encode())

    def _count_outcome(self, result: FetchResult, visit: Visit) -> None:
        task, error = result.task, result.error
        if is_prerequisite(task) or (error is not None and is_guess(task)):
            return
        if result.response is not None:
            self.count(f"status:{result.response.status}")
        if task.flags & Flag.SEED and not task.flags & Flag.REPLAY:
            if visit.verdict in _ANSWERED or (result.outcome and result.outcome.is_page):
                self.count("seeds:fetched")
            elif error is not None or visit.verdict == Verdict.ROBOTS:
                self.count("seeds:failed")
                self.keep_example("seed", task.url, visit.detail)
        if error is not None:
            self.count_error(task.url, error)

    def _line(self, result: FetchResult) -> str:
        task, exchange = result.task, result.response.exchange if result.response else None
        annotations = [PREREQUISITE, *result.annotations] if is_prerequisite(task) else result.annotations
        return format_line(
            at=time.time(),
            status=result.status,
            size=len(exchange.payload) if exchange else None,
            url=task.url,
            hops=task.hops,
            via=task.via,
            media_type=result.media_type,
            worker=self._worker_number,
            started=exchange.started if exchange else None,
            seconds=exchange.seconds if exchange else None,
            digest=(result.fetch.digest or None) if result.fetch else None,
            annotations=[*annotations, f"{task.tries + 1}t"] if task.tries else annotations,
        )


def _details(result: FetchResult) -> Iterator[dict[str, Any]]:
    task = result.task
    if result.error is not None and result.outcome is not None and not is_prerequisite(task):
        visit = result.outcome.visit
        if visit.verdict != Verdict.QUEUED:
            yield {"failure": failure_of(visit) | {"verdict": visit.verdict, "is_guess": is_guess(task)}}
    if result.change in _LOSSES:
        url = result.page.url if result.page else task.url
        yield {"change": {"url": url, "change": result.change, **(result.cause or {})}}
    if result.finding:
        yield {"finding": result.finding}
