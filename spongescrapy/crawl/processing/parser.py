"""Turns a 2xx or 304 answer into links, records, history and a `change`."""

import hashlib
import re
import time
import zlib
from dataclasses import replace
from functools import lru_cache

from spongescrapy.crawl.fetch import Fetch, FetchedResponse, FetchResult, is_sitemap
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.diff import describe_change, is_emptied
from spongescrapy.crawl.processing.link_filter import SAME_CONTENT, LinkFilter
from spongescrapy.errors import PageError
from spongescrapy.extractors.extraction import ExtractorChain
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import PageHistory, Version
from spongescrapy.frontier.model import Flag, Kind, Task, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web import sitemaps
from spongescrapy.web.document import Document
from spongescrapy.web.media import CSS, accepts, is_html, media_type_of

FOLDER = "inode/directory"
_READING_VERSION = 1
"""Raise it when links are found differently, so that stored ones are not replayed."""


@lru_cache(maxsize=2)
def _stamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def timestamp(seconds: float | None = None) -> str:
    return _stamp(int(time.time() if seconds is None else seconds))


def _header_mark(response: FetchedResponse) -> str:
    """Of the headers that make the same bytes read differently."""
    get = response.headers.get
    return f"/{zlib.crc32(ascii((get('content-type'), get('x-robots-tag'), get('refresh'))).encode()):x}"


def _title(version: Version) -> object:
    return next((record["title"] for record in version.records if "title" in record), None)


def is_blocked(patterns: list[str], url: str, response: FetchedResponse) -> bool:
    if not patterns or not response.body:
        return False
    document = Document(url, response.body, response.headers, response.status)
    readable = document.is_html or document.media_type.startswith("text/") or document.media_type.endswith("json")
    return readable and any(re.search(pattern, document.text) for pattern in patterns)


class PageParser:
    def __init__(
        self, job: Job, frontier: Frontier, link_filter: LinkFilter, extraction: ExtractorChain, run: int
    ) -> None:
        self._job = job
        self._frontier = frontier
        self._link_filter = link_filter
        self._extraction = extraction
        self._run = run
        self._fragments = bool(job.check_links and job.check_links.fragments)
        shape = repr((_READING_VERSION, extraction.fingerprint, job.accept, self._fragments))
        shape += " audited" if job.check_links else ""
        self._fingerprint = hashlib.sha1(shape.encode()).hexdigest()[:12]
        self._digests: LruCache[str, str] = LruCache(2000)
        self._changed_into: LruCache[str, bool] = LruCache(2000)

    def _fingerprint_for(self, task: Task) -> str:
        if task.kind == Kind.CHECK and self._link_filter.scope.covers(task.url):
            return f"{self._fingerprint}-{task.kind}-own"  # Outside the scope, a style sheet was left unread.
        return f"{self._fingerprint}-{Kind.SITEMAP if is_sitemap(task) else task.kind}"

    def can_reuse(self, fetch: Fetch) -> bool:
        previous = fetch.previous
        return previous is not None and previous.version.fingerprint.startswith(f"{self._fingerprint_for(fetch.task)}/")

    def wants_body(self, task: Task, status: int, content_type: str | None) -> bool:
        if task.kind == Kind.CHECK:
            media_type = media_type_of(content_type, None)
            return status < 300 and (self._reads_assets(task, media_type) or (self._fragments and is_html(media_type)))
        if task.kind != Kind.PAGE or not self._job.accept or status >= 300:
            return True
        media_type = media_type_of(content_type, None)
        if task.flags & Flag.SEED and re.search("xml|gzip|text/plain", media_type):  # It may be a sitemap.
            return True
        return not media_type or media_type == FOLDER or is_html(media_type) or accepts(self._job.accept, media_type)

    def _reads_assets(self, task: Task, media_type: str) -> bool:
        """Of the targets that are only tested, the site's own style sheets lead to more."""
        return task.kind != Kind.CHECK or (media_type == CSS and self._link_filter.scope.covers(task.url))

    async def read(self, fetch: Fetch, response: FetchedResponse) -> FetchResult:
        """Raises `PageError`, after it has followed what links it could find."""
        task, previous = fetch.task, fetch.previous
        result = FetchResult.of(fetch, response, Verdict.FETCHED)
        assert result.outcome is not None
        if previous is not None and self._is_passed_again(task, previous):
            return result
        if previous is not None and fetch.reusable and self._reads_the_same(fetch, response, previous.version):
            version = replace(previous.version)
            self._follow(result, version)
        else:
            version = await self._read_body(result, response)
        if response.status == 304:
            result.annotations.append("duplicate:server-not-modified")
        elif fetch.same_bytes:
            result.annotations.append("duplicate:digest")
        self._keep_validators(version, response)
        result.media_type = version.media_type or None
        is_page = bool(version.content_digest)
        if task.kind == Kind.PAGE and not accepts(self._job.accept, version.media_type) and not version.is_listing:
            result.outcome.visit.verdict = Verdict.NOT_ACCEPTED
            result.outcome.visit.detail = f"{version.media_type or 'its type'} is not in `accept`"
        if previous is not None and previous.live and not is_page:
            return result  # Its consumers still have it. The end of the run settles that.
        url = previous.url if previous is not None and previous.live else task.url
        result.page = PageHistory(
            task.key, url, self._run, is_page, task.kind, task.flags, task.depth, task.hops, task.via, version
        )
        if previous is not None and (response.status == 304 or fetch.same_bytes):
            result.page.capture = previous.capture
        if is_page:
            result.outcome.is_page = True
            self._compare(result, result.page, previous)
        return result

    def _is_passed_again(self, task: Task, previous: PageHistory) -> bool:
        """Another page's redirects came back to a page that this run has its records of."""
        read = previous.live and self._run in (previous.run, previous.held_in)
        return read and bool(task.chain) and task.key not in task.chain

    def _reads_the_same(self, fetch: Fetch, response: FetchedResponse, old: Version) -> bool:
        if response.status == 304:
            return True
        # A file's record holds its time too.
        return (
            fetch.same_bytes
            and not fetch.task.url.startswith("file:")
            and old.fingerprint.endswith(_header_mark(response))
        )

    async def _read_body(self, result: FetchResult, response: FetchedResponse) -> Version:
        task, fetch = result.task, result.fetch
        assert fetch is not None
        document = Document(task.url, response.body, response.headers, response.status)
        version = Version(status=response.status, media_type=document.media_type, digest=fetch.digest)
        version.fingerprint = self._fingerprint_for(task) + _header_mark(response)
        if response.exchange.body_skipped and not task.url.startswith("file:"):
            return version
        seed_is_sitemap = task.flags & Flag.SEED and sitemaps.is_sitemap(response.body, task.url)
        if is_sitemap(task) or seed_is_sitemap:
            version.is_listing = True
            version.links, version.sitemaps = sitemaps.parse_sitemap(response.body, task.url)
        elif version.media_type == FOLDER and task.url.startswith("file:"):
            version.is_listing, version.links = True, response.body.decode().split()
        else:
            version.assets = document.assets if self._reads_assets(task, version.media_type) else []
            if self._fragments and document.is_html:
                version.fragment_names = document.fragment_names
                version.fragment_links = document.fragment_links if task.kind == Kind.PAGE else []
            if task.kind == Kind.PAGE:
                version.links, version.nofollow = document.links, document.nofollow
                if self._job.check_links:
                    version.fragment_links = version.fragment_links + document.malformed_links
        self._follow(result, version)
        if task.kind == Kind.PAGE and not version.is_listing and accepts(self._job.accept, version.media_type):
            await self._extract(result, document, version)
        return version

    async def _extract(self, result: FetchResult, document: Document, version: Version) -> None:
        task, previous = result.task, result.fetch and result.fetch.previous
        url = previous.url if previous and previous.live else task.url
        try:
            reading = await self._extraction.read(
                document, key=task.key, url=url, digest=version.digest, depth=task.depth, via=task.via
            )
        except PageError as error:
            raise ExtractionError(error, replace(version, fingerprint="")) from error
        version.records, version.content_digest = reading.records, reading.content_digest
        version.text_size, version.yields = reading.text_size, reading.yields
        if reading.links:
            version.links = list(dict.fromkeys(version.links + reading.links))
            self._link_filter.follow(task, version)

    def _follow(self, result: FetchResult, version: Version) -> None:
        task = result.task
        copy = self._job.traps.same_content and task.kind == Kind.PAGE and self._is_copy_of_via(task, version)
        if copy:
            result.annotations.append("trapSuppressExtractor")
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
            row = self._frontier.recall([key]).get(key)
            digest = PageHistory.from_row(row).version.digest if row and row.run == self._run else ""
            self._digests.put(task.via, digest)
        return digest == version.digest

    def _keep_validators(self, version: Version, response: FetchedResponse) -> None:
        version.fetched_at = timestamp(response.exchange.started)
        if response.rendered:  # The shell stays the same while what its scripts load changes.
            version.etag = version.last_modified = None
            return
        etag, last_modified = response.headers.get("etag"), response.headers.get("last-modified")
        if response.status == 304:
            etag, last_modified = etag or version.etag, last_modified or version.last_modified
        version.etag, version.last_modified = etag, last_modified

    def _compare(self, result: FetchResult, page: PageHistory, previous: PageHistory | None) -> None:
        if previous is None or not previous.live:
            result.change, page.since = "new", self._run
            return
        old, new = previous.version, page.version
        page.ids, page.since = previous.ids, previous.since
        if old.content_digest == new.content_digest or (old.digest == new.digest and old.records == new.records):
            result.change = "unchanged"
        elif previous.run < self._run and self._looks_like_an_outage(old, new):
            result.page = replace(page, run=previous.run, version=old, capture=previous.capture, held=new)
            result.page.held_in = self._run
        else:
            result.change, result.diff = "changed", describe_change(old, new)

    def _looks_like_an_outage(self, old: Version, new: Version) -> bool:
        repeated = self._changed_into.get(new.content_digest)
        self._changed_into.put(new.content_digest, True)
        kept_links = len(set(old.links).intersection(new.links))
        shrunk = 2 * new.text_size < old.text_size or 2 * kept_links < len(old.links)
        # The first page to turn into a wall repeats no other, and the wall may be the longer of the two.
        return bool(repeated) or shrunk or not kept_links or _title(old) != _title(new) or is_emptied(old, new)


class ExtractionError(PageError):
    """The page arrived and its links were read, and then a plugin failed on it."""

    def __init__(self, cause: PageError, version: Version) -> None:
        super().__init__(cause.kind, cause.detail)
        self.version = version
