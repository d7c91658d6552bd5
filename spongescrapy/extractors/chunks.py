"""The `chunks` extractor."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field

from spongescrapy.extractors.base import Page
from spongescrapy.extractors.conversion.blocks import markdown_blocks, text_blocks
from spongescrapy.extractors.conversion.chunking import chunks_of
from spongescrapy.extractors.text import TextExtractor, TextOptions


class ChunksOptions(TextOptions):
    format: Literal["text", "markdown"] = Field(
        default="markdown", description="`markdown` keeps headings, lists, tables, code and links."
    )
    max_chars: int = Field(default=2000, ge=20, description="The most characters in a chunk's `text`.")


class ChunksExtractor(TextExtractor):
    """Cuts what `text` reads into pieces for a search index: at headings, and then at paragraphs."""

    Options = ChunksOptions
    record_type = "chunk"

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        for chunk in super().extract(page):
            self._key = chunk.pop("key")
            yield chunk

    def key(self, fields: Mapping[str, Any]) -> object:
        """That of the chunk that was yielded last. It is no field, since it means nothing to a reader."""
        return self._key

    def _records_of(self, text: str, page: Page) -> list[dict[str, Any]]:
        if (contents := self.contents_of(page)) is None:
            is_markdown = "markdown" in page.document.media_type or page.url.partition("?")[0].endswith(".md")
        else:
            is_markdown = self.options.format == "markdown"
        blocks = markdown_blocks(text) if is_markdown else text_blocks(text, contents.markdown if contents else "")
        return chunks_of(blocks, self.options.max_chars)
