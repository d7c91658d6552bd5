"""One worker's stay in one run: it leases URLs, hands them to the engine, and commits what comes back."""

import asyncio
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from spongescrapy.crawl.commit_buffer import CommitBuffer
from spongescrapy.crawl.fetch import Fetch, FetchedResponse, FetchResult
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.politeness.dispatch import Dispatcher
from spongescrapy.crawl.politeness.failures import Failures
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.politeness.preconditions import Preconditions
from spongescrapy.crawl.politeness.robots_cache import RobotsCache
from spongescrapy.crawl.processing.emitter import Emitter
from spongescrapy.crawl.processing.link_filter import LinkFilter
from spongescrapy.crawl.processing.parser import PageParser
from spongescrapy.crawl.processing.processor import ResponseProcessor
from spongescrapy.crawl.processing.redirects import MOVED_SEEDS, RedirectHandler
from spongescrapy.crawl.run.crashes import CrashMarker, crashing_keys
from spongescrapy.errors import PageError, SpongeError, StoreError
from spongescrapy.extractors.extraction import ExtractorChain
from spongescrapy.feeding.scope import SharedScope
from spongescrapy.frontier import contract
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import Record
from spongescrapy.frontier.model import Kind, LeaseRequest, LeaseResponse, Run
from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.web.urls import host_of, normalize
from spongescrapy.writers.base import WriterContext
from spongescrapy.writers.bodies import BodyWriters

if TYPE_CHECKING:
    from spongescrapy.archive.recorder import WarcRecorder

TICK = 0.1
"""The longest time between two commits."""


class Engine(Protocol):
    """What a worker needs of Scrapy."""

    def wake(self) -> None:
        """Asks for `next_fetch` again."""

    def cancel_downloads(self) -> None: ...

    async def run_pipelines(self, records: list[Record]) -> list[Record]: ...


class Worker:
    def __init__(
        self, invocation: Invocation, frontier: Frontier, run: Run, extraction: ExtractorChain, engine: Engine
    ) -> None:
        job, directory = invocation.job, invocation.directory
        self.job, self.frontier, self.run, self._engine = job, frontier, run, engine
        self.context = WriterContext(run.number, directory.run_folder(run.number), directory.path, job.folder, job.name)
        self.token = frontier.join(invocation.worker_name, may_lead=invocation.worker_number == 0)
        self._recorder = _open_recorder(invocation, frontier)
        self._marker = CrashMarker(directory.state, invocation.worker_number)
        self._dispatcher = Dispatcher(job)
        self._other_hosts: LruCache[str, HostQueue] = LruCache(1000)
        replay = job.max_depth is not None
        self.buffer = CommitBuffer(frontier, self.token, self._recorder, invocation.worker_number + 1, replay=replay)
        self.link_filter = LinkFilter(job, self.buffer, self._dispatcher.shorten)
        everything = job.recrawl.emit == "all" or run.details["emit_all"]
        self.emitter = Emitter(engine.run_pipelines, run.number, everything=everything)
        self.parser = PageParser(job, frontier, self.link_filter, extraction, run.number)
        origins, bodies = RobotsCache(job, frontier), BodyWriters(job, self.context)
        failures = Failures(job, self.buffer, self.link_filter, origins)
        self.preconditions = Preconditions(
            job, self.link_filter, origins, failures, crashing_keys(frontier), self._finish
        )
        self._processor = ResponseProcessor(
            job,
            run.number,
            parser=self.parser,
            redirects=RedirectHandler(self.buffer, self.link_filter),
            failures=failures,
            preconditions=self.preconditions,
            emitter=self.emitter,
            bodies=bodies,
        )
        self._conditional = job.recrawl.conditional and not run.details["full"] and not (bodies and everything)
        self._shared_scope = SharedScope(self.link_filter.scope, frontier)
        self._scope_version = 0
        self._widen_as_before()
        self.accepting = False
        self.out_of_time = False
        self.failure: BaseException | None = None
        """Ends the worker's stay."""
        self._left = False
        self._heard_at = self._synced_at = time.monotonic()
        self._sync_took = 0.0
        self._next_due = TICK
        self._sync_now = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None

    def _widen_as_before(self) -> None:
        keys = [self.link_filter.keys.key(url) for text in self.job.start_urls if (url := normalize(text))]
        for rule in self.frontier.notes(MOVED_SEEDS, keys).values():
            if rule and self.job.scope != "any" and not self.job.allowed_domains:
                self.link_filter.scope.add(rule)

    def next_fetch(self) -> Fetch | None:
        now = time.monotonic()
        # After a long freeze its hosts may be another worker's, and only the next sync can tell.
        if not self.accepting or self.failure or now - self._heard_at > contract.WORKER_TIMEOUT / 2:
            return None
        try:
            fetch = self._dispatcher.next(self.preconditions, now)
        except Exception as error:
            self.fail(error)
            return None
        if fetch is None:
            self._rest(now)
        elif fetch.previous is not None:
            fetch.reusable = self.parser.can_reuse(fetch)
            archived = self._recorder is None or fetch.previous.capture is not None
            fetch.conditional = self._conditional and fetch.reusable and archived
        return fetch

    def _rest(self, now: float) -> None:
        dispatcher = self._dispatcher
        if self.buffer.has_news and dispatcher.in_flight < self.job.concurrency and dispatcher.needs_sync:
            self._sync_now.set()
        if self._alarm is not None:
            self._alarm.cancel()
        if (due := dispatcher.next_due) is not None:
            self._alarm = asyncio.get_running_loop().call_later(max(due - now, 0.001), self._engine.wake)

    async def handle(self, fetch: Fetch, download: FetchedResponse | PageError | SpongeError | None) -> None:
        """Takes what came of a download. None is a cancelled one, which goes back into the queue."""
        if self._left:
            return
        host = self._dispatcher.hosts[fetch.task.host]
        self._dispatcher.complete(host, fetch)
        if isinstance(download, FetchedResponse):  # A handshake or a busy loop sends it later than it was picked.
            host.last_start = max(host.last_start, download.sent_at)
        try:
            if isinstance(download, FetchedResponse | PageError):
                self._marker.set(fetch.task.key)
                result = await self._processor.process(host, fetch, download)
            elif isinstance(download, StoreError):
                raise download
            else:
                if download is not None:  # Such as a refused login: no page can be fetched as the job asks.
                    self.frontier.update_run({"abort": str(download), "abort_code": download.exit_code.value})
                    self.accepting = False
                result = FetchResult(fetch.task) if fetch.task.kind == Kind.ROBOTS else FetchResult.requeue(fetch.task)
        except Exception as error:
            self.fail(error)
            return
        finally:
            self._marker.clear()
        self._finish(result)
        self._dispatcher.enlist(host, time.monotonic())

    async def pace(self, url: str) -> None:
        """Waits until the host may be asked, for a request that is not queued."""
        name = host_of(url)
        host = self._dispatcher.hosts.get(name) or self._other_hosts.get(name)
        if host is None:
            self._other_hosts.put(name, host := HostQueue(name, self.job.politeness_for(name), {}, 0))
        while (wait := host.due - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        host.last_start = time.monotonic()

    def _finish(self, result: FetchResult) -> None:
        if result.outcome is not None:
            self._dispatcher.finish(result.task)
        self.buffer.add(result)

    def fail(self, error: BaseException) -> None:
        if not self._left:
            self.failure = self.failure or error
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
        if self.failure is not None:
            raise self.failure
        started = time.monotonic()
        self._commit(started)
        offer = self._lease(self._dispatcher.demand(started, self.accepting))
        if any(host.told_delay is None and host.delay for host in self._dispatcher.hosts.values()):
            # The store must know a new host's delay before its first request, in case this worker dies right after.
            offer = self._lease(replace(self._dispatcher.demand(time.monotonic(), self.accepting), new_hosts=0))
        if (version := offer.counters.get("scope", 0)) != self._scope_version:
            self._scope_version = version
            self._shared_scope.refresh()
        self._heard_at, self._synced_at = started, time.monotonic()
        self._sync_took = self._synced_at - started
        self._next_due = min(max(TICK if offer.next_due is None else offer.next_due, 0.002), TICK)
        self._apply(offer)
        self._engine.wake()
        return offer

    def _lease(self, demand: LeaseRequest) -> LeaseResponse:
        offer = self.frontier.lease(self.token, demand)
        self._dispatcher.take(offer, time.monotonic())
        return offer

    def _commit(self, now: float) -> None:
        for fetch in self._dispatcher.surplus(now, self.accepting):
            self._finish(FetchResult.requeue(fetch.task))
        self.buffer.batch.releases += self._dispatcher.releases(now)
        self.buffer.commit()

    def _apply(self, offer: LeaseResponse) -> None:
        details, limit = offer.run.details, self.job.max_seconds
        spent = (offer.counters.get("milliseconds", 0) - details.get("allowance_from", 0)) / 1000
        self.out_of_time = limit is not None and spent >= limit
        halted = self.out_of_time or bool(details.get("abort"))
        accepting = not (halted or details.get("paused") or details.get("lagging") or details["rotate"])
        if accepting != self.accepting:
            self.accepting = accepting
            self.sync_now()
        if halted:
            self._engine.cancel_downloads()

    def leave(self, *, commit: bool) -> None:
        """What is still under way goes back into the queue."""
        self._left, self.accepting = True, False
        self._engine.cancel_downloads()
        self._marker.clear()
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
