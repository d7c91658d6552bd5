"""Runs a `Writer` on a thread of its own, so that a slow or absent server holds up no other writer."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import Record
from spongescrapy.job.schema import Job
from spongescrapy.records import TOMBSTONES
from spongescrapy.writers.base import ServerOptions, Writer, WriterContext, WriterUnavailableError
from spongescrapy.writers.errors import describe
from spongescrapy.writers.output import Cursor
from spongescrapy.writers.replica import DocumentWriter, ReplicaWriter
from spongescrapy.writers.sinks import MAX_REPAIRS, LogChunk, Sink, selector

logger = logging.getLogger(__name__)

MAX_BACKLOG = 4 << 20
"""Bytes of JSON that may wait for one writer. The rest waits in the log."""
FIRST_PAUSE = 0.1
MAX_PAUSE = 5.0


class WriterPlugin(NamedTuple):
    """A writer's class and options."""

    label: str
    cls: type[Any]
    options: Any
    given: dict[str, Any]
    """The options as the job has them, to tell the secrets by."""
    job: Job | None = None


class _Closed(Exception):
    """The sink was closed while it waited for the server."""


class _StoreLost(Exception):
    """The store of a `ReplicaWriter` lacks a record that this run gave it."""


class ThreadedSink(Sink):
    """Feeds a `Writer` on a thread of its own, and retries while its server is away."""

    def __init__(
        self, plugin: WriterPlugin, context: WriterContext, stored: Cursor | None, wake: Callable[[], None]
    ) -> None:
        self._plugin = plugin
        self._context = context
        self._wake = wake
        self._is_server = isinstance(plugin.options, ServerOptions)
        self._limits: ServerOptions = plugin.options if self._is_server else ServerOptions()
        takes_all = issubclass(plugin.cls, DocumentWriter)
        self._select = selector(None if takes_all else plugin.options, mirror=getattr(plugin.cls, "mirror", False))
        self.offered = self._taken = stored["entry"] if stored else 0
        self._last_stored: str | None = stored.get("stored") if stored else None
        """Of a `ReplicaWriter`. While its store holds this record, it is taken to hold all the earlier ones."""
        self._unfilled: str | None = stored.get("unfilled") if stored else None
        self._repairs = 0
        self._reached = 0
        """The furthest entry that it was offered before its store was lost."""
        self._must_rewind = False
        self._backlog: deque[LogChunk] = deque()
        self._bytes_offered = self._bytes_taken = 0
        self._has_work = threading.Event()
        self._closed = threading.Event()
        self._needs_close = False
        self._call_began: float | None = None
        self._thread = threading.Thread(target=self._run, name=plugin.label, daemon=True)

    @property
    def cursor(self) -> Cursor:
        entry, last_stored = self._taken, self._last_stored
        optional = {"stored": last_stored, "unfilled": self._unfilled}
        return {"entry": entry} | {name: value for name, value in optional.items() if value}

    @property
    def has_room(self) -> bool:
        return super().has_room and self._bytes_offered - self._bytes_taken < MAX_BACKLOG

    def poll(self) -> None:
        if self._thread.ident is None:
            self._thread.start()
        if self._must_rewind:  # Done on this thread, so that no chunk is on its way.
            self._backlog.clear()
            self.offered = self._taken = self._bytes_offered = self._bytes_taken = 0
            self._last_stored, self._must_rewind = None, False
            self._has_work.set()
        # Not every driver has a time-out for a server that keeps its connection and says nothing.
        patience, began = self._limits.retry_for + 2 * self._limits.timeout, self._call_began
        if self._is_server and began is not None and time.monotonic() - began > patience:
            self._fail(WriterError(f"its server has not answered for {patience:g} s"))

    def take(self, chunk: LogChunk) -> None:
        self._backlog.append(chunk)
        self.offered = chunk.last
        self._bytes_offered += chunk.size
        self._has_work.set()

    def close(self) -> None:
        self._closed.set()
        self._has_work.set()

    def join(self, seconds: float) -> None:
        if self._thread.is_alive():
            self._thread.join(max(seconds, 0))
        if self._thread.is_alive():
            logger.warning("The %s is still busy, and is not waited for.", self._plugin.label)

    def _run(self) -> None:
        try:
            writer: Writer = self._plugin.cls(self._plugin.options, self._context)
            if isinstance(writer, ReplicaWriter):
                writer.job, writer.last_stored = self._plugin.job, self._last_stored
            try:
                with suppress(_Closed):
                    self._serve_until_lost(writer)
                    while not self._closed.is_set():
                        self._serve_until_lost(writer)
                self._check_at_the_end(writer)
            except BaseException as error:
                self._fail(error)
            if self._needs_close:
                writer.close()
        except BaseException as error:  # A plugin may even call sys.exit().
            self._fail(error)

    def _serve_until_lost(self, writer: Writer) -> None:
        try:
            self._deliver(writer, [])
            self.is_open = True
            self._wake()
            self._serve(writer)
        except _StoreLost:
            assert isinstance(writer, ReplicaWriter)
            self.is_open, self._needs_close, writer.last_stored = False, False, None
            self._repairs, self._reached = self._repairs + 1, max(self._reached, self.offered)
            writer.close()
            if self._repairs > MAX_REPAIRS:
                raise WriterError("another program keeps deleting its records") from None
            logger.warning("The store of the %s has lost records. The run's are written again.", self._plugin.label)
            self._must_rewind = True
            self._wake()
            while self._must_rewind and not self._closed.is_set():
                self._has_work.wait()
                self._has_work.clear()

    def _check_at_the_end(self, writer: Writer) -> None:
        is_whole = not self._repairs or (self.is_open and self._taken >= self._reached)
        if is_whole and self._needs_close:
            with suppress(WriterUnavailableError):  # It has acknowledged everything.
                is_whole = self._holds_earlier(writer)
        if not is_whole:
            raise WriterError("its store has lost records. Run the same command to write them again")

    def _holds_earlier(self, writer: Writer) -> bool:
        return self._last_stored is None or not isinstance(writer, ReplicaWriter) or writer.holds(self._last_stored)

    def _serve(self, writer: Writer) -> None:
        batch_size = self._limits.batch_size
        while not self._closed.is_set():
            if not self._backlog:
                self._has_work.wait()
                self._has_work.clear()
                continue
            records: list[Record] = []
            size = 0
            while self._backlog and len(records) < batch_size:
                chunk = self._backlog.popleft()
                size += chunk.size
                for entry in chunk.entries:
                    records += self._select(entry)
            for start in range(0, len(records), batch_size):
                if self._closed.is_set():
                    return
                self._deliver(writer, records[start : start + batch_size])
            self._taken = chunk.last
            self._bytes_taken += size
            self._wake()

    def _deliver(self, writer: Writer, records: list[Record]) -> None:
        began, pause, warned = time.monotonic(), FIRST_PAUSE, False
        while outage := self._attempt(writer, records):
            cause = describe(outage, self._plugin.given) or "no cause given"
            left = began + self._limits.retry_for - time.monotonic()
            if left <= 0:
                raise WriterError(f"still unavailable after {self._limits.retry_for:g} s: {cause}")
            if not warned:
                logger.warning("The %s is unavailable: %s. Trying for %.0f s.", self._plugin.label, cause, left)
                warned = True
            if self._closed.wait(min(max(pause, outage.wait), left)):
                raise _Closed
            pause = min(2 * pause, MAX_PAUSE)
        if warned:
            logger.info("The %s works again.", self._plugin.label)

    def _attempt(self, writer: Writer, records: list[Record]) -> WriterUnavailableError | None:
        """Opens the writer if need be, and writes. Gives the error if the server is unavailable."""
        self._call_began = time.monotonic()
        try:
            if not self._needs_close:
                self._needs_close = True
                writer.open()
                if isinstance(writer, ReplicaWriter) and writer.unfilled:
                    self._unfilled = writer.unfilled
            if not self._holds_earlier(writer):
                raise _StoreLost
            if records:
                # Others read the same records, and a user's writer may change what it is given.
                is_built_in = type(writer).__module__.startswith(f"{__package__}.")
                writer.write(records if is_built_in else orjson.loads(orjson.dumps(records)))
                self._note_last_stored(writer, records)
        except WriterUnavailableError as error:
            self._needs_close = False
            with suppress(Exception):
                writer.close()
            return error
        finally:
            self._call_began = None
        return None

    def _note_last_stored(self, writer: Writer, records: list[Record]) -> None:
        if not isinstance(writer, ReplicaWriter) or writer.last_stored == self._last_stored:
            return
        # A store that was lost during the write has the newer record, and would pass for whole.
        earlier = self._last_stored
        is_touched = any(
            earlier == each.get("id") or (each.get("type") in TOMBSTONES and earlier in each.get("ids", ()))
            for each in records
        )
        if not is_touched and not self._holds_earlier(writer):
            raise _StoreLost
        self._last_stored = writer.last_stored

    def _fail(self, error: BaseException) -> None:
        if self.error is None:
            self.error = WriterError(f"The {self._plugin.label} failed: {describe(error, self._plugin.given)}.")
        self._wake()
