"""Scrapy's usual stats for the generic spider, with no signal or middleware on a page's path."""

import asyncio
from collections import Counter
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response
from scrapy.statscollectors import StatsCollector
from scrapy.utils.python import global_object_name

from spongescrapy.engine.internals import Download

_FLUSH_AFTER = 0.05


class JobStats(CoreStats):
    """`CoreStats` and `DownloaderStats` in one. It hands its counts to the collector in batches, for speed."""

    def __init__(self, stats: StatsCollector) -> None:
        super().__init__(stats)
        self._counts: Counter[str] = Counter()
        self._counts_downloads = True

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        stats = super().from_crawler(crawler)
        stats._counts_downloads = crawler.settings.getbool("DOWNLOADER_STATS")
        crawler.signals.disconnect(stats.item_scraped, signals.item_scraped)
        crawler.signals.disconnect(stats.response_received, signals.response_received)
        crawler.signals.connect(stats.flush, signals.spider_idle)
        crawler.signals.connect(stats.flush, signals.spider_closed)
        return stats

    def count(self, name: str, amount: int = 1) -> None:
        if not self._counts:
            asyncio.get_running_loop().call_later(_FLUSH_AFTER, self.flush)
        self._counts[name] += amount

    def flush(self) -> None:
        while self._counts:
            self.stats.inc_value(*self._counts.popitem())

    def count_download(self, request: Request, download: Download) -> None:
        if isinstance(download, Response):
            self.count("response_received_count")
        if not self._counts_downloads:
            return
        self.count("downloader/request_count")
        counts = self._counts
        counts[f"downloader/request_method_count/{request.method}"] += 1
        if not isinstance(download, Response):
            counts["downloader/exception_count"] += 1
            counts[f"downloader/exception_type_count/{global_object_name(type(download.value))}"] += 1
            return
        counts["downloader/response_count"] += 1
        counts[f"downloader/response_status_count/{download.status}"] += 1
        if exchange := request.meta.get("exchange"):
            counts["downloader/request_bytes"] += len(exchange.request_head) + len(request.body)
            counts["downloader/response_bytes"] += len(exchange.response_head) + len(exchange.payload)
