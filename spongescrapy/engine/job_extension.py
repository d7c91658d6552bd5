"""Runs the generic spider on the frontier."""

import asyncio
import logging
import signal
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from twisted.python.failure import Failure

from spongescrapy.crawl.fetch import Fetch, FetchedResponse, FetchResult
from spongescrapy.crawl.job_worker import JobWorker
from spongescrapy.crawl.processor import PageInProgress
from spongescrapy.crawl.referers import referer_for
from spongescrapy.engine import internals
from spongescrapy.engine.downloader import DirectDownloader, DownloadCancelledError
from spongescrapy.engine.extension import LeasedRequest, RunExtension
from spongescrapy.engine.internals import Download
from spongescrapy.engine.stats import JobStats
from spongescrapy.errors import ExitCode, PageError, SpongeError
from spongescrapy.extractors.extraction import ExtractorChain
from spongescrapy.frontier.history import Record, Version
from spongescrapy.frontier.model import Flag, Kind, Run, Task
from spongescrapy.handlers.listeners import has_receivers
from spongescrapy.pipelines.writers import ItemBatch, current_batch
from spongescrapy.records import ITEM, TOMBSTONES
from spongescrapy.spiders.base import error_in, fetched_response
from spongescrapy.web.urls import host_of, normalize

if TYPE_CHECKING:
    from spongescrapy.spiders.sponge import SpongeSpider

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class LinkBatch:
    """A page's links and assets, which the spider yields as one: a `Request` for each would cost most of the crawl."""

    version: Version


@dataclass(slots=True, eq=False)
class LeasedPage(LeasedRequest[JobWorker]):
    """A request of the generic spider, and what came of its response."""

    page: PageInProgress | None = None
    records: Iterable[Record] = ()


class JobExtension(RunExtension[JobWorker, LeasedPage]):
    """Turns leases into requests, and commits what the spider yields for each response."""

    def __init__(self, crawler: Crawler) -> None:
        self._spider = spider = cast("SpongeSpider", crawler.spider)
        assert spider.frontier is not None
        super().__init__(crawler, spider.invocation, spider.frontier, spider.processes)
        self._extraction = ExtractorChain(spider.job)
        self._replacements: deque[Request] = deque()
        self._stats = JobStats.from_crawler(crawler)
        self._pending: list[Request] = []
        """What `engine.crawl` was given while there was no worker, as when the spider opens."""
        self._has_warned = False
        orders = crawler.settings.getwithbase("SPIDER_MIDDLEWARES").values()
        self.has_spider_middlewares = any(order is not None for order in orders)
        crawler.signals.connect(self._close_with_reason, signals.spider_idle)
        crawler.signals.connect(self._extraction.close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _make_worker(self, run: Run) -> JobWorker:
        worker = JobWorker(self.invocation, self.frontier, run, self, self._extraction)
        for request in self._pending:
            self._feed(worker, request)
        self._pending.clear()
        return worker

    def _start(self) -> None:
        super()._start()
        if isinstance(downloader := self.crawler.engine.downloader, DirectDownloader):
            internals.use_one_task_per_request(self.crawler, downloader.download, self)
        loop = asyncio.get_running_loop()
        if self.invocation.worker_number:
            loop.add_reader(self._spider.processes.stop_descriptor, self._stop_with_parent)
        else:
            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, self.supervisor.stop, 128 + number)

    def _stop_with_parent(self) -> None:
        asyncio.get_running_loop().remove_reader(self._spider.processes.stop_descriptor)
        self.supervisor.stop(ExitCode.SIGTERM)

    def _stop(self, reason: str) -> None:
        logger.error("The spider was closed (%s) before its run had ended.", reason)
        self.supervisor.stop(ExitCode.FAILED)

    def _close_with_reason(self) -> None:
        summary, job = self.supervisor.summary or {}, self._spider.job
        timed_out = job.max_seconds is not None and summary.get("seconds", 0) >= job.max_seconds
        limit = "closespider_timeout" if timed_out else "closespider_pagecount"
        outcome: str = summary.get("outcome", "failed" if self.exit_code else "finished")
        raise CloseSpider({"limit": limit, "interrupted": "shutdown"}.get(outcome, outcome))

    def has_pending_requests(self) -> bool:
        return self.is_running

    def enqueue(self, request: Request) -> bool:
        """Takes a request that a user's middleware or extension made."""
        if self.worker is not None:
            return self._feed(self.worker, request)
        if self.is_running:
            self._pending.append(request)
        return self.is_running

    def _feed(self, worker: JobWorker, request: Request) -> bool:
        """A plain GET is kept as its URL alone."""
        if (url := normalize(request.url)) is None:
            return False
        task = Task(worker.link_filter.keys.key(url), url, host_of(url), flags=Flag.FED)
        if not _is_plain(request, self._spider):
            from spongescrapy.engine.requests import fed_task

            if (whole := fed_task(self.crawler, worker.run, request, task)) is None:
                return False
            task = whole
        worker.link_filter.admit(task, worker.link_filter.refusal_for(task), force=request.dont_filter)
        self._stats.count("scheduler/enqueued")
        return True

    def next_request(self) -> Request | None:
        if self._replacements:
            return self._replacements.popleft()
        while (worker := self.worker) is not None and (fetch := worker.next_fetch()) is not None:
            try:
                request = self._request_for(worker, fetch)
            except (PageError, IgnoreRequest):
                self._triage(LeasedPage(worker, fetch), error_in(Failure()))  # type: ignore[no-untyped-call]
                continue
            self.leases[request] = LeasedPage(worker, fetch)
            self._stats.count("scheduler/dequeued")
            return request
        return None

    def _request_for(self, worker: JobWorker, fetch: Fetch) -> Request:
        task, spider = fetch.task, self._spider
        meta = {
            "http": spider.http_for_robots(task.url) if task.kind == Kind.ROBOTS else spider.job.http_for(task.host),
            "wants_body": partial(worker.parser.wants_body, task),
            "is_page": task.kind == Kind.PAGE,
            "handle_httpstatus_list": [304],
            "first_try_timeout": fetch.first_try,
            "claim_turn": worker.turn_for(fetch),
            "referer": referer_for(task, self.frontier),
        }
        if payload := getattr(task, "payload", ""):
            from spongescrapy.engine.requests import RequestCodec

            request = RequestCodec(spider).decode(task.url, payload)
            request.meta.update(meta)
            fetch.reusable = fetch.reusable and request.method == "GET" and _has_no_callback(request, spider)
            return request
        request = spider.request_for(task.url, spider.parse, meta)
        if has_receivers(self.crawler, signals.request_scheduled):
            results = self.crawler.signals.send_catch_log(
                signals.request_scheduled, request=request, spider=spider, dont_log=IgnoreRequest
            )
            if any(isinstance(result, Failure) and isinstance(result.value, IgnoreRequest) for _, result in results):
                raise IgnoreRequest("a handler of request_scheduled dropped it")
        return request

    def request_replaced(self, request: Request, replacement: Request) -> None:
        """It is sent under the same lease."""
        self.leases[replacement] = self.leases.pop(request)
        self._replacements.append(replacement)

    async def scrape(self, download: Download, request: Request, call_spider: Callable[[], Awaitable[None]]) -> None:
        lease = self.leases[request]
        try:
            if isinstance(download, Response):
                download.request = request
                received: FetchedResponse | PageError | SpongeError | None = fetched_response(download)
            else:
                received = None if isinstance(download.value, DownloadCancelledError) else error_in(download)
            if received is not None:
                self._stats.count_download(request, download)
            # Before the download counts as complete, since deeper pages wait for its links until then.
            if isinstance(received, FetchedResponse) and (scanner := lease.worker.scans_ahead(lease.fetch, received)):
                await scanner.scan(lease.fetch, received)
            if self._triage(lease, received):
                assert isinstance(received, FetchedResponse)
                lease.page = PageInProgress(lease.fetch, received)
                if self.has_spider_middlewares or not _has_no_callback(request, self._spider):
                    await call_spider()
                else:  # An empty chain of middlewares would still cost a tenth of a small page's time.
                    await self.gather(self._spider.parse(cast(Response, download)), request, download)
                lease.worker.finish(await self._conclude(lease, lease.page))
            elif request.errback is not None and isinstance(download, Failure) and not lease.worker.left:
                await call_spider()
        except Exception as error:
            lease.worker.fail(error)
        finally:
            del self.leases[request]
            lease.worker.crash_marker.clear()

    def _triage(self, lease: LeasedPage, received: FetchedResponse | PageError | SpongeError | None) -> bool:
        """Whether it is a page for the spider. Anything else gets its result here."""
        if lease.worker.left:
            return False
        result = lease.worker.triage(lease.fetch, received)
        if result is not None:
            lease.worker.finish(result)
        return result is None

    async def _conclude(self, lease: LeasedPage, page: PageInProgress) -> FetchResult:
        processor = lease.worker.processor
        if isinstance(lease.error, CloseSpider):
            return FetchResult.requeue(lease.fetch.task)
        if lease.error is None and page.parsed is not None and page.result is None:
            lease.error = PageError("spider middleware", "it did not let the spider finish the page")
        if lease.error is not None:
            return processor.fail(page, lease.error)
        return await processor.conclude(page, list(lease.records))

    async def _take_output(self, output: AsyncIterator[Any], lease: LeasedPage, download: Download) -> None:
        page, links, items = lease.page, [], []
        try:
            async for value in output:
                if isinstance(value, LinkBatch):
                    assert page is not None
                    lease.worker.processor.follow(page, value.version)
                elif not isinstance(value, Request):
                    items += [] if value is None else [value]
                elif page and page.parsed and _is_link(value, self._spider):
                    links.append(self._url_of_link(value))
                else:
                    self.crawler.engine.crawl(value)
        finally:  # A page's links hold even if its extractors fail.
            if page is not None and page.parsed is not None and self.has_spider_middlewares:
                lease.worker.processor.follow(page, replace(page.parsed.version, links=links))
        if page is None:
            return
        records = [_as_record(item, lease, number) for number, item in enumerate(items)]
        lease.records = await self._process_items(records, cast(Response, download))

    def _url_of_link(self, request: Request) -> str:
        if (request.headers or request.cookies or request.priority or request.dont_filter) and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "A link is queued as its URL alone, so the headers, cookies, priority and dont_filter that a spider "
                "middleware gives it have no effect. Set headers and cookies in a downloader middleware."
            )
        return normalize(request.url) or request.url

    async def run_pipelines(self, records: list[Record]) -> list[Record]:
        if self.has_spider_middlewares and records and records[0]["type"] not in TOMBSTONES:
            records = await self._through_spider_middlewares(records)
        return await self._process_items(records, None)

    async def _through_spider_middlewares(self, records: list[Record]) -> list[Record]:
        """For the pages that the end of a run emits from the history, which no callback has given."""

        async def callback(*_: object) -> list[Record]:
            return records

        request = Request(records[0]["url"])
        response = HtmlResponse(request.url, request=request)
        try:
            output = await self.crawler.engine.scraper.spidermw.scrape_response_async(callback, response, request)
            return [value async for value in output if value is not None and not isinstance(value, Request)]
        except Exception as error:
            raise PageError("spider middleware", f"{type(error).__name__}: {error}") from error

    async def _process_items(self, records: list[Record], response: Response | None) -> list[Record]:
        current_batch.set(batch := ItemBatch())
        scraper = self.crawler.engine.scraper
        # The writers' pipeline alone never drops or fails, and a signal to nobody takes longer than it does.
        is_plain = len(scraper.itemproc.middlewares) == 1 and not has_receivers(self.crawler, signals.item_scraped)
        for record in records:
            if is_plain:
                await scraper.itemproc.process_item_async(record)
            else:
                await scraper.start_itemproc_async(record, response=response)
            if isinstance(batch.error, PageError | SpongeError):
                raise batch.error
            if batch.error is not None:
                raise PageError("item pipeline", f"{type(batch.error).__name__}: {batch.error}")
        if batch.items:
            self._stats.count("item_scraped_count", len(batch.items))
        return [item if type(item) is dict else _as_dict(item) for item in batch.items]

    def cancel_downloads(self) -> None:
        if isinstance(downloader := self.crawler.engine.downloader, DirectDownloader):
            downloader.cancel_all()


def _has_no_callback(request: Request, spider: "SpongeSpider") -> bool:
    return request.callback in (None, spider.parse) and request.errback is None


def _is_link(request: Request, spider: "SpongeSpider") -> bool:
    return request.method == "GET" and not request.cb_kwargs and _has_no_callback(request, spider)


def _is_plain(request: Request, spider: "SpongeSpider") -> bool:
    extras = (request.body, request.headers, request.cookies, request.cb_kwargs, request.meta, request.priority)
    return request.method == "GET" and not any(extras) and _has_no_callback(request, spider)


def _as_dict(item: Any) -> dict[str, Any]:
    from itemadapter import ItemAdapter  # Slow to import, and only a user's own component gives such items.

    return ItemAdapter(item).asdict()


def _as_record(item: Any, lease: LeasedPage, number: int) -> Record:
    """An item that a user's spider middleware added gets the common fields."""
    if type(item) is dict and "id" in item and "change" in item:
        return item
    task, result = lease.fetch.task, lease.page and lease.page.result
    change = (result and result.change) or "new"
    common = lease.worker.run.emitter.own_record(f"{task.key} {number}", task.url, ITEM, change)
    return common | _as_dict(item)
