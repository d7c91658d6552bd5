"""Makes WARC 1.1 records, each as a gzip member of its own."""

import base64
import hashlib
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from io import BytesIO

from isal import isal_zlib
from warcio.recordloader import ArcWarcRecord
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

EMPTY_DIGEST = "sha1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ"
IDENTICAL_PAYLOAD = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
IMPORTED_HEADER = "Sponge-Refers-To-Import"
"""On a revisit whose target came with imported history, and so lies in another archive."""

GZIP_WINDOW = 31
_VERSION = "WARC/1.1"


def digest_of(payload: bytes) -> str:
    return sha1_label(hashlib.sha1(payload).digest())


def sha1_label(sha1: bytes) -> str:
    return "sha1:" + base64.b32encode(sha1).decode()


def warc_date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def new_record_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"


class _VerbatimHead(StatusAndHeaders):  # type: ignore[misc]
    """HTTP headers that are written as they came. warcio would parse them and spell them anew."""

    def __init__(self, head: bytes) -> None:
        self.headers_buff = head

    def __bool__(self) -> bool:
        return bool(self.headers_buff)

    def compute_headers_buffer(self, header_filter: object = None) -> None:
        pass


class RecordMaker:
    """warcio lays out the records. Its own gzip is fixed at level 9, which takes over ten times as long as isal."""

    def __init__(self) -> None:
        self._text = BytesIO()
        self._writer = WARCWriter(self._text, gzip=False, warc_version=_VERSION)

    def warcinfo(self, filename: str, fields: Mapping[str, str]) -> bytes:
        one_line_each = {name: " ".join(value.split()) for name, value in fields.items()}
        return self._member(self._writer.create_warcinfo_record(filename, one_line_each))

    def http(self, kind: str, headers: list[tuple[str, str]], head: bytes, payload: bytes = b"") -> bytes:
        """A request, response or revisit. warcio adds the type and length of the block, and the missing digests."""
        warc_headers = StatusAndHeaders("", [], protocol=_VERSION)
        warc_headers.headers = [("WARC-Type", kind), *headers]
        record = ArcWarcRecord(
            "warc",
            kind,
            warc_headers,
            BytesIO(payload),
            _VerbatimHead(head),
            WARCWriter.WARC_RECORDS[kind] if head else None,
            len(payload),
            payload_length=len(payload),
        )
        return self._member(record)

    def _member(self, record: ArcWarcRecord) -> bytes:
        try:
            self._writer.write_record(record)
            return isal_zlib.compress(self._text.getvalue(), 1, GZIP_WINDOW)
        finally:
            self._text.seek(0)
            self._text.truncate()
