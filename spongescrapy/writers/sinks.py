"""The places that a run's log flows to, each with a cursor of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import orjson

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import LogEntry, Record
from spongescrapy.records import TOMBSTONES
from spongescrapy.writers.errors import describe
from spongescrapy.writers.filebase import FileWriter, LayoutChanged
from spongescrapy.writers.output import Cursor, OutputFile


class LogChunk(NamedTuple):
    """Entries that follow one another in the log. Sinks share them, and must not change them."""

    entries: list[LogEntry]
    last: int
    size: int
    """Bytes of their JSON."""


class Sink(ABC):
    """A consumer of the log, with a cursor. Its methods do not raise: they set `error`, and it takes no more."""

    error: WriterError | None = None
    is_open = False
    offered = 0
    """The number of the last entry that it was given."""

    @property
    @abstractmethod
    def cursor(self) -> Cursor:
        """Where a resume carries on. Its `entry` is the number of the last one that is safe."""

    @property
    def has_room(self) -> bool:
        return self.is_open and not self.error

    @abstractmethod
    def poll(self) -> None:
        """Called in every round, when `cursor` is stored. Opens it if need be."""

    @abstractmethod
    def take(self, chunk: LogChunk) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


def selector(options: Any, *, mirror: bool = False) -> Callable[[LogEntry], list[Record]]:
    """Gives those of an entry's records that a writer wants."""
    if getattr(options, "types", None) is None:
        return lambda entry: entry.records
    types = (*options.types, *(TOMBSTONES if mirror else ()))
    return lambda entry: [record for record in entry.records if record.get("type") in types]


def log_line(entry: LogEntry) -> bytes:
    return f"{entry.line}\n".encode() if entry.line else b""


def change_line(entry: LogEntry) -> bytes:
    return orjson.dumps(entry.change, option=orjson.OPT_APPEND_NEWLINE) if entry.change else b""


def record_lines(writer: FileWriter) -> Callable[[LogEntry], bytes]:
    select = selector(writer.options)
    return lambda entry: writer.render(records) if (records := select(entry)) else b""


class FileSink(Sink):
    """Appends log entries to a file."""

    def __init__(self, label: str, file: OutputFile, render: Callable[[LogEntry], bytes]) -> None:
        self._label = label
        self._file = file
        self._render = render

    @property
    def cursor(self) -> Cursor:
        return self._file.cursor

    def poll(self) -> None:
        if not self.is_open and not self.error:
            with self._reporting():
                self._file.open()
                self.offered, self.is_open = self._file.entry, True

    def take(self, chunk: LogChunk) -> None:
        with self._reporting():
            try:
                self._file.write(b"".join(map(self._render, chunk.entries)), chunk.last)
                self.offered = chunk.last
            except LayoutChanged:
                self.is_open = False
                self._file.start_over()

    def close(self) -> None:
        with self._reporting():
            self._file.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = self.error or WriterError(f"{self._label}: {describe(error, {})}.")
