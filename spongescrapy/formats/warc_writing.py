"""Makes WARC 1.1 records, each as a gzip member of its own."""

import hashlib
from collections.abc import Mapping

from isal import isal_zlib
from warcio.recordloader import ArcWarcRecord
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from spongescrapy.formats.warc import GZIP_WINDOW, sha1_label

_VERSION = "WARC/1.1"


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
        return self._member(self._writer.create_warcinfo_record(filename, one_line_each))

    def http(self, kind: str, headers: list[tuple[str, str]], head: bytes, payload: bytes = b"") -> bytes:
        """A request, response or revisit. `headers` hold its id, date, URL and payload digest."""
        block = hashlib.sha1(head)
        block.update(payload)
        warc_headers = StatusAndHeaders("", [], protocol=_VERSION)
        warc_headers.headers = [("WARC-Type", kind), *headers, ("WARC-Block-Digest", sha1_label(block.digest()))]
        content_type = WARCWriter.WARC_RECORDS[kind] if head else None
        parts = ("warc", kind, warc_headers, _Whole(payload), _VerbatimHead(head), content_type, len(payload))
        return self._member(ArcWarcRecord(*parts, payload_length=len(payload)))

    def _member(self, record: ArcWarcRecord) -> bytes:
        try:
            self._writer.write_record(record)
            return isal_zlib.compress(b"".join(self._pieces), 1, GZIP_WINDOW)
        finally:
            self._pieces.clear()
