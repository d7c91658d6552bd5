"""CommonMark with pipe tables."""

import re
from collections.abc import Iterator
from itertools import repeat
from typing import ClassVar

from selectolax.lexbor import LexborNode

from spongescrapy.extractors.conversion import tables, tags
from spongescrapy.extractors.conversion.boilerplate import Boilerplate
from spongescrapy.extractors.conversion.code import code_of, fenced
from spongescrapy.extractors.conversion.destinations import Destinations
from spongescrapy.extractors.conversion.escaping import (
    code_span,
    escape_lines,
    escape_text,
    may_be_markup,
)
from spongescrapy.extractors.conversion.walker import (
    BREAK,
    MAX_NESTING,
    PERMALINK_SIGNS,
    Handler,
    TextWalker,
    by_tag_id,
    only_text,
    tag_ids,
    words_of,
)

_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*"}
(_CODE,), (_SPAN,) = tag_ids(["code"]), tag_ids(["span"])
_STARTS_A_LIST = ("- ", "1. ")
_SHORT_SPAN = re.compile(r"`[^`]{1,200}`")
_is_bare_code = re.compile(r"[^\s`]++").fullmatch
_LINE_TO_INDENT = re.compile(r"\n(?!\n)")


class MarkdownWalker(TextWalker):
    """Turns a tree into Markdown."""

    escapes = True

    def __init__(
        self,
        destinations: Destinations,
        boilerplate: Boilerplate | None = None,
        hidden: frozenset[int] = frozenset(),
        *,
        is_main: bool = False,
        landmarks: bool = False,
    ) -> None:
        super().__init__(boilerplate, hidden, is_main=is_main, landmarks=landmarks)
        self._destinations = destinations
        self._urls: dict[str, str] = {}
        self._in_heading = False

    def _close_markup(self) -> None:
        """Inline markup cannot span blocks, so a link around a card becomes a link in each of its blocks."""
        for opening, (start, closing) in reversed(self._open.items()):
            self._wrap(start, opening, closing, None)
            self._open[opening] = (0, closing)

    def _add_paragraph(self, text: str) -> None:
        if text:
            is_safe = self._in_one_line or (text[0].isalpha() and "\n" not in text)
            self._blocks.append(text if is_safe else escape_lines(text).replace("\n", "  \n"))

    def _surround(self, node: LexborNode, opening: str, closing: str) -> bool:
        if opening in self._open:
            return False
        first = node.first_child
        if first is not None and first.next is None and (text := first.text_content) is not None:
            parts = self._parts
            if text.isalnum() and opening != "[" and not (parts and parts[-1][-1:] in "*~"):  # One word, as most are.
                parts.append(f"{opening}{text}{closing}")
                return True
            parts.append(escape_text(text) if may_be_markup(text) else text)
            self._wrap(len(self._parts) - 1, opening, closing, node)
            return True
        self._open[opening] = (len(self._parts), closing)
        self._walk(node)
        self._wrap(self._open.pop(opening)[0], opening, closing, node)
        return True

    def _wrap(self, start: int, opening: str, closing: str, node: LexborNode | None) -> None:
        parts = self._parts
        inner = "".join(parts[start:])
        words = inner.strip()
        if not words.strip(BREAK):
            return
        lead, trail = " " if inner[0].isspace() else "", " " if inner[-1].isspace() else ""
        before = lead or (parts[start - 1][-1:] if start else "")
        if opening == "[":
            words = words.replace(BREAK, " ")
            if before == "!":
                parts[start - 1] = parts[start - 1][:-1] + "\\!"
        elif not _can_be_emphasized(words, before, None if trail else node):
            return
        parts[start:] = [f"{lead}{opening}{words}{closing}{trail}"]

    def _emphasis(self, node: LexborNode) -> bool:
        mark = _MARKS[node.tag or ""]
        if node.first_child is None:
            return self._icon(node)
        return not (self._in_heading and mark == "**") and self._surround(node, mark, mark)

    def _strike(self, node: LexborNode) -> None:
        if node.tag == "ins" or not self._surround(node, "~~", "~~"):
            self._walk(node)

    def _link(self, node: LexborNode) -> bool:
        href = node.attrs.get("href")
        if not href:
            return False
        first, parts, urls = node.first_child, self._parts, self._urls
        text = code = words = None
        if first is not None and first.next is None and (text := first.text_content) is None and first.tag_id == _CODE:
            code = only_text(first) if self._is_shown(first) else ""
        elif (text or (words := only_text(node))).strip() in PERMALINK_SIGNS and "#" in href:
            return True
        if (url := urls.get(href)) is None:
            url = urls[href] = self._destinations.of(href) or ""
        if not url or "[" in self._open or (self._in_heading and href[0] == "#"):
            return False
        # Nearly every link holds bare words or one piece of code, and needs none of `_surround`'s care.
        if not (parts and parts[-1][-1:] in "!`"):
            if text and text == text.strip():
                parts.append(f"[{escape_text(text) if may_be_markup(text) else text}]({url})")
                return True
            if words and words == words.strip() and first is not None and self._is_plain_span(first):
                parts.append(f"[{escape_text(words) if may_be_markup(words) else words}]({url})")
                return True
            if code and (code.isidentifier() or _is_bare_code(code)):
                parts.append(f"[`{code}`]({url})")
                return True
        return self._surround(node, "[", f"]({url})")

    def _is_plain_span(self, node: LexborNode) -> bool:
        inner = node.first_child
        return node.tag_id == _SPAN and inner is not None and inner.is_text_node and self._is_shown(node)

    def _is_shown(self, node: LexborNode) -> bool:
        return self._nesting < MAX_NESTING and not (self._hidden and node.mem_id in self._hidden)

    def _image(self, node: LexborNode) -> bool:
        attributes = node.attributes
        classes = attributes.get("class") or ""
        if "math-fallback" in classes:  # The formula stands beside it.
            return True
        if "emoji" in classes:
            self._add_words(attributes.get("alt") or "")
        elif words := escape_text(" ".join((attributes.get("alt") or "").split())):
            source = attributes.get("data-src") or attributes.get("src")
            url = self._destinations.of(source) if source else None
            self._parts.append(f"![{words}]({url})" if url else f" {words} ")
        return self._keep_numbers_apart(node)

    def _code(self, node: LexborNode) -> bool:
        first = node.first_child
        if first is None:
            return True
        text = first.text_content if first.next is None else None
        if text is None:
            text = only_text(node)
            if not text or "\n" in text:
                if node.css_first(":is(pre, br, p, div, script)"):
                    self._walk(node)
                    return True
                text = node.text()
                if any(map(str.isdigit, text)) and node.css_first("sup, sub"):
                    text = code_of(node)
        parts = self._parts
        if (text.isidentifier() or _is_bare_code(text)) and not (parts and parts[-1][-1:] == "`"):
            parts.append(f"`{text}`")
            return True
        if text[:1].isspace():
            parts.append(" ")
        if code := " ".join(text.split()):
            if parts and parts[-1][-1:] == "`":
                code = self._adjoining_code() + code
            parts.append(code_span(code))
            if text[-1].isspace():
                parts.append(" ")
        return True

    def _adjoining_code(self) -> str:
        """Two spans with nothing between them would read as one with backticks in it: joins them, or parts them."""
        parts = self._parts
        if _SHORT_SPAN.fullmatch(parts[-1]) and all(start < len(parts) for start, _ in self._open.values()):
            return parts.pop()[1:-1]
        parts.append(" ")
        return ""

    def _heading_of(self, node: LexborNode, level: int) -> str:
        outer, self._in_heading = self._in_heading, True
        line = self._line_in(node)
        self._in_heading = outer
        if line.endswith("#") and (words := line.rstrip("#"))[-1:] in ("", " "):
            line = f"{words}\\{line[len(words) :]}"
        return line and f"{'#' * level} {line}"

    def _add_term(self, node: LexborNode) -> None:
        """A term in bold, with its definition after it. Indenting that would turn it into code."""
        if "sig" in (node.attributes.get("class") or "").split():  # Sphinx's signature of a function or a class.
            self._signature(node)
        elif self._surround(node, "**", "**"):
            self._end_block()
        else:
            self._add_blocks_in(node)

    def _quote(self, node: LexborNode) -> bool:
        if self._in_one_line:
            return False
        return self._add_quote(self._blocks_in(node))

    def _add_label(self, words: str) -> None:
        self._end_block()
        self._add_block(words and f"**{escape_text(words)}**")

    def _signature(self, node: LexborNode) -> bool:
        return self._add_block((words := words_of(node)) and code_span(words))

    def _add_quote(self, blocks: list[str]) -> bool:
        text = "\n\n".join(blocks)
        return self._add_block(text and "\n".join(f"> {line}" if line else ">" for line in text.split("\n")))

    def _code_block(self, code: str, node: LexborNode) -> str:
        return code_span(" ".join(code.split())) if self._in_one_line else fenced(code, node)

    def _list_block(self, node: LexborNode, items: list[list[str]]) -> str:
        markers = (f"{number}. " for number in _numbers(node, len(items))) if node.tag == "ol" else repeat("- ")
        lines = []
        for marker, blocks in zip(markers, items, strict=False):
            if blocks:
                text = blocks[0]
                if len(blocks) > 1:
                    text += "".join(("\n" if each.startswith(_STARTS_A_LIST) else "\n\n") + each for each in blocks[1:])
                if "\n" in text:
                    indent = "\n" + " " * len(marker)
                    text = _LINE_TO_INDENT.sub(indent, text) if "\n\n" in text else text.replace("\n", indent)
                lines.append(marker + text)
        return "\n".join(lines)

    def _table_block(self, grid: list[list[str]], *, headed: bool) -> str:
        return tables.pipe_table(grid, headed=headed)

    handlers: ClassVar[dict[int, Handler]] = TextWalker.handlers | by_tag_id(
        (_MARKS, _emphasis),
        (tags.CODE, _code),
        (["a"], _link),
        (["blockquote"], _quote),
        (["img"], _image),
    )


def _numbers(ol: LexborNode, count: int) -> Iterator[int]:
    step = -1 if "reversed" in ol.attributes else 1
    number = _number(ol.attributes.get("start"), 1 if step > 0 else count)
    values = [child.attributes.get("value") for child in ol.iter() if child.tag == "li"]
    for value in values if len(values) == count else [None] * count:
        number = _number(value, number)
        yield number
        number += step


def _number(text: str | None, default: int) -> int:
    text = (text or "").strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 8 else default


def _can_be_emphasized(words: str, before: str, node: LexborNode | None) -> bool:
    """Marks count only where they flank words. Elsewhere they would show as stray asterisks, so they are left out."""
    if before in ("*", "~") or BREAK in words or words[0] in "*~" or words[-1] in "*~":
        return False
    return (words[0].isalnum() or not before.isalnum()) and (words[-1].isalnum() or not _word_follows(node))


def _word_follows(node: LexborNode | None) -> bool:
    following = None
    while node is not None and node.tag not in tags.BREAKING and (following := node.next) is None:
        node = node.parent
    while following is not None and following.tag not in tags.BREAKING and not following.is_text_node:
        if following.first_child is None:
            return True  # What comes after an empty element is not worth the search.
        following = following.first_child
    return following is not None and (following.text_content or "")[:1].isalnum()
