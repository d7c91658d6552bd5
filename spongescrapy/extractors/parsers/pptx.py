"""A PowerPoint file as simple HTML: each slide's title, text, tables and notes, in the order of the show."""

from html import escape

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
    for paragraph in shape.iter("{*}p"):
        marks = {name_of(mark) for mark in paragraph.iterfind("{*}pPr/*")}
        if "buNone" not in marks and (bullets or marks & {"buChar", "buAutoNum"}):
            level = min(small_number(attribute(paragraph.find("{*}pPr"), "lvl")), 8)
            outline.add_item(_words(paragraph), level, ordered="buAutoNum" in marks)
        else:
            outline.add_block(f"<p>{_words(paragraph)}</p>")


def _purpose(shape: Element) -> str | None:
    placeholder = shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
    return None if placeholder is None else str(placeholder.get("type", "obj"))


def _lines(shape: Element) -> str:
    return "<br>".join(map(_words, shape.iter("{*}p")))


def _words(paragraph: Element) -> str:
    runs = paragraph.iter("{*}t", "{*}br")
    return "".join("<br>" if name_of(run) == "br" else escape(run.text or "") for run in runs)
