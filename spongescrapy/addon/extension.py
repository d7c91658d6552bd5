"""Runs a user's own spider on the frontier."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, Self

import orjson
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.asyncio import is_asyncio_available

from spongescrapy.addon import replay
from spongescrapy.addon.commands import EXIT_CODE
from spongescrapy.addon.finalizer import START_KEY
from spongescrapy.addon.output import OutputGatherer
from spongescrapy.addon.results import SpiderLease, as_received, result_of, retry_of
from spongescrapy.addon.scheduling import TaskFactory
from spongescrapy.addon.settings import invocation_for, reads_redis_list
from spongescrapy.addon.shutdown import Shutdown
from spongescrapy.addon.start import StartRequests
from spongescrapy.addon.worker import SpiderWorker, failed
from spongescrapy.crawl.fetch import REDIRECTS, Fetch, FetchResult
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.run.processes import WorkerProcesses
from spongescrapy.engine.extension import RunExtension
from spongescrapy.engine.internals import Download, release_tree
from spongescrapy.engine.logs import keep_logs_printable, log_without_traceback
from spongescrapy.engine.requests import RequestCodec
from spongescrapy.engine.stores import check_backend, prepare_directory
from spongescrapy.engine.values import UnstorableError
from spongescrapy.enhancers.chain import EnhancerChain
from spongescrapy.errors import PageError, SpongeError, StoreError, UsageError
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import PageHistory, Record, Version
from spongescrapy.frontier.model import Kind, Run, Task, Verdict
from spongescrapy.pipelines.writers import current_batch
from spongescrapy.records import TOMBSTONES

logger = logging.getLogger(__name__)

_current: ContextVar[SpiderLease | None] = ContextVar("current_output", default=None)
"""The response whose callback is running, so that `engine.crawl` in it is committed with it too."""


class SpiderExtension(RunExtension[SpiderWorker, SpiderLease]):
    """Stores the spider's requests in the frontier, and commits each response with its requests and items."""

    def __init__(self, crawler: Crawler, invocation: Invocation, frontier: Frontier, resources: ExitStack) -> None:
        super().__init__(crawler, invocation, frontier, WorkerProcesses())
        assert crawler.spider is not None
        self._resources = resources
        setattr(crawler, EXIT_CODE, int(self.exit_code))
        self.reads_redis_list = reads_redis_list(crawler.spider)
        self.codec = RequestCodec(crawler.spider)
        self.start_requests = StartRequests(self, START_KEY + replay.arguments_digest(crawler.spider))
        self._code = ""
        if invocation.job.recrawl.conditional:
            self._code = replay.spider_digest(crawler.spider, crawler.settings, self.codec.values)
        self._tasks = TaskFactory(
            crawler, self.codec, self.start_requests.key, counts_repeats=not self.reads_redis_list
        )
        resources.callback(self._tasks.close)
        self._enhancers = EnhancerChain(invocation.job, frontier.claim)
        self._background: set[asyncio.Task[None]] = set()
        self._gatherer = OutputGatherer(crawler)
        self.shutdown = Shutdown()
        self.fault: str | None = None
        """What makes the run fail at its end."""
        crawler.signals.connect(self._note_download, signals.response_downloaded)
        crawler.signals.connect(self.shutdown.note_idle, signals.spider_idle)
        crawler.signals.connect(self._close_store, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        assert crawler.spider is not None
        keep_logs_printable()
        try:
            with ExitStack() as resources:
                if not is_asyncio_available():
                    raise UsageError("The add-on needs asyncio. Remove the setting TWISTED_REACTOR.")
                invocation = invocation_for(crawler.spider, crawler.settings)
                invocation.directory.create()
                resources.enter_context(invocation.directory.lock())
                check_backend(invocation)
                resources.callback((frontier := invocation.open_frontier()).close)
                if not frontier.keeps_payloads:
                    raise UsageError("This frontier keeps only URLs, and a spider of your own needs whole requests.")
                prepare_directory(invocation, frontier, crawler.settings)
                extension = cls(crawler, invocation, frontier, resources)
                extension._resources = resources.pop_all()
        except SpongeError as error:
            setattr(crawler, EXIT_CODE, int(error.exit_code))
            error.args = (str(error).replace("--dir", "SPONGE_DIR"),)
            log_without_traceback(error)
            raise
        return extension

    def _make_worker(self, run: Run) -> SpiderWorker:
        self.shutdown.watch_for_sigterm()
        return SpiderWorker(self, run)

    def enqueue_item(self, item: Any) -> None:
        try:
            self.start_requests.add(self._tasks.item(item))
        except (UnstorableError, RecursionError) as error:
            self._note_fault(f"an item that start() gave cannot be stored: {error}")

    def has_pending_requests(self) -> bool:
        if self.worker is None or self.start_requests.needs_commit or self.shutdown.has_begun:
            return True
        # Such a spider takes more from its list when it is idle, and need not wait for the other hosts.
        return self.worker.has_leases if self.reads_redis_list else self.worker.has_pending_requests

    def enqueue(self, request: Request) -> bool:
        lease = _current.get()
        if lease is not None and not lease.is_open:
            lease = None
        if lease is not None:
            lease.gave_output = True
            if lease.recorded is not None and current_batch.get() is None:  # A pipeline's own come again anyway.
                lease.recorded.add(request)
        try:
            queued = self._queue_root(request) if lease is None else self._queue_child(request, lease)
        except PageError as error:
            self._note_fault(error.detail)
            if lease is not None:
                lease.error = lease.error or error
            return False
        self.crawler.stats.inc_value("scheduler/enqueued" if queued else "dupefilter/filtered")
        return queued

    def _queue_root(self, request: Request) -> bool:
        self.start_requests.add(self._tasks.root(request))
        self.shutdown.is_idle = False
        return True

    def _queue_child(self, request: Request, lease: SpiderLease) -> bool:
        if self._tasks.is_filtered(request):
            name = self._tasks.shortcut(request) or self._tasks.fingerprint(request)
            if name in lease.seen or lease.worker.seen.get(name):
                return False
            lease.seen.add(name)
        lease.requests.append(self._tasks.child(request, lease.fetch.task, lease.repeats, lease.hop))
        sent = lease.request
        # As `get_retry_request` makes it.
        if (
            sent
            and request.meta.get("retry_times", 0) > sent.meta.get("retry_times", 0)
            and self._tasks.is_retry(request, sent)
        ):
            lease.retry = self._tasks.task(request, lease.fetch.task.key, lease.parent)
        return True

    def _note_fault(self, detail: str) -> None:
        """The crawl goes on, but its run will not pass for a whole one."""
        logger.log(logging.DEBUG if self.fault else logging.ERROR, "%s%s.", detail[0].upper(), detail[1:])
        self.fault = self.fault or detail

    def next_request(self) -> Request | None:
        _current.set(None)  # The engine may have been woken from within a callback.
        while not self.shutdown.is_draining and (worker := self.worker) is not None and (fetch := worker.next_fetch()):
            stored = orjson.loads(getattr(fetch.task, "payload", "") or "{}")  # `sponge feed` gives a bare URL.
            lease = SpiderLease(worker, fetch, parent=stored.get("parent", ""))
            try:
                if "item" not in stored:
                    return self._send(lease, stored.get("request", {}))
                self._spawn(self._deliver_item(lease, self.codec.values.decode(stored["item"])))
            except (PageError, UnstorableError) as error:
                detail = error.detail if isinstance(error, PageError) else str(error)
                self._note_fault(f"{fetch.task.url} is not fetched, since {detail}")
                worker.complete(fetch, None)
                worker.finish(failed(fetch, PageError("request cannot be read", detail)))
            except StoreError as error:
                worker.fail(error)
        return None

    def _send(self, lease: SpiderLease, fields: dict[str, Any]) -> Request:
        fetch = lease.fetch
        request = self.codec.request(fetch.task.url, fields)
        if self._code:
            lease.call, old = replay.call_digest(self._code, fields), fetch.previous.version if fetch.previous else None
            fetch.reusable = old is not None and old.replay is not None and old.fingerprint == lease.call
        if lease.worker.jars is not None:
            lease.worker.jars.before_request(request.meta.get("cookiejar"))
        self.leases[request], lease.request, self.shutdown.is_idle = lease, request, False
        self.crawler.stats.inc_value("scheduler/dequeued")
        return request

    def _note_download(self, response: Response, request: Request) -> None:
        lease, worker = self.leases.get(request), self.worker
        if lease is not None:
            lease.received = as_received(request, response, archived=lease.worker.archives)
        elif worker is not None and request.url.startswith(("http:", "https:")):
            # Such as robots.txt, or a file of a media pipeline.
            task = Task("", request.url, "", Kind.ROBOTS, hops="P")
            received = as_received(request, response, archived=worker.archives)
            worker.run.buffer.add(FetchResult(task, None, response.status, received, Fetch(task)))
        if worker is not None and worker.jars is not None and (request.cookies or b"Set-Cookie" in response.headers):
            self._note_cookies(worker, request, lease)

    def _note_cookies(self, worker: SpiderWorker, request: Request, lease: SpiderLease | None) -> None:
        if lease is not None:
            lease.sets_cookies = True
        elif worker.jars is not None:  # The cookie middleware has yet to see the response.
            asyncio.get_running_loop().call_later(0.05, worker.jars.note_change, request.meta.get("cookiejar"))

    def _complete(self, lease: SpiderLease, request: Request) -> None:
        seconds = request.meta.get("download_latency")
        lease.worker.complete(lease.fetch, None if seconds is None else time.monotonic() - seconds)
        if lease.sets_cookies and lease.worker.jars is not None:
            lease.worker.jars.note_change(request.meta.get("cookiejar"))

    def request_replaced(self, request: Request, replacement: Request) -> None:
        """A retry goes back into the queue under its key. A redirect is a request that the response gave."""
        lease = self.leases.pop(request)
        worker, fetch = lease.worker, lease.fetch
        if worker.left:
            return
        try:
            self._complete(lease, request)
            if self._tasks.is_retry(replacement, request):
                self.crawler.stats.inc_value("scheduler/enqueued")
                worker.finish(retry_of(lease, self._tasks.task(replacement, fetch.task.key, lease.parent)))
            else:
                worker.finish(self._redirect(lease, replacement))
        except PageError as error:
            self._note_fault(error.detail)
            worker.finish(failed(fetch, error))
        except Exception as error:
            worker.fail(error)

    def _redirect(self, lease: SpiderLease, target: Request) -> FetchResult:
        worker, fetch, task = lease.worker, lease.fetch, lease.fetch.task
        token, lease.hop = _current.set(lease), "R"
        try:
            self.crawler.engine.crawl(target)
        finally:
            _current.reset(token)
            lease.is_open = False
        worker.queue(lease.requests)
        status = lease.received.status if lease.received else 0
        detail = f"{status if status in REDIRECTS else 'a downloader middleware sent it'} to {target.url}"
        result = FetchResult.of(fetch, lease.received, Verdict.REDIRECTED, detail)
        assert result.outcome is not None
        result.outcome.visit.target = target.url
        if fetch.previous is None or not fetch.previous.live:
            version = Version(status=status)
            result.page = PageHistory(task.key, task.url, worker.run.number, version=version, parent=lease.parent)
        return result

    async def scrape(self, download: Download, request: Request, call_spider: Callable[[], Awaitable[None]]) -> None:
        lease = self.leases[request]
        try:
            if lease.worker.left:  # It is back in the queue, and its callback runs when it is fetched again.
                return
            self._complete(lease, request)
            _current.set(lease)
            current_batch.set(None)
            if isinstance(download, Response) and lease.received is None:  # From a cache or a middleware.
                lease.received = as_received(request, download, archived=lease.worker.archives)
            lease.recorded = replay.RecordedOutput(self.codec) if self._code else None
            previous = lease.fetch.previous
            if isinstance(download, Response) and download.status == 304 and lease.fetch.conditional and previous:
                await self._replay(previous.version.replay or "[]", request, download)
            else:
                await call_spider()
            await self._commit(lease, download)
        except Exception as error:
            lease.worker.fail(error)
        finally:
            lease.is_open = False
            del self.leases[request]
            release_tree(download)

    def extra_download(self) -> None:
        if (lease := _current.get()) is not None and current_batch.get() is None:
            lease.recorded = None  # Its output depends on a page that a 304 says nothing of.

    async def _replay(self, recorded: str, request: Request, response: Response) -> None:
        try:
            output = replay.replayed(self.codec, recorded)
        except (PageError, UnstorableError) as error:
            self.callback_failed(error, request)
        else:
            await self.gather(output, request, response)

    async def _deliver_item(self, lease: SpiderLease, item: Any) -> None:
        try:
            lease.worker.complete(lease.fetch, None)
            await self._take_output(as_async_generator([item]), lease, None)
            await self._commit(lease, None)
        except Exception as error:
            lease.worker.fail(error)
        self.wake()

    async def _commit(self, lease: SpiderLease, download: Download | None) -> None:
        """Nothing in here waits, so the requests and the result go into the same commit."""
        lease.is_open = False
        if lease.worker.left:
            return
        if isinstance(lease.error, CloseSpider) and not lease.gave_output:  # Such as at a ban. It is not read yet.
            self.shutdown.begin(lease.error.reason or "cancelled")
            lease.worker.finish(FetchResult.requeue(lease.fetch.task))
        elif lease.retry is not None and len(lease.requests) == 1 and not lease.items:
            lease.worker.finish(retry_of(lease, lease.retry))
        else:
            result = await result_of(lease, download)
            lease.worker.queue(lease.requests)
            lease.worker.finish(result)

    async def _take_output(self, output: AsyncIterator[Any], lease: SpiderLease, download: Download | None) -> None:
        await self._gatherer.take(output, lease, download)

    async def run_pipelines(self, records: list[Record]) -> list[Record]:
        """The job's enhancers. The project's pipelines have had the items as the spider gave them."""
        enhanced = (each if each["type"] in TOMBSTONES else self._enhancers.enhance(each) for each in records)
        return [record for record in enhanced if record is not None]

    def cancel_downloads(self) -> None:
        """Scrapy lets them finish."""

    async def _supervise(self) -> None:
        await super()._supervise()
        setattr(self.crawler, EXIT_CODE, int(self.exit_code))
        if not self.shutdown.has_begun:
            outcome: str = (self.supervisor.summary or {}).get("outcome", "failed" if self.exit_code else "finished")
            reason = {"interrupted": "shutdown", "limit": "closed_by_another_host"}.get(outcome, outcome)
            self._spawn(self.crawler.engine.close_spider_async(reason=reason))

    def _close_store(self) -> None:
        self._resources.close()

    def _stop(self, reason: str) -> None:
        self.shutdown.begin(reason)
        if reason == "start_error":
            self._note_fault("the spider's start() raised an exception")
        if self.shutdown.exit_code is not None:
            self._spawn(self._interrupt(self.shutdown.exit_code))
        self.sync_now()

    async def _interrupt(self, code: int) -> None:
        while self.leases:
            await asyncio.sleep(0.01)
        self.supervisor.stop(code)

    def sync_now(self) -> None:
        if self.worker is not None:
            self.worker.sync_now()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
