"""Blocks of code: their lines and their language."""

import re

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion.escaping import ticks_around

_LANGUAGE = re.compile(r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush:\s*|sourceCode\s+)([\w+#.-]+)")
_NO_LANGUAGE = frozenset({"default", "none", "text", "plain", "plaintext", "undefined"})
_LINE_NUMBERS = re.compile(r"(?:^|\s)(?:linenos?|linenodiv|line-?number|gutter|rouge-gutter|lnt?)(?:\s|$)")
_NOT_PLAIN = "br, div, button, script, style, [class^=l]"


def is_line_numbers(node: LexborNode) -> bool:
    return bool(_LINE_NUMBERS.search(node.attributes.get("class") or ""))


def code_of(pre: LexborNode) -> str:
    code = pre.text() if pre.css_first(_NOT_PLAIN) is None else _lines_of(pre)
    return code.replace("\xa0", " ").lstrip("\n").rstrip()


def fenced(code: str, pre: LexborNode) -> str:
    fence = ticks_around(code, 3)
    return f"{fence}{_language_of(pre)}\n{code}\n{fence}"


def _lines_of(pre: LexborNode) -> str:
    """For highlighters that break lines with elements, or add line numbers and buttons."""
    parts: list[str] = []
    waiting: list[LexborNode | None] = [*reversed(list(pre.iter(include_text=True)))]
    while waiting:
        node = waiting.pop()
        if node is None or node.tag == "div":  # None marks the end of a div.
            if parts and not parts[-1].endswith("\n"):
                parts.append("\n")
            if node is None:
                continue
            waiting.append(None)
        if node.is_text_node:
            parts.append(node.text_content or "")
        elif node.tag == "br":
            parts.append("\n")
        elif node.is_element_node and node.tag not in ("button", "script", "style") and not is_line_numbers(node):
            waiting += list(node.iter(include_text=True))[::-1]
    return "".join(parts)


def _language_of(pre: LexborNode) -> str:
    parent = pre.parent
    for node in (next(pre.iter(), None), pre, parent, parent and parent.parent):
        if node is not None and node.is_element_node:
            attributes = node.attributes
            declared = attributes.get("data-language") or attributes.get("data-lang")
            if found := _LANGUAGE.search(f"lang-{declared}" if declared else attributes.get("class") or ""):
                return "" if found[1].lower() in _NO_LANGUAGE else found[1].lower()
    return ""
