"""Evens out the white space and the spelling of a page's text, so that it can be compared."""

import unicodedata

_UNSEEN = "\xad\u200b\u2060\ufeff"
_SPACES = b" \t\n\v\f\r"
_PUNCTUATION = b",.;:!?)"
_IS_SPACE, _NEEDS_NO_SPACE = 1, 2
_KINDS = bytes(
    _IS_SPACE * (byte in _SPACES) | _NEEDS_NO_SPACE * (byte in _SPACES + _PUNCTUATION) for byte in range(256)
)
# UTF-8 has neither of these bytes, and they differ in the lowest bit alone.
_KEPT, _DROPPED = b"\xfe", b"\xff"
_MARK_SPACES = bytes.maketrans(_SPACES, _KEPT * len(_SPACES))
_RESTORE_SPACES = bytes.maketrans(_KEPT, b" ")


def plain_spelling(text: str) -> str:
    """With accents composed, no-break spaces as spaces, and no hints of where a line may break."""
    if text.isascii():
        return text
    for hint in _UNSEEN:
        text = text.replace(hint, "")
    return unicodedata.normalize("NFC", text.replace("\xa0", " "))


def folded(text: bytes) -> bytes:
    """UTF-8 with one space for each run of white space, and none at the ends or before punctuation."""
    # Every crawl does this, and splitting into words takes twice as long.
    # As one long integer, all bytes are compared with their neighbours in a single native operation.
    kinds = int.from_bytes(text.translate(_KINDS), "little")
    needless = kinds & (kinds >> 9)  # Moves the next byte's _NEEDS_NO_SPACE onto this byte's _IS_SPACE.
    marked = int.from_bytes(text.translate(_MARK_SPACES), "little") | needless
    return marked.to_bytes(len(text), "little").translate(_RESTORE_SPACES, _DROPPED).strip()
