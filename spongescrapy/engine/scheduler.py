"""Adapts the frontier to the three methods that Scrapy's engine needs."""

from typing import Any, Self

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler

from spongescrapy.engine.extension import RunExtension


class FrontierScheduler(BaseScheduler):
    """Holds no request. The extension's worker leases them from the frontier, and commits new ones to it."""

    def __init__(self, crawler: Crawler) -> None:
        self.extension: RunExtension[Any, Any] = RunExtension.of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        """The extension opens the frontier, and joins one run after another."""

    def close(self, reason: str) -> None:
        """The worker has given its leases back by now."""

    def __len__(self) -> int:
        return self.extension.frontier.status().queued

    def __bool__(self) -> bool:
        return True

    def has_pending_requests(self) -> bool:
        return self.extension.has_pending_requests()

    def enqueue_request(self, request: Request) -> bool:
        return self.extension.enqueue(request)

    def next_request(self) -> Request | None:
        return self.extension.next_request()
