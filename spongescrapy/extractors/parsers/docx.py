"""A Word file as simple HTML: headings, lists, tables, links, text boxes and notes, with tracked changes accepted."""

import re
from collections import Counter
from collections.abc import Iterator
from html import escape

from spongescrapy.extractors.parsers.equations import EQUATIONS, equation_text
from spongescrapy.extractors.parsers.notation import shifted, symbol_text
from spongescrapy.extractors.parsers.outline import Outline, small_number, table_html
from spongescrapy.extractors.parsers.package import Element, Package, attribute, name_of

_HEADING = re.compile(r"heading ?([1-9])|title", re.IGNORECASE)
_LEFT_OUT = frozenset({"del", "moveFrom", "Fallback", "pPr", "rPr", "rt"})
_SIGNS = {"tab": " ", "ptab": " ", "br": "<br>", "cr": "<br>", "noBreakHyphen": "-"}
_MAX_LEVEL = 8


def html_of(package: Package, main: str) -> str:
    reader = _DocxReader(package, main)
    notes = filter(None, (package.related(main, kind) for kind in ("footnotes", "endnotes")))
    return "".join(reader.part(name) for name in (main, *notes))


class _DocxReader:
    def __init__(self, package: Package, main: str) -> None:
        self._package = package
        styles = package.root(package.related(main, "styles")).iter("{*}style")
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._firsts = _first_numbers(package.root(package.related(main, "numbering")))
        self._numbers: Counter[tuple[str | None, int]] = Counter()
        self._links: dict[str | None, str] = {}

    def part(self, name: str) -> str:
        self._links = {key: relation.target for key, relation in self._package.relations(name).items()}
        return self._blocks(self._package.root(name))

    def _blocks(self, parent: Element) -> str:
        outline = Outline()
        for block in _outermost(parent, ("p", "tbl")):
            if name_of(block) == "p":
                self._paragraph(block, outline)
            else:
                rows = [[self._cell(cell) for cell in _outermost(row, ("tc",))] for row in _outermost(block, ("tr",))]
                outline.add_block(table_html(rows))
        return outline.html()

    def _cell(self, cell: Element) -> tuple[str, str]:
        return self._blocks(cell), attribute(cell.find("{*}tcPr/{*}gridSpan")) or "1"

    def _paragraph(self, paragraph: Element, outline: Outline) -> None:
        if not (html := self._inline(paragraph)):
            return
        style_id = attribute(paragraph.find("{*}pPr/{*}pStyle"))
        style = self._styles.get(style_id)
        # A style's id is in the writer's language, and its name in English.
        style_name = style_id if style is None else attribute(style.find("{*}name"))
        numbering = paragraph.find("{*}pPr/{*}numPr")
        if numbering is None and style is not None:
            numbering = style.find("{*}pPr/{*}numPr")
        if heading := _HEADING.fullmatch(style_name or ""):
            tag = f"h{min(int(heading[1] or 1), 6)}"
            outline.add_block(f"<{tag}>{html}</{tag}>")
        elif numbering is not None and (list_id := attribute(numbering.find("{*}numId"))) not in (None, "0"):
            level = min(small_number(attribute(numbering.find("{*}ilvl"))), _MAX_LEVEL)
            self._numbers[list_id, level] += 1
            for deeper in range(level + 1, _MAX_LEVEL + 1):
                self._numbers.pop((list_id, deeper), None)
            number = self._firsts.get((list_id, level), 1) + self._numbers[list_id, level] - 1
            outline.add_item(html, level, ordered=(list_id, level) in self._firsts, number=number)
        else:
            outline.add_block(f"<div>{html}</div>")

    def _inline(self, parent: Element) -> str:
        parts = []
        for child in parent:
            name = name_of(child)
            if name == "t":
                parts.append(self._run_text(parent, child.text or ""))
            elif name == "sym":
                parts.append(self._run_text(parent, _symbol(child)))
            elif name in EQUATIONS:
                parts.append(escape(equation_text(child)))
            elif name in _SIGNS:
                parts.append(_SIGNS[name])
            elif name == "txbxContent":
                parts.append(self._blocks(child))
            elif name == "hyperlink" and (url := self._links.get(attribute(child, "id"))):
                parts.append(f'<a href="{escape(url)}">{self._inline(child)}</a>')
            elif name not in _LEFT_OUT:
                parts.append(self._inline(child))
        return "".join(parts)

    def _run_text(self, run: Element, text: str) -> str:
        if (own := run.find("{*}rPr")) is None:
            return escape(text)
        if attribute(own.find("{*}rFonts"), "ascii") == "Symbol":
            text = symbol_text(text)
        alignment, style = own.find("{*}vertAlign"), self._styles.get(attribute(own.find("{*}rStyle")))
        if alignment is None and style is not None:
            alignment = style.find("{*}rPr/{*}vertAlign")
        # Some writers raise an exponent by hand, in half points.
        is_raised = small_number(attribute(own.find("{*}position"))) >= 6
        return shifted(escape(text), attribute(alignment) or ("superscript" if is_raised else None))


def _symbol(element: Element) -> str:
    """Of the fonts of pictures, only Symbol holds signs that a number needs."""
    code = attribute(element, "char") or ""
    is_known = attribute(element, "font") == "Symbol" and re.fullmatch("[0Ff]0[2-9A-Fa-f][0-9A-Fa-f]", code)
    return symbol_text(chr(int(code, 16))) if is_known else " "


def _outermost(parent: Element, names: tuple[str, ...]) -> Iterator[Element]:
    """Looks through wrappers such as content controls."""
    for child in parent:
        if (name := name_of(child)) in names:
            yield child
        elif name not in _LEFT_OUT:
            yield from _outermost(child, names)


def _first_numbers(numbering: Element) -> dict[tuple[str | None, int], int]:
    """Where the count starts, for each list and level that has numbers and not bullets."""
    schemes = {
        attribute(scheme, "abstractNumId"): {
            small_number(attribute(level, "ilvl")): small_number(attribute(level.find("{*}start")), 1)
            for level in scheme.iter("{*}lvl")
            if attribute(level.find("{*}numFmt")) not in ("bullet", "none")
        }
        for scheme in numbering.iter("{*}abstractNum")
    }
    firsts = {}
    for each in numbering.iter("{*}num"):
        overrides = {
            small_number(attribute(override, "ilvl")): attribute(override.find("{*}startOverride"))
            for override in each.iterfind("{*}lvlOverride")
        }
        for level, first in schemes.get(attribute(each.find("{*}abstractNumId")), {}).items():
            firsts[attribute(each, "numId"), level] = small_number(overrides.get(level), first)
    return firsts
