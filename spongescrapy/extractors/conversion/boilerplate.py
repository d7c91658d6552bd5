"""Tells a page's boilerplate (menus, banners, sidebars, footers) from its content. In doubt, it is content."""

import re
from functools import cached_property

from selectolax.lexbor import LexborNode

_FRAME_ROLES = frozenset({"navigation", "contentinfo", "search", "menu", "menubar", "dialog", "alertdialog", "toolbar"})
_SITE = r"(?:(?:site|page|main|global|top|bottom|primary)[-_]{0,2})?"
_ALWAYS = re.compile(
    rf"(?:^|\s)(?:{_SITE}(?:footer|nav[-_]?(?:bar|header|footer)|breadcrumbs?)(?:[-_]?(?:wrap|wrapper|container))?"
    r"|cookies?[-_]?(?:banner|bar|notice|consent|popup)|skip[-_]?(?:links?|nav)|noprint)(?:\s|$)"
)
_HEADER = re.compile(rf"(?:^|\s)(?:{_SITE}header|masthead)(?:\s|$)")
_IF_LINKS = re.compile(
    r"(?<![a-z])(?:(?:top|sub|main|side|left|right)?(?:(nav|navigation|sidebar)|menu)|sphinxsidebar|navbox"
    r"|breadcrumbs?|footer|pagination|pager|share|sharing|social)(?![a-z])"
)
_MAY_BE_NAMED = re.compile(r"nav|menu|foot|head|side|crumb|cookie|skip|noprint|pag|shar|social").search
_SHORT, _LONG = 80, 400
"""Characters outside links: up to a label's worth, and from which on it might be the page's content."""
_DEEPEST = 40
"""Nested candidates are measured again and again, so those that lie deeper are taken for content."""


class Boilerplate:
    """Finds a page's menus, banners, sidebars and footers."""

    def __init__(self, root: LexborNode, *, is_main: bool) -> None:
        """`is_main` says that the page itself marks `root` as its content."""
        self._root, self._is_main = root, is_main

    def remains_of(self, node: LexborNode) -> list[LexborNode] | None:
        """None for content. For a part of the boilerplate, whatever inside it is content after all."""
        tag, attributes = node.tag, node.attributes
        role = attributes.get("role")
        # A section's id is made from its heading, so it tells the subject and not the purpose.
        names = f"{attributes.get('class') or ''} {'' if tag == 'section' else attributes.get('id') or ''}".lower()
        is_suspect = role or tag in ("nav", "dialog", "footer", "header", "aside") or _MAY_BE_NAMED(names)
        if not is_suspect or len(_ancestors(node)) > _DEEPEST:
            return None
        is_header = (tag == "header" or role == "banner" or _HEADER.search(names)) and not self._in_content(node)
        if not (is_header or self._looks_like_boilerplate(node, role, names)):
            return None
        prose = _prose_in(node)
        if node.css_first("main, [role=main]") is not None or (prose > _LONG and 2 * prose > self._all_prose):
            return None  # It wraps the page, by design or for want of an end tag.
        if len(self._titles) == 1 and (is_header or tag != "nav") and node.css_first("h1") is not None:
            if is_header:
                return [part for part in node.css("h1, p") if part.tag == "h1" or not _is_mostly_links(part)]
            return None
        return []

    def _looks_like_boilerplate(self, node: LexborNode, role: str | None, names: str) -> bool:
        tag = node.tag
        if tag in ("nav", "dialog") or role in _FRAME_ROLES:
            return True
        if tag == "footer":
            return {"blockquote", "figure", "article"}.isdisjoint(_ancestors(node)) or _is_mostly_links(node)
        if tag == "aside" or role == "complementary":
            is_note = "note" in f"{role} {names}"
            return not is_note and (not self._in_content(node) or _is_mostly_links(node))
        if _ALWAYS.search(names):
            return _prose_in(node) < 4 * _LONG
        if (name := _IF_LINKS.search(names)) is None:
            return False
        # A restaurant's menu and a book's sidebar have these names too, but few links.
        return _is_mostly_links(node) or (bool(name[1]) and not self._in_content(node) and _prose_in(node) < _SHORT)

    def _in_content(self, node: LexborNode) -> bool:
        return self._is_main or not {"article", "section"}.isdisjoint(_ancestors(node))

    @cached_property
    def _all_prose(self) -> int:
        return _prose_in(self._root)

    @cached_property
    def _titles(self) -> list[LexborNode]:
        return self._root.css("h1")


def _size(node: LexborNode) -> int:
    return len(node.text(strip=True))


def _prose_in(node: LexborNode) -> int:
    return _size(node) - sum(map(_size, node.css("a[href], script, style")))


def _is_mostly_links(node: LexborNode) -> bool:
    return sum(map(_size, node.css("a[href]"))) > _prose_in(node)


def _ancestors(node: LexborNode) -> list[str | None]:
    """Their tags, up to one more than `_DEEPEST`."""
    tags: list[str | None] = []
    ancestor = node.parent
    while ancestor is not None and len(tags) <= _DEEPEST:
        tags.append(ancestor.tag)
        ancestor = ancestor.parent
    return tags
