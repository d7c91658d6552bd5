"""The add-on that runs any spider on the frontier: `ADDONS = {"spongescrapy.addon.Addon": 0}`."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import Settings

__all__ = ["Addon"]


class Addon:
    """Replaces the scheduler, and adds the components that commit each response. All others stay as they are."""

    def __init__(self, crawler: Crawler) -> None:
        self._spider = crawler.spider

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def update_settings(self, settings: Settings) -> None:
        spider = self._spider
        # `scrapy shell`, `fetch`, `parse` and `check` look at single pages, and the generic spider needs no add-on.
        if spider is None or spider.start.__module__.startswith(("scrapy.commands.", "spongescrapy.spiders.")):
            raise NotConfigured
        from spongescrapy.addon.settings import add_components

        add_components(settings)
