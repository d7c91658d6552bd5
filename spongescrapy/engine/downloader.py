"""Scrapy's downloader without its slots: the frontier has spaced the requests already."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import load_object
from twisted.internet.defer import Deferred

from spongescrapy.handlers.http import HttpDownloadHandler, session_of
from spongescrapy.handlers.listeners import has_receivers
from spongescrapy.job.schema import Job
from spongescrapy.net.dialer import local_address


class DownloadCancelledError(IgnoreRequest):
    """The crawl is stopping, and does not wait for this download."""


class DirectDownloader(Downloader):
    """Starts each download at once. For a job's spider, it runs other http handlers under the job's rules."""

    def __init__(self, crawler: Crawler) -> None:
        job = getattr(crawler.spider, "job", None)
        handlers = _http_handlers(crawler) if isinstance(job, Job) else {}
        others = {scheme: each for scheme, each in handlers.items() if not issubclass(each, HttpDownloadHandler)}
        if isinstance(job, Job):
            local_address(crawler.settings.get("DOWNLOAD_BIND_ADDRESS"))  # A wrong one is refused before any URL fails.
            if others:
                from spongescrapy.handlers.adapter import prepare_for_handlers

                prepare_for_handlers(crawler, job)
        super().__init__(crawler)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._cancellations = 0
        self._by_scheme: dict[str, Callable[[Request], Awaitable[Response]]] = {}
        if isinstance(job, Job):  # Scrapy would parse each URL to find its handler.
            own = [scheme for scheme, handler in handlers.items() if handler is HttpDownloadHandler]
            self._by_scheme = dict.fromkeys(own, HttpDownloadHandler(crawler).download_request)
        for scheme, handler in others.items():
            self._adapt(scheme, handler)

    def _adapt(self, scheme: str, handler: type[Any]) -> None:
        from spongescrapy.handlers.adapter import HandlerAdapter

        adapter = HandlerAdapter(self.crawler, handler, self.handlers.download_request_async)
        self._by_scheme[scheme] = adapter.download_request
        session_of(self.crawler).transports[scheme] = adapter

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        return deferred_from_coro(self.download(request))

    def download(self, request: Request) -> Coroutine[Any, Any, Response | Request]:
        """The request counts as active from this call on. It fails with `DownloadCancelledError` after `cancel_all`."""
        self.active.add(request)
        return self._download_once(request, self._cancellations)

    async def _download_once(self, request: Request, cancellations: int) -> Response | Request:
        task = asyncio.current_task()
        assert task is not None
        self._tasks.add(task)
        try:
            if cancellations != self._cancellations:
                raise DownloadCancelledError
            return await self.middleware.download_async(self._transfer, request)
        except asyncio.CancelledError:
            task.uncancel()
            raise DownloadCancelledError from None
        finally:
            self._tasks.remove(task)
            self.active.remove(request)

    async def _transfer(self, request: Request) -> Response:
        send = self._by_scheme.get(request.url.partition(":")[0], self.handlers.download_request_async)
        self._signal(signals.request_reached_downloader, request)
        try:
            response = await send(request)
            self._signal(signals.response_downloaded, request, response=response)
            return response
        finally:
            self._signal(signals.request_left_downloader, request)

    def _signal(self, signal: object, request: Request, **details: Any) -> None:
        if has_receivers(self.crawler, signal):
            self.signals.send_catch_log(signal, request=request, spider=self.crawler.spider, **details)

    def needs_backout(self) -> bool:
        return False  # The scheduler hands out no more than `concurrency`.

    def cancel_all(self) -> None:
        self._cancellations += 1
        for task in self._tasks:
            task.cancel()


def _http_handlers(crawler: Crawler) -> dict[str, type[Any]]:
    named = crawler.settings.getwithbase("DOWNLOAD_HANDLERS")
    return {scheme: load_object(named[scheme]) for scheme in ("http", "https") if named.get(scheme)}
