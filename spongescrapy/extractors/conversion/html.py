"""A page's text or Markdown, with or without its boilerplate."""

import re
from typing import TYPE_CHECKING

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion.boilerplate import Boilerplate
from spongescrapy.extractors.conversion.destinations import Destinations
from spongescrapy.extractors.conversion.markdown import MarkdownWalker
from spongescrapy.extractors.conversion.walker import TextWalker

if TYPE_CHECKING:
    from spongescrapy.web.document import Document

_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_MIN_MAIN_LENGTH = 10
"""A `main` with fewer characters is a placeholder, such as "Loading"."""


def convert_page(document: "Document", *, markdown: bool, main: bool, title: str | None = None) -> str:
    """A `title` that is known already spares looking for the document's."""
    body = document.tree.body
    if body is None:
        return ""
    links = Destinations(document.base_url, document.resolve) if markdown else None
    hidden, mains = _hidden_and_main(body)
    if main and (text := _content(body, mains, hidden, links, (document.title or "") if title is None else title)):
        return text
    # Rather the boilerplate, or what a script would reveal, than nothing.
    return _walker(links, None, hidden).convert(body) or _walker(links).convert(body)


def convert_element(element: LexborNode, links: Destinations | None = None, skip: frozenset[int] = frozenset()) -> str:
    """All that is in it but the `mem_id`s in `skip`: as Markdown if there are `links` to ask, else as plain text."""
    return _walker(links, None, skip).convert(element)


def _content(
    body: LexborNode, mains: list[LexborNode], hidden: frozenset[int], links: Destinations | None, title: str
) -> str:
    texts = [_walker(links, Boilerplate(root, is_main=True), hidden).convert(root) for root in mains]
    text = "\n\n".join(filter(None, texts))
    if len(text) < _MIN_MAIN_LENGTH:
        return _walker(links, Boilerplate(body, is_main=False), hidden).convert(body)
    # The page's own heading may stand in a banner above its main part.
    if mains[0].css_first("h1") is None and (heading := body.css_first("h1")) is not None:
        words = " ".join(convert_element(heading).split())
        if words and title.startswith(words) and words not in text and heading.css_first("a[href]") is None:
            return f"{'# ' if links else ''}{' '.join(convert_element(heading, links).split())}\n\n{text}"
    return text


def _walker(
    links: Destinations | None, boilerplate: Boilerplate | None = None, hidden: frozenset[int] = frozenset()
) -> TextWalker:
    return TextWalker(boilerplate, hidden) if links is None else MarkdownWalker(links, boilerplate, hidden)


def _hidden_and_main(body: LexborNode) -> tuple[frozenset[int], list[LexborNode]]:
    """The `mem_id`s of the elements that nobody sees, and the outermost elements that are marked as the content."""
    hidden, mains, seen = set(), [], set[int]()
    for node in body.css(":is(main, [role=main], [hidden], [style], [aria-hidden])"):  # Faster than a plain list.
        attributes = node.attributes
        if _is_hidden(node, attributes):
            hidden.add(node.mem_id)
        elif (node.tag == "main" or attributes.get("role") == "main") and node.mem_id not in seen:
            mains.append(node)
            seen.update(inner.mem_id for inner in node.css("main, [role=main]"))
    return frozenset(hidden), mains


def _is_hidden(node: LexborNode, attributes: dict[str, str | None]) -> bool:
    # A closed tab or fold is content that a click shows.
    if attributes.get("role") in ("tabpanel", "region") or attributes.get("hidden") == "until-found":
        return False
    if attributes.get("aria-hidden") == "true" and node.tag in ("span", "i", "a"):
        return True
    return "hidden" in attributes or bool(_NOT_DISPLAYED.search(attributes.get("style") or ""))
