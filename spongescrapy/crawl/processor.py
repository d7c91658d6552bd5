"""Takes a response of the generic spider from its links to the result that is committed."""

import logging
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from spongescrapy.crawl.failures import FailureHandler
from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS, Fetch, FetchedResponse, FetchResult, is_guess
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.changes import ChangeDetector
from spongescrapy.crawl.processing.link_filter import SAME_CONTENT, LinkFilter
from spongescrapy.crawl.processing.listings import kept_links
from spongescrapy.crawl.processing.parser import PageParser, ParsedPage
from spongescrapy.crawl.processing.redirects import RedirectHandler
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.held_bodies import HeldBodies
from spongescrapy.errors import PageError, SpongeError
from spongescrapy.frontier.history import PageHistory, Record, Version
from spongescrapy.frontier.model import Kind, Task, Verdict
from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.web.media import is_html
from spongescrapy.writers.bodies import BodyWriters

if TYPE_CHECKING:
    from spongescrapy.archive.mirror import Originals
    from spongescrapy.crawl.revisit.tracker import RevisitTracker

logger = logging.getLogger(__name__)

QUARANTINED = "quarantined"
"""The counter of the pages that may be walls."""


@dataclass(slots=True)
class PageInProgress:
    """A response between the spider's callback and its commit."""

    fetch: Fetch
    response: FetchedResponse
    parsed: ParsedPage | None = None
    result: FetchResult | None = None
    annotations: list[str] = field(default_factory=list)


class ResponseProcessor:
    """The steps of one response, in their order: `parse`, `follow`, `extract`, `records`, and `conclude` or `fail`."""

    def __init__(
        self,
        run: RunContext,
        parser: PageParser,
        link_filter: LinkFilter,
        failures: FailureHandler,
        revisits: "RevisitTracker | None",
    ) -> None:
        self._run = run
        self._revisits = revisits
        self._parser = parser
        self._link_filter = link_filter
        self._failures = failures
        self._redirects = RedirectHandler(run.buffer, link_filter)
        self._changes = ChangeDetector(run.job, run.number)
        self._bodies = BodyWriters(run.job, run.output)
        self._held_bodies = HeldBodies(run.job, run.output, run.frontier)
        self._originals = _open_originals(run)
        self._digests: LruCache[str, str] = LruCache(2000)

    def lacks_body(self, page: PageHistory) -> bool:
        """Whether the mirror needs it again, so that a 304 would not do."""
        if self._originals is None or not (page.live or page.kind == Kind.ASSET) or page.version.is_listing:
            return False
        return not self._originals.holds(page.version)

    def redirect(self, fetch: Fetch, response: FetchedResponse) -> FetchResult:
        try:
            result = self._redirects.follow(fetch, response)
        except PageError as error:
            return self._failures.fail(fetch, response, error)
        if result.outcome and (target := result.outcome.visit.target):
            # A sitemap that is no longer found may redirect to the home page, so its list stays on record.
            if fetch.previous is None or not fetch.previous.version.is_listing:
                self._redirects.remember(fetch, self._run.number, response.status, target)
            was_document = fetch.previous is not None and fetch.previous.version.status not in REDIRECTS
            if was_document and response.status not in PERMANENT_REDIRECTS:
                self._failures.keep_links(fetch)
        return result

    def parse(self, page: PageInProgress) -> Version | None:
        """Gives the page's links, or None if this run has read it already."""
        task, previous = page.fetch.task, page.fetch.previous
        is_read = previous is not None and previous.live and self._run.number in (previous.run, previous.held_in)
        if is_read and task.chain and task.key not in task.chain:  # Another page's redirects came back to it.
            return None
        page.parsed = self._parser.parse(page.fetch, page.response)
        return self._revisits.read(page.parsed) if self._revisits else page.parsed.version

    def follow(self, page: PageInProgress, version: Version) -> None:
        task = page.fetch.task
        copy = self._run.job.traps.same_content and task.kind == Kind.PAGE and self._is_copy_of_via(task, version)
        if copy:
            page.annotations = ["trapSuppressExtractor"]
        self._link_filter.follow(task, version, SAME_CONTENT if copy else None)

    def _is_copy_of_via(self, task: Task, version: Version) -> bool:
        if not version.links:
            return False
        self._digests.put(task.url, version.digest)
        if task.via is None or len(task.url) <= len(task.via) or not task.hops.endswith("L"):
            return False
        digest = self._digests.get(task.via)
        if digest is None:
            key = self._link_filter.keys.key(task.via)
            row = self._run.frontier.recall([key]).get(key)
            digest = PageHistory.from_row(row).version.digest if row and row.run == self._run.number else ""
            self._digests.put(task.via, digest)
        return digest == version.digest

    async def extract(self, page: PageInProgress) -> Version | None:
        """Runs the extractors, and gives the links that they add, if any."""
        assert page.parsed is not None
        added = await self._parser.extract(page.parsed)
        return Version(links=added, nofollow=page.parsed.version.nofollow) if added else None

    def records(self, page: PageInProgress) -> list[Record]:
        """Compares the page with its history, and gives the records that are to go through the pipelines."""
        assert page.parsed is not None
        result = page.result = self._changes.result_for(page.parsed)
        result.annotations[:0] = page.annotations
        history, response = result.page, page.response
        self._link_filter.follow_kept(page.fetch.task, page.parsed.version)
        if history and history.suspicion and "words" in history.suspicion:
            self._run.buffer.count(QUARANTINED)
        has_body = history and response.status != 304 and not history.version.is_listing
        is_wanted = self._bodies or self._originals
        if is_wanted and history and has_body and (history.live or history.kind == Kind.ASSET):
            self._store_body(page, history)
        return self._run.emitter.select(result)

    def _store_body(self, page: PageInProgress, history: PageHistory) -> None:
        version = history.held or history.version
        if is_guess(page.fetch.task) and is_html(version.media_type):
            return
        response = page.response
        if self._bodies and history.suspicion is not None:
            self._held_bodies.hold(history.key, version.digest, response.body)
        else:
            self._bodies.store(history.url, version.media_type, response.body)
        if self._originals is not None:
            self._originals.store(version, response.headers.get("content-type", ""), response.body)

    async def conclude(self, page: PageInProgress, records: list[Record]) -> FetchResult:
        """Takes the records that came out of the pipelines."""
        if page.result is None:
            return FetchResult.of(page.fetch, page.response, Verdict.FETCHED)
        await self._run.emitter.settle(page.result, records)
        return page.result

    def fail(self, page: PageInProgress, error: BaseException) -> FetchResult:
        """Whatever a page holds, it costs that page only. Raises what is not the page's fault."""
        if isinstance(error, SpongeError):
            raise error
        fetch, task = page.fetch, page.fetch.task
        if not isinstance(error, PageError):
            logger.debug("Reading %s failed", task.url, exc_info=error)
            error = PageError("unreadable", f"{type(error).__name__}: {error}")
        result = self._failures.fail(fetch, page.response, error)
        if page.parsed is None:
            return result
        # It counts as a page, and its links are on record, but it has no records.
        version = replace(page.parsed.version, fingerprint="", records=[], content_digest="")
        version.kept = kept_links(page.parsed, self._run.number)
        assert result.outcome is not None
        result.outcome.is_page = True
        result.media_type = version.media_type or None
        if fetch.previous is None or not fetch.previous.live:
            path = (task.depth, task.hops, task.via)
            result.page = PageHistory(
                task.key, task.url, self._run.number, False, task.kind, task.flags, *path, version
            )
        return result


def _open_originals(run: RunContext) -> "Originals | None":
    if not writers_needing(run.job, Need.MIRROR):
        return None
    from spongescrapy.archive.mirror import Originals

    return Originals(run.output.crawl_folder)
