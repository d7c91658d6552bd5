"""A PowerPoint file as simple HTML: each slide's title, text, tables and notes, in the order of the show."""

from html import escape

from spongescrapy.extractors.parsers.equations import EQUATIONS, equation_text
from spongescrapy.extractors.parsers.notation import shifted, symbol_text
from spongescrapy.extractors.parsers.outline import Outline, small_number, table_html
from spongescrapy.extractors.parsers.package import Element, Package, attribute, name_of

_TITLES = ("title", "ctrTitle")
_ON_EVERY_SLIDE = ("dt", "ftr", "hdr", "sldNum")


def html_of(package: Package, main: str) -> str:
    relations, outline = package.relations(main), Outline()
    listed = (relations.get(attribute(slide, "id") or "") for slide in package.root(main).iterfind("{*}sldIdLst/*"))
    for slide in [each.target for each in listed if each] or package.numbered("ppt/slides/slide"):
        _add_slide(package.root(slide), outline, bullets=True)
        _add_slide(package.root(package.related(slide, "notesSlide")), outline, bullets=False)
    return outline.html()


def _add_slide(slide: Element, outline: Outline, *, bullets: bool) -> None:
    for twin in list(slide.iter("{*}Fallback")):
        twin.clear()
    for shape in sorted(slide.iter("{*}sp", "{*}tbl"), key=lambda shape: _purpose(shape) not in _TITLES):
        purpose = _purpose(shape)
        if name_of(shape) == "tbl":
            rows = [[(_lines(cell), "1") for cell in row.iterfind("{*}tc")] for row in shape.iterfind("{*}tr")]
            outline.add_block(table_html(rows))
        elif purpose in _TITLES:
            outline.add_block(f"<h2>{_lines(shape)}</h2>")
        elif purpose not in _ON_EVERY_SLIDE:
            _add_text(shape, outline, bullets=bullets and purpose in ("body", "obj"))


def _add_text(shape: Element, outline: Outline, *, bullets: bool) -> None:
    starts: dict[int, str | None] = {}
    for paragraph in shape.iter("{*}p"):
        marks = {name_of(mark) for mark in paragraph.iterfind("{*}pPr/*")}
        if "buNone" not in marks and (bullets or marks & {"buChar", "buAutoNum"}):
            level = min(small_number(attribute(paragraph.find("{*}pPr"), "lvl")), 8)
            # Every item of a list names the list's first number.
            start = attribute(paragraph.find("{*}pPr/{*}buAutoNum"), "startAt")
            number = small_number(start, 1) if start != starts.get(level) else None
            starts[level] = start
            outline.add_item(_words(paragraph), level, ordered="buAutoNum" in marks, number=number)
        else:
            outline.add_block(f"<p>{_words(paragraph)}</p>")


def _purpose(shape: Element) -> str | None:
    placeholder = shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
    return None if placeholder is None else str(placeholder.get("type", "obj"))


def _lines(shape: Element) -> str:
    return "<br>".join(map(_words, shape.iter("{*}p")))


def _words(parent: Element) -> str:
    parts = []
    for child in parent:
        if (name := name_of(child)) == "t":
            parts.append(_run_text(parent, child.text or ""))
        elif name in EQUATIONS:
            parts.append(escape(equation_text(child)))
        else:
            parts.append("<br>" if name == "br" else _words(child))
    return "".join(parts)


def _run_text(run: Element, text: str) -> str:
    if attribute(run.find("{*}rPr/{*}latin"), "typeface") == "Symbol":
        text = symbol_text(text)
    elif attribute(run.find("{*}rPr/{*}sym"), "typeface") == "Symbol":
        text = "".join(symbol_text(each) if "\uf000" < each < "\uf100" else each for each in text)
    shift = (attribute(run.find("{*}rPr"), "baseline") or "").strip("0%")
    return shifted(escape(text), shift and ("subscript" if shift.startswith("-") else "superscript"))
