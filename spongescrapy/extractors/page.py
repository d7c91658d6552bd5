"""The `page` extractor."""

from typing import Any

from spongescrapy.extractors.base import Extractor, Page


class PageExtractor(Extractor):
    """One record for each document: its title, links and assets, and how the crawl came to it."""

    record_type = "page"

    def extract(self, page: Page) -> list[dict[str, Any]]:
        document = page.document
        return [
            {
                "status": document.status,
                "content_type": document.media_type,
                "title": document.title,
                "noindex": document.noindex,
                "depth": page.depth,
                "via": page.via,
                "digest": page.digest,
                "links": document.links,
                "assets": document.assets,
            }
        ]


def compared(fields: dict[str, Any]) -> dict[str, Any]:
    """What counts as a change, beyond the title and the links, which count with any extractor."""
    return {"content_type": fields["content_type"], "noindex": fields["noindex"]}
