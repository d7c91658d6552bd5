"""Content encodings, undone in small steps so that a bomb is refused as soon as it passes the limit."""

import io
import sys
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress

from spongescrapy.net import errors
from spongescrapy.web.exchange import TOO_LARGE, FetchError

MAX_ENCODINGS = 5
MAX_MEMBERS = 100_000

_INPUT_STEP = 16_384
_OUTPUT_STEP = 1 << 20
_GZIP_MARK = b"\x1f\x8b\x08"
_FLUSH_MARK = b"\x00\x00\xff\xff"


class _DamagedError(Exception):
    pass


class _UnfinishedError(Exception):
    pass


def compressions(names: list[str]) -> list[str]:
    """Leaves out what servers put there by mistake, such as `utf-8` or `none`."""
    known = [name for name in names if name in _DECODERS]
    if len(known) > MAX_ENCODINGS:
        raise errors.bad_response(f"the body is compressed more than {MAX_ENCODINGS} times over")
    return known


def decode(body: bytes, encodings: list[str], limit: int, *, framed: bool) -> bytes:
    """`framed` says that a length or a last chunk has shown the body to be all that the server meant to send."""
    for name in reversed(encodings):
        if not body:
            break
        plain = io.BytesIO()
        try:
            plain.writelines(_within(limit, _DECODERS[name](body)))
        except (_DamagedError, _UnfinishedError) as failure:
            if body[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                return body  # Markup that was never compressed, or not as often as the header says.
            if isinstance(failure, _DamagedError):
                raise errors.bad_encoding(name) from None
            if not (framed and body.endswith(_FLUSH_MARK)):
                raise errors.cut_short(f"the {name} data stops before its end") from None
        body = plain.getvalue()
    return body


def is_past(limit: int, start: bytes, encoding: str) -> bool:
    """Whether the start of a body already decompresses to more than `limit`."""
    try:
        with suppress(_DamagedError, _UnfinishedError):
            for _ in _within(limit, _DECODERS[encoding](start)):
                pass
    except FetchError as failure:
        return failure.kind == TOO_LARGE
    return False


def _within(limit: int, pieces: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        size += len(piece)
        if size > limit:
            raise errors.too_large(limit)
        yield piece


def _inflate(data: bytes, at: int) -> Generator[bytes, None, int]:
    """Returns where the raw deflate stream ends. As in browsers, no checksum after it is asked for."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof:
        step = inflater.unconsumed_tail
        if not step:
            step = data[at : at + _INPUT_STEP]
            at += len(step)
        try:
            piece = inflater.decompress(step, _OUTPUT_STEP)
        except zlib.error:
            raise _DamagedError from None
        if not (step or piece or inflater.eof):
            raise _UnfinishedError
        yield piece
    return at - len(inflater.unused_data)


def _deflate(data: bytes) -> Iterator[bytes]:
    if data.startswith(_GZIP_MARK):
        return _gzip(data)
    wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    return _inflate(data, 2 if wrapped else 0)


def _gzip(data: bytes) -> Iterator[bytes]:
    if not data.startswith(_GZIP_MARK):
        raise _DamagedError
    at = 0
    for _ in range(MAX_MEMBERS):
        at = (yield from _inflate(data, _after_gzip_header(data, at))) + 8
        if not data.startswith(_GZIP_MARK, at):
            return
    raise _DamagedError


def _after_gzip_header(data: bytes, at: int) -> int:
    extra, name, comment, checksum = (int.from_bytes(data[at + 3 : at + 4]) & bit for bit in (4, 8, 16, 2))
    at += 10
    if extra:
        at += 2 + int.from_bytes(data[at : at + 2], "little")
    for _ in filter(None, (name, comment)):
        at = data.find(b"\0", at) + 1 or len(data)
    return at + checksum


def _brotli(data: bytes) -> Iterator[bytes]:
    import brotli

    decompressor = brotli.Decompressor()
    while not decompressor.is_finished():
        try:
            piece = decompressor.process(data, output_buffer_limit=_OUTPUT_STEP)
        except brotli.error:
            raise _DamagedError from None
        if not (piece or decompressor.is_finished()):
            raise _UnfinishedError
        data = b""
        yield piece


def _zstd(data: bytes) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    at = 0
    for _ in range(MAX_MEMBERS):
        frame = zstd.ZstdDecompressor()
        while not frame.eof:
            step = data[at : at + _INPUT_STEP] if frame.needs_input else b""
            if frame.needs_input and not step:
                raise _UnfinishedError
            at += len(step)
            try:
                yield frame.decompress(step, _OUTPUT_STEP)
            except zstd.ZstdError:
                raise _DamagedError from None
        at -= len(frame.unused_data)
        if data[at + 1 : at + 4] not in (b"\xb5\x2f\xfd", b"\x2a\x4d\x18"):  # A frame, or a skippable one.
            return
    raise _DamagedError


def _compress(data: bytes) -> Iterator[bytes]:
    """LZW is never asked for, and no browser reads it. Left unknown, its bytes would pass for a page."""
    raise _DamagedError


_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
    "compress": _compress,
    "x-compress": _compress,
}
