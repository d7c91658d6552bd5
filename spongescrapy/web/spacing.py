"""Folds the white space of a whole page at once. Every crawl does it, and splitting into words takes twice as long."""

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


def folded(text: bytes) -> bytes:
    """UTF-8 with one space for each run of white space, and none at the ends or before punctuation."""
    # As one long integer, all bytes are compared with their neighbours in a single native operation.
    kinds = int.from_bytes(text.translate(_KINDS), "little")
    needless = kinds & (kinds >> 9)  # Moves the next byte's _NEEDS_NO_SPACE onto this byte's _IS_SPACE.
    marked = int.from_bytes(text.translate(_MARK_SPACES), "little") | needless
    return marked.to_bytes(len(text), "little").translate(_RESTORE_SPACES, _DROPPED).strip()
