"""Media types, taken from the header or sniffed as browsers do."""

import re

CSS = "text/css"
SNIFFED_BYTES = 1445

_MEDIA_TYPE = re.compile(r"""[\s"']*+([\w!#$%&*+.^`|~-]++/[\w!#$%&*+.^`|~-]++)""", re.ASCII)
_QUOTED = re.compile(r'(?<==)"[^"]*+"')
_CHARSET = re.compile(r"""\bcharset\s*+=\s*+["']?\s*+([\w.:-]++)""", re.IGNORECASE | re.ASCII)
_UNKNOWN = frozenset({"unknown/unknown", "application/unknown", "*/*"})
_HTML_START = re.compile(
    rb"\s*+<(?:(?:!doctype\s++html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p|meta)[\s>]|!--)",
    re.IGNORECASE,
)
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_SIGNATURES = (
    (rb"%PDF-", "application/pdf"),
    (rb"%!PS-Adobe-", "application/postscript"),
    (rb"GIF8[79]a", "image/gif"),
    (rb"\x89PNG\r\n\x1a\n", "image/png"),
    (rb"\xff\xd8\xff", "image/jpeg"),
    (rb"(?s)RIFF....WEBPVP", "image/webp"),
    (rb"\x00\x00[\x01\x02]\x00", "image/x-icon"),
    (rb"(?s)RIFF....WAVE", "audio/wave"),
    (rb"ID3[\x02-\x04]", "audio/mpeg"),
    (rb"OggS\x00", "application/ogg"),
    (rb"(?s)....ftyp(?:mp4|isom)", "video/mp4"),
    (rb"\x1a\x45\xdf\xa3", "video/webm"),
    (rb"\x1f\x8b\x08", "application/x-gzip"),
    (rb"PK\x03\x04", "application/zip"),
)


def media_type_of(content_type: str | None, body: bytes | None) -> str:
    """Lower case, with no parameters. Empty if neither the header nor the body tells."""
    if content_type:
        # Of repeated headers, the last usable one counts.
        for value in reversed(_QUOTED.sub("", content_type).split(",")) if "," in content_type else (content_type,):
            found = _MEDIA_TYPE.match(value)
            if found and (media_type := found[1].lower()) not in _UNKNOWN:
                return media_type
    return _sniff(body[:SNIFFED_BYTES]) if body else ""


def charset_of(content_type: str | None) -> str | None:
    """The header's charset label, as written."""
    labels = _CHARSET.findall(content_type) if content_type else None
    return labels[-1] if labels else None


def accepts(patterns: list[str], media_type: str) -> bool:
    """Patterns are types such as `text/html` or `image/*`. With none, every type is accepted."""
    if not patterns:
        return True
    matching = (media_type, f"{media_type.partition('/')[0]}/*", "*/*", "*")
    return any(pattern.partition(";")[0].strip().lower() in matching for pattern in patterns)


def is_html(media_type: str) -> bool:
    return media_type in ("text/html", "application/xhtml+xml")


def _sniff(start: bytes) -> str:
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", "ignore").encode()
    start = start.removeprefix(b"\xef\xbb\xbf")
    if _HTML_START.match(start):
        return "text/html"
    if start.lstrip().startswith(b"<?xml"):
        return "application/xhtml+xml" if re.search(rb"<html[\s>]", start) else "text/xml"
    for signature, media_type in _SIGNATURES:
        if re.match(signature, start):
            return media_type
    return "application/octet-stream" if _BINARY.search(start) else "text/plain"
