"""Gives a word one spelling, so that a search finds it however it was typeset."""

import re
import unicodedata
from bisect import bisect_right
from functools import lru_cache

# Not all of NFKC, which would turn 10² into 102.
_VARIANTS = re.compile("[\u0132\u0133\u017f\u01c4-\u01cc\u2026\u2f00-\u2fd5\ufb00-\ufdff\ufe70-\ufefc\uff01-\uffee]")
_INVISIBLE = re.compile("[\xad\u034f\u061c\u0640\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_TYPED = str.maketrans("‐‑‘’ʼ“”", "--'''\"\"")
_JOINING_LETTERS = re.compile("[\u1160-\u11ff\uff9e\uff9f]")
"""The vowels and finals of Hangul, and the voicing marks of narrow kana."""


def fold(text: str) -> str:
    text = _VARIANTS.sub(lambda variant: unicodedata.normalize("NFKC", variant[0]), text)
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).translate(_TYPED)


class FoldedText:
    """A folded `text`, and the way back to places in the original."""

    def __init__(self, original: str) -> None:
        self._starts, self._resized = [0], [(0, 0, 0)]
        """For each piece whose length changed: its start, and its end with its span in the original."""
        self._shift = 0
        characters = set() if original.isascii() else set(original)
        joining = re.escape("".join(sorted(filter(_joins, characters))))
        odd = re.escape("".join(sorted(each for each in characters if _fold_piece(each) != each)))
        pieces = "|".join(filter(None, (joining and f".?[{joining}]{{1,30}}", odd and f"[{odd}]")))
        self.text = re.sub(pieces, self._replace, original, flags=re.DOTALL) if pieces else original

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        """Widened to whole pieces, as when a match begins inside a ligature."""
        return self._span_of(start)[0], self._span_of(end - 1)[1]

    def _span_of(self, place: int) -> tuple[int, int]:
        end, original_start, original_end = self._resized[bisect_right(self._starts, place) - 1]
        if place < end:
            return original_start, original_end
        return original_end + place - end, original_end + place - end + 1

    def _replace(self, piece: re.Match[str]) -> str:
        folded = _fold_piece(piece[0])
        if len(folded) != len(piece[0]):
            start = piece.start() + self._shift
            self._starts.append(start)
            self._resized.append((start + len(folded), *piece.span()))
            self._shift += len(folded) - len(piece[0])
        return folded


_fold_piece = lru_cache(maxsize=16_384)(fold)


def _joins(character: str) -> bool:
    return unicodedata.category(character)[0] == "M" or _JOINING_LETTERS.match(character) is not None
