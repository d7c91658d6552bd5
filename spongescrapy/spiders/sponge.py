"""The generic spider."""

from collections.abc import AsyncIterator, Iterator
from functools import cached_property
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.run.processes import WorkerProcesses
from spongescrapy.engine.components import use_frontier
from spongescrapy.engine.job_extension import JobExtension, LinkBatch
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import Version
from spongescrapy.job.loading import load_job
from spongescrapy.job.schema import Job
from spongescrapy.spiders.base import JobSpider, fetched_response


class SpongeSpider(JobSpider):
    """Crawls what a job describes.

    The `crawl` command gives it `invocation`, `processes` and `frontier`. Under `scrapy parse`, `shell` and `fetch`
    it has none of them, and reads the responses that it is given.
    """

    name = "sponge"
    invocation: Invocation
    processes: WorkerProcesses
    frontier: Frontier | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        if spider.frontier is None:
            spider.job = load_job(kwargs["job"]) if "job" in kwargs else Job()
        else:
            spider.job = spider.invocation.job
            spider.configure()
            use_frontier(spider.settings, spider.invocation)
        return spider

    @cached_property
    def extension(self) -> JobExtension:
        return JobExtension.of(self.crawler)

    async def start(self) -> AsyncIterator[Any]:
        """Gives nothing: the seeds go straight to the frontier."""
        if self.frontier is None:
            self.logger.error("Start this spider with `scrapy crawl sponge -a job=JOB` or `sponge crawl JOB`.")
            raise CloseSpider("no_frontier")
        return
        yield

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[Any]:
        """Yields a page's links, and then its records."""
        lease = self.extension.leases.get(response.request) if self.frontier and response.request else None
        if lease is None or (page := lease.page) is None:
            async for value in self._parse_alone(response):
                yield value
            return
        processor = lease.worker.processor
        lease.worker.crash_marker.set(lease.fetch.task.key)
        if (version := processor.parse(page)) is None:
            return
        for links in self._links(version):
            yield links
        if added := await processor.extract(page):
            for links in self._links(added):
                yield links
        for record in processor.records(page):
            yield record

    def _links(self, version: Version) -> Iterator[LinkBatch | Request]:
        """A user's spider middlewares expect a request for each link."""
        if self.extension.has_spider_middlewares:
            urls = (url for url in version.links if "://" in url)
            yield from (Request(url, meta={"verbatim_url": True}) for url in urls)
        else:
            yield LinkBatch(version)

    async def _parse_alone(self, response: Response) -> AsyncIterator[Any]:
        from spongescrapy.crawl.trial import Trial

        trial = Trial(self.job, response.url)
        await trial.read(trial.fetch, fetched_response(response))
        for record in trial.report["records"]:
            yield record
        for link in trial.report["links"]:
            if link["verdict"] == "follow":
                yield Request(link["url"], self.parse)

    async def pace(self, url: str) -> None:
        if (worker := self.extension.worker) is not None:
            await worker.pace(url)

    def allows(self, url: str) -> bool:
        return (worker := self.extension.worker) is not None and worker.preconditions.allows(url)

    def covers(self, url: str) -> bool:
        return (worker := self.extension.worker) is not None and worker.link_filter.scope.covers(url)
