"""The text of a PDF, by PDFium."""

import ctypes
import math
import re
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise, repeat
from typing import Any

import pypdfium2
from pypdfium2 import raw

from spongescrapy.extractors.parsers import pdf
from spongescrapy.extractors.parsers.typesetting import RIGHT_TO_LEFT, WORD_GAP, GlyphRun, page_text
from spongescrapy.extractors.parsers.wire import DocumentError, ParseRequest

_LINE_END_HYPHENS = "\x02\ufffe"
_CONTROL = re.compile(r"[\0\x01\x03-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_NO_WORD_GAPS = "\u2e80"
"""From here on are the scripts of East Asia, whose lines are justified by spreading the letters."""
_BOXES = (raw.FS_RECTF * 4096)()
_BOX_POINTERS = [ctypes.byref(box) for box in _BOXES]


def _unchecked(function: Any) -> Any:
    """For what is called for every glyph. With no argument types to check, a call costs a third."""
    bare: Any = ctypes.cast(function, ctypes.PYFUNCTYPE(function.restype))
    bare.argtypes = None
    return bare


_store_box = _unchecked(raw.FPDFText_GetLooseCharBox)
_store_matrix = _unchecked(raw.FPDFText_GetMatrix)
_store_origin = _unchecked(raw.FPDFText_GetCharOrigin)
_font_size = _unchecked(raw.FPDFText_GetFontSize)


def parse(body: bytes, order: ParseRequest) -> dict[str, Any]:
    try:
        with closing(pypdfium2.PdfDocument(pdf.from_header(body))) as document:
            # PDFium would make do with the pages that are there.
            if b"%%EOF" not in body[-4096:] and not raw.FPDF_DocumentHasValidCrossReferenceTable(document):
                raise pdf.damaged("its end is missing")
            pages = []
            for page in document:
                with closing(page), closing(page.get_textpage()) as text_page:
                    pages.append(page_text(_TextPage(text_page.raw).runs()))
            return pdf.contents(_title(document), pages)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise DocumentError(pdf.ENCRYPTED) from None
        raise pdf.damaged(str(error).rstrip(".")) from None


def _title(document: Any) -> str:
    try:
        return str(document.get_metadata_value("Title"))
    except UnicodeDecodeError:
        return ""


class _TextPage:
    """PDFium's own text runs exponents into their numbers and misses some spaces, so each glyph's place is read too."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._text = text = self._characters()
        self._places = places = [at for at, character in enumerate(text) if not character.isspace()]
        self._page = page = ctypes.byref(handle.contents)
        sides: list[float] = []
        for start in range(0, len(places), len(_BOXES)):
            batch = places[start : start + len(_BOXES)]
            deque(map(_store_box, repeat(page), batch, _BOX_POINTERS), 0)
            sides += memoryview(_BOXES).cast("B").cast("f")[: 4 * len(batch)].tolist()
        self._lefts, self._tops, self._rights, self._bottoms = (sides[side::4] for side in range(4))
        self._matrix = raw.FS_MATRIX()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._to_matrix, self._to_x, self._to_y = map(ctypes.byref, (self._matrix, self._x, self._y))

    def runs(self) -> Iterator[GlyphRun]:
        text, places = self._text, self._places
        last = None
        for start, run in self._placed_runs():
            if last is not None and not run.before:
                if text[places[start] - 1] in _LINE_END_HYPHENS:
                    run = run._replace(before="\n")
                elif self._lacks_space(last, run, start):
                    run = run._replace(before=" ")
            yield (last := run)

    def _placed_runs(self) -> Iterator[tuple[int, GlyphRun]]:
        for start, end in pairwise([0, *self._run_starts(), len(self._places)] if self._places else []):
            if not (run := self._run(start, end)).angle or end == start + 1:
                yield start, run
            else:  # Turned glyphs that seem to follow one another need not.
                yield from ((at, self._run(at, at + 1)) for at in range(start, end))

    def _characters(self) -> str:
        """One for each of PDFium's indexes."""
        count = max(raw.FPDFText_CountChars(self._handle), 0)
        units = (ctypes.c_ushort * (2 * count + 1))()
        written = raw.FPDFText_GetText(self._handle, 0, count, units) if count else 0
        text = bytes(units)[: 2 * max(written - 1, 0)].decode("utf-16-le", "surrogatepass")
        if len(text) != count:
            text = "".join(chr(min(raw.FPDFText_GetUnicode(self._handle, at), 0x10FFFF)) for at in range(count))
        return _CONTROL.sub(lambda control: pdf.unnamed_glyph(ord(control[0])), text)

    def _run_starts(self) -> list[int]:
        """The glyphs that do not simply follow the one before."""
        places, lefts, rights, bottoms = self._places, self._lefts, self._rights, self._bottoms
        if RIGHT_TO_LEFT.search(self._text):  # The characters of a ligature have one box, and stay together.
            return [at for at in range(1, len(places)) if (lefts[at], bottoms[at]) != (lefts[at - 1], bottoms[at - 1])]
        pairs = zip(range(1, len(places)), lefts[1:], rights, bottoms[1:], bottoms, self._tops, strict=False)
        return [
            at
            for at, left, right, bottom, last_bottom, top in pairs
            if bottom != last_bottom
            or (
                not -0.2 < (gap := (left - right) / (top - bottom or 1)) < 0.1
                and (places[at] - places[at - 1] != 2 if gap > 0 else left != lefts[at - 1])
            )
        ]

    def _run(self, start: int, end: int) -> GlyphRun:
        first, last, matrix = self._places[start], self._places[end - 1], self._matrix
        between = self._text[self._places[start - 1] + 1 : first] if start else ""
        text = self._text[first : last + 1].replace("\ufffe", "-").replace("\x02", "-").replace("\r\n", " ")
        _store_matrix(self._page, first, self._to_matrix)
        _store_origin(self._page, first, self._to_x, self._to_y)
        size = _font_size(self._page, first)
        left, right, baseline, angle = self._lefts[start], self._rights[end - 1], self._y.value, 0
        if matrix.b or matrix.a * size < 0:
            turn = math.atan2(matrix.b * size, matrix.a * size)
            cos, sin, x, y = math.cos(turn), math.sin(turn), self._x.value, self._y.value
            xs, ys = (self._lefts[end - 1], right), (self._bottoms[end - 1], self._tops[end - 1])
            left, baseline, angle = x * cos + y * sin, y * cos - x * sin, round(math.degrees(turn) / 15) % 24
            right = max(each * cos for each in xs) + max(each * sin for each in ys)
        size = abs(size) * math.hypot(matrix.c, matrix.d)
        # A bitmap font has a scale of its own, which only its glyphs show.
        if size < (height := self._tops[start] - self._bottoms[start]) / 4 and not angle:
            size = 1.4 * height
        return GlyphRun("\n" if "\n" in between else between and " ", text, left, right, baseline, size or 1, angle)

    def _lacks_space(self, last: GlyphRun, run: GlyphRun, at: int) -> bool:
        """Ghostscript and others part some words by the spacing of letters, which PDFium takes for no space."""
        gap = (run.left - last.right) / run.size
        if gap < WORD_GAP or gap > 1 or run.angle or max(last.text[-1], run.text[0]) >= _NO_WORD_GAPS:
            return gap > 1
        places, start, end = self._places, at - 1, at + 1
        while start > max(at - 6, 0) and places[start - 1] + 1 == places[start]:
            start -= 1
        while end < min(at + 6, len(places)) and places[end - 1] + 1 == places[end]:
            end += 1
        gaps = [self._lefts[each] - self._rights[each - 1] for each in range(start + 1, end)]
        is_letter_spaced = 3 * sum(each > gap * run.size / 2 for each in gaps) > 2 * len(gaps)
        return not is_letter_spaced
