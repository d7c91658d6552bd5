"""Which elements a reader does not see, and which ones the page marks as its content."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion.boilerplate import Attributes, prose_in
from spongescrapy.extractors.conversion.formulas import next_character

_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_FOLD = re.compile(r"accordion|collaps|faq|answer|tab-?(?:pane|content)|tabs?__", re.IGNORECASE)
_ICON = re.compile(r"icon|symbol|glyph|katex", re.IGNORECASE)
_MAX_LABEL = 30
_MIN_PAGE_PROSE = 400


def hidden_in(root: LexborNode) -> frozenset[int]:
    """The `mem_id`s of the elements that nobody sees."""
    suspects = root.css(":is([hidden], [style], [aria-hidden])")
    return frozenset(node.mem_id for node in suspects if _is_hidden(node, node.attributes))


def hidden_and_main(body: LexborNode) -> tuple[frozenset[int], list[LexborNode]]:
    """The `mem_id`s of the elements that nobody sees, and the outermost visible ones that are marked as the content."""
    hidden, marked = set(), []
    for node in body.css(":is(main, [role=main], [hidden], [style], [aria-hidden])"):  # Faster than a plain list.
        attributes = node.attributes
        if _is_hidden(node, attributes):
            hidden.add(node.mem_id)
        if node.tag == "main" or attributes.get("role") == "main":
            marked.append(node)
    if not hidden:
        return frozenset(), outermost(marked)
    # A script is to show the whole page once it is ready.
    landmarks = [_hidden_around(node, hidden) for node in (body.css("h1") or marked)[:20]]
    if landmarks and all(landmarks) and prose_in(landmarks[0][-1]) > max(_MIN_PAGE_PROSE, prose_in(body) / 3):
        hidden -= {node.mem_id for node in landmarks[0]}
    return frozenset(hidden), [node for node in outermost(marked) if not _hidden_around(node, hidden)]


def outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    """Of elements in the page's order, each that lies in no other, once."""
    if len(nodes) < 2:
        return nodes
    found, inside = [], set[int]()
    for node in nodes:
        if node.mem_id not in inside:
            found.append(node)
            inside.update(inner.mem_id for inner in node.css("*"))
    return found


def _hidden_around(node: LexborNode | None, hidden: set[int]) -> list[LexborNode]:
    found = []
    while node is not None:
        if node.mem_id in hidden:
            found.append(node)
        node = node.parent
    return found


def _has_label_instead(node: LexborNode) -> bool:
    """Screen readers get the `aria-label` around it, and everybody else these words, as in an animated heading."""
    for _ in range(3):
        if (parent := node.parent) is None or parent.tag in ("a", "button"):
            break
        if parent.attributes.get("aria-label"):
            children = islice(parent.iter(include_text=True, skip_empty=True), _MAX_LABEL)
            return all(each.is_element_node and each.attributes.get("aria-hidden") == "true" for each in children)
        if parent.attributes.get("aria-hidden") != "true":
            break
        node = parent
    return False


def _parts_numbers(node: LexborNode) -> bool:
    sign, before = node.first_child, node.prev
    if sign is None or before is None or len(mark := (sign.text_content or "").strip()) != 1 or mark.isalnum():
        return False
    return next_character(node).isdigit() and before.text()[-1:].isdigit()


def _is_hidden(node: LexborNode, attributes: Attributes) -> bool:
    tag, classes = node.tag, attributes.get("class") or ""
    if attributes.get("aria-hidden") == "true" and tag in ("span", "i", "a"):
        if tag == "a":
            return len(node.text(strip=True)) < _MAX_LABEL
        return tag == "i" or bool(_ICON.search(classes)) or not (_has_label_instead(node) or _parts_numbers(node))
    if "hidden" not in attributes and not _NOT_DISPLAYED.search(attributes.get("style") or ""):
        return False
    # A closed tab or fold is content that a click shows.
    is_fold = attributes.get("role") in ("tabpanel", "region") or attributes.get("hidden") == "until-found"
    return not (is_fold or "mathml" in classes or (tag in ("div", "dd", "section") and _FOLD.search(classes)))
