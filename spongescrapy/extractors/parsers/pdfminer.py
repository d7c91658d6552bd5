"""The text of a PDF, by pdfminer."""

import io
import math
from collections.abc import Iterable, Iterator
from typing import Any

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LAParams, LTChar, LTFigure, LTLayoutContainer, LTTextBox
from pdfminer.pdfdocument import PDFDocument, PDFEncryptionError
from pdfminer.pdffont import PDFFont
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.pdfparser import PDFParser
from pdfminer.pdftypes import resolve1
from pdfminer.psexceptions import PSException
from pdfminer.utils import Matrix, decode_text, mult_matrix

from spongescrapy.extractors.parsers import pdf
from spongescrapy.extractors.parsers.typesetting import GlyphRun, line_text, lines_of
from spongescrapy.extractors.parsers.wire import DocumentError, ParseRequest

_OVERPRINT = 0.08
"""In ems. The same letter drawn again so near is a way to make it bold."""


def parse(body: bytes, order: ParseRequest) -> dict[str, Any]:
    resources, pages = PDFResourceManager(), []
    try:
        document = PDFDocument(PDFParser(io.BytesIO(pdf.from_header(body))))
        for page in PDFPage.create_pages(document):
            device = _UprightDevice(resources)
            PDFPageInterpreter(resources, device).process_page(page)
            pages.append("\n\n".join(device.paragraphs()))
    except PDFEncryptionError:
        raise DocumentError(pdf.ENCRYPTED) from None
    except PSException as error:
        raise pdf.damaged(str(error)[:200] or type(error).__name__) from None
    return pdf.contents(_title(document), pages)


class _UprightDevice(PDFPageAggregator):
    """pdfminer lays out level text only. So the glyphs of each other direction are turned, and laid out apart."""

    def __init__(self, resources: PDFResourceManager) -> None:
        super().__init__(resources, laparams=LAParams(all_texts=True))
        self._turned: dict[int, LTLayoutContainer] = {}
        self._drawn: dict[tuple[int, str, int], list[LTChar]] = {}

    def render_char(self, matrix: Matrix, *args: Any, **keywords: Any) -> float:
        container = self.cur_item
        if angle := round(math.degrees(math.atan2(matrix[1], matrix[0]))) % 360:
            cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
            matrix = mult_matrix(matrix, (cos, -sin, sin, cos, 0, 0))
            container = self._turned.setdefault(angle, LTLayoutContainer((-5000, -5000, 5000, 5000)))
        current, self.cur_item = self.cur_item, LTLayoutContainer((0, 0, 0, 0))
        advance = super().render_char(matrix, *args, **keywords)
        (glyph,), self.cur_item = self.cur_item, current
        assert isinstance(glyph, LTChar)
        if not self._is_overprint(glyph, angle):
            container.add(glyph)
        return advance

    def handle_undefined_char(self, font: PDFFont, cid: int) -> str:
        return chr(cid) if 32 <= cid < 127 and not font.is_multibyte() else pdf.unnamed_glyph(cid)

    def paragraphs(self) -> Iterator[str]:
        yield from _paragraphs(self.get_result())
        for container in self._turned.values():
            container.analyze(LAParams())
            yield from _paragraphs(container)

    def _is_overprint(self, glyph: LTChar, angle: int) -> bool:
        near, text, column = min(_OVERPRINT * glyph.size, glyph.width / 2), glyph.get_text(), int(glyph.x0 // 4)
        for each in (column - 1, column, column + 1):
            for twin in self._drawn.get((angle, text, each), ()):
                if abs(twin.x0 - glyph.x0) < near and abs(twin.y0 - glyph.y0) < near:
                    return True
        self._drawn.setdefault((angle, text, column), []).append(glyph)
        return False


def _paragraphs(container: Iterable[Any]) -> Iterator[str]:
    for item in container:
        if isinstance(item, LTTextBox):
            yield "\n".join(map(line_text, lines_of(_runs(item))))
        elif isinstance(item, LTFigure):
            yield from _paragraphs(item)


def _runs(box: Iterable[Any]) -> Iterator[GlyphRun]:
    for line in box:
        before = "\n"
        for glyph in line:
            if not (text := glyph.get_text().replace("\0", "")).strip():
                before = before or (text and " ")
                continue
            yield GlyphRun(before, text, glyph.x0, glyph.x1, _baseline(glyph), glyph.size or 1)
            before = ""


def _baseline(glyph: LTChar) -> float:
    """The matrix leaves out a rise, which shows only in the box. That reaches a fifth of an em below the baseline."""
    by_box = glyph.y0 + glyph.size / 5
    return (
        by_box
        if abs(by_box - glyph.matrix[5]) > glyph.size / 4 and glyph.y0 > glyph.matrix[5] - glyph.size / 20
        else glyph.matrix[5]
    )


def _title(document: PDFDocument) -> str:
    for info in document.info:
        if isinstance(title := resolve1(info.get("Title")), bytes):
            return title[3:].decode(errors="replace") if title.startswith(b"\xef\xbb\xbf") else decode_text(title)
    return ""
