"""The `text` extractor."""

import logging
from collections.abc import Iterator
from typing import Any, Literal

import orjson
from pydantic import Field

from spongescrapy.extractors.base import Page
from spongescrapy.extractors.conversion.blocks import without_links
from spongescrapy.extractors.conversion.html import SHELL, conversion_of
from spongescrapy.extractors.conversion.plain import plain_text_of
from spongescrapy.extractors.parsers.reader import HTML, OFFICE, PDF, SubprocessExtractor, SubprocessOptions
from spongescrapy.job.values import Selector
from spongescrapy.web.document import RENDERED_HEADER

logger = logging.getLogger(__name__)


class TextOptions(SubprocessOptions):
    format: Literal["text", "markdown"] = Field(
        default="text", description="`markdown` keeps headings, lists, tables, code and links."
    )
    main: bool | Literal["article"] = Field(
        default=True,
        description='Leaves out menus, sidebars and footers. `"article"` leaves out comments and teasers too.',
    )
    keep: list[Selector] = Field(
        default=[], description="CSS selectors. What they match is the text, in the place of `main`'s search."
    )
    drop: list[Selector] = Field(default=[], description="CSS selectors. What they match is left out.")
    links: bool = Field(default=True, description="`false` keeps the words of links and images, and not their URLs.")

    @property
    def conversion(self) -> str:
        """The arguments of `conversion_of`, as JSON."""
        options = self.model_dump(include={"main", "keep", "drop", "links", "max_chars"})
        return orjson.dumps({"markdown": self.format == "markdown", **options}).decode()


class TextExtractor(SubprocessExtractor):
    """The words of each HTML page, PDF, Word, Excel, PowerPoint or plain text file, as plain text or Markdown."""

    Options = TextOptions
    record_type = "text"
    formats = (PDF, OFFICE, HTML)
    version = "2"

    def __init__(self, options: TextOptions) -> None:
        super().__init__(options)
        self._conversion = options.conversion
        self._warned: set[str] = set()

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        document, contents = page.document, self.contents_of(page)
        if contents is not None and contents.format != HTML:
            text = contents.markdown if self.options.format == "markdown" else contents.text
            if self.options.format == "markdown" and not self.options.links:
                text = without_links(text)
            title, records = contents.title, self._records_of(text, page)
        elif document.is_html:
            title, records = document.title, self._converted(page)
        elif (plain := plain_text_of(document, code=False)) is not None:
            title, records = None, self._records_of(plain, page)
        else:
            return
        for fields in records:
            yield {"title": title, **fields}

    def _records_of(self, text: str, page: Page) -> list[dict[str, Any]]:
        """For a document that is not HTML."""
        return [{"text": text}]

    def _converted(self, page: Page) -> list[dict[str, Any]]:
        if (contents := self.contents_of(page)) is not None:
            conversion = contents.converted[self._conversion]
        else:
            conversion = conversion_of(page.document, **orjson.loads(self._conversion))
        if (note := conversion["note"]) and not (note == SHELL and RENDERED_HEADER in page.document.headers):
            page.notes.append(note)
            if note not in self._warned:
                self._warned.add(note)
                logger.warning("%s: %s Other such pages are not named.", page.url, note)
        return list(conversion["records"])
