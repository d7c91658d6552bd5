"""The `pdf` extractor."""

from collections.abc import Iterator
from typing import Any

from spongescrapy.extractors.base import Page
from spongescrapy.extractors.heavy.reader import PDF, HeavyReader


class PdfExtractor(HeavyReader):
    """The text and the number of pages of each PDF."""

    record_type = "pdf"
    formats = (PDF,)

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        if (contents := self.contents_of(page)) is not None:
            yield {"text": contents.text, "pages": contents.pages}
