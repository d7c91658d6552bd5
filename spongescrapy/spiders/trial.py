"""The spider of `sponge try`."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.http.request import NO_CALLBACK
from twisted.python.failure import Failure

from spongescrapy.crawl.fetch import FetchedResponse
from spongescrapy.crawl.trial import Trial
from spongescrapy.engine import internals
from spongescrapy.errors import PageError, SpongeError
from spongescrapy.spiders.base import JobSpider, error_in, fetched_response
from spongescrapy.web.urls import host_of


class TrialSpider(JobSpider):
    """Makes the downloads of a `Trial`, through the job's middlewares and handlers."""

    name = "trial"
    frontier = None
    url: str
    trial: Trial

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider.configure()
        spider.trial = Trial(spider.job, spider.url)
        return spider

    async def start(self) -> AsyncIterator[Any]:
        try:
            await self.trial.run(self._download)
        except PageError as error:
            self.trial.report["error"] = error.detail
        except SpongeError as error:
            self.trial.report["error"] = str(error)
        internals.wake(self.crawler.engine)
        return
        yield

    async def _download(self, url: str, is_page: bool) -> FetchedResponse:
        meta = {"http": self.job.http_for(host_of(url)) if is_page else self.http_for_robots(url), "is_page": is_page}
        try:
            return fetched_response(await self.crawler.engine.download_async(self.request_for(url, NO_CALLBACK, meta)))
        except Exception:
            raise error_in(Failure()) from None  # type: ignore[no-untyped-call]

    async def pace(self, url: str) -> None:
        await asyncio.sleep(self.job.politeness_for(host_of(url)).delay)

    def allows(self, url: str) -> bool:
        return self.trial.allows(url)
