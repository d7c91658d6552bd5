"""The `links` extractor."""

from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.base import Extractor, Page
from spongescrapy.extractors.conversion.destinations import NOT_ADDRESSES
from spongescrapy.extractors.conversion.html import convert_element


class LinksExtractor(Extractor):
    """One record for each HTML page, with the target and the words of every anchor, repeats included."""

    record_type = "links"

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        document = page.document
        if not document.is_html:
            return
        anchors = []
        nodes = document.tree.css("a[href], area[href]")
        others = frozenset(node.mem_id for node in nodes)
        for node in nodes:
            url = document.resolve(node.attributes.get("href") or "")
            if url is not None and not url.startswith(NOT_ADDRESSES):
                anchors.append({"url": url, "text": " ".join(_words_of(node, others).split())})
        yield {"anchors": anchors}


def _words_of(anchor: LexborNode, others: frozenset[int]) -> str:
    """An anchor inside this one keeps its words to itself."""
    first = anchor.first_child
    is_plain = first is None or (first.is_text_node and first.next is None)
    if (text := anchor.text() if is_plain else convert_element(anchor, skip=others)).strip():
        return text
    described = anchor.css_first("[alt], [aria-label], [title]")
    attributes = {} if described is None else described.attributes
    return attributes.get("alt") or attributes.get("aria-label") or attributes.get("title") or ""
