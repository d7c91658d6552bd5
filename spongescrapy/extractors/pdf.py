"""The `pdf` extractor."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from spongescrapy.extractors.base import Page
from spongescrapy.extractors.parsers.reader import PDF, PDF_ENGINE, ParserLimits, PdfEngine, SubprocessExtractor


class PdfOptions(ParserLimits):
    pdf_engine: PdfEngine = Field(default="pdfminer", description=PDF_ENGINE)


class PdfExtractor(SubprocessExtractor):
    """The text and the number of pages of each PDF."""

    Options = PdfOptions
    record_type = "pdf"
    formats = (PDF,)

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        if (contents := self.contents_of(page)) is not None:
            yield {"text": contents.text, "pages": contents.pages}
