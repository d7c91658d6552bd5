"""Turns the bytes of one response into its head and body. It knows no sockets."""

import io
import re
import tempfile
from typing import IO

from spongescrapy.net import errors
from spongescrapy.net.budget import LARGE_BODY
from spongescrapy.net.decoding import compressions, decode, is_past
from spongescrapy.net.head import ResponseHead, parse_head, tokens
from spongescrapy.net.messages import DownloadListener, WantsBody
from spongescrapy.web.exchange import TOO_LARGE, FetchError

MAX_HEAD = 1 << 20
MAX_INTERIM = 100
MAX_DRAIN = 65_536
"""The most that is read of an unwanted body, to keep the connection."""

_MAX_LEAD, _MAX_JUNK = 64, 4
"""The bytes that may stand before the status line, and how many of them need not be white space."""
_FIRST_BOMB_CHECK = 131_072
_START = re.compile(rb"HTTP[/ ]", re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\n\r?\n")


class ResponseReader:
    """Parses one response. Call `feed` until it is whole, or `finish` at the end. Both raise `FetchError`."""

    def __init__(
        self, method: str, max_bytes: int, wants_body: WantsBody | None = None, listener: DownloadListener | None = None
    ) -> None:
        self._method, self._limit, self._wants_body, self._listener = method, max_bytes, wants_body, listener
        self.restart()

    def restart(self) -> None:
        """Forgets what has come, for a request that is sent again."""
        self.head: ResponseHead | None = None
        self.began = False
        self.skipping = False
        self.reusable = False
        self._framed = False
        self._may_be_unpacked_length = False
        self._held = bytearray()
        self._interim = 0
        self._length: int | None = None
        self._chunks: Unchunker | None = None
        self._encodings: list[str] = []
        self._size = 0
        self._next_check = _FIRST_BOMB_CHECK
        self._sink: IO[bytes] = io.BytesIO()

    def feed(self, data: bytes) -> bool:
        self.began = True
        while self.head is None:
            rest = self._read_head(data)
            if rest is None:
                return False
            data = rest
        if self._chunks is not None:
            self._keep(self._chunks.feed(data))
            self.reusable = self._chunks.tidy and self.head.keeps_alive
            return self._chunks.ended or (self.skipping and self._size > MAX_DRAIN)
        if self._length is None:
            self._keep(data)
            return self.skipping
        due = self._length - self._size
        self._keep(data[:due])
        # gzip ends with its unpacked size, so this shows at once, also where the server keeps the connection open.
        if self._may_be_unpacked_length and data.endswith(self._length.to_bytes(8, "little")[:4]):
            self._may_be_unpacked_length = False
            if self._has_unpacked_length(data[due:]):
                return True
        self.reusable = len(data) == due and self.head.keeps_alive
        return len(data) >= due or (self.skipping and self._length > MAX_DRAIN)

    def finish(self, *, clean: bool, framed: bool = False) -> None:
        """The connection has closed, or else (not `clean`) broken. `framed` says that the server marked the end."""
        self._framed = framed
        if not self.began:
            raise errors.no_response()
        if self.head is None:
            if self._held and not _START.search(self._held, 0, _MAX_LEAD):
                raise errors.bad_response("the answer is not HTTP")
            raise errors.cut_short("the connection closed before the headers ended")
        if self._length is not None:
            if self._encodings and self._has_unpacked_length(b""):
                return
            raise errors.cut_short(f"the connection closed after {self._size:,} of {self._length:,} bytes")
        if self._chunks is not None or not clean:
            raise errors.cut_short(f"the connection broke after {self._size:,} bytes, before the body's end")

    @property
    def size(self) -> int:
        """Of the body so far, in its content encoding."""
        return self._size

    def bodies(self) -> tuple[bytes, bytes]:
        """The body of a whole response: in its content encoding, and decoded."""
        return self._bodies(self._limit)

    def small_bodies(self) -> tuple[bytes, bytes] | None:
        """Like `bodies`, but None if either is longer than `LARGE_BODY`."""
        try:
            return self._bodies(min(self._limit, LARGE_BODY)) if self._size <= LARGE_BODY else None
        except FetchError as failure:
            if failure.kind == TOO_LARGE:
                return None
            raise

    def _bodies(self, limit: int) -> tuple[bytes, bytes]:
        assert self.head is not None
        payload = self._so_far()
        framed = self._framed or self._length is not None or self._chunks is not None
        if self.head.transfer_codings:
            payload = decode(payload, compressions(self.head.transfer_codings), limit, framed=framed)
        return payload, decode(payload, self._encodings, limit, framed=framed)

    def close(self) -> None:
        self._sink.close()

    def _has_unpacked_length(self, surplus: bytes) -> bool:
        """Whether the body is whole, and the server has stated its size before compression. Then it is taken."""
        assert self.head is not None
        if self._size + len(surplus) == self._length:
            return False
        try:
            if len(decode(self._so_far() + surplus, self._encodings, self._limit, framed=False)) != self._length:
                return False
        except FetchError:
            return False
        self._keep(surplus)
        self.head.correct_length(self._size)
        return True

    def _read_head(self, data: bytes) -> bytes | None:
        """What follows the next head, or None while that is incomplete."""
        searched = max(len(self._held) - 2, 0)
        self._held += data
        start = _START.search(self._held, 0, _MAX_LEAD)
        if start is None:
            if len(self._held) >= _MAX_LEAD or _ink(self._held) > _MAX_JUNK + len("HTTP"):
                raise errors.bad_response("the answer is not HTTP")
            return None
        if start.start() and _ink(self._held[: start.start()]) > _MAX_JUNK:
            raise errors.bad_response("the answer is not HTTP")
        end = _BLANK_LINE.search(self._held, max(searched, start.start()), MAX_HEAD)
        if end is None:
            if len(self._held) >= MAX_HEAD:
                raise errors.bad_response(f"the headers have more than {MAX_HEAD:,} bytes")
            return None
        whole = data if len(data) == len(self._held) else bytes(self._held)
        head = parse_head(whole[start.start() : end.start()].removesuffix(b"\r"), self._method)
        self._held = bytearray()
        if head.status >= 200:
            self._begin_body(head)
        else:
            self._interim += 1
            if self._interim > MAX_INTERIM:
                raise errors.bad_response(f"the server sent more than {MAX_INTERIM} interim answers")
        return whole[end.end() :]

    def _begin_body(self, head: ResponseHead) -> None:
        self.head, self._length = head, head.length
        if self._listener is not None:
            self._listener.headers_received(head.fields, head.length)
        if head.length == 0:
            return
        if "chunked" in head.transfer_codings:
            self._chunks = Unchunker()
        if self._wants_body is not None:
            types = head.fields.get(b"Content-Type")
            self.skipping = not self._wants_body(head.status, types[-1].decode("latin-1") if types else None)
        if not self.skipping:
            if head.length is not None and head.length > self._limit:
                raise errors.too_large(self._limit)
            if b"Content-Encoding" in head.fields:
                self._encodings = compressions(tokens(head.fields, b"Content-Encoding"))
                self._may_be_unpacked_length = bool(self._encodings)

    def _keep(self, data: bytes) -> None:
        self._size += len(data)
        if self.skipping:
            return
        if self._listener is not None and data:
            self._listener.bytes_received(data)
        if self._size > self._limit:
            raise errors.too_large(self._limit)
        try:
            if self._size > LARGE_BODY and isinstance(self._sink, io.BytesIO):
                data = self._sink.getvalue() + data
                self._sink = tempfile.TemporaryFile()  # noqa: SIM115
            self._sink.write(data)
        except OSError as error:
            raise errors.no_room(error) from None
        # Bodies are decompressed when whole, and so one at a time. These checks catch a bomb that never ends.
        if self._encodings and self._next_check < self._size != self._length:
            self._next_check = 4 * self._size
            if is_past(self._limit, self._so_far(), self._encodings[-1]):
                raise errors.too_large(self._limit)

    def _so_far(self) -> bytes:
        if isinstance(self._sink, io.BytesIO):
            return self._sink.getvalue()
        try:
            self._sink.seek(0)
            return self._sink.read(self._size)
        except OSError as error:
            raise errors.no_room(error) from None


def _ink(data: bytearray) -> int:
    return sum(map(len, data.split()))


MAX_SIZE_LINE = 16_384

_SIZE = re.compile(rb"[\r\n \t]*+(?:0[xX])?([0-9A-Fa-f]{1,32})[ \t]*+(?:;[^\n]*+|\r*+)\n")
_SIZE_SO_FAR = re.compile(rb"[\r\n \t]*+(?:0[xX])?[0-9A-Fa-f]{0,32}[ \t]*+(?:;[^\n]*+|\r*+)")


class Unchunker:
    """Takes bare line feeds, padded sizes, extensions, and missing or doubled line ends after a chunk."""

    def __init__(self) -> None:
        self.ended = False
        self.tidy = False
        """Whether the trailer came whole with the last chunk, so that the connection can serve again."""
        self._due = 0
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        """The body's bytes within `data`."""
        data, self._held = self._held + data, b""
        parts, at = [], 0
        while at < len(data):
            if self._due:
                parts.append(data[at : at + self._due])
                at += len(parts[-1])
                self._due -= len(parts[-1])
            elif size := _SIZE.match(data, at, at + MAX_SIZE_LINE):
                at, self._due = size.end(), int(size[1], 16)
                if not self._due:
                    # The body is whole. Some servers never send the closing blank line, so it is not waited for.
                    trailer = b"\n" + data[at:].replace(b"\r", b"")
                    self.ended, self.tidy = True, len(trailer) > 1 and trailer.find(b"\n\n") == len(trailer) - 2
                    break
            elif len(data) - at < MAX_SIZE_LINE and _SIZE_SO_FAR.fullmatch(data, at):
                self._held = data[at:]
                break
            else:
                raise errors.bad_response("the body is said to come in chunks, and a chunk has no valid size")
        return b"".join(parts)
