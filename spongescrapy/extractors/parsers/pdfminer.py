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
from spongescrapy.extractors.parsers.typesetting import GlyphRun, line_text, lines_of, script_shift
from spongescrapy.extractors.parsers.wire import DocumentError, ParseRequest

_OVERPRINT = 0.08
"""In ems. The same letter drawn again so near is a way to make it bold."""
_NO_WIDTH = 0.03
"""In ems. Browsers print a soft hyphen as a space with no width."""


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
        self._drawn: dict[tuple[int, str, int], list[GlyphRun]] = {}
        self._runs: dict[LTChar, GlyphRun] = {}
        self._base: LTChar | None = None
        self._right = 0.0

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
        text = glyph.get_text().replace("\0", "")
        run = GlyphRun("", text, glyph.x0, glyph.x1, _baseline(glyph), glyph.size or 1, angle)
        if not self._is_overprint(run):
            self._runs[glyph] = run
            self._keep_in_line(glyph, run)
            container.add(glyph)
        return advance

    def handle_undefined_char(self, font: PDFFont, cid: int) -> str:
        return chr(cid) if 32 <= cid < 127 and not font.is_multibyte() else pdf.unnamed_glyph(cid)

    def paragraphs(self) -> Iterator[str]:
        yield from self._paragraphs(self.get_result())
        for container in self._turned.values():
            container.analyze(LAParams())
            yield from self._paragraphs(container)

    def _is_overprint(self, run: GlyphRun) -> bool:
        near, column = min(_OVERPRINT * run.size, (run.right - run.left) / 2), int(run.left // 4)
        for each in (column - 1, column, column + 1):
            for twin in self._drawn.get((run.angle, run.text, each), ()):
                if abs(twin.left - run.left) < near and abs(twin.baseline - run.baseline) < near:
                    return True
        self._drawn.setdefault((run.angle, run.text, column), []).append(run)
        return False

    def _keep_in_line(self, glyph: LTChar, run: GlyphRun) -> None:
        """Gives an exponent or an index the height of its base, or the layout may make a paragraph of it."""
        base = self._base
        is_near = base is not None and run.size < 0.9 * base.size and base.x0 < run.left < self._right + base.size / 2
        if base is not None and is_near and script_shift(run, self._runs[base]):
            glyph.set_bbox((glyph.x0, base.y0, glyph.x1, base.y1))
        else:
            self._base = glyph
        self._right = run.right

    def _paragraphs(self, container: Iterable[Any]) -> Iterator[str]:
        for item in container:
            if isinstance(item, LTTextBox):
                yield "\n".join(map(line_text, lines_of(run for line in item for run in self._runs_of(line))))
            elif isinstance(item, LTFigure):
                yield from self._paragraphs(item)

    def _runs_of(self, line: Iterable[Any]) -> Iterator[GlyphRun]:
        before, right = "\n", 0.0
        for glyph in line:
            if (run := self._runs.get(glyph)) is None or not run.text.strip():
                before = before or " "
                continue
            if before == " " and run.right > run.left and abs(run.left - right) < _NO_WIDTH * run.size:
                before = ""
            yield run._replace(before=before)
            before, right = "", run.right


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
