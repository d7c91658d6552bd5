"""Walks a tree once and gathers its plain text, block by block. `markdown.py` adds the markup.

It reads the tree that the crawl has already parsed. Converters in Rust, which must parse the page again and
cannot leave out its boilerplate, took longer.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from selectolax.lexbor import LexborHTMLParser, LexborNode

from spongescrapy.extractors.conversion import tables, tags
from spongescrapy.extractors.conversion.blocks import landmark
from spongescrapy.extractors.conversion.boilerplate import Boilerplate
from spongescrapy.extractors.conversion.code import code_of, is_line_numbers
from spongescrapy.extractors.conversion.escaping import escape_text, may_be_markup

BREAK = "\0"
"""Stands for `<br>` while white space is folded. The parser lets no NUL into the text."""
PERMALINK_SIGNS = frozenset({"¶", "#", "§", "🔗", "⚓", "⚓︎", "↩", "↩︎", "\u200b", "Permalink"})
MAX_NESTING = 32
"""Lists, quotes and tables that lie deeper lose their shape, but none of their words."""

Handler = Callable[[Any, LexborNode], bool]
"""Says whether it has dealt with the element. If not, the element's children are walked."""

_BLANK = LexborHTMLParser("text")
_TEXT = next(_BLANK.css("body")[0].iter(include_text=True)).tag_id
_EXPONENT = re.compile(r"[-−+]?(?:[0-9]+|[a-zA-Z])")


def by_tag_id(*groups: tuple[Iterable[str], Handler]) -> dict[int, Handler]:
    return {_BLANK.create_node(tag).tag_id: handler for names, handler in groups for tag in names}


def _declined(walker: Any, node: LexborNode) -> bool:
    return False


_BLOCKS = frozenset(by_tag_id((tags.BREAKING, _declined)))


class TextWalker:
    """Turns a tree into plain text."""

    escapes = False

    def __init__(
        self, boilerplate: Boilerplate | None = None, hidden: frozenset[int] = frozenset(), *, landmarks: bool = False
    ) -> None:
        """Leaves out what `boilerplate` knows, and the nodes whose `mem_id` is in `hidden`.

        With `landmarks`, the blocks of headings and terms are `Landmark`s.
        """
        self._boilerplate, self._hidden, self._landmarks = boilerplate, hidden, landmarks
        self._parts: list[str] = []
        self._blocks: list[str] = []
        self._nesting = 0
        self._in_one_line = False

    def convert(self, root: LexborNode) -> str:
        return "\n\n".join(self._blocks_in(root))

    def blocks(self, root: LexborNode) -> list[str]:
        """The paragraphs, headings, lists and so on that are in it."""
        return self._blocks_in(root)

    def blocks_of(self, element: LexborNode) -> list[str]:
        """Like `blocks`, but a heading, list or table keeps its own shape too."""
        handler = self.handlers.get(element.tag_id)
        if handler is None or not handler(self, element):
            return self._blocks_in(element)
        self._end_block()
        return self._blocks

    def _walk(self, parent: LexborNode) -> None:
        """The hot loop. Only elements with a shape of their own recurse, so any depth of `div`s is safe."""
        handlers = self.handlers if self._nesting < MAX_NESTING else _FLAT_HANDLERS
        parts, hidden, escapes = self._parts, self._hidden, self.escapes
        self._nesting += 1
        entered: list[LexborNode] = []
        node = parent.first_child
        while True:
            if node is None:
                if not entered:
                    break
                node = entered.pop()
                if parts and node.tag_id in _BLOCKS:
                    self._end_block()
            elif (tag := node.tag_id) == _TEXT:
                text = node.text_content or ""
                if not text.isspace():
                    parts.append(escape_text(text) if escapes and may_be_markup(text) else text)
                elif parts:
                    parts.append(text)
            elif not (hidden and node.mem_id in hidden) and not (tag in handlers and handlers[tag](self, node)):
                if parts and tag in _BLOCKS:
                    self._end_block()
                entered.append(node)
                node = node.first_child
                continue
            node = node.next
        self._nesting -= 1

    def _end_block(self) -> None:
        text = " ".join("".join(self._parts).split())
        self._parts.clear()
        if BREAK in text:
            lines = "\n".join(line.strip() for line in text.split(BREAK))
            for paragraph in lines.split("\n\n"):
                self._add_paragraph(paragraph.strip())
        elif text[:1].isalpha():  # One line that starts with a letter needs no escaping.
            self._blocks.append(text)
        else:
            self._add_paragraph(text)

    def _add_paragraph(self, text: str) -> None:
        if text:
            self._blocks.append(text)

    def _add_block(self, block: str) -> bool:
        if block:
            self._blocks.append(block)
        return True

    def _add_blocks_in(self, node: LexborNode) -> bool:
        blocks = self._blocks_in(node)
        self._blocks += blocks
        return True

    def _blocks_in(self, node: LexborNode) -> list[str]:
        if self._parts:
            self._end_block()
        outer, self._blocks = self._blocks, []
        self._walk(node)
        if self._parts:
            self._end_block()
        inner, self._blocks = self._blocks, outer
        return inner

    def _line_in(self, node: LexborNode) -> str:
        if self._parts:
            self._end_block()
        outer, self._in_one_line = self._in_one_line, True
        line = " ".join(self._blocks_in(node)).replace("\n", " ")
        self._in_one_line = outer
        return line

    def _skip(self, node: LexborNode) -> bool:
        return True

    def _break(self, node: LexborNode) -> bool:
        self._parts.append(BREAK)
        return True

    def _container(self, node: LexborNode) -> bool:
        if self._boilerplate is None or (remains := self._boilerplate.remains_of(node, node.attributes)) is None:
            return False
        self._end_block()
        for part in remains:
            if part.tag != "h1" or not self._heading(part):
                self._add_blocks_in(part)
        return True

    def _heading_of(self, node: LexborNode) -> str:
        return self._line_in(node)

    def _heading(self, node: LexborNode) -> bool:
        # A heading with no end tag swallows the paragraphs after it.
        last = node.last_child
        if self._in_one_line or (last is not None and last.tag in ("p", "ul", "ol", "table", "pre") and last.prev):
            return False
        block = self._heading_of(node)
        if block and self._landmarks:
            block = landmark(block, node, TextWalker(self._boilerplate, self._hidden)._line_in(node))
        return self._add_block(block)

    def _term(self, node: LexborNode) -> bool:
        self._end_block()
        start = len(self._blocks)
        self._add_term(node)
        if self._landmarks and node.id and len(self._blocks) > start:
            self._blocks[start] = landmark(self._blocks[start], node)
        return True

    def _add_term(self, node: LexborNode) -> None:
        self._add_blocks_in(node)

    def _link(self, node: LexborNode) -> bool:
        return "#" in (node.attributes.get("href") or "") and only_text(node).strip() in PERMALINK_SIGNS

    def _control(self, node: LexborNode) -> bool:
        """A button's words are content if they head a section that it opens."""
        if self._boilerplate is not None and not self._in_one_line and "aria-expanded" not in node.attributes:
            return True
        self._parts.append(" ")
        return False

    def _noscript(self, node: LexborNode) -> bool:
        return self._boilerplate is not None

    def _superscript(self, node: LexborNode) -> bool:
        """Or 2 to the 32nd would read 232."""
        if _EXPONENT.fullmatch(only_text(node)):
            self._parts.append("^")
        return False

    def _preformatted(self, node: LexborNode) -> bool:
        self._end_block()
        code = code_of(node)
        return self._add_block(code and self._code_block(code, node))

    def _code_block(self, code: str, node: LexborNode) -> str:
        return " ".join(code.split()) if self._in_one_line else code

    def _list(self, node: LexborNode) -> bool:
        if self._container(node):
            return True
        children = [(child.tag, child) for child in node.iter(True, skip_empty=True)]
        if self._in_one_line or any(tag not in _LIST_CHILDREN for tag, _ in children):
            return False
        if self._parts:
            self._end_block()
        items: list[list[str]] = []
        for tag, child in children:
            if tag in tags.LISTS and items:  # A sublist that stands beside its item, as editors write it.
                outer, self._blocks = self._blocks, items[-1]
                self._nested(self._list, child)
                self._blocks = outer
            elif tag not in tags.UNSEEN and child.mem_id not in self._hidden:
                items.append(self._blocks_in(child))
        return self._add_block(self._list_block(node, items))

    def _nested(self, handler: Callable[[LexborNode], bool], node: LexborNode) -> None:
        self._nesting += 1
        if self._nesting >= MAX_NESTING or not handler(node):
            self._add_blocks_in(node)
        self._nesting -= 1

    def _list_block(self, node: LexborNode, items: list[list[str]]) -> str:
        return "\n".join(block for item in items for block in item)

    def _table(self, node: LexborNode) -> bool:
        if self._container(node):
            return True
        if self._in_one_line:
            return False
        if tables.is_layout(node, rows := tables.rows_of(node)):
            return self._add_blocks_in(node)
        self._end_block()
        for child in node.iter():
            if child.tag == "caption":
                self._add_blocks_in(child)
        shown = [row for row in rows if not self._is_hidden(row[0].parent)]
        grid = tables.grid_of(shown, self._line_in)
        return self._add_block(self._table_block(grid, headed=tables.has_header(shown)) if shown else "")

    def _is_hidden(self, node: LexborNode | None) -> bool:
        return node is not None and node.mem_id in self._hidden

    def _table_block(self, grid: list[list[str]], *, headed: bool) -> str:
        return tables.tabbed_table(grid)

    def _layout_cell(self, node: LexborNode) -> bool:
        return is_line_numbers(node) or self._container(node)

    handlers: ClassVar[dict[int, Handler]] = by_tag_id(
        (tags.UNSEEN, _skip),
        (tags.CONTAINERS, _container),
        (tags.HEADINGS, _heading),
        (tags.LISTS, _list),
        (tags.PREFORMATTED, _preformatted),
        (["a"], _link),
        (["br"], _break),
        (["button"], _control),
        (["dt"], _term),
        (["noscript"], _noscript),
        (["sup"], _superscript),
        (["table"], _table),
        (["td"], _layout_cell),
    )


def only_text(node: LexborNode) -> str:
    """The text of an element that holds one piece of it, bare or lightly wrapped, and nothing else."""
    for _ in range(3):
        child = node.first_child
        if child is None or child.next is not None:
            break
        if (text := child.text_content) is not None:
            return text
        if child.tag in ("a", "code"):
            break
        node = child
    return ""


_LIST_CHILDREN = tags.LISTS | tags.UNSEEN | {"li", "div", "p", "br", "hr", "-comment"}
_FLAT_HANDLERS = by_tag_id((tags.UNSEEN, TextWalker._skip), (["br"], TextWalker._break))
