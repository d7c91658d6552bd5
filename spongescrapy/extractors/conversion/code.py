"""Blocks of code: their lines and their language."""

import re

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion.escaping import ticks_around
from spongescrapy.extractors.conversion.formulas import script_marks

_LANGUAGE = re.compile(
    r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush:\s*|sourceCode\s+|(?=rust\s))([\w+#.-]+)"
)
_NO_LANGUAGE = frozenset({"default", "none", "text", "plain", "plaintext", "undefined"})
_LINE_NUMBERS = re.compile(
    r"(?:^|\s)(?:linenos?|linenodiv|line-?num(?:ber)?|(?:rouge-)?gutter|lnt?|blob-num|hljs-ln-numbers)(?:\s|$)"
)
_LINE = re.compile(r"(?:^|\s)(?:code-|token-)?line(?:\s|$)")
_NOT_PLAIN = ":is(br, div, button, script, style, sup, sub, [class^=l], [class$=line], [data-nosnippet])"


def is_line_numbers(node: LexborNode) -> bool:
    attributes = node.attributes
    if _LINE_NUMBERS.search(attributes.get("class") or ""):
        return not any(map(str.isalpha, node.text()))
    return "data-nosnippet" in attributes and node.text().strip().isdigit()


def code_of(pre: LexborNode) -> str:
    return _trimmed(pre.text() if pre.css_first(_NOT_PLAIN) is None else _lines_of(pre))


def code_of_lines(lines: list[LexborNode]) -> str:
    """For code that has an element for each line, and no `pre`."""
    return _trimmed("\n".join(_lines_of(line).rstrip() for line in lines))


def numbered_code(rows: list[list[LexborNode]]) -> list[LexborNode]:
    """The cells of code, if a table only sets it beside its line numbers. A row of one cell may head it."""
    rows = rows[1:] if rows and len(rows[0]) == 1 else rows
    if not rows or any(len(row) != 2 for row in rows):
        return []
    numbers = rows[0][0]
    is_numbered = is_line_numbers(numbers) or (len(rows) == 1 and _counts_lines(*rows[0]))
    if not is_numbered or any(row[0].text().strip("0123456789 \t\n\xa0") for row in rows):
        return []
    return [row[1] for row in rows]


def _counts_lines(numbers: LexborNode, code: LexborNode) -> bool:
    if numbers.css_first("pre") is None or code.css_first("pre, code") is None:
        return False
    return len(found := numbers.text(separator=" ").split()) != 1 or found == ["1"]


def fenced(code: str, pre: LexborNode) -> str:
    fence = ticks_around(code, 3)
    return f"{fence}{_language_of(pre)}\n{code}\n{fence}"


def _trimmed(code: str) -> str:
    return code.replace("\xa0", " ").lstrip("\n").rstrip()


def _lines_of(pre: LexborNode) -> str:
    """For highlighters that break lines with elements, or add line numbers and buttons."""
    parts: list[str] = []
    waiting: list[LexborNode | str | None] = [*reversed(list(pre.iter(include_text=True)))]
    while waiting:
        node = waiting.pop()
        if node is None:  # The end of a line's element.
            if parts and not parts[-1].endswith("\n"):
                parts.append("\n")
        elif isinstance(node, str):
            parts.append(node)
        elif (tag := node.tag) == "-text":
            parts.append(node.text_content or "")
        elif tag == "br":
            parts.append("\n")
        elif node.is_element_node and tag not in ("button", "script", "style") and not is_line_numbers(node):
            children = list(node.iter(include_text=True))[::-1]
            if tag in ("sup", "sub"):
                opening, closing = script_marks(node, parts[-1][-1:] if parts else "")
                waiting += [closing, *children, opening]
            elif tag == "div" or _is_unended_line(node):
                waiting += [None, *children, None] if children or tag == "div" else ["\n"]
            else:
                waiting += children
    return "".join(parts)


def _is_unended_line(node: LexborNode) -> bool:
    following = node.next
    return following is not None and following.tag == "span" and bool(_LINE.search(node.attributes.get("class") or ""))


def _language_of(pre: LexborNode) -> str:
    parent = pre.parent
    places = [next(pre.iter(), None), pre, parent, parent and parent.parent]
    if places[3] is not None and places[3].tag in ("td", "tr"):  # Beside its line numbers.
        for _ in range(5):
            places.append(places[-1] and places[-1].parent)
    for node in places:
        if node is not None and node.is_element_node:
            attributes = node.attributes
            declared = attributes.get("data-language") or attributes.get("data-lang")
            if found := _LANGUAGE.search(f"lang-{declared}" if declared else attributes.get("class") or ""):
                return "" if found[1].lower() in _NO_LANGUAGE else found[1].lower()
    return ""
