"""The status line and headers of a response, read as leniently as browsers read them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus

from spongescrapy.net import errors
from spongescrapy.net.messages import Fields

_STATUS = re.compile(rb"HTTP(?:/(\d)(?:\.(\d))?)?[ \t]+([1-9]\d\d)(?!\d)[ \t]*(.*)", re.IGNORECASE | re.DOTALL)
_FOLD = re.compile(rb"\r\n[ \t]+")
_BLANKS = bytes.maketrans(b"\r\0", b"  ")
_NO_BREAKS = bytes.maketrans(b"\r\n", b"  ")
_REASONS = {status.value: status.phrase.encode() for status in HTTPStatus}
_LENGTH_LINE = re.compile(rb"(\r\nContent-Length[ \t]*:[ \t]*)[^\r]*", re.IGNORECASE)
_FIELD = re.compile(rb"\r\n(([-!#$%&'*+.^_`|~0-9A-Za-z]++)[ \t]*+:[ \t]*+([^\r]*))")


@dataclass(slots=True)
class ResponseHead:
    """The status line and headers of a response."""

    status: int
    fields: Fields
    stored: bytes
    """In CRLF form, without what would mislead a reader of the unchunked body."""
    length: int | None
    """0 for a response that cannot have a body, whatever its headers say."""
    transfer_codings: list[str]
    keeps_alive: bool

    def correct_length(self, length: int) -> None:
        """Makes the stored head state the body's true length, without which a replay would wait or stop short."""
        self.stored = _LENGTH_LINE.sub(rb"\g<1>%d" % length, self.stored)


def compose_head(status: int, headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    """The HTTP/1.1 head for a response that came some other way, and whose body is no longer in chunks."""
    lines = [b"HTTP/1.1 %d %b" % (status, _REASONS.get(status, b"Unknown"))]
    for name, value in headers:
        if not name.startswith(b":") and name.lower() != b"transfer-encoding":
            lines.append((b"%b: %b" % (name, value)).translate(_NO_BREAKS))
    return b"\r\n".join(lines) + b"\r\n\r\n"


def parse_head(raw: bytes, method: str) -> ResponseHead:
    """`raw` runs from `HTTP` to the end of the last header."""
    breaks = raw.count(b"\r\n")
    if raw.count(b"\n") != breaks or raw.count(b"\r") != breaks or b"\0" in raw:
        # A bare LF ends a line. A bare CR or a NUL is a space (RFC 9112, section 2.2, and RFC 9110, section 5.5).
        raw = raw.replace(b"\r\n", b"\n").translate(_BLANKS).replace(b"\n", b"\r\n")
    status_line = raw.partition(b"\r\n")[0]
    found = _STATUS.match(status_line)
    if found is None:
        raise errors.bad_response("the answer's first line holds no HTTP status")
    major, minor, status, reason = found.groups()
    modern = major is not None and (major > b"1" or minor not in (b"0", None))

    fields: Fields = {}
    lines = [b"HTTP/1.%d %b %b" % (modern, status, reason)]
    for line, name, value in _FIELD.findall(_FOLD.sub(b" ", raw[len(status_line) :])):
        lines.append(line)
        if (name := name.title()) in fields:
            fields[name].append(value.rstrip())
        else:
            fields[name] = [value.rstrip()]

    code, transfer_codings = int(status), tokens(fields, b"Transfer-Encoding")
    if code < 200 or code in (204, 304) or method in ("HEAD", "CONNECT"):
        length: int | None = 0
    else:
        length = None if "chunked" in transfer_codings else _length(fields.get(b"Content-Length"))
    if b"Transfer-Encoding" in fields or (length is None and b"Content-Length" in fields):
        framing = (b"transfer-encoding", b"content-length")
        lines = [line for line in lines if line.partition(b":")[0].rstrip().lower() not in framing]
    connection = tokens(fields, b"Connection")
    keeps_alive = "close" not in connection if modern else "keep-alive" in connection and not transfer_codings
    return ResponseHead(code, fields, b"\r\n".join(lines) + b"\r\n\r\n", length, transfer_codings, keeps_alive)


def tokens(fields: Fields, name: bytes) -> list[str]:
    """The items of a header that is a list, in lower case."""
    if name not in fields:
        return []
    return b",".join(fields[name]).decode("latin-1").lower().replace(",", " ").split()


def _length(values: list[bytes] | None) -> int | None:
    """None where there is no number, so that the body runs until the connection closes."""
    if values is None:
        return None
    if len(values) == 1 and values[0].isdigit() and len(values[0]) < 20:
        return int(values[0])
    parts = (part.strip() for value in values for part in value.split(b","))
    lengths = {int(part) for part in parts if part.isdigit() and len(part) < 100}
    if len(lengths) > 1:
        raise errors.bad_response("the answer gives several different values for Content-Length")
    return lengths.pop() if lengths else None
