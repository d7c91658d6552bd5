"""The words in an element's names and in a block's text, and their learned weights."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from spongescrapy.extractors.conversion.content.layout import Box

_NAME_WORDS = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])").findall
_TEXT_WORDS = re.compile(r"[^\W\d_]+|[0-9]+|[$€£©%|?…→»@]|\.\.\.").findall
_DIGITS = str.maketrans("123456789", "000000000")
_OPENING = 160


def name_words(names: str) -> set[str]:
    """`post-footer` and `postFooter` both give `post` and `footer`."""
    return {word.lower() for word in _NAME_WORDS(names)}


def text_words(text: str) -> set[str]:
    """Those of its opening, with each digit as 0."""
    return set(_TEXT_WORDS(text[:_OPENING].lower().translate(_DIGITS)))


def names_of(box: Box) -> str:
    return f"{box.tag} {box.classes} {box.names}"


class Vocabulary:
    """Scores names and texts. Above 0 speaks for content, and a word that it does not know counts for nothing."""

    def __init__(self, names: Mapping[str, float], words: Mapping[str, float]) -> None:
        self._names, self._words = names, words
        self.of_names = lru_cache(maxsize=4096)(self._of_names)

    def _of_names(self, names: str) -> float:
        return sum(_weights(name_words(names), self._names))

    def of_text(self, text: str) -> float:
        words = text_words(text)
        return float(sum(_weights(words, self._words)) / (len(words) or 1) ** 0.5)


def _weights(words: set[str], weights: Mapping[str, float]) -> Iterator[float]:
    # Sorted, since a set's order differs between processes, and the last digits of a sum differ with it.
    return map(weights.__getitem__, sorted(words & weights.keys()))
