"""The `feed` extractor."""

from collections.abc import Iterator, Mapping
from typing import Any

from spongescrapy.extractors.base import Page
from spongescrapy.extractors.parsers.reader import FEED, ParserLimits, SubprocessExtractor


class FeedExtractor(SubprocessExtractor):
    """One record for each entry of an RSS or Atom feed. The entries' links are followed."""

    Options = ParserLimits
    record_type = "entry"
    formats = (FEED,)

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        contents = self.contents_of(page)
        for entry in () if contents is None else contents.entries:
            if entry["link"] is not None:
                page.follow.append(entry["link"])
            yield entry

    def key(self, fields: Mapping[str, Any]) -> object:
        return fields["guid"] or fields["link"] or fields["title"]
