"""The places that a run's log flows to, each with a cursor of its own."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import orjson

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import LogEntry, Record
from spongescrapy.records import TOMBSTONES
from spongescrapy.writers.errors import describe
from spongescrapy.writers.filebase import FileWriter, LayoutChanged
from spongescrapy.writers.output import Cursor, FileDamaged, OutputFile

logger = logging.getLogger(__name__)

MAX_REPAIRS = 10
"""How often a run writes an output anew because another program has damaged it."""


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
    """Appends log entries to a file, and writes it anew from the log if another program damages it."""

    def __init__(self, label: str, file: OutputFile, render: Callable[[LogEntry], bytes]) -> None:
        self._label = label
        self._file = file
        self._render = render
        self._repairs = 0
        self._reached = 0
        """The furthest entry that the file held before it was damaged."""

    @property
    def cursor(self) -> Cursor:
        return self._file.cursor

    def poll(self) -> None:
        if self.error:
            return
        with self._reporting():
            if self.is_open:
                self._file.check()
            else:
                self._file.open()
                self.offered, self.is_open = self._file.entry, True

    def take(self, chunk: LogChunk) -> None:
        with self._reporting():
            parts = []
            for entry in chunk.entries:
                # The rest of the chunk is still rendered, so that one rewrite serves all its changes of layout.
                with suppress(LayoutChanged):
                    parts.append(self._render(entry))
            if len(parts) == len(chunk.entries):
                self._file.write(b"".join(parts), chunk.last)
                self.offered = chunk.last
            else:
                self.is_open = False
                self._file.start_over()

    def close(self) -> None:
        with self._reporting():
            self._file.check()
        with self._reporting():
            self._file.close()
            if self._repairs and (not self.is_open or self._file.entry < self._reached):
                raise WriterError("another program has changed it. Run the same command to write it anew")

    def _repair(self) -> None:
        self._repairs += 1
        self._reached, self.is_open = max(self._reached, self._file.entry), False
        self._file.abandon()
        if self._repairs > MAX_REPAIRS:
            raise WriterError("another program keeps changing it. Stop that, and run the same command")
        logger.warning("%s was deleted or changed by another program. It is written anew.", self._file.path)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            try:
                yield
            except FileDamaged:
                self._repair()
        except Exception as error:
            self.error = self.error or WriterError(f"{self._label}: {describe(error, {})}.")
