"""The add-on's middlewares."""

from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from spongescrapy.addon.extension import SpiderExtension
from spongescrapy.middlewares.conditional import VALIDATORS, ConditionalGetMiddleware


class StartMiddleware:
    """Lets what the spider's `start` gives into the frontier once in a run, however often the spider is started."""

    def __init__(self, crawler: Crawler) -> None:
        self._extension = SpiderExtension.of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        extension = self._extension
        is_repeat = not extension.reads_redis_list and await extension.start_requests.are_queued()
        async for value in start:
            if not await extension.start_requests.wait_for_room():
                return
            if is_repeat or value is None:  # It runs all the same, for what it sets up.
                continue
            if isinstance(value, Request):
                yield value
            else:
                extension.enqueue_item(value)
        extension.start_requests.end()
        extension.shutdown.watch_for_sigterm()


class ExceptionMiddleware:
    """Notes an exception in a callback before the project's middlewares see it, since one of them may swallow it."""

    def __init__(self, crawler: Crawler) -> None:
        self._extension = SpiderExtension.of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        if response.request is not None and (lease := self._extension.leases.get(response.request)) is not None:
            lease.has_raised = True


class ReplayMiddleware(ConditionalGetMiddleware):
    """Conditional GET, with the validators taken off again, so that Scrapy's retries and redirects do not copy them."""

    def process_response(self, request: Request, response: Response) -> Response:
        self.process_exception(request, None)
        return response

    def process_exception(self, request: Request, exception: Exception | None) -> None:
        if (fetch := self._extension.fetch_for(request)) is not None and fetch.conditional:
            for name in VALIDATORS:
                request.headers.pop(name, None)
