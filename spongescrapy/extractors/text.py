"""The `text` extractor."""

from collections.abc import Iterator
from typing import Any, Literal

import orjson
from pydantic import Field

from spongescrapy.extractors.base import Page
from spongescrapy.extractors.conversion.html import convert_page
from spongescrapy.extractors.conversion.plain import plain_text_of
from spongescrapy.extractors.parsers.reader import HTML, OFFICE, PDF, SubprocessExtractor, SubprocessOptions


class TextOptions(SubprocessOptions):
    format: Literal["text", "markdown"] = Field(
        default="text", description="`markdown` keeps headings, lists, tables, code and links."
    )
    main: bool = Field(default=True, description="Leaves out a page's menus, sidebars and footers.")

    @property
    def conversion(self) -> str:
        return orjson.dumps({"markdown": self.format == "markdown", "main": self.main}).decode()


class TextExtractor(SubprocessExtractor):
    """The words of each HTML page, PDF, Word, Excel, PowerPoint or plain text file, as plain text or Markdown."""

    Options = TextOptions
    record_type = "text"
    formats = (PDF, OFFICE, HTML)

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        document, contents = page.document, self.contents_of(page)
        markdown, main = self.options.format == "markdown", self.options.main
        if contents is not None and contents.format == HTML:
            yield {"title": document.title, "text": contents.converted[self.options.conversion]}
        elif contents is not None:
            yield {"title": contents.title, "text": contents.markdown if markdown else contents.text}
        elif document.is_html:
            yield {"title": document.title, "text": convert_page(document, markdown=markdown, main=main)}
        elif (text := plain_text_of(document, code=False)) is not None:
            yield {"title": None, "text": text}
