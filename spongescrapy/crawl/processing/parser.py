"""Turns a response into links and records. It needs no store, so a crawl and `sponge try` share it."""

import hashlib
import re
import time
import zlib
from dataclasses import dataclass, replace
from functools import lru_cache

from spongescrapy import __version__
from spongescrapy.crawl.fetch import BLOCKED, Fetch, FetchedResponse, is_sitemap, status_error
from spongescrapy.crawl.processing.words import MAX_TITLE, sample_of, text_in_records
from spongescrapy.errors import PageError
from spongescrapy.extractors.extraction import ExtractorChain
from spongescrapy.frontier.history import Version
from spongescrapy.frontier.model import Flag, Kind, Task
from spongescrapy.job.schema import Job
from spongescrapy.web import sitemaps
from spongescrapy.web.document import Document
from spongescrapy.web.guesses import guessed_assets, lazy_assets
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.media import CSS, accepts, is_html, media_type_of
from spongescrapy.web.scope import Scope

FOLDER = "inode/directory"
_READING_VERSION = 2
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


def error_in_response(job: Job, fetch: Fetch, response: FetchedResponse) -> PageError | None:
    """Why a response is neither a document nor a redirect."""
    task, status = fetch.task, response.status
    if task.kind != Kind.ROBOTS and _is_blocked(job.http_for(task.host).blocked, task.url, response):
        return PageError(BLOCKED, f"the answer ({status}) matches a pattern in http.blocked")
    if 200 <= status < 300 or response.is_redirect or (status == 304 and fetch.conditional):
        return None
    return status_error(status)


def _is_blocked(patterns: list[str], url: str, response: FetchedResponse) -> bool:
    if not patterns or not response.body:
        return False
    document = Document(url, response.body, response.headers, response.status)
    readable = document.is_html or document.media_type.startswith("text/") or document.media_type.endswith("json")
    return readable and any(re.search(pattern, document.text) for pattern in patterns)


@dataclass(slots=True)
class ParsedPage:
    """A response whose links are known."""

    fetch: Fetch
    response: FetchedResponse
    version: Version
    document: Document | None = None
    """For the extractors. None if it gives no records, or the history has them."""
    text: bytes = b""
    """What a reader sees, if the body was read."""
    is_whole: bool = False
    """A sitemap that lists something, and was read to its end."""
    sitemap: sitemaps.Sitemap | None = None
    is_reused: bool = False
    """The body was not parsed, since the history knows it."""
    is_unchanged: bool = False
    """Its content is that of the history."""

    @property
    def is_blank(self) -> bool:
        """It has no bytes, or only markup that shows nothing."""
        version, response = self.version, self.response
        if response.status == 304 or response.exchange.body_skipped:
            return False
        if is_html(version.media_type):
            return not (self.text or version.title or version.links)
        return not response.body or response.body.isspace()


class PageParser:
    """Finds a response's links, and then runs the extractors on it. A body that the history knows is not read again."""

    def __init__(self, job: Job, scope: Scope, extraction: ExtractorChain) -> None:
        self._job = job
        self._scope = scope
        self._extraction = extraction
        self._fragments = bool(job.check_links and job.check_links.fragments)
        shape = repr((_READING_VERSION, extraction.fingerprint, job.accept, self._fragments))
        self._audit = None
        if job.check_links:
            from spongescrapy.crawl.processing.audit_reader import AuditReader

            self._audit = AuditReader(job)
        shape += self._audit.fingerprint if self._audit else ""
        shape += f" {job.skip_noindex} {job.identity.canonical}"
        self._fetches_assets = job.fetches_assets
        shape += f" lazy {job.guess_assets}" if self._fetches_assets else ""
        self._keys = UrlKeys(job.identity)
        self.fingerprint = hashlib.sha1(shape.encode()).hexdigest()[:12]

    def _fingerprint_for(self, task: Task) -> str:
        if task.kind == Kind.CHECK and self._scope.covers(task.url):
            return f"{self.fingerprint}-{task.kind}-own"  # Outside the scope, a style sheet was left unread.
        return f"{self.fingerprint}-{Kind.SITEMAP if is_sitemap(task) else task.kind}"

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
        if self._audit is not None and media_type == CSS:
            return True
        return not media_type or media_type == FOLDER or is_html(media_type) or accepts(self._job.accept, media_type)

    def _reads_assets(self, task: Task, media_type: str) -> bool:
        """Of the targets that are only tested, the site's own style sheets lead to more."""
        return task.kind != Kind.CHECK or (media_type == CSS and self._scope.covers(task.url))

    def parse(self, fetch: Fetch, response: FetchedResponse) -> ParsedPage:
        """Raises `PageError`."""
        previous = fetch.previous
        if previous is not None and fetch.reusable and _reads_the_same(fetch, response, previous.version):
            page = ParsedPage(fetch, response, replace(previous.version, kept=None), is_reused=True)
        else:
            page = self._parse_body(fetch, response)
        _keep_validators(page.version, response)
        return page

    def _parse_body(self, fetch: Fetch, response: FetchedResponse) -> ParsedPage:
        task = fetch.task
        document = response.document or Document(task.url, response.body, response.headers, response.status)
        response.document = None  # The response waits for its commit, and the scan need not.
        version = Version(status=response.status, media_type=document.media_type, digest=fetch.digest)
        version.release = __version__
        version.fingerprint = self._fingerprint_for(task) + _header_mark(response)
        page = ParsedPage(fetch, response, version)
        if response.exchange.body_skipped and not task.url.startswith("file:"):
            return page
        seed_is_sitemap = task.flags & Flag.SEED and sitemaps.is_sitemap(response.body, task.url)
        if is_sitemap(task) or seed_is_sitemap:
            version.is_listing = True
            sitemap = page.sitemap = sitemaps.parse_sitemap(response.body, task.url)
            version.links, version.sitemaps, page.is_whole = sitemap.pages, sitemap.sitemaps, sitemap.whole
        elif version.media_type == FOLDER and task.url.startswith("file:"):
            version.is_listing, version.links = True, response.body.decode().split()
        else:
            version.assets = document.assets if self._reads_assets(task, version.media_type) else []
            if task.kind != Kind.CHECK:
                version.referrer_policy = document.referrer_policy
                if self._fetches_assets:
                    self._read_deferred(page, document)
            if task.kind == Kind.PAGE:
                version.links, version.nofollow = document.links, document.nofollow
                page.document = document if accepts(self._job.accept, version.media_type) else None
                self._sample(page, document)
        if self._audit is not None:
            self._audit.read(task, document, version)
        return page

    def _read_deferred(self, page: ParsedPage, document: Document) -> None:
        version = page.version
        if lazy := lazy_assets(document):
            version.assets = list(dict.fromkeys(version.assets + lazy))
        if self._job.guess_assets and not page.response.rendered:
            known = {*version.assets, *document.links}
            version.guesses = [url for url in guessed_assets(document, page.fetch.task.via) if url not in known]

    def _sample(self, page: ParsedPage, document: Document) -> None:
        if document.is_html:
            page.text, page.version.title = document.text_signature, document.title and document.title[:MAX_TITLE]
        elif document.media_type.startswith("text/") or document.media_type.endswith(("json", "xml")):
            page.text = document.body
        page.version.sample = sample_of(page.text)

    async def extract(self, page: ParsedPage, notes: list[str] | None = None) -> list[str]:
        """Puts the records into the page's version, and gives the links that extractors added. Raises `PageError`."""
        task, previous, version = page.fetch.task, page.fetch.previous, page.version
        if page.document is None:
            return []
        url = previous.url if previous and previous.live else task.url
        parsed = await self._extraction.read(
            page.document,
            key=task.key,
            url=url,
            digest=version.digest,
            depth=task.depth,
            via=task.via,
            notes=notes,
            previous_digest=previous.version.content_digest if previous else "",
        )
        version.records, version.content_digest = parsed.records, parsed.content_digest
        version.text_size, version.yields = parsed.text_size, parsed.yields
        version.shared_ids, page.is_unchanged = list(parsed.shared_ids), parsed.is_unchanged
        if not page.text and not page.document.is_html:
            page.text = text_in_records(version)
            version.sample = sample_of(page.text)
        added = parsed.links + self._obey_directives(page, page.document, notes)
        if added and self._audit is not None:
            added = self._audit.targets(added)
        if added:
            version.links = list(dict.fromkeys(version.links + added))
        return added

    def _obey_directives(self, page: ParsedPage, document: Document, notes: list[str] | None) -> list[str]:
        """Applies `skip_noindex` and `identity.canonical`. Gives the canonical URL, as one more link."""
        version, notes = page.version, [] if notes is None else notes
        if self._job.skip_noindex and document.noindex:
            version.noindex, version.records, version.shared_ids, version.yields = True, [], [], {}
            notes.append("It gives no records: it says noindex, and the job has `skip_noindex`.")
        url = document.canonical if self._job.identity.canonical else None
        if url is None or self._keys.key(url) == page.fetch.task.key:
            return []
        version.canonical = url
        notes.append(f"It names {url} as its canonical page. While that is live, a crawl may give only its records.")
        return [url]


def _reads_the_same(fetch: Fetch, response: FetchedResponse, old: Version) -> bool:
    if response.status == 304:
        return True
    # A file's record holds its time too.
    return (
        fetch.same_bytes and not fetch.task.url.startswith("file:") and old.fingerprint.endswith(_header_mark(response))
    )


def _keep_validators(version: Version, response: FetchedResponse) -> None:
    version.fetched_at = timestamp(response.exchange.started)
    if response.rendered:  # The shell stays the same while what its scripts load changes.
        version.etag = version.last_modified = None
        return
    etag, last_modified = response.headers.get("etag"), response.headers.get("last-modified")
    if response.status == 304:
        etag, last_modified = etag or version.etag, last_modified or version.last_modified
    version.etag, version.last_modified = etag, last_modified
