"""What pages build from plain elements and class names: tabs, admonitions, icons and grids."""

import re
from functools import lru_cache

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion.visibility import outermost

ADMONITION, CODE, GRID, ROWS, SIGNATURE, TABS, TITLE, TOOLTIP = range(1, 9)

_KINDS = {
    **dict.fromkeys(("admonition", "theme-admonition", "markdown-alert", "custom-block", "warning"), ADMONITION),
    **dict.fromkeys(("admonitionblock", "callout", "notecard", "starlight-aside"), ADMONITION),
    **dict.fromkeys(("note", "tip", "caution", "important"), ADMONITION),
    **dict.fromkeys(("tabbed-labels", "tabs"), TABS),
    # Javadoc
    **dict.fromkeys(("member-signature", "type-signature"), SIGNATURE),
    "summary-table": GRID,
    # Doxygen
    **dict.fromkeys(("memberdecls", "params", "tparams", "retval", "exception", "directory"), ROWS),
    "fragment": CODE,
    "memproto": SIGNATURE,
    "headertitle": TITLE,
    "ttc": TOOLTIP,
}
_TITLE_TAGS = ("p", "div", "h3", "h4", "h5", "h6")
_TITLE = re.compile(r"title|heading|header", re.IGNORECASE)
_SEVERITY = re.compile(r"(?<![a-z])(?:warning|caution|danger|important|error|tip|note)(?![a-z])")
_TICK = re.compile(r"(?<![a-z])(?:(check|checkmark|tick|yes)|times|xmark|cross|close|no)(?![a-z])")
_MATERIAL_ICONS = {"M21 7 9 19": "✓", "M19 6.41 1": "✗"}
"""They have no name or label in the page, so they are known by how their outlines begin."""
_MAX_TABS = 60
_MAX_TITLE = 200


@lru_cache(maxsize=4096)
def _kind_of(classes: str) -> int:
    return next((_KINDS[name] for name in classes.split() if name in _KINDS), 0)


def kind_of(attributes: dict[str, str | None]) -> int:
    """One of the kinds above, or 0."""
    if attributes.get("role") == "tablist":
        return TABS
    return _kind_of(classes[:200]) if (classes := attributes.get("class")) else 0


def tabs_of(bar: LexborNode) -> list[tuple[LexborNode, LexborNode]]:
    """Each tab in a row of them, with the panel that it opens. Empty if they cannot be paired."""
    found = bar.css("[role=tab], label")
    tabs = outermost(found) if len(found) <= _MAX_TABS else []
    if not tabs or len(bar.text(strip=True)) > sum(len(tab.text(strip=True)) for tab in tabs):
        return []
    panels: list[LexborNode] = []
    place = bar
    for _ in range(3):
        for sibling in _following(place, len(tabs)):
            panels += outermost(sibling.css("[role=tabpanel]"))
        if panels or place.parent is None:
            break
        place = place.parent
    if tabs[0].tag == "label" and (following := _following(bar, 1)):
        panels = list(following[0].iter())
    panels = [panel for panel in panels if panel.tag in ("div", "section")]
    return list(zip(tabs, panels, strict=True)) if len(tabs) == len(panels) else []


def _following(node: LexborNode, most: int) -> list[LexborNode]:
    found: list[LexborNode] = []
    sibling = node.next
    while sibling is not None and len(found) < most:
        if sibling.is_element_node and sibling.tag not in ("script", "style"):
            found.append(sibling)
        sibling = sibling.next
    return found


def admonition_title(node: LexborNode) -> LexborNode | None:
    first = next(node.iter(), None)
    if first is None or first.tag not in _TITLE_TAGS or not _TITLE.search(first.attributes.get("class") or ""):
        return None
    return first if len(first.text(strip=True)) < _MAX_TITLE else None


def is_admonition(node: LexborNode, title: LexborNode | None) -> bool:
    """A bare `note` may be anything, and a box with a heading that is not its title is a section."""
    if title is not None:
        return title.css_first("a[href]") is None
    return node.attributes.get("class") != "note" and node.css_first(":is(h1, h2, h3)") is None and node.tag != "td"


def with_severity(title: str, node: LexborNode) -> str:
    """Puts in words what only the box's colour says."""
    found = _SEVERITY.search(node.attributes.get("class") or "")
    if found is None or found[0] in title.lower() or (title and found[0] in ("tip", "note")):
        return title
    return f"{found[0].capitalize()}: {title}" if title else found[0].capitalize()


def label_of(icon: LexborNode) -> str:
    attributes = icon.attributes
    label = attributes.get("aria-label") or attributes.get("title") or attributes.get("alt")
    if not label and icon.tag == "svg" and (title := icon.css_first("title")) is not None:
        label = title.text()
    return " ".join((label or "").split())


def icon_in(cell: LexborNode, hidden: set[int]) -> str:
    """What a table's cell with no words shows."""
    for icon in cell.css("*")[:10]:
        if icon.tag == "img" and icon.mem_id in hidden:
            continue
        if label := label_of(icon):
            return label
        classes = icon.attributes.get("class") or ""
        if icon.tag in ("i", "svg") and (tick := _TICK.search(classes)) and "no-" not in classes:
            return "✓" if tick[1] else "✗"
        if icon.tag == "path" and (sign := _MATERIAL_ICONS.get((icon.attributes.get("d") or "")[:10])):
            return sign
    return ""


def _children(node: LexborNode) -> list[LexborNode]:
    return [child for child in node.iter(include_text=True, skip_empty=True) if not child.is_comment_node]


def code_lines(node: LexborNode) -> list[LexborNode]:
    is_code = all(
        child.is_element_node and child.attributes.get("class") in ("line", "ttc", "foldopen")
        for child in _children(node)
    )
    return node.css("div.line") if is_code else []


def grid_rows(node: LexborNode) -> list[list[LexborNode]]:
    """The rows of a table that is one run of cells, with the header's first."""
    cells = _children(node)
    if any(cell.tag != "div" for cell in cells):
        return []
    width = sum("table-header" in (cell.attributes.get("class") or "") for cell in cells)
    return [cells[start : start + width] for start in range(0, len(cells), width)] if width > 1 else []
