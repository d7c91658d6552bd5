"""Compares the words of two versions of a page, of which the older is known only by a sample."""

import re
import zlib
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import unquote

from spongescrapy.frontier.history import Comparison, Version
from spongescrapy.web.media import is_html

STRETCHES = 10
STRETCH_BYTES = 48
MAX_PAIRS = 128
MAX_WALL_BYTES = 500_000
"""A page with more text is no wall."""
MAX_TITLE = 200

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words, so each character counts as one.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_LETTER = rf"[^\W{UNSPACED}]"
_WORD = re.compile(rf"[{UNSPACED}]|{_LETTER}++(?:[-/:.%=?&#@+]++{_LETTER}++)*+")
_VARYING = re.compile(r"[\d/]|.{25}")
_NOT_TEXT = frozenset({"id", "type", "url", "extractor", "digest", "via", "content_type", "links", "assets", "title"})


def words_of(text: str | None) -> list[str]:
    return _WORD.findall(text.lower()) if text else []


def is_plain(word: str) -> bool:
    """It is no number, time, address or token, which may differ on each copy of a wall."""
    return not _VARYING.search(word)


def sample_of(text: bytes) -> str:
    """A short text whole, or else a line for each of a few stretches that are spread evenly over it."""
    if len(text) <= STRETCHES * STRETCH_BYTES:
        return text.replace(b"\n", b" ").decode(errors="ignore")
    last = len(text) - STRETCH_BYTES
    starts = (last * number // (STRETCHES - 1) for number in range(STRETCHES))
    return b"\n".join([text[at : at + STRETCH_BYTES].replace(b"\n", b" ") for at in starts]).decode(errors="ignore")


def whole_text_of(version: Version) -> str | None:
    """The text of an HTML page that is so short that its sample holds all of it."""
    return version.sample if is_html(version.media_type) and "\n" not in (version.sample or "") else None


def text_in_records(version: Version) -> bytes:
    """Stands in for the text of a binary document, and of a version that was stored with no sample."""
    fields = (value for record in version.records[:50] for name, value in record.items() if name not in _NOT_TEXT)
    return " ".join(text for value in fields for text in _strings(value)).encode(errors="ignore")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def title_of(version: Version) -> str | None:
    if version.sample is not None:
        return version.title
    title = next((record["title"] for record in version.records if isinstance(record.get("title"), str)), None)
    return title and title[:MAX_TITLE]


def lost_title(old: str | None, new: str | None) -> bool:
    """A title that only gained words, or changed a number, is still the same page's."""
    return old != new and any(map(is_plain, set(words_of(old)).difference(words_of(new))))


def sampled_words(version: Version) -> set[str]:
    sample = sample_of(text_in_records(version)) if version.sample is None else version.sample
    lines = sample.split("\n")
    # A stretch begins and ends in the middle of a word.
    return {
        word for at, line in enumerate(lines) for word in words_of(line)[at > 0 : -1 if at < len(lines) - 1 else None]
    }


def compare(url: str, old: Version, new: Version, text: bytes) -> Comparison | None:
    """`text` is the new version's. None if the page has lost nothing but numbers, and so is no wall."""
    if len(text) > MAX_WALL_BYTES:
        return None
    shown = text.decode(errors="ignore")
    same_type = old.media_type == new.media_type
    if old.sample and same_type and old.title == new.title and all(line in shown for line in old.sample.split("\n")):
        return None
    words = words_of(shown.replace(unquote(url), " "))
    before, after = sampled_words(old), set(words)
    if old.sample is None:
        after.update(words_of(text_in_records(new).decode()))
    before.update(words_of(title_of(old)))
    if 2 * new.text_size >= old.text_size:  # A paywall keeps the title, and little else.
        after.update(words_of(new.title))
    lost, kept = before - after, before & after
    loss = len(lost) / len(before) if same_type and before else float(not same_type)
    if not old.sample:  # The records may hold no more than a title.
        lost_links = len(set(old.links).difference(new.links)) / max(len(old.links), 1)
        loss = max(loss, lost_links, 1 - new.text_size / max(old.text_size, 1))
    if not any(map(is_plain, lost)) and same_type and (old.sample or loss < 0.5):
        return None
    echoes = _echoes(url, new.title if new.title == title_of(old) else None)
    pairs = _pairs(words, echoes) or _pairs(words_of(new.title), set()) or [zlib.crc32(new.content_digest.encode())]
    return {"lost": sorted(lost), "kept": sorted(kept), "loss": round(loss, 3), "pairs": pairs}


def _echoes(url: str, title: str | None) -> set[str]:
    """What a wall may repeat of the page that it hides: parts of its URL, and word pairs of the URL and the title."""
    address = unquote(url).lower()
    echoes = {part for part in re.split(r"[/?&=]", address) if not part.isalpha()}
    for words in (words_of(re.sub(r"[\W_]", " ", address)), words_of(title)):
        echoes.update(map(" ".join, pairwise(filter(is_plain, words))))
    return echoes


def _pairs(words: list[str], echoes: set[str]) -> list[int]:
    """The least hashes of each two words in a row, with no varying word and no echo."""
    steady = set(filter(is_plain, set(words) - echoes))
    pairs = set(map(" ".join, pairwise(["", *filter(steady.__contains__, words)]))) - echoes
    return sorted({zlib.crc32(pair.encode()) for pair in pairs})[:MAX_PAIRS]
