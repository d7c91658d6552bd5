"""One connection: its transactions, its wait for other processes, and its errors."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

import orjson

from spongescrapy.errors import StoreError, StoreUnavailableError
from spongescrapy.frontier.sqlite import schema

T = TypeVar("T")
Row = tuple[Any, ...]

LOCK_PATIENCE = 300.0
"""Seconds for which a call waits for another process's transaction."""

WAL_BYTES = 16 << 20
"""The size of the write-ahead log from which a commit is followed by a checkpoint."""

_OLDEST_SQLITE = (3, 35)
_GROUP_SIZES = (256, 32, 8, 4, 2, 1)
_FULL_SYNC = "checkpoint_fullfsync = ON"  # On macOS a plain fsync leaves the data in the drive's cache.
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = NORMAL",
    "secure_delete = OFF",  # Some builds would write zeros over each page that a new run frees.
    "cache_size = -16000",
    "wal_autocheckpoint = 0",  # See `_checkpoint`.
    _FULL_SYNC,
)


def to_json(value: object) -> str:
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:  # Text from a page may hold half a surrogate pair.
        return json.dumps(value, default=lambda record: {name: getattr(record, name) for name in record.__slots__})


def from_json(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return json.loads(text)


class Database:
    """One SQLite connection, which waits for other processes and explains its errors."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_current = False
        self._wal = f"{path}-wal"
        self._is_read_only = path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(f"{path} needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = self._connect_to_read() if self._is_read_only else self._connect()
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot open the frontier {path}: {error}.") from error
        self.execute = self._connection.execute
        self.execute_each = self._connection.executemany
        try:
            is_made = self.transact("DEFERRED", self._check_format)
            pragmas = () if self._is_read_only else (*_PRAGMAS, f"journal_size_limit = {WAL_BYTES}")
            self.transact(None, lambda: [self.rows(f"PRAGMA {pragma}") for pragma in pragmas])
            if not is_made:
                self.transact("IMMEDIATE", self._make)
        except StoreError:
            self.close()
            raise

    def transact(
        self, mode: Literal["DEFERRED", "IMMEDIATE"] | None, work: Callable[[], T], *, writes: bool = False
    ) -> T:
        """Runs `work` atomically, again if another process was in the way.

        A deferred transaction takes the write lock only if it comes to write. If it `writes` and loses that race, it
        takes the lock first from then on. SQLite's own wait for the lock backs off to 100 ms, and would keep missing
        the short gaps that a bulk import leaves.
        """
        began = time.monotonic()
        while True:
            try:
                return self._attempt(mode, work)
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
                    raise self._explain(error) from error
            except json.JSONDecodeError as error:
                raise self._damaged(error) from error
            if writes:
                mode = "IMMEDIATE"
            waited = time.monotonic() - began
            if waited > LOCK_PATIENCE:
                raise StoreUnavailableError(
                    f"Another process has kept {self.path} locked for {LOCK_PATIENCE:g} s. Is one suspended?"
                )
            time.sleep(0.0002 if waited < 0.5 else 0.005)

    @property
    def changes(self) -> int:
        return self._connection.total_changes

    def rows(self, sql: str, *arguments: object) -> list[Row]:
        return self.execute(sql, arguments).fetchall()

    def value(self, sql: str, *arguments: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, arguments).fetchall()
        return rows[0][0] if rows else None

    def among(self, sql: str, keys: Sequence[str], *arguments: object) -> list[Row]:
        """Runs a statement that ends in `IN`, for all `keys`."""
        rows: list[Row] = []
        for group in _groups(keys):
            rows += self.execute(f"{sql} ({'?,' * (len(group) - 1)}?)", (*arguments, *group)).fetchall()
        return rows

    def put(self, table: str, rows: Sequence[Row]) -> None:
        """Inserts or replaces rows, many to a statement: each statement gives up Python's lock and must win it back."""
        for group in _groups(rows):
            marks = f"({'?,' * (len(group[0]) - 1)}?)"
            # `OR FAIL` spares the statement journal. The whole transaction is rolled back after any error.
            verb = "INSERT OR FAIL" if table in ("queue", "leases", "visits", "log") else "REPLACE"
            self.execute(f"{verb} INTO {table} VALUES {','.join([marks] * len(group))}", [*chain.from_iterable(group)])

    def upgrade(self) -> None:
        """Brings an older store to today's format, in the caller's transaction. Reading alone leaves it as it is."""
        if self.is_current:
            return
        version = self.value("PRAGMA user_version")
        self.is_current = version >= schema.FORMAT  # Not after an upgrade, which may yet be rolled back.
        for number in range(version + 1, schema.FORMAT + 1):
            for statement in schema.UPGRADES[number]:
                self.execute(statement)
            self.execute(f"PRAGMA user_version = {number}")

    def close(self) -> None:
        self._connection.close()

    def _connect(self, query: str = "") -> sqlite3.Connection:
        uri = f"{self.path.absolute().as_uri()}?{query}"
        return sqlite3.connect(
            uri, uri=True, timeout=0, isolation_level=None, check_same_thread=False, cached_statements=256
        )

    def _connect_to_read(self) -> sqlite3.Connection:
        """Even a reader needs the write-ahead log and its index, and cannot make them here."""
        if not os.path.exists(self._wal):
            return self._connect("immutable=1")
        if os.path.exists(f"{self.path}-shm"):
            return self._connect("mode=ro")
        connection = self._connect("mode=ro&vfs=unix-none")
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # Keeps the index in memory.
        return connection

    def _checkpoint(self) -> None:
        """Copies a long write-ahead log into the database, while the write lock is held.

        From 3.7.0 to 3.51.2, SQLite may lose pages if one connection restarts the log just as another begins a
        checkpoint. Its own checkpoints run without that lock, or go on without it when it is taken.
        """
        with suppress(OSError, sqlite3.Error):  # The commit stands, and the next one tries again.
            if os.stat(self._wal).st_size > WAL_BYTES:
                with closing(self._connect("mode=rw")) as guard:
                    guard.execute(f"PRAGMA {_FULL_SYNC}")
                    guard.execute("BEGIN IMMEDIATE")
                    self.rows("PRAGMA wal_checkpoint(PASSIVE)")

    def _attempt(self, mode: str | None, work: Callable[[], T]) -> T:
        if mode is None:
            return work()
        changes = self.changes
        try:
            self.execute(f"BEGIN {mode}")
            result = work()
            self.execute("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise
        if self.changes != changes:
            self._checkpoint()
        return result

    def _check_format(self) -> bool:
        """Whether the tables exist."""
        if not self.value("SELECT count(*) FROM sqlite_master"):
            return False
        if self.value("PRAGMA application_id") != schema.APPLICATION_ID:
            raise StoreError(f"{self.path} is a database of another program. Move it away, or use another --dir.")
        if (version := self.value("PRAGMA user_version")) > schema.FORMAT:
            raise StoreError(
                f"{self.path} has format {version}, and this release reads up to {schema.FORMAT}. Upgrade SpongeScrapy."
            )
        return True

    def _make(self) -> None:
        if not self._check_format():
            for statement in schema.STATEMENTS:
                self.execute(statement)
            self.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
            self.execute("PRAGMA user_version = 1")
            self.upgrade()

    def _explain(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return self._damaged(error)
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return StoreError(
                f"Cannot write the frontier {self.path}: {error}. If the disk is full, make room and try again."
            )
        if code == sqlite3.SQLITE_READONLY:
            return StoreError(f"Cannot write the frontier {self.path}: it or its folder is read-only.")
        return StoreError(f"Cannot use the frontier {self.path}: {error}.")

    def _damaged(self, error: Exception) -> StoreError:
        return StoreError(
            f"The frontier {self.path} is damaged: {error}. Restore a copy, or move it away and crawl with --new-run."
        )


def _groups(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Slices of a few fixed sizes, so that their statements stay in the cache."""
    start = 0
    for size in _GROUP_SIZES:
        while len(items) - start >= size:
            yield items[start : start + size]
            start += size
