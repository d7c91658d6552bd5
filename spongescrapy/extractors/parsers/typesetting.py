"""Makes lines and paragraphs of the glyphs on a PDF's page, by where they stand."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

from spongescrapy.extractors.parsers.notation import digits_meet, script_text

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
WORD_GAP = 0.15
"""In ems, as are all shares here. A narrower gap is kerning."""

_SCRIPT_SHIFT = 0.12
_LINE_SHIFT = 0.8
_MAX_SORTED = 400
_ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", strict=True)
)
_MIRRORED = str.maketrans("()[]{}", ")(][}{")
_CLOSES_FIRST = re.compile(r"[^(\[{]*?[)\]}].*[(\[{]")
_KEEPS_DIRECTION = re.compile(r"L(?:[LDSN]*[LD])?|S?D+(?:SD+)*S?")
_DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "D", "AN": "D", "ES": "S", "ET": "S", "CS": "S"}


class GlyphRun(NamedTuple):
    """Glyphs in a row, of one size. Places are in points, with the page turned so that the glyphs stand upright."""

    before: str
    """What parts it from the run before: nothing, a space or a line break."""
    text: str
    left: float
    right: float
    baseline: float
    size: float
    angle: int = 0


class _Block(NamedTuple):
    text: str
    left: float
    right: float
    bottom: float
    top: float
    angle: int


def page_text(runs: Iterable[GlyphRun]) -> str:
    """Paragraphs in the order of drawing, except that none comes after one that stands below it."""
    lines: list[list[GlyphRun]] = []
    for angle, group in groupby(runs, lambda run: run.angle):
        lines += (_turned_lines if angle else lines_of)(group)
    blocks = list(_blocks(lines))
    ordered: list[_Block] = []
    for block in blocks:
        below = (at for at, other in enumerate(ordered) if _is_above(block, other))
        ordered.insert(next(below, len(ordered)) if len(blocks) <= _MAX_SORTED else len(ordered), block)
    return "\n\n".join(block.text for block in ordered)


def lines_of(runs: Iterable[GlyphRun]) -> list[list[GlyphRun]]:
    """A line break before or after an exponent or an index is none."""
    lines: list[list[GlyphRun]] = []
    for run in runs:
        if not lines or (run.before == "\n" and not _goes_on(lines[-1], run)):
            lines.append([])
        lines[-1].append(run)
    return lines


def _turned_lines(runs: Iterable[GlyphRun]) -> list[list[GlyphRun]]:
    """PDFium sorts the pieces of a line as if it were level, so those of turned text are put together again."""
    pieces: list[list[GlyphRun]] = []
    for run in runs:
        if not pieces or not _adjoins(pieces[-1][-1], run):
            pieces.append([])
        pieces[-1].append(run._replace(before=run.before and " "))
    if len(pieces) > _MAX_SORTED:
        return pieces
    joined: dict[int, list[GlyphRun]] = {}
    for place, piece in sorted(enumerate(pieces), key=lambda each: each[1][0].left):
        if (line := next((line for line in joined.values() if _adjoins(line[-1], piece[0])), None)) is None:
            joined[place] = piece
        else:
            line += [piece[0]._replace(before="\n"), *piece[1:]]
    lines: list[list[GlyphRun]] = []
    for _, aligned in groupby((joined[place] for place in sorted(joined)), lambda line: round(line[0].left)):
        lines += sorted(aligned, key=lambda line: -line[0].baseline)
    return lines


def _adjoins(last: GlyphRun, run: GlyphRun) -> bool:
    size = max(last.size, run.size)
    is_next = last.left <= run.left < last.right + 1.5 * size
    return is_next and abs(run.baseline - last.baseline) < _LINE_SHIFT * size


def line_text(line: list[GlyphRun]) -> str:
    if len(line) == 1:
        return line[0].text
    if any(RIGHT_TO_LEFT.search(run.text) for run in line):
        return _logical_order(line)
    line = _with_accents(line)
    text, base, at = line[0].text, line[0], 1
    while at < len(line):
        run, last = line[at], line[at - 1]
        gap = run.left - last.right
        space = " " if run.before == " " or (run.before and gap > WORD_GAP * run.size) else ""
        # In the same size and a little way off, it is rather the next cell of a table.
        reach = base.size * (0.5 if run.size < 0.9 * base.size else WORD_GAP)
        if not (shift := script_shift(run, base)) or gap > reach or base is not last:
            # Digits that overlap or do not share a baseline, as after a footnote's mark, are two numbers.
            is_offset = abs(run.baseline - last.baseline) > _SCRIPT_SHIFT * run.size or gap < -run.size / 2
            is_apart = is_offset and digits_meet(text, run.text)
            text += (" " if is_apart else space) + run.text
            base, at = run, at + 1
            continue
        end = next((to for to in range(at + 1, len(line)) if not script_shift(line[to], base)), len(line))
        scripts = [list(group) for _, group in groupby(line[at:end], partial(script_shift, base=base))]
        if len(scripts) == 2 and shift > 0 and not text[-1].isalpha() and _is_fraction(*scripts):
            text += f" {scripts[0][0].text}/{scripts[1][0].text}"
        else:
            text += " " if gap > 2 * WORD_GAP * base.size else ""
            for script in scripts:
                text += script_text(text, line_text(script), raised=script_shift(script[0], base) > 0)
        at = end
    return text


def script_shift(run: GlyphRun, base: GlyphRun) -> int:
    """1 for an exponent of `base`, -1 for an index, and else 0."""
    rise = run.baseline - base.baseline
    least = _SCRIPT_SHIFT if run.size < 0.9 * base.size else 2 * _SCRIPT_SHIFT
    if run.size > 1.01 * base.size or not least * base.size < abs(rise) < _LINE_SHIFT * base.size:
        return 0
    return 1 if rise > 0 else -1


def _is_fraction(upper: list[GlyphRun], lower: list[GlyphRun]) -> bool:
    are_numbers = len(upper) == len(lower) == 1 and (upper[0].text + lower[0].text).isdigit()
    return are_numbers and lower[0].left < upper[0].right


def _goes_on(line: list[GlyphRun], run: GlyphRun) -> bool:
    base = max(line[:-9:-1], key=lambda each: each.size)
    size = max(base.size, run.size)
    is_level = abs(run.baseline - base.baseline) < _LINE_SHIFT * size
    return is_level and (run.left > line[-1].left - size or RIGHT_TO_LEFT.search(run.text + line[-1].text) is not None)


def _with_accents(line: list[GlyphRun]) -> list[GlyphRun]:
    """TeX draws an accent, and then its letter below it."""
    joined = line[:1]
    for run in line[1:]:
        last = joined[-1]
        if last.text[-1] in _ACCENTS and run.text[0].isalpha() and run.left < last.right - 0.1 * run.size:
            letter = unicodedata.normalize("NFC", run.text[0].replace("ı", "i") + _ACCENTS[last.text[-1]])
            joined[-1] = run._replace(before=last.before, text=last.text[:-1] + letter + run.text[1:], left=last.left)
        else:
            joined.append(run)
    return joined


def _logical_order(line: list[GlyphRun]) -> str:
    """Hebrew and Arabic are drawn from left to right, and read the other way, but for numbers and Latin words."""
    seen = sorted(line, key=lambda run: run.left + run.right)
    glyphs = [seen[0].text]
    for last, run in pairwise(seen):
        glyphs += [" ", run.text] if run.left - last.right > WORD_GAP * run.size else [run.text]
    kinds = "".join(_direction(glyph) for glyph in glyphs)
    letters = "".join(glyphs)
    if 2 * len(RIGHT_TO_LEFT.findall(letters)) < sum(map(str.isalpha, letters)):
        for quoted in re.finditer(r"R(?:[RDSN]*R)?", kinds):
            glyphs[quoted.start() : quoted.end()] = _read_backwards(glyphs[quoted.start() : quoted.end()], quoted[0])
        return "".join(glyphs)
    text = "".join(_read_backwards(glyphs, kinds))
    # Some programs name a bracket by its shape, and others by its meaning.
    return text.translate(_MIRRORED) if _CLOSES_FIRST.match(text) else text


def _read_backwards(glyphs: list[str], kinds: str) -> list[str]:
    for kept in _KEEPS_DIRECTION.finditer(kinds):
        start, end = kept.span()
        # A comma or a full stop beside a number belongs to the sentence.
        start, end = start + (glyphs[start] in ".,:"), end - (glyphs[end - 1] in ".,:")
        glyphs[start:end] = glyphs[start:end][::-1]
    return glyphs[::-1]


def _direction(glyph: str) -> str:
    kinds = {_DIRECTIONS.get(unicodedata.bidirectional(character), "N") for character in glyph}
    return next(kind for kind in "RLDSN" if kind in kinds)


def _blocks(lines: list[list[GlyphRun]]) -> Iterator[_Block]:
    """A paragraph ends where the next line is farther off than this page's lines usually are, or of another size."""
    mains = [max(line, key=lambda run: len(run.text)) if len(line) > 1 else line[0] for line in lines]
    steps = [(upper.baseline - lower.baseline) / max(upper.size, lower.size) for upper, lower in pairwise(mains)]
    usual = sorted(step for step in steps if 0.9 < step < 2.5)
    widest = 1.15 * usual[len(usual) // 4] if len(usual) > 3 else 1.6
    start = 0
    for end, main in enumerate(mains, 1):
        if end < len(mains):
            is_alike = mains[end].angle == main.angle and 0.8 < mains[end].size / main.size < 1.25
            if is_alike and 0 < steps[end - 1] <= widest:
                continue
        own = lines[start:end]
        edges = [edge for line in own for edge in (line[0].left, line[-1].right)]
        text = "\n".join(map(line_text, own))
        yield _Block(text, min(edges), max(edges), main.baseline, mains[start].baseline + main.size / 2, main.angle)
        start = end


def _is_above(block: _Block, other: _Block) -> bool:
    return (
        block.bottom > other.top
        and block.left < other.right
        and other.left < block.right
        and block.angle == other.angle
    )
