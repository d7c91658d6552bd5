"""The `pdf` extractor."""

from collections.abc import Iterator
from typing import Any

from spongescrapy.extractors.base import Page
from spongescrapy.extractors.parsers.reader import PDF, SubprocessExtractor


class PdfExtractor(SubprocessExtractor):
    """The text and the number of pages of each PDF."""

    record_type = "pdf"
    formats = (PDF,)

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        if (contents := self.contents_of(page)) is not None:
            yield {"text": contents.text, "pages": contents.pages}
