"""The lines of a text file of any size, plain or gzip, in whatever encoding it was saved."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from isal import isal_zlib

from spongescrapy.errors import UsageError
from spongescrapy.job.text import announced_encoding

MAX_LINE = 100_000
"""Characters. A longer line comes out cut, but still longer than this."""

_BLOCK = 1 << 18
_GZIP = b"\x1f\x8b"
_NO_TEXT = {
    b"PK\x03\x04": "a ZIP archive or a workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Office file. Save it as CSV or plain text",
    b"{\\rtf": "rich text. Save it as plain text",
    b"%PDF-": "a PDF. Save its URLs as plain text",
    b"BZh9": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip",
}


class Lines:
    """Iterates over lines without their ends. Memory does not grow with the file."""

    def __init__(self, file: BinaryIO, name: str, *, is_growing: bool = False) -> None:
        self.name = name
        self.bytes_read = 0
        self.flaw: str | None = None
        """Why a gzip stream gave out before its end. Its last, partial line is left out."""
        self._file = file
        self._is_growing = is_growing

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.blocks())

    def blocks(self) -> Iterator[list[str]]:
        rest = ""
        for text in self._texts():
            text = rest + text
            held = "\r" if text.endswith("\r") else ""  # Its line feed may be in the next block.
            if "\r" in text:
                text = text.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n")
            lines = text.replace("\ufeff", "").split("\n")
            rest = lines.pop()[: MAX_LINE + 1] + held
            yield lines
        if rest and (rest.endswith("\r") or not (self.flaw or self._is_growing)):
            yield [rest.removesuffix("\r")]

    def _texts(self) -> Iterator[str]:
        blocks = self._unpacked()
        start = b""
        while len(start) < 4096 and (block := next(blocks, None)) is not None:
            start += block
        for magic, what in _NO_TEXT.items():
            if start.startswith(magic):
                raise UsageError(f"{self.name} is {what}.")
        encoding = announced_encoding(start) or "utf-8"
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if encoding == "utf-8" else "replace")
        for block in chain([start], blocks):
            yield _mend(decoder.decode(block))
        yield _mend(decoder.decode(b"", True))

    def _unpacked(self) -> Iterator[bytes]:
        first = self._read()
        blocks = chain([first], iter(self._read, b""))
        return self._inflate(blocks) if first.startswith(_GZIP) else blocks

    def _inflate(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Members may be joined, and the last may be cut short, as in the journal of a crawl that was killed."""
        member = None
        try:
            for block in blocks:
                while block := block if member else block.lstrip(b"\0"):
                    member = member or isal_zlib.decompressobj(31)
                    yield member.decompress(block, _BLOCK)
                    while not member.eof and (more := member.decompress(member.unconsumed_tail, _BLOCK)):
                        yield more
                    block, member = (member.unused_data, None) if member.eof else (b"", member)
        except isal_zlib.error:  # type: ignore[misc]
            self.flaw = "is damaged"
        else:
            self.flaw = "is cut short" if member else None

    def _read(self) -> bytes:
        try:
            block = self._file.read(_BLOCK)
        except OSError as error:
            raise UsageError(f"Cannot read {self.name}: {error.strerror}.") from error
        self.bytes_read += len(block)
        return block


_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}


def _mend(text: str) -> str:
    """Reads the bytes that were no UTF-8 as Windows-1252. Joined lists may mix the two."""
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.translate(_WINDOWS_1252)
    return text
