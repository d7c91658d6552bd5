"""Every use of a private name of Scrapy's engine. `tests/engine/test_internals.py` fails when one of them changes."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, Protocol

from scrapy import Request
from scrapy.core.engine import ExecutionEngine
from scrapy.http import Response, TextResponse
from twisted.python.failure import Failure

Download = Response | Failure
Output = Iterable[Any] | AsyncIterator[Any]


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


def release_tree(download: Download) -> None:
    """Frees a response's parsed page now. It is in a cycle, and Python's collector does not see how large it is."""
    if isinstance(download, TextResponse):
        download._cached_selector = None


def wake(engine: ExecutionEngine) -> None:
    """Tells the engine that its scheduler may have a request again."""
    if engine._slot is not None:
        engine._slot.nextcall.schedule()
