"""Tells a page's boilerplate (menus, banners, sidebars, footers) from its content. In doubt, it is content."""

import re
from functools import cached_property, lru_cache

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion import tags

_FRAME_TAGS = frozenset({"nav", "dialog", "footer", "header", "aside"})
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
_TELLING = re.compile(r"nav|menu|foot|head|side|crumb|cookie|skip|noprint|pag|shar|social")
_SHORT, _LONG = 80, 400
"""Characters outside links: up to a label's worth, and from which on it might be the page's content."""
_DEEPEST = 40
"""Nested candidates are measured again and again, so those that lie deeper are taken for content."""

Attributes = dict[str, str | None]


class Boilerplate:
    """Finds a page's menus, banners, sidebars and footers by their tags, roles and names."""

    def __init__(self, root: LexborNode, *, is_main: bool) -> None:
        """`is_main` says that the page itself marks `root` as its content."""
        self._root, self._is_main = root, is_main

    def remains_of(self, node: LexborNode, attributes: Attributes) -> list[LexborNode] | None:
        """None for content. For a part of the boilerplate, whatever inside it is content after all."""
        tag, role = node.tag, attributes.get("role")
        classes, name = attributes.get("class") or "", attributes.get("id") or ""
        if not (role or tag in _FRAME_TAGS or (classes and _may_tell(classes)) or (name and _may_tell(name))):
            return None
        if len(_ancestors(node)) > _DEEPEST:
            return None
        names = f"{classes} {'' if name and self._is_named_for_subject(node, name) else name}".lower()
        is_header = (tag == "header" or role == "banner" or _HEADER.search(names)) and not self._in_content(node)
        if not (is_header or self._looks_like_boilerplate(node, role, names)):
            return None
        if _size(node) <= _LONG and node.css_first(":is(main, [role=main], h1)") is None:
            return []
        prose = prose_in(node)
        if node.css_first("main, [role=main]") is not None or (prose > _LONG and 2 * prose > self._all_prose):
            return None  # It wraps the page, by design or for want of an end tag.
        if (is_header or tag != "nav") and node.css_first("h1") is not None and len(self._titles) == 1:
            if is_header:
                return [part for part in node.css("h1, p") if part.tag == "h1" or not _is_mostly_links(part)]
            return None
        return []

    def _is_named_for_subject(self, node: LexborNode, name: str) -> bool:
        """A section's id is made from its heading, so it tells the subject and not the purpose."""
        if node.tag == "section":
            return True
        first = next((child for child in node.iter() if child.first_child is not None), None)
        if first is None or first.tag not in tags.HEADINGS or _is_mostly_links(node):
            return False
        return self._in_content(node) or _letters(name) in _letters(first.text())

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
            return _size(node) < 4 * _LONG or prose_in(node) < 4 * _LONG
        if (name := _IF_LINKS.search(names)) is None:
            return False
        # A restaurant's menu and a book's sidebar have these names too, but few links.
        prose, links = _sizes(node)
        return links > prose or (bool(name[1]) and prose < _SHORT and not self._in_content(node))

    def _in_content(self, node: LexborNode) -> bool:
        return self._is_main or not {"article", "section"}.isdisjoint(_ancestors(node))

    @cached_property
    def _all_prose(self) -> int:
        return prose_in(self._root)

    @cached_property
    def _titles(self) -> list[LexborNode]:
        return self._root.css("h1")


def is_notice(noscript: LexborNode) -> bool:
    """Whether a `noscript` only asks for scripts. Some forums put a whole thread in one."""
    text = noscript.text(strip=True)
    return len(text) < (2 * _LONG if "javascript" in text.lower() else _SHORT) or prose_in(noscript) < _SHORT


@lru_cache(maxsize=4096)
def _is_telling(names: str) -> bool:
    return _TELLING.search(names.lower()) is not None


def _may_tell(names: str) -> bool:
    return len(names) > 200 or _is_telling(names)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text[:200].lower()))


def _size(node: LexborNode) -> int:
    return len(node.text(strip=True))


def _sizes(node: LexborNode) -> tuple[int, int]:
    """The characters outside links and in them, less scripts and styles."""
    anchors = node.css("a[href]")
    links, unseen = sum(map(_size, anchors)), sum(map(_size, node.css("script, style")))
    if unseen:
        links -= sum(_size(each) for anchor in anchors for each in anchor.css("script, style"))
    return max(0, _size(node) - unseen - links), links


def prose_in(node: LexborNode) -> int:
    return _sizes(node)[0]


def _is_mostly_links(node: LexborNode) -> bool:
    prose, links = _sizes(node)
    return links > prose


def _ancestors(node: LexborNode) -> list[str | None]:
    """Their tags, up to one more than `_DEEPEST`."""
    found: list[str | None] = []
    ancestor = node.parent
    while ancestor is not None and len(found) <= _DEEPEST:
        found.append(ancestor.tag)
        ancestor = ancestor.parent
    return found
