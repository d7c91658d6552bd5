"""The extension that owns the run: it starts the supervisor, and knows which lease each request is sent under."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.utils.asyncgen import as_async_generator
from twisted.python.failure import Failure

from spongescrapy.crawl.fetch import Fetch
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.run.processes import WorkerProcesses
from spongescrapy.crawl.run.supervisor import Supervisor, WorkerT
from spongescrapy.engine import internals
from spongescrapy.engine.internals import Download, Output
from spongescrapy.errors import ExitCode
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Run
from spongescrapy.pipelines.writers import current_batch

logger = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class LeasedRequest(Generic[WorkerT]):
    """A request between the scheduler and its commit."""

    worker: WorkerT
    fetch: Fetch
    error: BaseException | None = None
    """What its callback, a spider middleware or an item pipeline raised."""


LeaseT = TypeVar("LeaseT", bound=LeasedRequest[Any])


class RunExtension(ABC, Generic[WorkerT, LeaseT]):
    """Joins Scrapy's engine to a worker. There is a subclass for the generic spider, and one for the add-on."""

    def __init__(
        self, crawler: Crawler, invocation: Invocation, frontier: Frontier, processes: WorkerProcesses
    ) -> None:
        self.crawler = crawler
        self.invocation = invocation
        self.frontier = frontier
        self.supervisor = Supervisor(invocation, frontier, self._make_worker, processes)
        self.leases: dict[Request, LeaseT] = {}
        self.exit_code: int = ExitCode.FAILED
        self._task: asyncio.Task[None] | None = None
        crawler.signals.connect(self._start, signals.spider_opened)
        crawler.signals.connect(self._note_item_error, signals.item_error)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        """Raises `NotConfigured` for a crawler that has no frontier, such as that of `scrapy fetch`."""
        extension = crawler.get_extension(cls)
        if extension is None:
            raise NotConfigured
        return extension

    @property
    def worker(self) -> WorkerT | None:
        """None between runs, and while the store is away."""
        return self.supervisor.worker

    @property
    def is_running(self) -> bool:
        return self._task is None or not self._task.done()

    @abstractmethod
    def _make_worker(self, run: Run) -> WorkerT: ...

    @abstractmethod
    def has_pending_requests(self) -> bool: ...

    @abstractmethod
    def enqueue(self, request: Request) -> bool: ...

    @abstractmethod
    def next_request(self) -> Request | None: ...

    @abstractmethod
    def request_replaced(self, request: Request, replacement: Request) -> None: ...

    @abstractmethod
    async def scrape(
        self, download: Download, request: Request, call_spider: Callable[[], Awaitable[None]]
    ) -> None: ...

    @abstractmethod
    async def _take_output(self, output: AsyncIterator[Any], lease: LeaseT, download: Download) -> None: ...

    @abstractmethod
    def _stop(self, reason: str) -> None:
        """Brings the supervisor to an end, since Scrapy wants to close the spider."""

    def _start(self) -> None:
        internals.install(self.crawler.engine, self)
        self._task = asyncio.create_task(self._supervise())
        self._task.add_done_callback(lambda _: self.wake())

    async def _supervise(self) -> None:
        try:
            self.exit_code = await self.supervisor.run()
        except Exception:
            logger.exception("The crawl ended with a fault of the crawler's own.")
        for name in ("pages", "records", "bytes") if (summary := self.supervisor.summary) else ():
            self.crawler.stats.set_value(f"sponge/{name}", summary and summary[name])
        self.crawler.stats.set_value("sponge/exit_code", int(self.exit_code))

    def wake(self) -> None:
        internals.wake(self.crawler.engine)

    def fetch_for(self, request: Request) -> Fetch | None:
        """None for a request that did not come from the frontier."""
        lease = self.leases.get(request)
        return lease.fetch if lease is not None else None

    async def gather(self, output: Output, request: Request, download: Download) -> None:
        try:
            values = output if isinstance(output, AsyncIterator) else as_async_generator(output)
            await self._take_output(values, self.leases[request], download)
        except Exception:
            self.crawler.engine.scraper.handle_spider_error(Failure(), request, download)  # type: ignore[no-untyped-call]

    def callback_failed(self, error: BaseException, request: Request) -> None:
        if (lease := self.leases.get(request)) is not None:
            lease.error = lease.error or error

    def extra_download(self) -> None:
        """It matters only to a callback whose output is replayed."""

    def _note_item_error(self, failure: Failure) -> None:
        if (batch := current_batch.get()) is not None:
            batch.error = failure.value

    async def closing(self, reason: str) -> None:
        if self._task is not None and not self._task.done():
            self._stop(reason)
            await asyncio.shield(self._task)
