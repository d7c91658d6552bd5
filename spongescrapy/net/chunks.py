"""Chunked transfer coding."""

import re

from spongescrapy.net import faults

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
                raise faults.bad_answer("the body is said to come in chunks, and a chunk has no valid size")
        return b"".join(parts)
