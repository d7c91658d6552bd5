"""Runs the job's enhancers."""

from typing import TYPE_CHECKING, Self, cast

from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem, NotConfigured

from spongescrapy.frontier.history import Record
from spongescrapy.records import TOMBSTONES

if TYPE_CHECKING:
    from spongescrapy.spiders.sponge import SpongeSpider


class EnhancerPipeline:
    """Passes each record but tombstones through the job's enhancers."""

    def __init__(self, spider: "SpongeSpider") -> None:
        from spongescrapy.enhancers.chain import EnhancerChain

        self._chain = EnhancerChain(spider.job, spider.extension.frontier.claim)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = cast("SpongeSpider", crawler.spider)
        if not spider.job.enhancers:
            raise NotConfigured
        return cls(spider)

    def process_item(self, item: Record) -> Record:
        if item.get("type") in TOMBSTONES:
            return item
        record = self._chain.enhance(item)
        if record is None:
            raise DropItem("an enhancer dropped it", log_level="DEBUG")
        return record
