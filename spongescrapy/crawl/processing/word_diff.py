"""Finds the edits between two texts word by word, or between two lists, in time that grows as their length does."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from spongescrapy.crawl.processing.words import UNSPACED

_WINDOW = 2000
"""How many items of each side are compared at once."""
_PUNCTUATION = r"!-/:-@\[-`{-~¡-¿\u060c\u061b\u061f\u0964\u2010-\u2bff\u3001-\u303f\uff01-\uff0f\uff1a-\uff20"


class Edit(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int

    @property
    def size(self) -> int:
        return max(self.end - self.start, self.new_end - self.new_start)

    def through(self, later: "Edit") -> "Edit":
        return Edit(self.start, later.end, self.new_start, later.new_end)


def list_edits(old: Sequence[str], new: Sequence[str]) -> Iterator[Edit]:
    start = new_start = 0
    for end, new_end in _matches(old, new):
        if end > start or new_end > new_start:
            yield Edit(start, end, new_start, new_end)
        start, new_start = end + 1, new_end + 1
    if start < len(old) or new_start < len(new):
        yield Edit(start, len(old), new_start, len(new))


def word_edits(old: str, new: str) -> list[Edit]:
    """In characters. Where a script puts no spaces between words, each character counts as one."""
    edits: list[Edit] = []
    for edit in _between_common_words(old, new):
        # A word or two that a rewritten passage has kept by chance would only chop it up.
        while edits and edit.start - edits[-1].end <= min(edit.size, edits[-1].size, 24) // 2:
            edit = edits.pop().through(edit)
        edits.append(edit)
    return edits


def common_start(old: str, new: str) -> int:
    """How many characters both begin with."""
    return bisect_left(range(1, min(len(old), len(new)) + 1), True, key=lambda size: old[:size] != new[:size])


@cache
def _word() -> re.Pattern[str]:
    """Built when first needed, since that would slow the start of every crawl."""
    marks = "".join(
        chr(code) for code in (*range(0xE00, 0x1800), 0x3099, 0x309A) if unicodedata.category(chr(code))[0] == "M"
    )
    spaced = rf"[^\s{UNSPACED}{_PUNCTUATION}]++|(?<=\d)[.,:](?=\d)|(?<=\w)['’](?=[a-z])"
    return re.compile(rf"(?:{spaced})++|\S[{marks}]*+")


def _between_common_words(old: str, new: str) -> Iterator[Edit]:
    before, after = list(_word().finditer(old)), list(_word().finditer(new))
    pairs = _matches([word[0] for word in before], [word[0] for word in after])
    common = [(*before[at].span(), *after[new_at].span()) for at, new_at in pairs]
    start = new_start = 0
    for end, following, new_end, new_following in (*common, (len(old), 0, len(new), 0)):
        lost, gained = old[start:end], new[new_start:new_end]
        if lost != gained:
            lead = int(lost[:1] == gained[:1] and lost[:1].isspace())
            tail = int(lost[lead:][-1:] == gained[lead:][-1:] and lost[lead:][-1:].isspace())
            yield Edit(start + lead, end - tail, new_start + lead, new_end - tail)
        start, new_start = following, new_following


def _matches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The positions of a common subsequence, which is a longest one if both sides fit in a window."""
    shared = set(old).intersection(new)
    places, new_places = ([at for at, item in enumerate(side) if item in shared] for side in (old, new))
    one, other = [old[at] for at in places], [new[at] for at in new_places]
    at = new_at = 0
    while at < len(one) and new_at < len(other):
        if one[at] == other[new_at]:
            yield places[at], new_places[new_at]
            at, new_at = at + 1, new_at + 1
            continue
        pairs = _longest_common(one[at : at + _WINDOW], other[new_at : new_at + _WINDOW])
        if max(len(one) - at, len(other) - new_at) > _WINDOW:  # What follows the window may change its far half.
            pairs = pairs[: bisect_left(pairs, _WINDOW // 2, key=max) + 1]
        yield from ((places[at + step], new_places[new_at + new_step]) for step, new_step in pairs)
        step, new_step = pairs[-1] if pairs else (_WINDOW, _WINDOW)
        at, new_at = at + step + 1, new_at + new_step + 1


def _longest_common(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The bit-parallel method, whose cost, unlike difflib's, does not depend on how often items repeat.

    It runs from the ends, so that the pairs are then read from the starts, and each is the earliest that will do.
    """
    masks: dict[str, int] = {}
    for bit, item in enumerate(reversed(old)):
        masks[item] = masks.get(item, 0) | 1 << bit
    rows = [everything := (1 << len(old)) - 1]
    for item in reversed(new):
        found = rows[-1] & masks.get(item, 0)
        rows.append((rows[-1] + found | rows[-1] - found) & everything)
    pairs = []
    at = new_at = 0
    while at < len(old) and new_at < len(new):
        if old[at] == new[new_at]:
            pairs.append((at, new_at))
            at, new_at = at + 1, new_at + 1
        elif rows[len(new) - new_at] >> (len(old) - at - 1) & 1:  # The rest has as much in common without this item.
            at += 1
        else:
            new_at += 1
    return pairs
