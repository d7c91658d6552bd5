"""Decides what one download comes to."""

import logging
from typing import TYPE_CHECKING

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS, Answer, Fetch, Result
from spongescrapy.crawl.pacing.failures import Failures, status_error
from spongescrapy.crawl.pacing.hosts import HostQueue
from spongescrapy.crawl.pacing.manners import Manners
from spongescrapy.crawl.pages.emission import Emitter
from spongescrapy.crawl.pages.reading import ExtractionError, Reader, is_blocked
from spongescrapy.crawl.pages.redirects import Redirects
from spongescrapy.errors import PageError, SpongeError
from spongescrapy.frontier.history import Page, Version
from spongescrapy.frontier.model import Kind
from spongescrapy.job.schema import Job

if TYPE_CHECKING:
    from spongescrapy.writers.bodies import BodyWriters

logger = logging.getLogger(__name__)


class Judge:
    def __init__(
        self,
        job: Job,
        run: int,
        *,
        reader: Reader,
        redirects: Redirects,
        failures: Failures,
        manners: Manners,
        emitter: Emitter,
        bodies: "BodyWriters",
    ) -> None:
        self._job = job
        self._run = run
        self._reader = reader
        self._redirects = redirects
        self._failures = failures
        self._manners = manners
        self._emitter = emitter
        self._bodies = bodies

    async def judge(self, host: HostQueue, fetch: Fetch, download: Answer | PageError) -> Result:
        answer = download if isinstance(download, Answer) else None
        error = download if isinstance(download, PageError) else self._fault_in(host, fetch, download)
        self._failures.observe(host, fetch, answer, error)
        if fetch.task.kind == Kind.ROBOTS:
            return self._manners.read_robots(host, fetch, answer, error)
        if error is not None:
            return self._failures.retry_or_fail(host, fetch, answer, error)
        assert answer is not None
        try:
            if answer.status in REDIRECTS:
                return self._redirect(fetch, answer)
            return await self._read(fetch, answer)
        except ExtractionError as fault:
            return self._spoiled(fetch, answer, fault)
        except PageError as fault:
            return self._failures.fail(fetch, answer, fault)
        except SpongeError:
            raise
        except Exception as fault:  # Whatever a page holds, it costs that page only.
            logger.debug("Reading %s failed", fetch.task.url, exc_info=True)
            return self._failures.fail(fetch, answer, PageError("unreadable", f"{type(fault).__name__}: {fault}"))

    def _fault_in(self, host: HostQueue, fetch: Fetch, answer: Answer) -> PageError | None:
        status = answer.status
        if fetch.task.kind != Kind.ROBOTS and is_blocked(self._job.http_for(host.name).blocked, fetch.task.url, answer):
            return PageError("blocked", f"the answer ({status}) matches a pattern in http.blocked")
        if 200 <= status < 300 or status in REDIRECTS or (status == 304 and fetch.conditional):
            return None
        return status_error(status)

    def _redirect(self, fetch: Fetch, answer: Answer) -> Result:
        result = self._redirects.follow(fetch, answer)
        if result.outcome and (target := result.outcome.visit.target):
            self._redirects.remember(fetch, self._run, answer.status, target)
            was_document = fetch.earlier is not None and fetch.earlier.version.status not in REDIRECTS
            if was_document and answer.status not in PERMANENT_REDIRECTS:
                self._failures.keep_links(fetch)
        return result

    async def _read(self, fetch: Fetch, answer: Answer) -> Result:
        result = await self._reader.read(fetch, answer)
        page = result.page
        if page is None:
            return result
        if (
            self._bodies
            and answer.status != 304
            and (page.live or page.kind == Kind.ASSET)
            and not page.version.is_listing
        ):
            self._bodies.store(page.url, (page.held or page.version).media_type, answer.body)
        try:
            await self._emitter.emit(result)
        except PageError as error:
            raise ExtractionError(error, Version(links=page.version.links, assets=page.version.assets)) from error
        return result

    def _spoiled(self, fetch: Fetch, answer: Answer, error: ExtractionError) -> Result:
        """It counts as a page, and its links are on record, but it has no records."""
        task, result = fetch.task, self._failures.fail(fetch, answer, error)
        assert result.outcome is not None
        result.outcome.is_page = True
        result.media_type = error.version.media_type or None
        if fetch.earlier is None or not fetch.earlier.live:
            result.page = Page(task.key, task.url, self._run, False, task.kind, task.flags, task.depth, task.hops)
            result.page.via, result.page.version = task.via, error.version
        return result
