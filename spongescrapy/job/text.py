"""Text files as editors, shells and spreadsheets save them."""

import codecs

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, each with or without a byte order mark, else Windows-1252."""
    if encoding := announced_encoding(data):
        return data.decode(encoding, "replace").lstrip("\ufeff")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def announced_encoding(start: bytes) -> str | None:
    """What a file's mark says, or the zero bytes that mostly ASCII text has in a wide encoding."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    sample = start[:4096]
    if len(sample) < 2 or 0 not in sample:
        return None
    a, b, c, d = (lane.count(0) * 3 > len(lane) for lane in (sample[offset::4] for offset in range(4)))
    if c and d and not a:
        return "utf-32-le"
    if a and b and not d:
        return "utf-32-be"
    if (b or d) and not (a or c):
        return "utf-16-le"
    return "utf-16-be" if (a or c) and not (b or d) else None
