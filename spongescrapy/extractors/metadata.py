"""The `metadata` extractor."""

from collections.abc import Iterator
from typing import Any

from spongescrapy.extractors import jsonld
from spongescrapy.extractors.base import Extractor, Page
from spongescrapy.web.document import Document
from spongescrapy.web.link_header import header_links
from spongescrapy.web.urls import absolute

_OPENGRAPH_PREFIXES = ("og:", "article:", "book:", "music:", "product:", "profile:", "video:")


class MetadataExtractor(Extractor):
    """What each HTML page says of itself: JSON-LD, OpenGraph, description, language and canonical URL."""

    record_type = "metadata"

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        document = page.document
        if not document.is_html:
            return
        metas = _metas(document)
        opengraph = {name: content for name, content in metas.items() if name.startswith(_OPENGRAPH_PREFIXES)}
        yield {
            "jsonld": list(jsonld.objects_of(document)),
            "opengraph": opengraph,
            "description": metas.get("description") or metas.get("og:description"),
            "language": _language(document, metas),
            "canonical": _canonical(document),
        }


def _metas(document: Document) -> dict[str, str]:
    """The first content under each name, as OpenGraph rules for a conflict."""
    metas: dict[str, str] = {}
    for node in document.tree.css("meta[content]"):
        attributes = node.attributes
        if content := (attributes["content"] or "").strip():
            for attribute in ("property", "name", "http-equiv"):
                for name in (attributes.get(attribute) or "").lower().split():
                    metas.setdefault(name, content)
    return metas


def _language(document: Document, metas: dict[str, str]) -> str | None:
    root = document.tree.root
    attributes = {} if root is None else root.attributes
    own = attributes.get("lang") or attributes.get("xml:lang")
    language = own or metas.get("content-language") or document.headers.get("content-language", "")
    return language.partition(",")[0].strip() or None


def _canonical(document: Document) -> str | None:
    if (node := document.tree.css_first("link[rel~=canonical i][href]")) is not None:
        return document.resolve(node.attributes["href"] or "")
    targets = header_links(document.headers.get("link", ""), {"canonical"})
    return absolute(targets[0], document.url) if targets else None
