"""Which documents go to the pool, and the limits that they get there."""

import re
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from spongescrapy.extractors.base import Contents, Extractor, ExtractorOptions, Page
from spongescrapy.extractors.parsers.wire import COMPOUND_FILE

if TYPE_CHECKING:
    from spongescrapy.web.document import Document

PDF, OFFICE, FEED, HTML = "pdf", "office", "feed", "html"
LARGE_PAGE = 8_192
"""Bytes. Such a page converts in about 1 ms, and handing one over costs the crawl a quarter of that."""

_OFFICE_TYPES = ("wordprocessingml", "spreadsheetml", "presentationml", "macroenabled")
_OFFICE_PARTS = (b"word/document", b"xl/workbook.xml", b"ppt/presentation.xml")
_OFFICE_ENDINGS = (".docx", ".xlsx", ".pptx")
_FEED_START = re.compile(
    rb"[\s\xef\xbb\xbf\xfe\xff]*+(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\])?\s*+>)\s*+)*+"
    rb"<(?:(?:rss|(?:\w++:)?feed)[\s>]|rdf:RDF\s.*?(?:purl.org/rss|netscape.com/rdf))",
    re.DOTALL,
)


class ParserLimits(ExtractorOptions):
    max_seconds: float = Field(
        default=60,
        gt=0,
        le=86_400,
        description="The longest that one PDF, Office file, feed or large page may take to parse.",
    )
    max_bytes: int = Field(
        default=104_857_600,
        gt=0,
        description="The largest such document, in bytes. An Office file's XML counts unpacked.",
    )
    max_memory: int = Field(
        default=1_073_741_824, ge=134_217_728, description="The most memory, in bytes, of the process that parses one."
    )


PdfEngine = Literal["pdfium", "pdfminer"]
PDF_ENGINE = "What reads a PDF. `pdfium` is many times faster, and `pdfminer` orders the text by its place alone."


class SubprocessOptions(ParserLimits):
    pdf_engine: PdfEngine = Field(default="pdfium", description=PDF_ENGINE)


class SubprocessExtractor(Extractor):
    """An extractor that finds `contents_of` a page set for documents in its `formats`."""

    Options: ClassVar[type[ParserLimits]] = SubprocessOptions
    formats: tuple[str, ...] = (PDF, OFFICE)

    def contents_of(self, page: Page) -> Contents | None:
        parsed = (page.contents.get(self.parser_for(format)) for format in self.formats)
        return next((contents for contents in parsed if contents is not None), None)

    def parser_for(self, format: str) -> str:
        """The name of its module in this package."""
        return str(self.options.pdf_engine) if format == PDF else format


def format_of(document: "Document") -> str | None:
    """Goes by the bytes first, since servers call these files all sorts of things."""
    body, media_type = document.body, document.media_type
    if body.startswith(b"%PDF-"):
        return PDF
    if body.startswith(b"PK\x03\x04") and any(n in body for n in _OFFICE_PARTS):
        return OFFICE
    if media_type in ("application/pdf", "application/x-pdf"):
        return PDF
    if media_type.startswith("application/vnd.") and any(name in media_type for name in _OFFICE_TYPES):
        return OFFICE
    if _FEED_START.match(body[:4096].replace(b"\0", b"")):
        return FEED
    if document.is_html:
        return HTML if len(body) >= LARGE_PAGE else None
    if media_type.startswith("text/"):
        return None
    if document.url.partition("?")[0].lower().endswith(_OFFICE_ENDINGS) and body.startswith((b"PK", COMPOUND_FILE)):
        return OFFICE
    # Readers accept a PDF whose header comes after some junk.
    return PDF if b"%PDF-1." in body[:1024] and not body.startswith(b"PK") and b"%%EOF" in body[-1024:] else None
