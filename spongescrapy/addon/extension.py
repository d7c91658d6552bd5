"""Runs a user's own spider on the frontier."""

import asyncio
import logging
import signal
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import ExitStack
from contextvars import ContextVar
from types import FrameType
from typing import Any, Self

import orjson
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.asyncio import is_asyncio_available

from spongescrapy.addon import replay
from spongescrapy.addon.commands import EXIT_CODE
from spongescrapy.addon.finalizer import START_KEY, STARTED
from spongescrapy.addon.items import fields_of
from spongescrapy.addon.results import CallbackOutput, as_received, result_of, retry_of
from spongescrapy.addon.scheduling import PendingTask, TaskFactory
from spongescrapy.addon.settings import invocation_for, reads_redis_list
from spongescrapy.addon.worker import SpiderWorker, failed
from spongescrapy.crawl.fetch import REDIRECTS, Fetch, FetchResult
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.run.processes import WorkerProcesses
from spongescrapy.engine.extension import RunExtension
from spongescrapy.engine.internals import Download
from spongescrapy.engine.logs import keep_logs_printable, log_without_traceback
from spongescrapy.engine.requests import RequestCodec
from spongescrapy.engine.stores import check_backend, prepare_directory
from spongescrapy.engine.values import UnstorableError
from spongescrapy.enhancers.chain import EnhancerChain
from spongescrapy.errors import ExitCode, PageError, SpongeError, StoreError, UsageError
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import PageHistory, Record, Version
from spongescrapy.frontier.model import Kind, Run, Task, Verdict
from spongescrapy.pipelines.writers import ItemBatch, current_batch
from spongescrapy.records import TOMBSTONES

logger = logging.getLogger(__name__)

MAX_PENDING = 2000
"""Start requests that may wait for a commit."""
_INTERRUPTIONS = {"shutdown": ExitCode.SIGINT, "memusage_exceeded": ExitCode.FAILED}
_current: ContextVar[CallbackOutput | None] = ContextVar("current_output", default=None)
"""The response whose callback is running, so that `engine.crawl` in it is committed with it too."""


class SpiderExtension(RunExtension[SpiderWorker, CallbackOutput]):
    """Stores the spider's requests in the frontier, and commits each response with its requests and items."""

    def __init__(self, crawler: Crawler, invocation: Invocation, frontier: Frontier, resources: ExitStack) -> None:
        super().__init__(crawler, invocation, frontier, WorkerProcesses())
        assert crawler.spider is not None
        self._resources = resources
        setattr(crawler, EXIT_CODE, int(self.exit_code))
        self._reads_redis_list = reads_redis_list(crawler.spider)
        self.codec = RequestCodec(crawler.spider)
        self.start_key = START_KEY + replay.arguments_digest(crawler.spider, self.codec.values)
        self._code = ""
        if invocation.job.recrawl.conditional:
            self._code = replay.code_digest(crawler.spider) + replay.settings_digest(crawler.settings) + self.start_key
        self._tasks = TaskFactory(crawler, self.codec, self.start_key, counts_repeats=not self._reads_redis_list)
        resources.callback(self._tasks.close)
        self._enhancers = EnhancerChain(invocation.job, frontier.claim)
        self._background: set[asyncio.Task[None]] = set()
        self._signal_number: int | None = None
        self._hop = "L"
        self.pending: list[PendingTask] = []
        """The requests that no callback gave, until they are committed."""
        self.fault: str | None = None
        self.closed: str | None = None
        self.start_is_over = self.is_finishing = self.is_draining = self._is_closing = False
        self._was_idle = False
        crawler.signals.connect(self._note_download, signals.response_downloaded)
        crawler.signals.connect(self._note_idle, signals.spider_idle)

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
        self._watch_for_sigterm()
        return SpiderWorker(self, run)

    # The start of the spider.

    async def has_start_requests(self) -> bool:
        """Whether the run has all that `start` gives already, from an earlier process or another host."""
        while await self.wait_for_room() and not self._reads_redis_list:
            try:
                started = self.frontier.notes(STARTED)
            except StoreError:
                await asyncio.sleep(0.1)
                continue
            if started and self.start_key not in started:
                logger.warning(
                    "This run began with other arguments or attributes of the spider, and gets the start requests of "
                    "both. SPONGE_NEW_RUN=1 drops an unfinished run."
                )
            return self.start_key in started
        return False

    async def wait_for_room(self) -> bool:
        """Says whether start requests are still wanted."""
        while self.is_running and not self._is_closing and (self.worker is None or len(self.pending) >= MAX_PENDING):
            self._sync_now()
            await asyncio.sleep(0.002)
        await asyncio.sleep(0)
        return self.is_running and not self._is_closing

    def enqueue_item(self, item: Any) -> None:
        try:
            self.pending.append(self._tasks.item(item))
        except (UnstorableError, RecursionError) as error:
            self._note_fault(f"an item that start() gave cannot be stored: {error}")

    def note_start_is_over(self) -> None:
        self.start_is_over = True
        self._watch_for_sigterm()
        self._sync_now()

    # The scheduler.

    def has_pending_requests(self) -> bool:
        if self.worker is None or self.pending or self.start_is_over or self._is_closing:
            return True
        # Such a spider takes more from its list when it is idle, and need not wait for the other hosts.
        return self.worker.has_leases if self._reads_redis_list else self.worker.has_pending_requests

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
        self.pending.append(self._tasks.root(request))
        self._was_idle = False
        self._sync_now()
        return True

    def _queue_child(self, request: Request, lease: CallbackOutput) -> bool:
        seen = lease.worker.seen
        if self._tasks.is_filtered(request) and seen.get(
            self._tasks.shortcut(request) or self._tasks.fingerprint(request)
        ):
            return False
        lease.requests.append(self._tasks.child(request, lease.fetch.task, lease.repeats, self._hop))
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
        while not self.is_draining and (worker := self.worker) is not None and (fetch := worker.next_fetch()):
            stored = orjson.loads(getattr(fetch.task, "payload", "") or "{}")  # `sponge feed` gives a bare URL.
            lease = CallbackOutput(worker, fetch, parent=stored.get("parent", ""))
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

    def _send(self, lease: CallbackOutput, fields: dict[str, Any]) -> Request:
        fetch = lease.fetch
        request = self.codec.request(fetch.task.url, fields)
        if self._code:
            lease.call, old = replay.call_digest(self._code, fields), fetch.previous.version if fetch.previous else None
            fetch.reusable = old is not None and old.replay is not None and old.fingerprint == lease.call
        if lease.worker.jars is not None:
            lease.worker.jars.before_request(request.meta.get("cookiejar"))
        self.leases[request], lease.request, self._was_idle = lease, request, False
        self.crawler.stats.inc_value("scheduler/dequeued")
        return request

    # Downloads and callbacks.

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

    def _note_cookies(self, worker: SpiderWorker, request: Request, lease: CallbackOutput | None) -> None:
        if lease is not None:
            lease.sets_cookies = True
        elif worker.jars is not None:  # The cookie middleware has yet to see the response.
            asyncio.get_running_loop().call_later(0.05, worker.jars.note_change, request.meta.get("cookiejar"))

    def _complete(self, lease: CallbackOutput, request: Request) -> None:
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

    def _redirect(self, lease: CallbackOutput, target: Request) -> FetchResult:
        worker, fetch, task = lease.worker, lease.fetch, lease.fetch.task
        token, self._hop = _current.set(lease), "R"
        try:
            self.crawler.engine.crawl(target)
        finally:
            _current.reset(token)
            lease.is_open, self._hop = False, "L"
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

    async def _deliver_item(self, lease: CallbackOutput, item: Any) -> None:
        try:
            lease.worker.complete(lease.fetch, None)
            await self._take_output(as_async_generator([item]), lease, None)
            await self._commit(lease, None)
        except Exception as error:
            lease.worker.fail(error)
        self.wake()

    async def _commit(self, lease: CallbackOutput, download: Download | None) -> None:
        """Nothing in here waits, so the requests and the result go into the same commit."""
        lease.is_open = False
        if lease.worker.left:
            return
        if lease.retry is not None and len(lease.requests) == 1 and not lease.items:
            lease.worker.finish(retry_of(lease, lease.retry))
        else:
            result = await result_of(lease, download)
            lease.worker.queue(lease.requests)
            lease.worker.finish(result)

    async def _take_output(self, output: AsyncIterator[Any], lease: CallbackOutput, download: Download | None) -> None:
        running: set[asyncio.Task[None]] = set()
        position, limit = 0, max(self.crawler.engine.scraper.concurrent_items, 1)
        lease.worker.crash_marker.set(lease.fetch.task.key)
        try:
            async for value in output:
                if isinstance(value, Request):
                    self.crawler.engine.crawl(value)
                elif value is not None:
                    lease.gave_output = True
                    if lease.recorded is not None:
                        lease.recorded.add(value)
                    running.add(asyncio.create_task(self._process_item(value, position, lease, download)))
                    position += 1
                    await asyncio.sleep(0)  # The pipelines take it before the callback goes on, and may change it.
                    running = {task for task in running if not task.done()}
                    if len(running) >= limit:
                        running = (await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[1]
        finally:
            lease.worker.crash_marker.clear()
            if running:
                await asyncio.wait(running)

    async def _process_item(self, item: Any, position: int, lease: CallbackOutput, download: Download | None) -> None:
        current_batch.set(batch := ItemBatch())
        await self.crawler.engine.scraper.start_itemproc_async(item, response=download)
        if batch.items and batch.items[0] is not None:
            try:  # At once, since a callback may fill the same dict again.
                lease.items[position] = fields_of(batch.items[0])
            except PageError as error:
                logger.error("An item of %s cannot be written: %s.", lease.fetch.task.url, error.detail)
                lease.error = lease.error or error
        elif batch.error is not None:
            lease.error = lease.error or PageError("item pipeline", f"{type(batch.error).__name__}: {batch.error}")

    async def run_pipelines(self, records: list[Record]) -> list[Record]:
        """The job's enhancers. The project's pipelines have had the items as the spider gave them."""
        enhanced = (each if each["type"] in TOMBSTONES else self._enhancers.enhance(each) for each in records)
        return [record for record in enhanced if record is not None]

    def cancel_downloads(self) -> None:
        """Scrapy lets them finish."""

    # The end of the spider.

    async def _supervise(self) -> None:
        await super()._supervise()
        setattr(self.crawler, EXIT_CODE, int(self.exit_code))
        self._resources.close()
        if not self._is_closing:
            outcome: str = (self.supervisor.summary or {}).get("outcome", "failed" if self.exit_code else "finished")
            reason = {"interrupted": "shutdown", "limit": "closed_by_another_host"}.get(outcome, outcome)
            self._spawn(self.crawler.engine.close_spider_async(reason=reason))

    def _note_idle(self) -> None:
        """If the handlers of this signal agree, Scrapy closes the spider next, and that is the run's natural end."""
        self._was_idle = True

    def _stop(self, reason: str) -> None:
        self._is_closing = True
        if reason == "start_error":
            self._note_fault("the spider's start() raised an exception")
        if reason in _INTERRUPTIONS:
            self.is_draining = True
            self._spawn(self._interrupt(128 + self._signal_number if self._signal_number else _INTERRUPTIONS[reason]))
        elif self._was_idle and not reason.startswith("closespider_"):
            self.is_finishing = True
        else:
            self.is_draining, self.closed = True, self.closed or reason
        self._sync_now()

    async def _interrupt(self, code: int) -> None:
        """As in stock Scrapy, the requests that are under way get their callbacks first."""
        while self.leases:
            await asyncio.sleep(0.01)
        self.supervisor.stop(code)

    def _watch_for_sigterm(self) -> None:
        """Scrapy treats both signals alike, and the exit code tells them apart."""
        handler = signal.getsignal(signal.SIGTERM)

        def note_signal(number: int, frame: FrameType | None) -> None:
            self._signal_number = number
            assert callable(handler)
            handler(number, frame)

        if (
            callable(handler)
            and handler.__module__ != __name__
            and threading.current_thread() is threading.main_thread()
        ):
            signal.signal(signal.SIGTERM, note_signal)

    def _sync_now(self) -> None:
        if self.worker is not None:
            self.worker.sync_now()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
