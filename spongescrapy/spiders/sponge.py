"""The generic spider."""

import asyncio
import signal
from collections.abc import AsyncIterator
from functools import cached_property, partial
from typing import Any, Self, cast

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.run.processes import WorkerProcesses
from spongescrapy.crawl.run.supervisor import Supervisor
from spongescrapy.crawl.worker import Worker
from spongescrapy.engine.downloader import DirectDownloader, DownloadCancelledError
from spongescrapy.errors import ExitCode, PageError, SpongeError
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import Record
from spongescrapy.frontier.model import Flag, Kind, Task
from spongescrapy.pipelines.batch import PageBatch, current_batch
from spongescrapy.spiders.base import JobSpider, error_in, fetched_response
from spongescrapy.web.urls import host_of, normalize


class SpongeSpider(JobSpider):
    """Crawls what a job describes. The `crawl` command gives it `invocation` and `processes`."""

    name = "sponge"
    invocation: Invocation
    processes: WorkerProcesses
    frontier: Frontier
    exit_code: int = ExitCode.FAILED

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if "invocation" not in kwargs:
            raise SpongeError("Start this spider with `scrapy crawl sponge` or `sponge crawl`.")
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider.job = spider.invocation.job
        spider.configure()
        if (backend := spider.invocation.backend) and backend["type"] == "redis":
            spider.settings.set("SCHEDULER", "spongescrapy.engine.redis_scheduler.RedisScheduler", "cmdline")
        if spider.settings.getdict("FEEDS"):
            spider.settings["EXTENSIONS_BASE"]["scrapy.extensions.feedexport.FeedExporter"] = 0
        crawler.signals.connect(spider._note_item_error, signals.item_error)
        return spider

    @cached_property
    def _supervisor(self) -> Supervisor:
        return Supervisor(self.invocation, self.frontier, self, self.processes)

    @property
    def worker(self) -> Worker | None:
        """None between runs, and while the store is away."""
        return self._supervisor.worker

    async def start(self) -> AsyncIterator[Any]:
        """Lasts as long as the crawl. Its requests come from the scheduler."""
        loop, supervisor = asyncio.get_running_loop(), self._supervisor
        if self.invocation.worker_number:
            loop.add_reader(self.processes.stop_descriptor, self._stop_with_parent)
        else:
            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, supervisor.stop, 128 + number)
        self.exit_code = await supervisor.run()
        for name in ("pages", "records", "bytes") if supervisor.summary else ():
            self.crawler.stats.set_value(f"sponge/{name}", supervisor.summary and supervisor.summary[name])
        self.wake()
        return
        yield

    def _stop_with_parent(self) -> None:
        asyncio.get_running_loop().remove_reader(self.processes.stop_descriptor)
        self._supervisor.stop(ExitCode.SIGTERM)

    def next_request(self) -> Request | None:
        worker = self._supervisor.worker
        if worker is None or (fetch := worker.next_fetch()) is None:
            return None
        task, http = fetch.task, self.job.http_for(fetch.task.host)
        if task.kind == Kind.ROBOTS:
            http = self.http_for_robots(task.url)
        wants_body = partial(worker.parser.wants_body, task)
        meta = {
            "fetch": fetch,
            "worker": worker,
            "http": http,
            "wants_body": wants_body,
            "is_page": task.kind == Kind.PAGE,
        }
        return self.request_for(task.url, self.parse, meta)

    async def parse(self, response: Response | Failure, **kwargs: Any) -> None:
        meta = cast(Response, response).request.meta  # type: ignore[union-attr]
        if isinstance(response, Response):
            await meta["worker"].handle(meta["fetch"], fetched_response(response))
        else:
            cancelled = isinstance(response.value, DownloadCancelledError)
            await meta["worker"].handle(meta["fetch"], None if cancelled else error_in(response))

    def feed(self, url: str, *, force: bool = False) -> bool:
        worker, address = self.worker, normalize(url)
        if worker is None or address is None:
            return False
        task = Task(worker.link_filter.keys.key(address), address, host_of(address), flags=Flag.FED)
        worker.link_filter.admit(task, worker.link_filter.refusal_for(task), force=force)
        return True

    def cancel_downloads(self) -> None:
        cast(DirectDownloader, self.crawler.engine.downloader).cancel_all()

    async def run_pipelines(self, records: list[Record]) -> list[Record]:
        """Records are not yielded, because a page may be committed only when the last of them is through."""
        current_batch.set(batch := PageBatch())
        for record in records:
            await self.crawler.engine.scraper.start_itemproc_async(record, response=None)
            if isinstance(batch.error, PageError | SpongeError):
                raise batch.error
            if batch.error is not None:
                raise PageError("item pipeline", f"{type(batch.error).__name__}: {batch.error}")
        return batch.records

    def _note_item_error(self, failure: Failure) -> None:
        current_batch.get().error = failure.value

    async def pace(self, url: str) -> None:
        if self.worker is not None:
            await self.worker.pace(url)

    def allows(self, url: str) -> bool:
        return self.worker is not None and self.worker.preconditions.allows(url)

    def covers(self, url: str) -> bool:
        return self.worker is not None and self.worker.link_filter.scope.covers(url)
