"""Makes WARC 1.1 records, each as a gzip member of its own."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from isal import isal_zlib
from warcio.recordloader import ArcWarcRecord
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from spongescrapy.formats.warc import GZIP_WINDOW, sha1_label

_VERSION = "WARC/1.1"
_STEP = 1 << 20


class GzipMember(NamedTuple):
    """One compressed record. A large one is compressed as its pieces are taken, so that it needs no copy."""

    pieces: Iterable[bytes]
    max_size: int


class _VerbatimHead(StatusAndHeaders):  # type: ignore[misc]
    """HTTP headers that are written as they came. warcio would parse them and spell them anew."""

    def __init__(self, head: bytes) -> None:
        self.headers_buff = head

    def __bool__(self) -> bool:
        return bool(self.headers_buff)

    def compute_headers_buffer(self, header_filter: object = None) -> None:
        pass


class _Whole:
    """A payload that warcio reads in one piece, with no copy."""

    def __init__(self, payload: bytes) -> None:
        self._rest = payload

    def read(self, size: int) -> bytes:
        piece, self._rest = self._rest, b""
        return piece


class _Pieces(list[bytes]):
    """Takes what warcio writes."""

    write = list.append

    def flush(self) -> None:
        pass


class RecordMaker:
    """warcio lays out the records. Its own gzip is fixed at level 9, which takes over ten times as long as isal."""

    def __init__(self) -> None:
        self._pieces = _Pieces()
        self._writer = WARCWriter(self._pieces, gzip=False, warc_version=_VERSION)

    def warcinfo(self, filename: str, fields: Mapping[str, str]) -> bytes:
        one_line_each = {name: " ".join(value.split()) for name, value in fields.items()}
        return b"".join(self._member(self._writer.create_warcinfo_record(filename, one_line_each)).pieces)

    def http(self, kind: str, headers: list[tuple[str, str]], head: bytes, payload: bytes = b"") -> GzipMember:
        """A request, response or revisit. `headers` hold its id, date, URL and payload digest."""
        block = hashlib.sha1(head)
        block.update(payload)
        warc_headers = StatusAndHeaders("", [], protocol=_VERSION)
        warc_headers.headers = [("WARC-Type", kind), *headers, ("WARC-Block-Digest", sha1_label(block.digest()))]
        content_type = WARCWriter.WARC_RECORDS[kind] if head else None
        parts = ("warc", kind, warc_headers, _Whole(payload), _VerbatimHead(head), content_type, len(payload))
        return self._member(ArcWarcRecord(*parts, payload_length=len(payload)))

    def _member(self, record: ArcWarcRecord) -> GzipMember:
        try:
            self._writer.write_record(record)
            if (size := sum(map(len, self._pieces))) > _STEP:
                return GzipMember(_compressed(list(self._pieces)), size + size // 100)
            whole = isal_zlib.compress(b"".join(self._pieces), 1, GZIP_WINDOW)
            return GzipMember([whole], len(whole))
        finally:
            self._pieces.clear()


def _compressed(pieces: list[bytes]) -> Iterator[bytes]:
    compressor = isal_zlib.compressobj(1, wbits=GZIP_WINDOW)
    for piece in pieces:
        for at in range(0, len(piece), _STEP):
            yield compressor.compress(memoryview(piece)[at : at + _STEP])
    yield compressor.flush()
