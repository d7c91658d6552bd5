"""Decides what one download comes to."""

import logging
from typing import TYPE_CHECKING

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS, Fetch, FetchedResponse, FetchResult
from spongescrapy.crawl.politeness.failures import Failures, status_error
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.politeness.preconditions import Preconditions
from spongescrapy.crawl.processing.emitter import Emitter
from spongescrapy.crawl.processing.parser import ExtractionError, PageParser, is_blocked
from spongescrapy.crawl.processing.redirects import RedirectHandler
from spongescrapy.errors import PageError, SpongeError
from spongescrapy.frontier.history import PageHistory, Version
from spongescrapy.frontier.model import Kind
from spongescrapy.job.schema import Job

if TYPE_CHECKING:
    from spongescrapy.writers.bodies import BodyWriters

logger = logging.getLogger(__name__)


class ResponseProcessor:
    def __init__(
        self,
        job: Job,
        run: int,
        *,
        parser: PageParser,
        redirects: RedirectHandler,
        failures: Failures,
        preconditions: Preconditions,
        emitter: Emitter,
        bodies: "BodyWriters",
    ) -> None:
        self._job = job
        self._run = run
        self._parser = parser
        self._redirects = redirects
        self._failures = failures
        self._preconditions = preconditions
        self._emitter = emitter
        self._bodies = bodies

    async def process(self, host: HostQueue, fetch: Fetch, download: FetchedResponse | PageError) -> FetchResult:
        response = download if isinstance(download, FetchedResponse) else None
        error = download if isinstance(download, PageError) else self._error_in(host, fetch, download)
        self._failures.observe(host, fetch, response, error)
        if fetch.task.kind == Kind.ROBOTS:
            return self._preconditions.read_robots(host, fetch, response, error)
        if error is not None:
            return self._failures.retry_or_fail(host, fetch, response, error)
        assert response is not None
        try:
            if response.status in REDIRECTS:
                return self._redirect(fetch, response)
            return await self._read(fetch, response)
        except ExtractionError as failure:
            return self._spoiled(fetch, response, failure)
        except PageError as failure:
            return self._failures.fail(fetch, response, failure)
        except SpongeError:
            raise
        except Exception as failure:  # Whatever a page holds, it costs that page only.
            logger.debug("Reading %s failed", fetch.task.url, exc_info=True)
            return self._failures.fail(fetch, response, PageError("unreadable", f"{type(failure).__name__}: {failure}"))

    def _error_in(self, host: HostQueue, fetch: Fetch, response: FetchedResponse) -> PageError | None:
        status = response.status
        if fetch.task.kind != Kind.ROBOTS and is_blocked(
            self._job.http_for(host.name).blocked, fetch.task.url, response
        ):
            return PageError("blocked", f"the answer ({status}) matches a pattern in http.blocked")
        if 200 <= status < 300 or status in REDIRECTS or (status == 304 and fetch.conditional):
            return None
        return status_error(status)

    def _redirect(self, fetch: Fetch, response: FetchedResponse) -> FetchResult:
        result = self._redirects.follow(fetch, response)
        if result.outcome and (target := result.outcome.visit.target):
            self._redirects.remember(fetch, self._run, response.status, target)
            was_document = fetch.previous is not None and fetch.previous.version.status not in REDIRECTS
            if was_document and response.status not in PERMANENT_REDIRECTS:
                self._failures.keep_links(fetch)
        return result

    async def _read(self, fetch: Fetch, response: FetchedResponse) -> FetchResult:
        result = await self._parser.read(fetch, response)
        page = result.page
        if page is None:
            return result
        if (
            self._bodies
            and response.status != 304
            and (page.live or page.kind == Kind.ASSET)
            and not page.version.is_listing
        ):
            self._bodies.store(page.url, (page.held or page.version).media_type, response.body)
        try:
            await self._emitter.emit(result)
        except PageError as error:
            raise ExtractionError(error, Version(links=page.version.links, assets=page.version.assets)) from error
        return result

    def _spoiled(self, fetch: Fetch, response: FetchedResponse, error: ExtractionError) -> FetchResult:
        """It counts as a page, and its links are on record, but it has no records."""
        task, result = fetch.task, self._failures.fail(fetch, response, error)
        assert result.outcome is not None
        result.outcome.is_page = True
        result.media_type = error.version.media_type or None
        if fetch.previous is None or not fetch.previous.live:
            result.page = PageHistory(
                task.key, task.url, self._run, False, task.kind, task.flags, task.depth, task.hops
            )
            result.page.via, result.page.version = task.via, error.version
        return result
