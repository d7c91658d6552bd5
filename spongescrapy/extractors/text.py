"""The `text` extractor."""

from collections.abc import Iterator
from typing import Any, Literal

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
    def form(self) -> tuple[bool, bool]:
        return self.format == "markdown", self.main


class TextExtractor(SubprocessExtractor):
    """The words of each HTML page, PDF, Word, Excel, PowerPoint or plain text file, as plain text or Markdown."""

    Options = TextOptions
    record_type = "text"
    formats = (PDF, OFFICE, HTML)

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        document, contents, (markdown, main) = page.document, self.contents_of(page), self.options.form
        if contents is not None and contents.format == HTML:
            yield {
                "title": document.title,
                "text": next(each[2] for each in contents.forms if (*each[:2],) == (markdown, main)),
            }
        elif contents is not None:
            yield {"title": contents.title, "text": contents.markdown if markdown else contents.text}
        elif document.is_html:
            yield {"title": document.title, "text": convert_page(document, markdown=markdown, main=main)}
        elif (text := plain_text_of(document, code=False)) is not None:
            yield {"title": None, "text": text}
