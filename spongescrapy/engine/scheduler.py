"""Adapts the frontier to the three methods that Scrapy's engine needs."""

from collections import deque
from typing import TYPE_CHECKING, Self, cast

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler

if TYPE_CHECKING:
    from spongescrapy.spiders.sponge import SpongeSpider


class FrontierScheduler(BaseScheduler):
    def __init__(self, crawler: Crawler) -> None:
        self.spider = cast("SpongeSpider", crawler.spider)
        self._again: deque[Request] = deque()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        """The spider opens the frontier, and joins one run after another."""

    def close(self, reason: str) -> None:
        """The spider has given its leases back by now."""

    def has_pending_requests(self) -> bool:
        return bool(self._again)  # The spider's `start` keeps the engine going for as long as a run lasts.

    def enqueue_request(self, request: Request) -> bool:
        """A request that a middleware made from one of ours is sent under the same lease. Any other is fed."""
        if "fetch" in request.meta:
            self._again.append(request)
            return True
        return self.spider.feed(request.url, force=request.dont_filter)

    def next_request(self) -> Request | None:
        return self._again.popleft() if self._again else self.spider.next_request()
