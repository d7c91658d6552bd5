"""A file that a resume cuts back to its cursor, so that it holds each of the log's entries once."""

import hashlib
import json
import os
from contextlib import suppress
from typing import Any

from spongescrapy import layout
from spongescrapy.files import write_atomically
from spongescrapy.writers.filebase import STREAMS, FileWriter

Cursor = dict[str, Any]


class OutputFile:
    """After `open` and after `start_over`, `cursor` must be stored before anything else is done with the file."""

    def __init__(self, writer: FileWriter, directory_id: str, stored: Cursor | None) -> None:
        self._writer = writer
        self._directory_id = directory_id
        self._descriptor: int | None = None
        self._is_regular = True
        self._mark = _AppendMark(writer) if writer.appends else None
        self._start: int | None = None
        """Where this run's part begins. None while the file holds nothing of this run."""
        self._offset = 0
        self.entry = 0
        if stored and stored["directory"] == directory_id:
            self.entry, self._start, self._offset = stored["entry"], stored["start"], stored["offset"]
            writer.layout = stored["layout"]
        elif stored and self._mark:
            self._start = self._mark.start_of_this_run()

    @property
    def is_open(self) -> bool:
        return self._descriptor is not None

    @property
    def cursor(self) -> Cursor:
        position = {"entry": self.entry, "start": self._start, "offset": self._offset}
        return position | {"directory": self._directory_id, "layout": self._writer.layout}

    def open(self) -> None:
        path = self._writer.path
        path.parent.mkdir(parents=True, exist_ok=True)
        # A file that the shell has opened, as with `>>`, is not ours to cut.
        inherited = STREAMS.get(str(path)) if path.is_file() else None
        self._is_regular = not inherited and (path.is_file() or not path.exists())
        carries_on = self.entry and (not self._is_regular or (path.exists() and self._size() >= self._offset))
        opening = b"" if carries_on else self._begin()
        if self._mark:
            self._mark.store(self._start, writing=True)
        self._descriptor = os.dup(inherited) if inherited else os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        self._cut(self._offset)
        self.write(opening, self.entry)

    def write(self, data: bytes, entry: int) -> None:
        """Writes at the cursor, so a process that was taken for dead can only repeat what its successor writes."""
        assert self._descriptor is not None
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
        self.entry, self._offset = entry, offset

    def start_over(self) -> None:
        self._cut(self._start or 0)
        self.entry, self._start, self._offset = 0, None, 0
        self.close()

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
            if self._start is not None and self._size() > self._start:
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
        self._run = writer.context.run

    def start_of_this_run(self) -> int | None:
        mark = self._load()
        return mark["start"] if mark.get("run") == self._run else None

    def start_of_killed_run(self) -> int | None:
        mark = self._load()
        return mark["start"] if mark.get("writing") else None

    def store(self, start: int | None, *, writing: bool) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path, json.dumps({"run": self._run, "start": start, "writing": writing}))

    def _load(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}
