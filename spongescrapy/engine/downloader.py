"""Scrapy's downloader without its slots: the frontier has spaced the requests already."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.misc import load_object
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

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
        others = _other_handlers(crawler) if isinstance(job, Job) else {}
        if isinstance(job, Job):
            local_address(crawler.settings.get("DOWNLOAD_BIND_ADDRESS"))  # A wrong one is refused before any URL fails.
            if others:
                from spongescrapy.handlers.adapter import prepare_for_handlers

                prepare_for_handlers(crawler, job)
        super().__init__(crawler)
        self._tasks: set[asyncio.Task[Response | Request]] = set()
        self._adapted: dict[str, Callable[[Request], Awaitable[Response]]] = {}
        for scheme, handler in others.items():
            self._adapt(scheme, handler)

    def _adapt(self, scheme: str, handler: type[Any]) -> None:
        from spongescrapy.handlers.adapter import HandlerAdapter

        adapter = HandlerAdapter(self.crawler, handler, self.handlers.download_request_async)
        self._adapted[scheme] = adapter.download_request
        session_of(self.crawler).transports[scheme] = adapter

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        self.active.add(request)
        done: Deferred[Response | Request] = Deferred()
        task = asyncio.create_task(self._download_once(request))
        self._tasks.add(task)
        task.add_done_callback(partial(self._finish, request, done))
        return done

    async def _download_once(self, request: Request) -> Response | Request:
        return await self.middleware.download_async(self._transfer, request)

    async def _transfer(self, request: Request) -> Response:
        adapted = self._adapted.get(request.url.partition(":")[0]) if self._adapted else None
        self._signal(signals.request_reached_downloader, request)
        try:
            response = await (adapted or self.handlers.download_request_async)(request)
            self._signal(signals.response_downloaded, request, response=response)
            return response
        finally:
            self._signal(signals.request_left_downloader, request)

    def _signal(self, signal: object, request: Request, **details: Any) -> None:
        if has_receivers(self.crawler, signal):
            self.signals.send_catch_log(signal, request=request, spider=self.crawler.spider, **details)

    def _finish(
        self, request: Request, done: Deferred[Response | Request], task: asyncio.Task[Response | Request]
    ) -> None:
        self.active.remove(request)
        self._tasks.remove(task)
        error = DownloadCancelledError() if task.cancelled() else task.exception()
        if error is None:
            done.callback(task.result())
        else:
            done.errback(Failure(error))  # type: ignore[no-untyped-call]

    def needs_backout(self) -> bool:
        return False  # The scheduler hands out no more than `concurrency`.

    def cancel_all(self) -> None:
        for task in self._tasks:
            task.cancel()


def _other_handlers(crawler: Crawler) -> dict[str, type[Any]]:
    """The download handlers for http and https that are not ours."""
    named = crawler.settings.getwithbase("DOWNLOAD_HANDLERS")
    handlers = {scheme: load_object(named[scheme]) for scheme in ("http", "https") if named.get(scheme)}
    return {scheme: handler for scheme, handler in handlers.items() if not issubclass(handler, HttpDownloadHandler)}
