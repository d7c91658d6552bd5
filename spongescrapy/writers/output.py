"""A file that a resume cuts back to its cursor, so that it holds each of the log's entries once."""

import hashlib
import json
import logging
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from spongescrapy import layout
from spongescrapy.files import is_at, write_atomically
from spongescrapy.writers.filebase import STREAMS, FileWriter

logger = logging.getLogger(__name__)

Cursor = dict[str, Any]

TAIL = 1024
"""How many bytes before an offset are compared, to tell that a file is still the one that was written."""


class FileDamaged(Exception):
    """Another program has deleted, replaced, cut or added to the file."""


class OutputFile:
    """After `open`, `start_over` and `abandon`, `cursor` must be stored before anything else is done with the file."""

    def __init__(self, writer: FileWriter, directory_id: str, stored: Cursor | None) -> None:
        self._writer = writer
        self._directory_id = directory_id
        self._descriptor: int | None = None
        self._is_regular = True
        self._mark = _AppendMark(writer) if writer.appends else None
        self._start: int | None = None
        """Where this run's part begins. None while the file holds nothing of this run."""
        self._offset = 0
        self._tail = b""
        self._tail_crc: int | None = None
        self.entry = 0
        if stored and stored["directory"] == directory_id:
            self.entry, self._start, self._offset = stored["entry"], stored["start"], stored["offset"]
            writer.layout, self._tail_crc = stored["layout"], stored.get("tail")
        elif stored and self._mark:
            self._start = self._mark.start_of_this_run()

    @property
    def path(self) -> Path:
        return self._writer.path

    @property
    def is_open(self) -> bool:
        return self._descriptor is not None

    @property
    def cursor(self) -> Cursor:
        position = {"entry": self.entry, "start": self._start, "offset": self._offset, "tail": self._tail_crc}
        return position | {"directory": self._directory_id, "layout": self._writer.layout}

    def open(self) -> None:
        path = self._writer.path
        path.parent.mkdir(parents=True, exist_ok=True)
        # A file that the shell has opened, as with `>>`, is not ours to cut.
        inherited = STREAMS.get(str(path)) if path.is_file() else None
        self._is_regular = not inherited and (path.is_file() or not path.exists())
        carries_on = self.entry and (not self._is_regular or _holds(path, self._offset, self._tail_crc))
        opening = b"" if carries_on else self._begin()
        if self._mark:
            self._mark.store(self._start, writing=True)
        access = os.O_RDWR if self._is_regular else os.O_WRONLY
        self._descriptor = os.dup(inherited) if inherited else os.open(path, access | os.O_CREAT, 0o666)
        if self._is_regular:
            self._tail = _tail(self._descriptor, self._offset)
            if len(self._tail) < min(self._offset, TAIL):
                raise FileDamaged
        self._cut(self._offset)
        self.write(opening, self.entry)

    def write(self, data: bytes, entry: int) -> None:
        """Writes at the cursor, so a process that was taken for dead can only repeat what its successor writes."""
        assert self._descriptor is not None
        self.check()
        rest, offset = memoryview(data), self._offset
        try:
            while rest:
                count = (
                    os.pwrite(self._descriptor, rest, offset) if self._is_regular else os.write(self._descriptor, rest)
                )
                rest, offset = rest[count:], offset + count
        except OSError:
            self._cut(self._offset)
            raise
        # A cut just before the write leaves the right size, and a hole of NUL bytes.
        if self._is_regular and _tail(self._descriptor, self._offset) != self._tail:
            raise FileDamaged
        self.entry, self._offset, self._tail = entry, offset, (self._tail + data[-TAIL:])[-TAIL:]
        self._tail_crc = zlib.crc32(self._tail)

    def check(self) -> None:
        """Raises `FileDamaged`."""
        if self._descriptor is None or not self._is_regular:
            return
        if os.fstat(self._descriptor).st_size != self._offset or not is_at(self._descriptor, self._writer.path):
            raise FileDamaged

    def start_over(self) -> None:
        """Takes this run's part out of the file, for the next `open` to write it anew."""
        self.check()
        self._cut(self._start or 0)
        self.entry, self._start, self._offset = 0, None, 0
        self.close()

    def abandon(self) -> None:
        """As `start_over`, but the next `open` does the cutting: the other program may be this one's successor."""
        descriptor, self._descriptor = self._descriptor, None
        self.entry, self._offset, self._tail_crc = 0, 0, None
        if descriptor is not None:
            os.close(descriptor)

    def close(self) -> None:
        if self._descriptor is None:
            return
        descriptor, self._descriptor = self._descriptor, None
        try:
            if self._is_regular and self.entry:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
        if self._mark:
            with suppress(OSError):  # Without it, the next run only looks for a torn record in vain.
                self._mark.store(self._start, writing=False)
        self._writer.end()

    def _begin(self) -> bytes:
        if self._mark and self._is_regular:
            if self._mark.is_outdated(is_resumed=self._start is not None):
                message = "%s has changed since it was written. Its whole rows stay, and all of this run's follow them."
                logger.warning(message, self._writer.path)
                if self._size():
                    self._writer.cut_torn_record(0)
            elif self._start is not None and self._size() > self._start:
                os.truncate(self._writer.path, self._start)
            elif (since := self._mark.start_of_killed_run()) is not None and self._size() > since:
                self._writer.cut_torn_record(since)
        opening = self._writer.begin()
        self.entry = 0
        self._start = self._offset = self._size() if self._mark else 0
        return opening

    def _size(self) -> int:
        try:
            return self._writer.path.stat().st_size
        except FileNotFoundError:
            return 0

    def _cut(self, length: int) -> None:
        if self._is_regular and self._descriptor is not None:
            os.ftruncate(self._descriptor, length)


class _AppendMark:
    """Where the latest run began in a file that grows. The cursor cannot say: it may be another host's or run's."""

    def __init__(self, writer: FileWriter) -> None:
        name = hashlib.sha256(os.fsencode(writer.options.path)).hexdigest()[:16]
        self._path = writer.context.crawl_folder / layout.STATE / f"append-{name}.json"
        self._file = writer.path
        self._run = writer.context.run

    def is_outdated(self, *, is_resumed: bool) -> bool:
        """Whether what came before the unfinished run's part is no longer in its place."""
        mark = self._load()
        is_needed = mark.get("start") and (is_resumed or mark["writing"])
        return bool(is_needed) and not _holds(self._file, mark["start"], mark.get("tail"))

    def start_of_this_run(self) -> int | None:
        mark = self._load()
        return mark["start"] if mark.get("run") == self._run else None

    def start_of_killed_run(self) -> int | None:
        mark = self._load()
        return mark["start"] if mark.get("writing") else None

    def store(self, start: int | None, *, writing: bool) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        mark = {"run": self._run, "start": start, "writing": writing, "tail": _tail_crc(self._file, start or 0)}
        write_atomically(self._path, json.dumps(mark))

    def _load(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}


def _tail(descriptor: int, offset: int) -> bytes:
    return os.pread(descriptor, min(offset, TAIL), max(offset - TAIL, 0))


def _tail_crc(path: Path, offset: int) -> int | None:
    """None if the file does not reach that far."""
    if not path.is_file() or path.stat().st_size < offset:
        return None
    with open(path, "rb") as file:
        return zlib.crc32(_tail(file.fileno(), offset))


def _holds(path: Path, offset: int, tail_crc: int | None) -> bool:
    """Release 1.0 stored no checksum."""
    found = _tail_crc(path, offset)
    return found is not None and tail_crc in (None, found)
