"""Tells the user of a list's bad lines: the first few at once, and all in a file."""

import logging
import re
from pathlib import Path
from typing import BinaryIO

from spongescrapy import layout
from spongescrapy.feeding.requests import ImportRequest
from spongescrapy.formats.lines import MAX_LINE, Lines
from spongescrapy.formats.seeds import UrlList, without_password
from spongescrapy.terminal import one_line

logger = logging.getLogger(__name__)

_SHOWN = 10
_EXCERPT = 200


class RejectedLines:
    """Reports the lines of a list that hold no URL."""

    def __init__(self, crawl_folder: Path, request: ImportRequest, count: int = 0, size: int = 0) -> None:
        """`count` and `size` carry on a file that an interrupted import began."""
        self.count = count
        self._size = size
        self._name = one_line(request.name)
        stem = re.sub(r"[^\w.-]+", "_", Path(request.name).name)[:100]
        self._path = request.bad_lines or crawl_folder / layout.BAD_LINES / f"{stem}.txt"
        self._names_file = request.bad_lines is None
        self._file: BinaryIO | None = None

    def add(self, number: int, text: str) -> None:
        why = f"longer than {MAX_LINE:,} characters" if len(text) > MAX_LINE else "not a URL"
        complaint = f"line {number}: {why}: {one_line(without_password(text)[:_EXCERPT])}"
        self.count += 1
        if self.count <= _SHOWN:
            logger.warning("%s, %s", self._name, complaint)
        if self._file is None:
            self._path.parent.mkdir(exist_ok=True)
            self._file = self._path.open("ab")
            self._file.truncate(min(self._size, self._file.tell()))
        self._size += self._file.write(f"{complaint}\n".encode())

    def size(self) -> int:
        """Of the file, all of which is written."""
        if self._file:
            self._file.flush()
        return self._size

    def conclude(self, lines: Lines, url_list: UrlList) -> None:
        """After the last line."""
        if (table := url_list.table) and table.header and table.column < len(table.header):
            logger.info("%s: took the URLs from the column %r.", self._name, table.header[table.column][:_EXCERPT])
        if table and table.has_rival and not table.header:
            logger.warning(
                "%s: several columns hold URLs, and only those in column %d were taken. "
                "Put each URL on a line of its own, or add a header row with the name url over the right column.",
                self._name,
                table.column + 1,
            )
        if url_list.password_line:
            logger.warning(
                "%s, line %d: a password in a list is never sent. Put it in the job, under hosts.HOST.http.auth.",
                self._name,
                url_list.password_line,
            )
        if url_list.doubt:
            advice = "If the file is a table, give it a header row, with the name url over the URLs"
            logger.warning(
                "%s: the %r in each line was read as a part of its URL. %s.", self._name, url_list.doubt, advice
            )
        if lines.flaw and not (url_list.is_journal and lines.flaw == "is cut short"):
            logger.warning("%s: the gzip stream %s. The lines before that point were read.", self._name, lines.flaw)
        if self.count and self._names_file:
            logger.warning("%s: all unreadable lines (%s) are in %s", self._name, f"{self.count:,}", self._path)

    def close(self) -> None:
        if self._file:
            self._file.close()
