"""Runs a job's extractors on a document, and tells whether its content has changed."""

import hashlib
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from spongescrapy import __version__
from spongescrapy.errors import PageError
from spongescrapy.extractors import digests
from spongescrapy.extractors.base import Page
from spongescrapy.extractors.page import compared
from spongescrapy.extractors.stage import SHARED, ExtractorStage, Found
from spongescrapy.extractors.usercode import describe
from spongescrapy.job.schema import Job
from spongescrapy.records import record_id
from spongescrapy.web.document import Document
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.links import MAX_LINK_CHARACTERS
from spongescrapy.web.urls import normalize

if TYPE_CHECKING:
    from spongescrapy.extractors.parsers.pool import ParserPool

_LONG_BASE = 1000
_EXTRACTION_VERSION = 2
"""Raise it when the built-in extractors give other records, so that unchanged pages are read again."""


class ParseResult(NamedTuple):
    """What the extractors made of one document."""

    records: list[dict[str, Any]]
    links: list[str]
    """Those that extractors add to the document's own."""
    content_digest: str
    text_size: int
    yields: dict[str, bool]
    shared_ids: list[str]
    """The ids among `records` that are the same on any page."""
    is_unchanged: bool
    """The content is that of `previous_digest`, even if that is of an older format than `content_digest`."""


class ExtractorChain:
    """Runs a job's extractors on a document, and digests the content that they found."""

    def __init__(self, job: Job) -> None:
        labels: Counter[str] = Counter()
        self._stages = [ExtractorStage(spec, job.folder, labels) for spec in job.extractors]
        self._ignore = job.recrawl.ignore
        self._urls = UrlKeys(job.identity)
        self._pools: dict[bool, ParserPool] = {}
        """Pages have a pool of their own, so that they never wait behind slow PDFs."""
        versions = [__version__, _EXTRACTION_VERSION, self._ignore, [stage.version for stage in self._stages]]
        self.fingerprint = hashlib.sha256(ascii(versions).encode()).hexdigest()[:16]

    async def read(
        self,
        document: Document,
        *,
        key: str,
        url: str,
        digest: str,
        depth: int,
        via: str | None,
        notes: list[str] | None = None,
        previous_digest: str = "",
    ) -> ParseResult:
        """Raises only `PageError`, and suspends only for the pool. `notes` is told which extractors gave nothing."""
        page = Page(document, url, digest, depth, via)
        stages = [stage for stage in self._stages if stage.applies_to(url)]
        try:
            if not all(stage.is_page for stage in stages):
                _refuse_swelling(document)
                await self._parse_in_subprocess(page, stages)
            output = [(stage, stage.run(page)) for stage in stages]
            if notes is not None:
                notes += [*dict.fromkeys(page.notes), *self._silences(dict(output))]
            records = [_record(key, url, stage, *each) for stage, found in output for each in found]
            yields = {stage.label: bool(found) for stage, found in output if stage.may_break}
            identities = (identity for _, found in output for identity, _ in found)
            shared = [record["id"] for record, each in zip(records, identities, strict=True) if each[0] == SHARED]
            compared_document, fields = self._compared(page, output)
            content = digests.content_digest(compared_document, fields, self._urls)
            size = len(compared_document.text_signature if document.is_html else document.body)
            is_unchanged = content == previous_digest
            if digests.is_first_format(previous_digest):
                literal = document.literal().without(self._ignore)
                is_unchanged = digests.first_format_digest(literal, fields) == previous_digest
            return ParseResult(records, _added_links(page), content, size, yields, shared, is_unchanged)
        except PageError:
            raise
        except Exception as error:
            raise PageError("unreadable document", describe(error)) from error

    @property
    def uses_pool(self) -> bool:
        """Whether it may keep other cores busy."""
        return any(hasattr(stage.extractor, "formats") for stage in self._stages)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _silences(self, output: dict[ExtractorStage, Found]) -> list[str]:
        return [
            f"The extractor {stage.label} found nothing on this page."
            if stage in output
            else f"The extractor {stage.label} did not run: its `urls` do not match this page."
            for stage in self._stages
            if not output.get(stage)
        ]

    async def _parse_in_subprocess(self, page: Page, stages: list[ExtractorStage]) -> None:
        from spongescrapy.extractors.parsers.reader import HTML, SubprocessExtractor, format_of

        readers = [(stage, each) for stage in stages if isinstance(each := stage.extractor, SubprocessExtractor)]
        if not readers or (format := format_of(page.document)) is None:
            return
        by_parser: dict[str, list[ExtractorStage]] = {}
        for stage, reader in readers:
            if format in reader.formats:
                by_parser.setdefault(reader.parser_for(format), []).append(stage)
        for parser, wanting in by_parser.items():
            options = [stage.extractor.options for stage in wanting]
            pool = self._pool(for_pages=format == HTML)
            page.contents[parser] = await pool.parse(page.document, parser, options, wanting[0].kind)

    def _pool(self, *, for_pages: bool) -> "ParserPool":
        if for_pages not in self._pools:
            from spongescrapy.extractors.parsers.pool import ParserPool

            self._pools[for_pages] = ParserPool(for_pages=for_pages)
        return self._pools[for_pages]

    def _compared(self, page: Page, output: list[tuple[ExtractorStage, Found]]) -> tuple[Document, dict[str, Any]]:
        """The document and each extractor's fields, less what `recrawl.ignore` matches."""
        document = page.document
        if self._ignore and document.is_html and (trimmed := document.without(self._ignore)) is not document:
            document = trimmed
            output = [(stage, _without_ignored(stage, found, page, trimmed)) for stage, found in output]
        return document, {
            stage.label: compared(found[0][1]) if stage.is_page else [stage.extractor.record_type, found]
            for stage, found in output
            if found
        }


def _refuse_swelling(document: Document) -> None:
    """Each link that is made absolute repeats the base URL, so a long one can turn a small page into gigabytes."""
    length = len(document.base_url)
    if length > _LONG_BASE and length * document.body.count(b"<") > MAX_LINK_CHARACTERS:
        raise PageError("too many links", f"the page's base URL has {length:,} characters, too many for its size")


def _record(
    key: str, url: str, stage: ExtractorStage, identity: tuple[object, ...], fields: dict[str, Any]
) -> dict[str, Any]:
    own_id = record_id("" if identity[0] == SHARED else key, stage.label, *identity)
    record = {"id": own_id, "type": stage.extractor.record_type, "url": url, **fields}
    if stage.name is not None:
        record.setdefault("extractor", stage.name)
    return record


def _added_links(page: Page) -> list[str]:
    links = (normalize(link, page.document.url) for link in page.follow)
    return list(dict.fromkeys(link for link in links if link is not None)) if page.follow else []


def _without_ignored(stage: ExtractorStage, found: Found, page: Page, trimmed: Document) -> Found:
    if stage.is_page:
        return found
    try:
        return stage.run(replace(page, document=trimmed, contents={}, follow=[], notes=[]))
    except PageError:
        # It needs an ignored element, so only its real output can tell.
        return found
