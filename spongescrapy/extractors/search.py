"""The `search` extractor."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from spongescrapy.extractors.base import Page
from spongescrapy.extractors.conversion.plain import plain_text_of
from spongescrapy.extractors.folding import FoldedText, fold
from spongescrapy.extractors.parsers.reader import SubprocessExtractor, SubprocessOptions


class SearchOptions(SubprocessOptions):
    text: str = Field(min_length=1, description="What to look for, as plain text. A space matches a line break too.")
    mode: Literal["all", "first", "last", "fulltext"] = Field(
        default="all", description="Which matches give records. `fulltext` is `first` with the whole `text` added."
    )
    case_sensitive: bool = Field(default=False, description="Tells capitals from small letters.")
    context: int = Field(default=40, ge=0, le=10_000, description="The characters kept on each side of a match.")
    overlapping: bool = Field(default=False, description="Lets a match begin inside the one before it.")


class SearchExtractor(SubprocessExtractor):
    """Finds a text in the visible words of HTML, in PDF and Office files, and in plain text."""

    Options = SearchOptions
    record_type = "match"

    def __init__(self, options: SearchOptions) -> None:
        super().__init__(options)
        # A search for an invisible character itself must see it.
        self._folds = bool(fold(options.text))
        pattern = f"({_pattern(fold(options.text) or options.text)})"
        flags = re.NOFLAG if options.case_sensitive else re.IGNORECASE
        self._pattern = re.compile(f"(?={pattern})" if options.overlapping else pattern, flags)

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        text, mode, context = self._text_of(page), self.options.mode, self.options.context
        folded = FoldedText(text) if self._folds else None
        matches: Iterable[re.Match[str]] = self._pattern.finditer(folded.text if folded else text)
        if mode != "all":
            matches = deque(matches, maxlen=1) if mode == "last" else islice(matches, 1)
        for match in matches:
            start, end = folded.original_span(*match.span(1)) if folded else match.span(1)
            fields = {"index": start, "context": text[max(0, start - context) : end + context]}
            yield fields | {"text": text} if mode == "fulltext" else fields

    def _text_of(self, page: Page) -> str:
        if (contents := self.contents_of(page)) is not None:
            return contents.text
        if page.document.is_html:
            return page.document.visible_text
        return plain_text_of(page.document, code=True) or ""


def _pattern(text: str) -> str:
    return r"\s++".join(map(re.escape, re.split(r"(?<=\S)\s+(?=\S)", text)))
