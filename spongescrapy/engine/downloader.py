"""Scrapy's downloader without its slots: the frontier has spaced the requests already."""

import asyncio
from functools import partial

from scrapy import Request, Spider
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure


class DownloadCancelledError(IgnoreRequest):
    """The crawl is stopping, and does not wait for this download."""


class DirectDownloader(Downloader):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._tasks: set[asyncio.Task[Response | Request]] = set()

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        self.active.add(request)
        done: Deferred[Response | Request] = Deferred()
        task = asyncio.create_task(self._download_once(request))
        self._tasks.add(task)
        task.add_done_callback(partial(self._finish, request, done))
        return done

    async def _download_once(self, request: Request) -> Response | Request:
        return await self.middleware.download_async(self.handlers.download_request_async, request)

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
