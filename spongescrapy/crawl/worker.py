"""One worker's stay in one run: it leases requests, hands them to the engine, and commits what comes back."""

import asyncio
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from spongescrapy.crawl.commit_buffer import CommitBuffer
from spongescrapy.crawl.emitter import Emitter
from spongescrapy.crawl.fetch import Fetch, FetchResult
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.politeness.dispatch import Dispatcher, RequestCheck
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.quotas import ByteQuota, DiskGuard
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.crashes import CrashMarker
from spongescrapy.crawl.run.state import RunState
from spongescrapy.frontier import contract
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import Record
from spongescrapy.frontier.model import LeaseRequest, LeaseResponse, Run
from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.writers.base import WriterContext

if TYPE_CHECKING:
    from spongescrapy.archive.recorder import WarcRecorder

TICK = 0.1
"""The longest time between two commits."""


class Engine(Protocol):
    """What a worker needs of Scrapy."""

    def wake(self) -> None:
        """Asks for `next_fetch` again."""

    def cancel_downloads(self) -> None: ...

    async def run_pipelines(self, records: list[Record]) -> list[Record]:
        """For records that no callback gives, such as tombstones. Raises `PageError`."""


class Finalizer(Protocol):
    """What the coordinator does once the queue is dry. Each step may be done again after a kill."""

    async def queue_more(self, lease_response: LeaseResponse) -> bool:
        """Whether it may have found more to fetch."""

    async def settle(self, lease_response: LeaseResponse) -> tuple[str, str | None]:
        """Gives the run's outcome, and the reason for a failure."""

    async def findings(self, lease_response: LeaseResponse) -> dict[str, Any]:
        """More keys for the summary."""


class Worker(ABC):
    """Leases, dispatches and commits. A subclass says what is crawled, and what a response comes to."""

    def __init__(
        self, invocation: Invocation, frontier: Frontier, run: Run, engine: Engine, dispatcher: Dispatcher
    ) -> None:
        job, directory, state = invocation.job, invocation.directory, RunState.of(run)
        token = frontier.join(invocation.worker_name, may_lead=invocation.worker_number == 0)
        self._engine = engine
        self._dispatcher = dispatcher
        self._recorder = _open_recorder(invocation, frontier)
        self.run = RunContext(
            job,
            run.number,
            state,
            frontier,
            token,
            CommitBuffer(frontier, token, self._recorder, invocation.worker_number + 1, replay=job.limits_depth),
            Emitter(engine.run_pipelines, frontier, run.number, "all" if state.emit_all else job.recrawl.emit),
            WriterContext(run.number, directory.run_folder(run.number), directory.path, job.folder, job.name),
        )
        self.crash_marker = CrashMarker(directory.state, invocation.worker_number)
        self._quota = ByteQuota(job) if job.max_total_bytes or job.max_bytes_per_second else None
        self._disk = DiskGuard(directory.path, job.min_free_disk)
        self.accepting = False
        self.halted = False
        """The run is to end with requests left: its time or its bytes are spent, or it was closed or aborted."""
        self.left = False
        self._failure: BaseException | None = None
        self._heard_at = self._synced_at = time.monotonic()
        self._sync_took = 0.0
        self._next_due = TICK
        self._sync_now = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None

    @property
    @abstractmethod
    def preconditions(self) -> RequestCheck:
        """The last look at a task before its request."""

    @abstractmethod
    def queue_seeds(self) -> None:
        """Called when this worker becomes the coordinator."""

    @abstractmethod
    def finalizer(self) -> Finalizer: ...

    @property
    def archives(self) -> bool:
        return self._recorder is not None

    def next_fetch(self) -> Fetch | None:
        now = time.monotonic()
        # After a long freeze its hosts may be another worker's, and only the next sync can tell.
        if not self.accepting or self._failure or now - self._heard_at > contract.WORKER_TIMEOUT / 2:
            return None
        if self._quota is not None and self._waits_for_quota(self._quota, now):
            return None
        try:
            fetch = self._dispatcher.next(self.preconditions, now)
        except Exception as error:
            self.fail(error)
            return None
        if fetch is None:
            self._rest(now)
        return fetch

    def _waits_for_quota(self, quota: ByteQuota, now: float) -> bool:
        if quota.is_spent:
            self.sync_now()
        elif wait := quota.wait(now):
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm = asyncio.get_running_loop().call_later(wait, self._engine.wake)
        return quota.is_spent or quota.wait(now) > 0

    def _rest(self, now: float) -> None:
        dispatcher = self._dispatcher
        if self.run.buffer.has_news and dispatcher.needs_sync:
            self._sync_now.set()
        if self._alarm is not None:
            self._alarm.cancel()
        if (due := dispatcher.next_due) is not None:
            self._alarm = asyncio.get_running_loop().call_later(max(due - now, 0.001), self._engine.wake)

    def complete(self, fetch: Fetch, sent_at: float | None) -> HostQueue:
        """Frees the slot of a download that is over."""
        host = self._dispatcher.hosts[fetch.task.host]
        self._dispatcher.complete(host, fetch)
        if sent_at is not None:  # A handshake or a busy loop sends it later than it was picked.
            host.note_start(sent_at)
        return host

    def finish(self, result: FetchResult) -> None:
        """Puts a result into the next commit."""
        if self.left:
            return
        dispatcher = self._dispatcher
        host = dispatcher.hosts.get(result.task.host) if result.outcome is None else dispatcher.finish(result.task)
        if self._quota is not None and result.response is not None and result.fetch is not None:
            self._quota.charge(result.response.size, result.fetch.started)
        self.run.buffer.add(result)
        if host is not None:
            dispatcher.enlist(host, time.monotonic())

    def fail(self, error: BaseException) -> None:
        """Ends the worker's stay, with nothing more committed."""
        if not self.left:
            self._failure = self._failure or error
            self.sync_now()

    def sync_now(self) -> None:
        self._sync_now.set()

    async def wait_for_sync(self) -> None:
        """Sooner when the queue would run dry, but never so soon that syncing takes over."""
        timer = asyncio.get_running_loop().call_later(self._next_due, self._sync_now.set)
        await self._sync_now.wait()
        timer.cancel()
        if (early := self._synced_at + min(3 * self._sync_took, TICK) - time.monotonic()) > 0.001:
            await asyncio.sleep(early)
        self._sync_now.clear()

    def sync(self) -> LeaseResponse:
        """Commits all that is done, and leases what comes next."""
        if self._failure is not None:
            raise self._failure
        started = time.monotonic()
        self._commit(started)
        self._disk.check(started)
        lease_response = self._lease(self._dispatcher.lease_request(started, self.accepting))
        if any(host.told_delay is None and host.delay for host in self._dispatcher.hosts.values()):
            # The store must know a new host's delay before its first request, in case this worker dies right after.
            lease_response = self._lease(
                replace(self._dispatcher.lease_request(time.monotonic(), self.accepting), new_hosts=0)
            )
        self._heard_at, self._synced_at = started, time.monotonic()
        self._sync_took = self._synced_at - started
        self._next_due = min(max(TICK if lease_response.next_due is None else lease_response.next_due, 0.002), TICK)
        self._apply(lease_response)
        self._engine.wake()
        return lease_response

    def _lease(self, lease_request: LeaseRequest) -> LeaseResponse:
        lease_response = self.run.frontier.lease(self.run.token, lease_request)
        self._dispatcher.take(lease_response, time.monotonic())
        return lease_response

    def _commit(self, now: float) -> None:
        for fetch in self._dispatcher.surplus(now, self.accepting):
            self._dispatcher.finish(fetch.task)
            self.run.buffer.add(FetchResult.requeue(fetch.task))
        self.run.buffer.batch.releases += self._dispatcher.releases(now)
        self.run.buffer.commit()

    def _apply(self, lease_response: LeaseResponse) -> None:
        state, limit = RunState.of(lease_response.run), self.run.job.max_seconds
        spent = (lease_response.counters.get("milliseconds", 0) - state.allowance_from) / 1000
        self.halted = bool(state.abort or state.closed) or (limit is not None and spent >= limit)
        if self._quota is not None:
            self._quota.update(
                lease_response.counters.get("bytes", 0) - state.counters_from.get("bytes", 0), lease_response.workers
            )
            self.halted = self.halted or self._quota.is_spent
        accepting = self._wants_leases() and not (self.halted or state.paused or state.lagging or state.rotate)
        if accepting != self.accepting:
            self.accepting = accepting
            self.sync_now()
        if self.halted:
            self._engine.cancel_downloads()

    def _wants_leases(self) -> bool:
        return True

    def leave(self, *, commit: bool) -> None:
        """What is still under way goes back into the queue."""
        self.left, self.accepting = True, False
        self._engine.cancel_downloads()
        self.crash_marker.clear()
        try:
            if commit:
                self._commit(time.monotonic())
        finally:
            self.seal_archive()

    def seal_archive(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder is not None:
            recorder.close()


def _open_recorder(invocation: Invocation, frontier: Frontier) -> "WarcRecorder | None":
    if not writers_needing(invocation.job, Need.EXCHANGES):
        return None
    from spongescrapy.archive.recorder import WarcRecorder

    return WarcRecorder.for_job(invocation.job, invocation.directory.warc, frontier, invocation.worker_name)
