"""Walks a tree once and gathers its plain text, block by block. `markdown.py` adds the markup.

It reads the tree that the crawl has already parsed. Converters in Rust, which must parse the page again and
cannot leave out its boilerplate, took longer.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from selectolax.lexbor import LexborHTMLParser, LexborNode

from spongescrapy.extractors.conversion import formulas, tables, tags, widgets
from spongescrapy.extractors.conversion.blocks import landmark
from spongescrapy.extractors.conversion.boilerplate import Boilerplate, is_notice
from spongescrapy.extractors.conversion.code import code_of, code_of_lines, is_line_numbers, numbered_code
from spongescrapy.extractors.conversion.escaping import escape_text, may_be_markup
from spongescrapy.web import mathml

BREAK = "\0"
"""Stands for `<br>` while white space is folded. The parser lets no NUL into the text."""
PERMALINK_SIGNS = frozenset({"¶", "#", "§", "🔗", "⚓", "⚓︎", "↩", "↩︎", "\u200b", "◆", "Permalink"})
MAX_NESTING = 32
"""Lists, quotes and tables that lie deeper lose their shape, but none of their words."""

Handler = Callable[[Any, LexborNode], bool]
"""Says whether it has dealt with the element. If not, the element's children are walked."""

_BLANK = LexborHTMLParser("text")
_TEXT = next(_BLANK.css("body")[0].iter(include_text=True)).tag_id
_has_more_than_spans = re.compile(r"<(?!/|span[ >]|em[ >]|a )").search
_TEX_ENDS = {"\\(": "\\)", "\\[": "\\]"}


def by_tag_id(*groups: tuple[Iterable[str], Handler]) -> dict[int, Handler]:
    return {tag: handler for names, handler in groups for tag in tag_ids(names)}


def tag_ids(names: Iterable[str]) -> frozenset[int]:
    return frozenset(_BLANK.create_node(tag).tag_id for tag in names)


_BLOCKS = tag_ids(tags.BREAKING)


class TextWalker:
    """Turns a tree into plain text."""

    escapes = False

    def __init__(
        self,
        boilerplate: Boilerplate | None = None,
        hidden: frozenset[int] = frozenset(),
        *,
        is_main: bool = False,
        landmarks: bool = False,
    ) -> None:
        """Leaves out what `boilerplate` knows, and the nodes whose `mem_id` is in `hidden`.

        With `is_main`, buttons and notices about scripts are left out too. With `landmarks`, the blocks of headings and
        terms are `Landmark`s.
        """
        self._boilerplate, self._hidden, self._landmarks = boilerplate, set(hidden), landmarks
        self._is_main = is_main
        self._parts: list[str] = []
        self._blocks: list[str] = []
        self._open: dict[str, tuple[int, str]] = {}
        """The inline markup around the current place: its opening mark, to where it starts and its closing mark."""
        self._nesting = 0
        self._in_one_line = False
        self._headings = 0
        self._tab_labels: dict[int, str] = {}
        """By the `mem_id` of each tab's panel."""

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
                    parts.append(self._escaped(text, node) if escapes and may_be_markup(text) else text)
                elif parts:
                    parts.append(" ")
            elif not (hidden and node.mem_id in hidden) and not (tag in handlers and handlers[tag](self, node)):
                if parts and tag in _BLOCKS:
                    self._end_block()
                if (child := node.first_child) is not None:
                    entered.append(node)
                    node = child
                    continue
                self._icon(node)
            node = node.next
        self._nesting -= 1

    def _end_block(self) -> None:
        if self._open:
            self._close_markup()
        text = "".join(self._parts).strip()
        # Most white space is single line breaks, and replacing those is much faster than splitting.
        text = text.replace("\n", " ")
        if "  " in text or not text.isprintable():
            text = " ".join(text.split())
        self._parts.clear()
        if "\xad" in text:  # A soft hyphen would part a word for a search index.
            text = text.replace("\xad", "")
        if BREAK in text:
            lines = "\n".join(line.strip() for line in text.split(BREAK))
            for paragraph in lines.split("\n\n"):
                self._add_paragraph(paragraph.strip())
        elif text[:1] not in "0123456789>#-+*=|:":  # Only these can begin a block's markup.
            self._blocks.append(text)
        else:
            self._add_paragraph(text)

    def _close_markup(self) -> None:
        """Plain text has none."""

    def _escaped(self, text: str, node: LexborNode) -> str:
        """For Markdown. TeX that a script is to set stays TeX."""
        if "\\" in text and node.parent is not None and "mat" in (node.parent.attributes.get("class") or ""):
            tex = text.strip()
            if _TEX_ENDS.get(tex[:2]) == tex[-2:] and tex.count(tex[:2]) == 1:
                return formulas.tex_markdown(tex[2:-2], is_block=tex[1] == "[")
        return escape_text(text)

    def _add_words(self, words: str) -> None:
        self._parts.append(escape_text(words) if self.escapes else words)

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

    def _plain_line_in(self, node: LexborNode) -> str:
        walker = TextWalker(self._boilerplate, is_main=self._is_main)
        walker._hidden = self._hidden
        return walker._line_in(node)

    def _skip(self, node: LexborNode) -> bool:
        return True

    def _break(self, node: LexborNode) -> bool:
        self._parts.append(BREAK)
        return True

    def _container(self, node: LexborNode) -> bool:
        if self._tab_labels and (label := self._tab_labels.pop(node.mem_id, "")):
            self._add_label(label)
        attributes = node.attributes
        if attributes and (kind := widgets.kind_of(attributes)) and self._widget(kind, node):
            return True
        if self._boilerplate is None or (remains := self._boilerplate.remains_of(node, attributes)) is None:
            return False
        self._end_block()
        for part in remains:
            if part.tag != "h1" or not self._heading(part):
                self._add_blocks_in(part)
        return True

    def _widget(self, kind: int, node: LexborNode) -> bool:
        if kind == widgets.TABS and not self._in_one_line:
            tabs = widgets.tabs_of(node)
            self._tab_labels.update((panel.mem_id, words_of(tab)) for tab, panel in tabs)
            return bool(tabs)
        if kind == widgets.TOOLTIP:
            return node.css_first(".ttname") is not None
        if self._in_one_line or (node.tag == "table") != (kind == widgets.ROWS) or node.tag in tags.LISTS:
            return False
        self._end_block()
        if kind == widgets.ADMONITION:
            return self._admonition(node)
        if kind == widgets.SIGNATURE:
            return self._signature(node)
        if kind == widgets.TITLE:
            return self._add_heading(node, 1)
        if kind == widgets.CODE:
            code = code_of_lines(widgets.code_lines(node))
            return bool(code) and self._add_block(self._code_block(code, node))
        if kind == widgets.GRID:
            grid = tables.grid_of(widgets.grid_rows(node), self._cell)
            return bool(grid) and self._add_block(self._table_block(grid, headed=True))
        return self._rows_as_lines(node)

    def _admonition(self, node: LexborNode) -> bool:
        if not widgets.is_admonition(node, title := widgets.admonition_title(node)):
            return False
        outer, self._blocks = self._blocks, []
        self._add_label(widgets.with_severity(words_of(title) if title is not None else "", node))
        label, self._blocks = self._blocks, outer
        if title is not None:
            self._hidden.add(title.mem_id)
        blocks = self._blocks_in(node)
        return self._add_quote(label + blocks if blocks or title is not None else [])

    def _add_quote(self, blocks: list[str]) -> bool:
        self._blocks += blocks
        return True

    def _add_label(self, words: str) -> None:
        self._end_block()
        self._add_block(words)

    def _signature(self, node: LexborNode) -> bool:
        return self._add_block(words_of(node))

    def _rows_as_lines(self, table: LexborNode) -> bool:
        """For a table that only aligns the parts of each line."""
        if not (rows := tables.rows_of(table)) or tables.has_header(rows) or table.css_first("caption") is not None:
            return False
        for row in rows:
            if len(row) == 1:
                self._add_blocks_in(row[0])
            else:
                self._add_block(" ".join(filter(None, map(self._line_in, row))))
        return True

    def _heading_of(self, node: LexborNode, level: int) -> str:
        return self._line_in(node)

    def _heading(self, node: LexborNode) -> bool:
        # A heading with no end tag swallows the paragraphs after it.
        last = node.last_child
        if self._in_one_line or (last is not None and last.tag in ("p", "ul", "ol", "table", "pre") and last.prev):
            return False
        is_member = node.tag == "h2" and node.attributes.get("class") == "memtitle"  # Doxygen's, under another h2.
        return self._add_heading(node, int((node.tag or "")[1]) + is_member)

    def _add_heading(self, node: LexborNode, level: int) -> bool:
        block = self._heading_of(node, level)
        self._headings += 1
        if block and self._landmarks:
            block = landmark(block, node, level, self._plain_line_in(node))
        return self._add_block(block)

    def _term(self, node: LexborNode) -> bool:
        if self._parts:
            self._end_block()
        start = len(self._blocks)
        self._add_term(node)
        if self._landmarks and node.id and len(self._blocks) > start:
            self._blocks[start] = landmark(self._blocks[start], node)
        return True

    def _add_term(self, node: LexborNode) -> None:
        self._add_blocks_in(node)

    def _link(self, node: LexborNode) -> bool:
        return "#" in (node.attrs.get("href") or "") and only_text(node).strip() in PERMALINK_SIGNS

    def _control(self, node: LexborNode) -> bool:
        """A button's words are content if they head a section that it opens."""
        if self._is_main and not self._in_one_line and "aria-expanded" not in node.attributes:
            return self._keep_numbers_apart(node)
        self._parts.append(" ")
        return False

    def _noscript(self, node: LexborNode) -> bool:
        return self._is_main and is_notice(node)

    def _raised_or_lowered(self, node: LexborNode) -> bool:
        before = self._parts[-1][-1:] if self._parts else ""
        opening, closing = formulas.script_marks(node, before)
        if opening == "[" and self.escapes:
            opening, closing = "\\[", "\\]"
        elif opening.startswith("_") and self.escapes and not before.isalnum():
            opening = "\\" + opening
        self._parts += filter(None, [opening])
        self._walk(node)
        self._parts += filter(None, [closing])
        return True

    def _formula(self, node: LexborNode) -> bool:
        if tex := formulas.tex_of(node):
            return self._add_tex(tex, is_block=node.attributes.get("display") == "block")
        self._add_words(f" {mathml.linear(node)} " if self._follows_digit() else mathml.linear(node))
        if formulas.next_character(node).isdigit():
            self._parts.append(" ")
        return True

    def _script(self, node: LexborNode) -> bool:
        kind = node.attributes.get("type") or ""
        return not kind.startswith("math/tex") or self._add_tex(node.text(), is_block="display" in kind)

    def _add_tex(self, tex: str, *, is_block: bool) -> bool:
        self._parts.append(formulas.tex_markdown(tex, is_block=is_block) if self.escapes else f"${tex.strip()}$")
        return True

    def _revision(self, node: LexborNode) -> bool:
        """Keeps an old price and a new one apart."""
        if self._follows_digit():
            self._parts.append(" ")
        self._strike(node)
        if formulas.next_character(node).isdigit():
            self._parts.append(" ")
        return True

    def _strike(self, node: LexborNode) -> None:
        self._walk(node)

    def _follows_digit(self) -> bool:
        return bool(self._parts) and self._parts[-1][-1:].isdigit()

    def _keep_numbers_apart(self, node: LexborNode) -> bool:
        """For what takes room on the page and gives no words, such as a star between a rating and a count."""
        if self._follows_digit() and formulas.next_character(node).isdigit():
            self._parts.append(" ")
        return True

    def _checkbox(self, node: LexborNode) -> bool:
        attributes, item = node.attributes, node.parent
        if attributes.get("type") == "checkbox" and not self._parts and item is not None:
            if item.tag in ("label", "p", "span") and item.parent is not None:
                item = item.parent
            if item.tag in ("li", "td") and ("disabled" in attributes or item.tag == "td" or item.text(strip=True)):
                self._parts.append("[x] " if "checked" in attributes else "[ ] ")
        return attributes.get("type") == "hidden" or self._keep_numbers_apart(node)

    def _label(self, node: LexborNode) -> bool:
        if self._parts:
            self._parts.append(" ")
        return False

    def _summary(self, node: LexborNode) -> bool:
        if self._in_one_line or not (words := " ".join(only_text(node).split())) or self._is_hidden(node.first_child):
            return False
        self._add_label(words)
        return True

    def _word_break(self, node: LexborNode) -> bool:
        """rustdoc sets a badge, such as "Deprecated", straight after a name."""
        if node.next is not None and node.next.tag == "span" and "stab" in (node.next.attributes.get("class") or ""):
            self._parts.append(" ")
        return True

    def _icon(self, node: LexborNode) -> bool:
        if node.attributes.get("role") == "img" and node.tag != "img" and (label := widgets.label_of(node)):
            self._add_words(f" {label} ")
        return node.tag not in ("i", "img", "svg") or self._keep_numbers_apart(node)

    def _preformatted(self, node: LexborNode) -> bool:
        if self._parts:
            self._end_block()
        code = code_of(node)
        return self._add_block(code and self._code_block(code, node))

    def _code_block(self, code: str, node: LexborNode) -> str:
        return " ".join(code.split()) if self._in_one_line else code

    def _list(self, node: LexborNode) -> bool:
        if self._container(node):
            return True
        children = list(node.iter(True, skip_empty=True))
        names = [child.tag for child in children]
        if self._in_one_line or not _LIST_CHILDREN.issuperset(names):
            return False
        if self._parts:
            self._end_block()
        items: list[list[str]] = []
        headings = self._headings
        for tag, child in zip(names, children, strict=True):
            if tag in tags.LISTS and items:  # A sublist that stands beside its item, as editors write it.
                outer, self._blocks = self._blocks, items[-1]
                self._nested(self._list, child)
                self._blocks = outer
            elif tag not in tags.UNSEEN and not (self._hidden and child.mem_id in self._hidden):
                items.append(self._blocks_in(child))
        if self._headings > headings and node.tag != "ol":  # A list of whole sections.
            self._blocks += [block for item in items for block in item]
            return True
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
        if cells := numbered_code(rows := tables.rows_of(node)):
            return self._numbered_code(rows, cells)
        if tables.is_layout(node, rows):
            return self._add_blocks_in(node)
        self._end_block()
        for child in node.iter():
            if child.tag == "caption":
                self._add_blocks_in(child)
        shown = [row for row in rows if not self._is_hidden(row[0].parent)]
        grid = tables.grid_of(shown, self._cell)
        return self._add_block(self._table_block(grid, headed=tables.has_header(shown)) if shown else "")

    def _numbered_code(self, rows: tables.Rows, cells: list[LexborNode]) -> bool:
        if len(rows) > len(cells):
            self._add_blocks_in(rows[0][0])
        if len(cells) == 1 and cells[0].css_first("pre") is not None:
            return self._add_blocks_in(cells[0])
        self._end_block()
        return self._add_block((code := code_of_lines(cells)) and self._code_block(code, cells[0]))

    def _cell(self, node: LexborNode) -> str:
        if (line := self._line_in(node)) or node.first_child is None:
            return line
        icon = widgets.icon_in(node, self._hidden)
        return escape_text(icon) if self.escapes else icon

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
        (["del", "s", "strike", "ins"], _revision),
        (["input"], _checkbox),
        (["label"], _label),
        (["math"], _formula),
        (["script"], _script),
        (["select"], _keep_numbers_apart),
        (["sup", "sub"], _raised_or_lowered),
        (["summary"], _summary),
        (["svg"], _icon),
        (["wbr"], _word_break),
        (["table"], _table),
        (["td"], _layout_cell),
    )


def words_of(node: LexborNode) -> str:
    """Its plain text on one line. A signature has dozens of spans, which are not worth a walk."""
    if node.first_child is None or _has_more_than_spans(node.inner_html or ""):
        return " ".join(TextWalker()._line_in(node).split())
    words = (node.text()).replace("\xad", "")
    if (last := node.last_child) is not None and last.tag == "a" and (sign := only_text(last)) in PERMALINK_SIGNS:
        words = words.removesuffix(sign)
    return " ".join(words.split())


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
