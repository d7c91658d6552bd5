"""Finds the files of an archive, and keeps track of its captures on disk, so that memory does not grow with it."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spongescrapy.archive.files import OPEN, SEALED
from spongescrapy.errors import UsageError
from spongescrapy.formats.cdxj import index_time
from spongescrapy.formats.warc import IMPORTED_HEADER
from spongescrapy.formats.warc_reading import WarcRecord

_SCHEMA = """
CREATE TABLE original (digest, url, time, title, PRIMARY KEY (digest, url, time)) WITHOUT ROWID;
CREATE TABLE revisit (path, offset, own_url, own_date, digest, url, time, imported);
CREATE TABLE page (url, date, digest, title);
CREATE TABLE line (line);
"""


class ArchiveProblem(NamedTuple):
    """A fault in an archive, with the file and the place in it."""

    path: Path
    place: str
    text: str

    def __str__(self) -> str:
        return f"{self.path}{self.place and ', '}{self.place}: {self.text}"


class ArchiveFiles(NamedTuple):
    """An archive's WARC files and indexes."""

    sealed: list[Path]
    open: list[Path]
    indexes: list[Path]


def find_archive(directories: Sequence[Path]) -> ArchiveFiles:
    """The files in these crawl directories, or in these folders of WARC files."""
    folders: dict[Path, Path] = {}
    for directory in directories:
        if not directory.is_dir():
            raise UsageError(f"{directory} is not a folder. Name a crawl directory, such as crawls/<name>.")
        folder = directory / "warc" if (directory / "warc").is_dir() else directory
        folders.setdefault(folder.resolve(), folder)
    paths = [path for folder in folders.values() for path in sorted(folder.iterdir())]
    shelf = ArchiveFiles(*([path for path in paths if path.name.endswith(end)] for end in (SEALED, OPEN, ".cdxj")))
    if not any(shelf):
        names = ", ".join(map(str, directories))
        raise UsageError(f'There is no archive in {names}. A job makes one with the writer {{"type": "warc"}}.')
    return shelf


class CaptureCatalogue:
    """A temporary database of the captures in an archive."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # A temporary file, which SQLite deletes.
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add(self, path: Path, record: WarcRecord, title: str | None = None) -> None:
        """A response with a `title`, even an empty one, is a page."""
        if record.kind == "response":
            original = (record.digest, record.url, index_time(record.date), title)
            self._db.execute("INSERT OR IGNORE INTO original VALUES (?, ?, ?, ?)", original)
            if title is not None:
                self._db.execute(
                    "INSERT INTO page VALUES (?, ?, ?, ?)", (record.url, record.date, record.digest, title)
                )
        elif record.kind == "revisit":
            own = (bytes(path), record.offset, record.url, record.date, record.digest)
            url = record.field("WARC-Refers-To-Target-URI") or record.url
            target = (url, index_time(record.field("WARC-Refers-To-Date")), bool(record.field(IMPORTED_HEADER)))
            self._db.execute("INSERT INTO revisit VALUES (?, ?, ?, ?, ?, ?, ?, ?)", own + target)

    def add_index_line(self, line: bytes) -> None:
        self._db.execute("INSERT INTO line VALUES (?)", (line,))

    def index_lines(self) -> Iterator[bytes]:
        """Sorted by bytes."""
        return (line for (line,) in self._db.execute("SELECT line FROM line ORDER BY line"))

    def pages(self) -> Iterator[tuple[str, str, str]]:
        """The URL, first date and title of each version of each page, oldest first."""
        return self._db.execute("""
            SELECT url, min(date) AS first, title FROM (
                SELECT * FROM page UNION ALL
                SELECT own_url, own_date, digest, title FROM revisit JOIN original USING (digest, url, time)
                WHERE title NOT NULL
            ) GROUP BY url, digest ORDER BY first
        """)

    def lost_targets(self) -> Iterator[ArchiveProblem]:
        """The revisits whose target should be in the archive, and is not."""
        for path, offset, own_url, url, time in self._unresolved("path, offset, own_url, url, time", imported=False):
            text = f"the revisit of {own_url} refers to the capture of {url} at {time}, which is missing"
            yield ArchiveProblem(Path(os.fsdecode(path)), f"offset {offset}", text)

    def outside_targets(self) -> int:
        """How many revisits refer to imported captures that are not here."""
        return int(self._unresolved("count(*)", imported=True).fetchone()[0])

    def _unresolved(self, columns: str, *, imported: bool) -> sqlite3.Cursor:
        # Other crawlers' revisits may name no date.
        return self._db.execute(
            f"""SELECT {columns} FROM revisit WHERE imported = ? AND NOT EXISTS (
                SELECT 1 FROM original WHERE digest = revisit.digest AND url = revisit.url
                AND time BETWEEN revisit.time AND revisit.time || '~')""",
            (imported,),
        )
