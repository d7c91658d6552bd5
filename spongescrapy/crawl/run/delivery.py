"""Feeds crawl.log, changes.jsonl and the job's writers from the frontier's log."""

import logging
import threading
import time
from contextlib import suppress

from spongescrapy.crawl.run.sinks import make_sinks
from spongescrapy.errors import SpongeError, StoreError, StoreUnavailableError, WriterError
from spongescrapy.frontier.contract import RUN_SPACE, Frontier
from spongescrapy.frontier.history import decode_entry
from spongescrapy.job.schema import Job
from spongescrapy.writers.base import WriterContext
from spongescrapy.writers.output import Cursor
from spongescrapy.writers.sinks import LogChunk, Sink
from spongescrapy.writers.threaded_sink import ThreadedSink

logger = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 20
CHUNK_ENTRIES = 128
GATHER_SECONDS = 0.1
"""The least time between two rounds while the sinks are level, so that tiny commits share an acknowledgement."""
TRUST_SECONDS = 2.0
"""For how long an acknowledgement is taken as proof that this worker is still the coordinator."""
GRACE_SECONDS = 0.5
"""What `close` adds to its time, for the writers to close."""


class Delivery:
    """One thread reads the log, writes the files and stores all cursors. Every other writer has a `ThreadedSink`."""

    def __init__(self, job: Job, context: WriterContext, frontier: Frontier, token: str, directory_id: str) -> None:
        self._job = job
        self._context = context
        self._frontier = frontier.clone()
        self._token = token
        self._directory_id = directory_id
        self._sinks: dict[str, Sink] = {}
        self._stored: dict[str, Cursor] = {}
        self._stored_at = 0.0
        self._written = 0
        self._delivered = 0
        self._all_open = False
        self._read_limit = 8
        self._deadline: float | None = None
        self._error: SpongeError | None = None
        self._wake = threading.Event()
        self._flush = threading.Event()
        self._thread = threading.Thread(target=self._run, name="delivery", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def notify(self, written: int) -> None:
        """The log has grown to this entry."""
        if written > self._written:
            self._written = written
            self._wake.set()

    def flush(self) -> None:
        """Delivers what has been notified now, without waiting for more."""
        self._flush.set()

    @property
    def lag(self) -> int:
        """Entries that the slowest writer has not taken and acknowledged."""
        return max(self._written - self._delivered, 0)

    @property
    def idle(self) -> bool:
        """Every writer is open, and has taken and acknowledged all up to the last `notify`."""
        return self._all_open and not self.lag and self.error is None

    @property
    def error(self) -> SpongeError | None:
        return self._error or next((sink.error for sink in self._sinks.values() if sink.error), None)

    def close(self, seconds: float) -> None:
        """Delivers what it can for at most that long, then closes the writers, which may set `error`."""
        if self._thread.ident is None:
            self._frontier.close()
            return
        self._deadline = time.monotonic() + seconds
        self.flush()
        self._wake.set()
        self._thread.join(seconds + 2 * GRACE_SECONDS)

    def _run(self) -> None:
        try:
            try:
                while not self._round():
                    pass
            except SpongeError as error:  # An eviction comes first: its successor's writing looks like damage.
                self._error = self.error or error
                raise
            finally:
                self._close_sinks()
            with suppress(StoreUnavailableError):  # The entries since the last acknowledgement come again.
                self._acknowledge()
        except SpongeError as error:
            self._error = self.error or error
        except Exception as error:
            logger.debug("Delivery failed", exc_info=True)
            self._error = WriterError(f"Cannot deliver the run's records: {type(error).__name__}: {error}")
        finally:
            with suppress(StoreError):
                self._frontier.close()

    def _round(self) -> bool:
        """Says whether it was the last."""
        self._wake.clear()
        deadline = self._deadline
        try:
            self._poll_sinks()
            has_fed = self._feed()
            self._acknowledge()
        except StoreUnavailableError:
            # The crawl meets the same outage, and decides how long to wait.
            time.sleep(0.1)
            return deadline is not None and time.monotonic() > deadline
        working = [sink for sink in self._sinks.values() if not sink.error]
        is_level = all(sink.is_open and sink.cursor["entry"] >= self._written for sink in working)
        if deadline is not None and (is_level or time.monotonic() > deadline):
            return True
        if is_level and has_fed:
            self._flush.wait(GATHER_SECONDS)
            self._flush.clear()
        if is_level or not has_fed:
            self._wake.wait(0.5 if deadline is None else 0.02)
        return False

    def _poll_sinks(self) -> None:
        if not self._sinks:
            cursors = self._frontier.notes(f"{RUN_SPACE}cursors")
            self._sinks = make_sinks(self._job, self._context, self._directory_id, cursors, self._wake.set)
        # The first one also proves that this worker is the coordinator, before a file is cut back.
        self._acknowledge(always=not self._stored_at)
        for sink in self._sinks.values():
            sink.poll()
        self._acknowledge()

    def _feed(self) -> bool:
        """Reads one chunk for each group of sinks that are level. A group that catches up joins the next."""
        written = self._written
        hungry = [sink for sink in self._sinks.values() if sink.has_room and sink.offered < written]
        positions = sorted({sink.offered for sink in hungry})
        for position, until in zip(positions, [*positions[1:], written], strict=False):
            chunk = self._read(position, until)
            if time.monotonic() - self._stored_at > TRUST_SECONDS:
                # After a freeze, the log may even be another run's.
                self._acknowledge(always=True)
            for sink in hungry:
                if sink.offered == position and sink.has_room:
                    sink.take(chunk)
        return bool(hungry)

    def _read(self, after: int, until: int) -> LogChunk:
        entries, size = [], 0
        for number, data in self._frontier.read(after, min(self._read_limit, until - after)):
            entry, entry_size = decode_entry(number, data)
            entries.append(entry)
            size += entry_size
            if size >= CHUNK_BYTES:
                break
        if not entries:
            self._acknowledge(always=True)
            raise StoreError(f"The store has lost the run's log after entry {after}. Start afresh with --new-run.")
        self._read_limit = min(CHUNK_ENTRIES, 2 * self._read_limit, CHUNK_BYTES * len(entries) // size + 1)
        return LogChunk(entries, after + len(entries), size)

    def _acknowledge(self, *, always: bool = False) -> None:
        all_open = all(sink.is_open for sink in self._sinks.values())
        cursors = {name: sink.cursor for name, sink in self._sinks.items()}
        if always or cursors != self._stored:
            self._frontier.acknowledge(self._token, cursors)
            self._stored, self._stored_at = cursors, time.monotonic()
        self._delivered = min((cursor["entry"] for cursor in cursors.values()), default=0)
        self._all_open = all_open and bool(cursors)

    def _close_sinks(self) -> None:
        for sink in self._sinks.values():
            sink.close()
        grace = time.monotonic() + GRACE_SECONDS
        for sink in self._sinks.values():
            if isinstance(sink, ThreadedSink):
                sink.join((grace if sink.error else max(self._deadline or 0, grace)) - time.monotonic())
