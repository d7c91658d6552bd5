"""The uses of Scrapy's private names. `tests/engine/test_internals.py` fails when one of them changes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, Protocol

from scrapy import Request, signals
from scrapy.core.engine import ExecutionEngine
from scrapy.crawler import Crawler
from scrapy.http import Response, TextResponse
from scrapy.utils.log import logformatter_adapter
from twisted.python.failure import Failure

from spongescrapy.handlers.listeners import has_receivers

logger = logging.getLogger("scrapy.core.engine")

Download = Response | Failure
Output = Iterable[Any] | AsyncIterator[Any]

RESPONSES_AT_ONCE = 8
"""How many responses are scraped before the event loop may send requests again. Fewer slow down a fast site."""


class EngineHooks(Protocol):
    """The moments of a request's life that Scrapy has no signal for.

    A spider middleware would not do: it sees neither a failed download nor what an errback gives for one, and it is
    not told when the last item has left the pipelines.
    """

    def request_replaced(self, request: Request, replacement: Request) -> None:
        """A downloader middleware gave a request in place of a response."""

    async def scrape(self, download: Download, request: Request, call_spider: Callable[[], Awaitable[None]]) -> None:
        """Takes a download, and may pass it on to the spider middlewares and the callback."""

    async def gather(self, output: Output, request: Request, download: Download) -> None:
        """Takes what a callback gave, after the spider middlewares."""

    def callback_failed(self, error: BaseException, request: Request) -> None: ...

    def extra_download(self) -> None:
        """`engine.download_async` was called, which goes past the scheduler."""

    async def closing(self, reason: str) -> None:
        """The engine closes the spider once this returns."""


def install(engine: ExecutionEngine, hooks: EngineHooks) -> None:
    scraper = engine.scraper
    take_download, scrape = engine._handle_downloader_output, scraper._scrape
    report_error, close, download = scraper.handle_spider_error, engine.close_spider_async, engine.download_async

    def take_download_or_request(result: Request | Download, request: Request) -> Any:
        if isinstance(result, Request):
            return hooks.request_replaced(request, result)
        return take_download(result, request)

    async def hooked_scrape(result: Download, request: Request) -> None:
        await hooks.scrape(result, request, lambda: scrape(result, request))

    def hooked_error(failure: Failure, request: Request, response: Download) -> None:
        assert failure.value is not None
        hooks.callback_failed(failure.value, request)
        report_error(failure, request, response)

    async def hooked_download(request: Request) -> Response:
        hooks.extra_download()
        return await download(request)

    async def hooked_close(*, reason: str = "cancelled") -> None:
        await hooks.closing(reason)
        if engine.spider is not None:  # Two callers may have waited.
            await close(reason=reason)

    vars(engine).update(
        _handle_downloader_output=take_download_or_request,
        close_spider_async=hooked_close,
        download_async=hooked_download,
    )
    vars(scraper).update(
        _scrape=hooked_scrape, handle_spider_output_async=hooks.gather, handle_spider_error=hooked_error
    )


def use_one_task_per_request(
    crawler: Crawler, download: Callable[[Request], Awaitable[Response | Request]], hooks: EngineHooks
) -> None:
    """Has the engine take each request from the downloader to the scraper in one coroutine, with the same signals.

    Its own way takes two tasks and seven deferreds, which is a seventh of a small page's time.
    """
    engine, tasks = crawler.engine, set[asyncio.Task[None]]()
    admitted = asyncio.Semaphore(RESPONSES_AT_ONCE)
    slot, scraper_slot = engine._slot, engine.scraper.slot
    assert slot is not None
    assert scraper_slot is not None

    def start_scheduled_request() -> bool:
        if (request := slot.scheduler.next_request()) is None:
            if has_receivers(crawler, signals.scheduler_empty):
                crawler.signals.send_catch_log(signals.scheduler_empty)
            return False
        slot.add_request(request)
        tasks.add(task := asyncio.create_task(process(request, download(request))))
        task.add_done_callback(tasks.remove)
        return True

    async def process(request: Request, downloading: Awaitable[Response | Request]) -> None:
        result: Request | Download
        try:
            result = await downloading
            if isinstance(result, Response):
                _announce(crawler, request, result)  # A user's log formatter may raise.
        except Exception as error:
            result = Failure(error)  # type: ignore[no-untyped-call]
        size = len(result.body) if isinstance(result, Response) else 0
        scraper_slot.active.add(request)
        scraper_slot.active_size += size
        try:
            slot.nextcall.schedule()
            if isinstance(result, Request):
                return hooks.request_replaced(request, result)
            async with admitted:  # Responses come in bunches, and a freed slot must not wait for the whole bunch.
                await asyncio.sleep(0)
            await engine.scraper._scrape(result, request)
        finally:
            scraper_slot.active_size -= size
            scraper_slot.active.remove(request)
            slot.remove_request(request)
            slot.nextcall.schedule()

    vars(engine).update(_start_scheduled_request=start_scheduled_request)


def _announce(crawler: Crawler, request: Request, response: Response) -> None:
    spider = crawler.spider
    assert spider is not None
    if response.request is None:
        response.request = request
    if (line := crawler.engine.logformatter.crawled(response.request, response, spider)) is not None:
        logger.log(*logformatter_adapter(line), extra={"spider": spider})
    if has_receivers(crawler, signals.response_received):
        crawler.signals.send_catch_log(
            signals.response_received, response=response, request=response.request, spider=spider
        )


def release_tree(download: Download) -> None:
    """Frees a response's parsed page now. It is in a cycle, and Python's collector does not see how large it is."""
    if isinstance(download, TextResponse):
        download._cached_selector = None


def fill_item(item: Any, values: dict[str, Any]) -> None:
    """Gives its fields to a `scrapy.Item` that was made without its constructor."""
    item._values = values


def wake(engine: ExecutionEngine) -> None:
    """Tells the engine that its scheduler may have a request again."""
    if engine._slot is not None:
        engine._slot.nextcall.schedule()
