"""The worker of a user's own spider."""

from contextlib import suppress
from typing import TYPE_CHECKING

from scrapy.downloadermiddlewares.cookies import CookiesMiddleware

from spongescrapy.addon.cookies import SharedJars
from spongescrapy.addon.finalizer import FAULT, SpiderFinalizer
from spongescrapy.addon.heartbeat import Heartbeat
from spongescrapy.addon.items import ItemRecorder
from spongescrapy.addon.scheduling import PendingTask, settle_keys
from spongescrapy.addon.settings import paced
from spongescrapy.crawl.fetch import Fetch, FetchResult
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.open_files import fit_concurrency
from spongescrapy.crawl.politeness.dispatch import Dispatcher
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.run.crashes import crashing_keys
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.worker import Worker
from spongescrapy.errors import PageError, StoreError
from spongescrapy.frontier.model import LeaseResponse, Run, Verdict
from spongescrapy.writers.bodies import BodyWriters

if TYPE_CHECKING:
    from spongescrapy.addon.extension import SpiderExtension

INTERNAL_ERROR = -5


class SpiderWorker(Worker):
    """Leaves robots.txt, retries and redirects to the project's middlewares.

    Until its spider is willing to close, it is also a feeding member of the run, so that no host ends the run while
    `start` or a handler of `spider_idle` may give more.
    """

    def __init__(self, extension: "SpiderExtension", run: Run) -> None:
        invocation, frontier, crawler = extension.invocation, extension.frontier, extension.crawler
        job = paced(invocation.job, crawler.settings, shared=invocation.backend is not None)
        super().__init__(invocation, frontier, run, extension, Dispatcher(job, fit_concurrency(job.concurrency)))
        self._extension = extension
        self._feeding_token: str | None = frontier.join(f"{invocation.worker_name}-start", feeding=True)
        self._heartbeat = Heartbeat(frontier, lambda: filter(None, (self._feeding_token, self.run.token)))
        self._crashing_keys = crashing_keys(frontier)
        self._queue_is_empty = False
        self.seen: LruCache[str, bool] = LruCache(20_000)
        """Keys and shortcuts of the requests that the frontier has, or will after the next commit."""
        self.items = ItemRecorder(self.run)
        self.bodies = BodyWriters(invocation.job, self.run.output)
        cookies = crawler.get_downloader_middleware(CookiesMiddleware)
        self.jars = SharedJars(cookies, extension.codec.values, self.run) if cookies else None
        self._heartbeat.start()

    @property
    def preconditions(self) -> "SpiderWorker":
        return self

    def prepare(self, host: HostQueue, fetch: Fetch) -> None:
        """Scrapy's own middleware fetches robots.txt."""

    def passes(self, host: HostQueue, fetch: Fetch) -> bool:
        if fetch.task.key in self._crashing_keys:
            self.finish(failed(fetch, PageError("crash", "its callback took a worker down three times")))
        return fetch.task.key not in self._crashing_keys

    def queue_seeds(self) -> None:
        """Each host's `start` gives them."""

    def finalizer(self) -> SpiderFinalizer:
        return SpiderFinalizer(self.run)

    @property
    def has_pending_requests(self) -> bool:
        """On any host."""
        return not self._queue_is_empty or self.has_leases

    @property
    def has_leases(self) -> bool:
        return bool(self._dispatcher.leased) or self.run.buffer.has_news

    def queue(self, pending: list[PendingTask]) -> None:
        settle_keys(self.run.frontier, pending)
        for each in pending:
            self.run.buffer.queue(each.task)
            self.seen.put(each.shortcut or each.task.key, True)

    def sync(self) -> LeaseResponse:
        extension, buffer = self._extension, self.run.buffer
        self.queue(extension.start_requests.pending)
        buffer.note(extension.start_requests.notes())
        if extension.fault is not None:
            buffer.keep_example(FAULT, "", extension.fault)
        if extension.shutdown.limit is not None and not self.halted:
            RunState(closed=extension.shutdown.limit).save(self.run.frontier)
        lease_response = super().sync()
        extension.start_requests.committed()
        self._queue_is_empty = not lease_response.hosts
        if self.jars is not None:
            self.jars.after_lease(lease_response.counters)
        if extension.shutdown.is_natural or self.halted:
            self._stop_feeding()
        return lease_response

    def _commit(self, now: float) -> None:
        if self.jars is not None:
            self.jars.before_commit()
        super()._commit(now)

    def _wants_leases(self) -> bool:
        return not self._extension.shutdown.is_draining

    def _stop_feeding(self) -> None:
        if self._feeding_token is not None:
            self.run.frontier.leave(self._feeding_token)
            self._feeding_token = None
            self.sync_now()

    def leave(self, *, commit: bool) -> None:
        self._heartbeat.stop()
        try:
            if commit:
                self.queue(self._extension.start_requests.pending)
            super().leave(commit=commit)
        finally:
            with suppress(StoreError):
                self._stop_feeding()


def failed(fetch: Fetch, error: PageError) -> FetchResult:
    result = FetchResult.of(fetch, None, Verdict.FAILED, error.detail, INTERNAL_ERROR)
    result.error = error
    return result
