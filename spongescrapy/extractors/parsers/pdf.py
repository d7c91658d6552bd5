"""What both PDF engines share: the start of the file, and the mending of words."""

import re
import unicodedata
from collections import Counter
from typing import Any

from spongescrapy.extractors.conversion.escaping import escape_lines, escape_text
from spongescrapy.extractors.parsers.wire import DocumentError
from spongescrapy.extractors.values import sound_text

UNKNOWN = "\ufffd"
"""Stands for a glyph whose font does not say which character it is."""
ENCRYPTED = "the PDF is encrypted, and needs a password"

# TeX's bitmap fonts name no characters. They have their ligatures at these codes, in the old encoding or the new.
_TEX_LIGATURES = dict(zip(range(11, 16), "ﬀﬁﬂﬃﬄ", strict=True)) | dict(zip(range(27, 32), "ﬀﬁﬂﬃﬄ", strict=True))
_MAY_BE_LIGATURE = 0xFDD0
"""The first of 32 code points that Unicode keeps for a program's own use."""
_GUESSED = re.compile("[\ufdd0-\ufdef]")
_IN_A_WORD = re.compile(r"(?<=[A-Za-z]).[a-z]|.[a-z]{2}|(?<=[a-z]{2}).|(?<=\b[Oo]).")
_UNKNOWN_ALONE = re.compile(rf"{UNKNOWN}(?<![\w{UNKNOWN}]{UNKNOWN}){UNKNOWN}*+(?!\w)")
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdcf\ufe70-\ufefc\u2f00-\u2fd5]+")
_DRAWN_SOFT_HYPHEN = re.compile(r"\xad(?:(?<![^\W\d]\xad)|(?![^\W\d]))")
_BREAK = re.compile(r"[-‐](?<=\w[-‐])(\n\n?)(?=(\w+))")
_LAST_WORD = re.compile(r"[\w-]+\Z")
_COMPOUND = re.compile(r"-(?<=\w-)(?=(\w+))")
_CONJUNCTIONS = ("and", "und", "oder")


def from_header(body: bytes) -> bytes:
    if (start := body.find(b"%PDF-", 0, 1024)) < 0:
        raise DocumentError("the document is not a PDF, though it is served as one")
    return body[start:]


def damaged(reason: str) -> DocumentError:
    return DocumentError(f"the PDF is damaged or cut short ({reason})")


def unnamed_glyph(code: int) -> str:
    return chr(_MAY_BE_LIGATURE + code) if code in _TEX_LIGATURES else UNKNOWN


def contents(title: str, pages: list[str]) -> dict[str, Any]:
    if not pages:
        raise damaged("it has no pages")
    text = _GUESSED.sub(_ligature_or_unknown, sound_text("\n\n".join(pages)))
    # Nobody searches for a ligature, or for the shape that an Arabic letter has at a word's end.
    text = _PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), text)
    # Inside a word or a number the mark stays, since 1?5 is not 15.
    text = _DRAWN_SOFT_HYPHEN.sub("-", _UNKNOWN_ALONE.sub("", text))
    lines = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    text = _unbroken("\n\n".join(filter(None, (paragraph.strip() for paragraph in lines.split("\n\n")))))
    title = " ".join(title.replace("\0", "").split())
    return {"title": title or None, "text": text, "markdown": escape_lines(escape_text(text)), "pages": len(pages)}


def _ligature_or_unknown(glyph: re.Match[str]) -> str:
    is_ligature = _IN_A_WORD.match(glyph.string, glyph.start())
    return _TEX_LIGATURES[ord(glyph[0]) - _MAY_BE_LIGATURE] if is_ligature else UNKNOWN


def _unbroken(text: str) -> str:
    """Joins words that a line's end broke. The hyphen stays where the document spells the word with it elsewhere."""
    if not _BREAK.search(text):
        return text

    def word_before(hyphen: re.Match[str]) -> str:
        word = _LAST_WORD.search(text[max(0, hyphen.start() - 40) : hyphen.start()].rpartition(" ")[2])
        return word[0].rpartition("-")[2] if word else ""

    compounds = Counter((word_before(hyphen).lower(), hyphen[1].lower()) for hyphen in _COMPOUND.finditer(text))
    words = Counter(word.strip(".,;:()") for word in text.lower().split()) if compounds else Counter()

    def mended(hyphen: re.Match[str]) -> str:
        head, tail = word_before(hyphen), hyphen[2]
        if len(hyphen[1]) > 1 and not (head.isalpha() and tail.islower()):
            return hyphen[0]
        if tail in _CONJUNCTIONS:  # As in "pre- and post-war".
            return "- "
        is_one_word = head[-1].isalpha() and tail[0].isalpha() and head[-1].isupper() == tail[0].isupper()
        is_spelled_so = compounds[head.lower(), tail.lower()] > words[(head + tail).lower()]
        return "" if is_one_word and not is_spelled_so else "-"

    return _BREAK.sub(mended, text)
