"""Reads WARC files, plain or gzip, and says exactly where they are damaged.

warcio parses the records and checks their digests. Its own iterator passes over a cut record or a bad gzip
checksum in silence, so the members are unpacked here.
"""

import io
import mmap
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecordLoader
from warcio.statusandheaders import StatusAndHeaders

from spongescrapy.formats.warc import GZIP_WINDOW

GZIP_MAGIC = b"\x1f\x8b"
_CHUNK = 1 << 16
_MAX_LINE_LENGTH = 1 << 20


class Damage(NamedTuple):
    offset: int
    problem: str


@dataclass(slots=True)
class WarcRecord:
    """A record that was read to its end."""

    offset: int
    length: int
    """Of its gzip member, or 0 if it shares the member with records that follow."""
    headers: StatusAndHeaders
    http: StatusAndHeaders | None
    opening: bytes
    """The first bytes of the payload, as many as were asked for."""
    mismatch: str | None
    """The digest that does not fit the content, if digests were checked."""

    def field(self, name: str) -> str:
        return self.headers.get_header(name) or ""

    def http_field(self, name: str) -> str:
        return (self.http and self.http.get_header(name)) or ""

    @property
    def kind(self) -> str:
        return self.field("WARC-Type")

    @property
    def url(self) -> str:
        return self.field("WARC-Target-URI")

    @property
    def date(self) -> str:
        return self.field("WARC-Date")

    @property
    def digest(self) -> str:
        return self.field("WARC-Payload-Digest")

    @property
    def status(self) -> int:
        code = self.http.get_statuscode() if self.http else ""
        return int(code) if code.isdecimal() and len(code) == 3 else 0


class _UnreadableError(Exception):
    pass


class _Member(io.RawIOBase):
    """The content of the gzip member at the file's position. At its end, the file stands at the next member."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._inflater = zlib.decompressobj(GZIP_WINDOW)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        inflater = self._inflater
        while not inflater.eof:
            packed = inflater.unconsumed_tail or self._file.read(io.DEFAULT_BUFFER_SIZE)
            try:
                data = inflater.decompress(packed, len(buffer))
            except zlib.error as error:
                raise _UnreadableError(f"the gzip data is damaged ({str(error).rpartition(': ')[2]})") from None
            if inflater.eof:
                self._file.seek(-len(inflater.unused_data), io.SEEK_CUR)
            elif not packed and not data:
                raise _UnreadableError("the file ends inside this record")
            if data:
                buffer[: len(data)] = data
                return len(data)
        return 0


class _Lines:
    """Keeps warcio from taking a whole file into memory in search of a line's end."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.read = stream.read

    def readline(self, size: int | None = None) -> bytes:
        return self._stream.readline(_MAX_LINE_LENGTH if size is None else min(size, _MAX_LINE_LENGTH))

    def next_text(self) -> bytes:
        """The next line that is not blank, or nothing at the end."""
        while (line := self.readline()).isspace():
            pass
        return line


def read_warc(path: Path, *, check: bool = False, opening: int = 0) -> Iterator[WarcRecord | Damage]:
    """The records in file order. After damage, reading goes on at the next sound record."""
    with open(path, "rb") as file:
        magic = file.read(5)
        packed = magic.startswith(GZIP_MAGIC) or (magic != b"WARC/" and ".gz" in path.suffixes)
        reader = _WarcReader(file, check, opening)
        start, lost = 0, False
        while start >= 0:
            file.seek(start)
            try:
                for record in reader.packed_records() if packed else reader.plain_records():
                    lost = False
                    yield record
                return
            except _UnreadableError as error:
                if not lost:
                    yield Damage(reader.offset, str(error))
                lost = True
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
                start = view.find(GZIP_MAGIC + b"\x08" if packed else b"WARC/1.", reader.offset + 1)


class _WarcReader:
    def __init__(self, file: io.BufferedReader, check: bool, opening: int) -> None:
        self._file, self._check, self._opening = file, check, opening
        self._loader = ArcWarcRecordLoader(verify_http=False, arc2warc=False)
        self.offset = 0
        """Where the record or member that is being read starts."""

    def packed_records(self) -> Iterator[WarcRecord]:
        while self._file.peek(1):
            self.offset = self._file.tell()
            lines = _Lines(io.BufferedReader(_Member(self._file), _CHUNK))
            line = lines.next_text()
            while line:
                record = self._record(lines, line)
                if not (line := lines.next_text()):
                    record.length = self._file.tell() - self.offset
                yield record

    def plain_records(self) -> Iterator[WarcRecord]:
        lines = _Lines(self._file)
        while line := lines.next_text():
            self.offset = self._file.tell() - len(line)
            record = self._record(lines, line)
            record.length = self._file.tell() - self.offset
            yield record

    def _record(self, lines: _Lines, first_line: bytes) -> WarcRecord:
        if not first_line.startswith(b"WARC/"):
            raise _UnreadableError("no WARC record starts here")
        try:
            parsed = self._loader.parse_record_stream(lines, first_line, "warc", check_digests=self._check)
        except (ArchiveLoadFailed, AttributeError, EOFError, ValueError):
            # warcio meets a record with no URL or no length with an AttributeError.
            raise _UnreadableError("the record's headers are cut short or malformed") from None
        if not parsed.rec_headers.get_header("Content-Length", "").isdecimal():
            raise _UnreadableError("the record has no Content-Length")
        opening = self._read_payload(parsed)
        if lines.readline().strip():
            raise _UnreadableError("the record is longer than its Content-Length says")
        problems = parsed.digest_checker.problems
        return WarcRecord(
            self.offset, 0, parsed.rec_headers, parsed.http_headers, opening, problems[0] if problems else None
        )

    def _read_payload(self, parsed: Any) -> bytes:
        try:
            opening: bytes = parsed.raw_stream.read(self._opening)
            while parsed.raw_stream.read(_CHUNK):
                pass
        except ValueError:
            raise _UnreadableError("a digest of the record is malformed") from None
        if parsed.raw_stream.limit:
            raise _UnreadableError("the record is cut short")
        return opening
