"""Scrapy's usual stats for the generic spider, with no signal or middleware on a page's path."""

from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response
from scrapy.statscollectors import StatsCollector
from scrapy.utils.python import global_object_name

from spongescrapy.engine.internals import Download


class JobStats(CoreStats):
    """`CoreStats`, but for the counts of responses and scraped items, which `JobExtension` keeps."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        stats = super().from_crawler(crawler)
        crawler.signals.disconnect(stats.item_scraped, signals.item_scraped)
        crawler.signals.disconnect(stats.response_received, signals.response_received)
        return stats


def count_download(stats: StatsCollector, request: Request, download: Download) -> None:
    stats.inc_value("downloader/request_count")
    stats.inc_value(f"downloader/request_method_count/{request.method}")
    if not isinstance(download, Response):
        stats.inc_value("downloader/exception_count")
        stats.inc_value(f"downloader/exception_type_count/{global_object_name(type(download.value))}")
        return
    stats.inc_value("response_received_count")
    stats.inc_value("downloader/response_count")
    stats.inc_value(f"downloader/response_status_count/{download.status}")
    if exchange := request.meta.get("exchange"):
        stats.inc_value("downloader/request_bytes", len(exchange.request_head) + len(request.body))
        stats.inc_value("downloader/response_bytes", len(exchange.response_head) + len(exchange.payload))
