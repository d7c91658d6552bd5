"""A page as a tree of its block elements, each with its text and the measures that tell content from noise."""

import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion import tables, tags, widgets
from spongescrapy.extractors.conversion.boilerplate import Boilerplate, is_notice

_SKIPPED = tags.UNSEEN | {"-comment", "br", "hr"}
_CONTROLS = frozenset({"input", "select", "textarea", "button"})
_MAY_BE_FRAME = tags.CONTAINERS | tags.LISTS | {"table", "td"}
_MAX_NAMES = 300
_MAX_LINKS = 20
_TYPE = re.compile(r'"@type"\s*+:[\s\[]*+"(\w++)')


@dataclass(slots=True, eq=False)
class Box:
    """A block element. If it has `text` of its own, it is a block, which is kept or dropped whole."""

    mem_id: int
    parent: "Box | None"
    tag: str
    classes: str = ""
    names: str = ""
    """Its id, role and microdata."""
    in_main: bool = False
    in_frame: bool = False
    """Whether the rules take it for a menu, banner, sidebar or footer."""
    place: int = 0
    """How many blocks begin before it."""
    is_whole: bool = False
    """Whether all that is in it counts as its own text, as for code and tables."""
    text: str = ""
    inline: str = ""
    """The tags and classes of the inline elements in its own text."""
    link_chars: int = 0
    links: int = 0
    local_links: int = 0
    """Those that lead to a place in this page."""
    images: int = 0
    controls: int = 0
    inline_links: tuple[int, ...] = ()
    """The `mem_id`s of its first few links that hold no block."""
    parts: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Layout:
    boxes: list[Box]
    """Each comes after its parent."""
    blocks: list[Box]
    """In the order of their text."""
    title: str
    description: str
    kinds: str
    """What the page says that it is, by Open Graph and JSON-LD, in lower case."""


def layout_of(body: LexborNode, hidden: frozenset[int], mains: list[LexborNode], title: str) -> Layout:
    frames = {main.mem_id: Boilerplate(main, is_main=True) for main in mains}
    box, frame = Box(body.mem_id, None, "body"), Boilerplate(body, is_main=False)
    if body.mem_id in frames:
        box.in_main, frame = True, frames[body.mem_id]
    boxes, blocks, remains = [box], [], set[int]()
    in_link = is_whole = False
    entered: list[tuple[LexborNode, Box, Boilerplate, bool, bool]] = []
    node = body.first_child
    while node is not None or entered:
        if node is None:
            node, outer, frame, in_link, is_whole = entered.pop()
            if outer.parts and (outer is not box or node.tag in tags.BREAKING):
                outer.parts.append(" ")
            box = outer
        elif (tag := node.tag or "") == "-text":
            text = node.text_content or ""
            if box.parts:
                box.parts.append(text)
            elif text.strip():
                box.parts.append(text)
                blocks.append(box)
            if in_link:
                box.link_chars += len(text.strip())
        elif tag == "img":
            box.images += 1
        elif tag in _SKIPPED or (mem_id := node.mem_id) in hidden or (tag == "noscript" and is_notice(node)):
            box.controls += tag == "select"
            if box.parts:
                box.parts.append(" ")
        else:
            attributes = node.attributes
            box.controls += tag in _CONTROLS
            is_tab_bar = attributes.get("role") == "tablist" or attributes.get("class") == "tabbed-labels"
            if is_tab_bar and widgets.tabs_of(node):  # Each label goes with its panel.
                node = node.next
                continue
            if node.first_child is None or (tag == "button" and not _heads_section(box, attributes)):
                node = node.next
                continue
            entered.append((node, box, frame, in_link, is_whole))
            classes = (attributes.get("class") or "")[:_MAX_NAMES]
            if mem_id in frames or (not is_whole and (tag in tags.BREAKING or "-" in tag)):
                if in_link:
                    box.inline_links = box.inline_links[:-1]
                box = Box(mem_id, box, tag, classes, _names(attributes), box.in_main, box.in_frame, len(blocks))
                boxes.append(box)
                if mem_id in frames:
                    box.in_main, box.in_frame, frame = True, False, frames[mem_id]
                elif box.in_frame:
                    box.in_frame = mem_id not in remains
                elif tag in _MAY_BE_FRAME and (left := frame.remains_of(node, attributes)) is not None:
                    box.in_frame = True
                    remains.update(part.mem_id for part in left)
                is_whole = box.is_whole = tag in tags.PREFORMATTED or _is_whole(tag, node, attributes)
            else:
                if len(box.inline) < _MAX_NAMES:
                    box.inline += f" {tag} {classes}"
                if tag == "a" and (href := attributes.get("href")) is not None:
                    in_link = True
                    box.links += 1
                    box.inline_links += (mem_id,) if len(box.inline_links) < _MAX_LINKS else ()
                    box.local_links += href[:1] == "#"
            node = node.first_child
            continue
        node = node.next
    for block in blocks:
        block.text = " ".join("".join(block.parts).split())
        block.parts.clear()
    return Layout(boxes, blocks, title, *_self_description(body))


def _self_description(body: LexborNode) -> tuple[str, str]:
    description, kinds = "", []
    for node in body.parser.css(':is(meta[content], script[type="application/ld+json"])'):
        attributes = node.attributes
        name = attributes.get("name") or attributes.get("property")
        if node.tag == "script":
            kinds += _TYPE.findall(node.text())
        elif name in ("description", "og:description"):
            description = description or attributes["content"] or ""
        elif name == "og:type":
            kinds.append(f"og:{attributes['content']}")
    return description, " ".join(dict.fromkeys(kinds)).lower()


def _heads_section(box: Box, attributes: dict[str, str | None]) -> bool:
    return "aria-expanded" in attributes or box.tag in tags.HEADINGS


def _names(attributes: dict[str, str | None]) -> str:
    if len(attributes) == ("class" in attributes):
        return ""
    found = map(attributes.get, ("id", "role", "itemprop", "data-testid"))
    return " ".join(filter(None, found))[:_MAX_NAMES]


def _is_whole(tag: str, node: LexborNode, attributes: dict[str, str | None]) -> bool:
    """Whether it is a table of data or a widget, which would lose its sense with a part."""
    if tag == "table":
        return len(node.css("table")) == 1 and not tables.is_layout(node, tables.rows_of(node))
    return tag == "div" and widgets.kind_of(attributes) in (widgets.CODE, widgets.GRID, widgets.ADMONITION)
