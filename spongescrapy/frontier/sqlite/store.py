"""The frontier's contract on SQLite."""

import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from spongescrapy.frontier.contract import RUN_SPACE, Frontier
from spongescrapy.frontier.model import (
    Added,
    Batch,
    DueEntry,
    DueGroup,
    HistoryRow,
    LeaseRequest,
    LeaseResponse,
    Run,
    Status,
    Verdict,
    Visit,
    WorkerStatus,
)
from spongescrapy.frontier.sqlite import header as headers
from spongescrapy.frontier.sqlite.database import Database, Row, from_json, to_json
from spongescrapy.frontier.sqlite.entries import TABLES, read_entry
from spongescrapy.frontier.sqlite.header import Member, QueueState
from spongescrapy.frontier.sqlite.leasing import Leasing, recall
from spongescrapy.frontier.sqlite.mounts import network_file_system
from spongescrapy.frontier.sqlite.transaction import Transaction

T = TypeVar("T")

_VISITS_A_STEP = 2000
_ROWS_A_STEP = 200
_SHORT_ENTRY_BYTES = 2048


class SqliteFrontier(Frontier):
    """Keeps the frontier in one file, which is made if it is missing."""

    keeps_payloads = True
    keeps_due_times = True

    def __init__(self, path: Path) -> None:
        self._database = Database(path.absolute())

    def open_run(self, run: Run, *, keep_queue: bool) -> bool:
        return self._write(lambda transaction: transaction.open_run(run, keep_queue))

    def update_run(
        self, details: dict[str, Any], *, ended: bool | None = None, renew: bool = False, token: str | None = None
    ) -> None:
        def update(transaction: Transaction) -> None:
            header = transaction.header
            if token is not None:
                header.hear_from_coordinator(token)
            header.require_run()
            header.details |= details
            if ended is not None:
                header.ended = ended
            if renew:
                transaction.hosts.renew()

        self._write(update)

    def join(self, name: str, *, may_lead: bool = False, feeding: bool = False) -> str:
        def enter(transaction: Transaction) -> str:
            header = transaction.header
            header.require_run()
            for namesake in [token for token, worker in header.workers.items() if worker.name == name]:
                transaction.evict(namesake)
            token = uuid.uuid4().hex
            header.workers[token] = Member(name, may_lead, feeding, header.now, pages=header.shares.get(name, 0))
            return token

        return self._write(enter)

    def leave(self, token: str) -> None:
        self._write(lambda transaction: transaction.evict(token) if token in transaction.header.workers else None)

    def lease(self, token: str, demand: LeaseRequest) -> LeaseResponse:
        return self._write(lambda transaction: Leasing(transaction, token, demand).offer(), may_be_idle=True)

    def commit(self, token: str | None, batch: Batch) -> Added:
        return self._write(lambda transaction: transaction.commit(token, batch), may_be_idle=batch == Batch())

    def read(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        return self._read(lambda: self._log(after, limit))

    def acknowledge(self, token: str, cursors: dict[str, Any]) -> None:
        def store(transaction: Transaction) -> None:
            transaction.header.hear_from_coordinator(token)
            transaction.write_notes({f"{RUN_SPACE}cursors": cursors})

        self._write(store)

    def status(self, top_hosts: int = 0) -> Status:
        def read() -> Status:
            header = headers.load(self._database).header
            longest = "SELECT name, size FROM hosts WHERE size > 0 ORDER BY size DESC, name LIMIT ?"
            return Status(
                run=header.run() if header.number else None,
                counters=header.counters,
                pages=header.pages,
                queued=sum(header.lanes),
                leased=sum(header.lanes[QueueState.LEASED :]),
                written=header.written,
                workers=[
                    WorkerStatus(
                        token=token,
                        name=worker.name,
                        feeding=worker.feeding,
                        coordinator=token == header.coordinator,
                        pages=worker.pages,
                        leased=worker.leased,
                        silent_for=header.now - worker.heard_at,
                    )
                    for token, worker in header.workers.items()
                ],
                shares=header.shares,
                hosts=self._database.rows(longest, top_hosts) if top_hosts > 0 else [],
            )

        return self._read(read)

    def lookup(self, keys: Sequence[str]) -> dict[str, Visit]:
        return self._read(
            lambda: {
                row[0]: read_entry(table, row).as_visit()
                for table in TABLES
                for row in self._database.among(f"SELECT * FROM {table} WHERE key IN", keys)
            }
        )

    def visits(self, verdicts: Collection[Verdict] | None = None, host: str | None = None) -> Iterator[Visit]:
        wanted = set(Verdict if verdicts is None else map(Verdict, verdicts))
        on_host = "host = coalesce(?, host)"
        conditions = dict.fromkeys(("queue", "leases"), on_host) if Verdict.QUEUED in wanted else {}
        if settled := wanted - {Verdict.QUEUED}:
            conditions["visits"] = f"{on_host} AND verdict IN ({', '.join(repr(str(each)) for each in settled)})"
        start: str | None = ""
        while start is not None:
            visits, start = self._read(partial(self._visits_from, start, conditions, host))
            yield from visits

    def drop(self, keys: Sequence[str]) -> int:
        def drop_queued(transaction: Transaction) -> int:
            transaction.urls.load(keys, ["queue"])
            entries = list(transaction.urls.known.values())
            for entry in entries:
                transaction.transitions.drop(entry)
            return len(entries)

        return self._write(drop_queued)

    def recall(self, keys: Sequence[str]) -> dict[str, HistoryRow]:
        return self._read(lambda: recall(self._database, list(keys)))

    def history(self, *, live_before: int | None = None) -> Iterator[HistoryRow]:
        query = "SELECT * FROM history WHERE (?1 IS NULL OR (live AND run < ?1))"
        for key, run, live, data in self._in_key_order(query, live_before):
            yield HistoryRow(key, run, bool(live), data)

    def due_entries(self, keys: Sequence[str]) -> dict[str, DueEntry]:
        rows = self._read(lambda: self._database.among("SELECT * FROM due WHERE key IN", keys))
        return {key: DueEntry(DueGroup(group), at) for key, group, at in rows}

    def due_keys(self, group: DueGroup, until: float) -> Iterator[str]:
        query = "SELECT at, key FROM due WHERE part = ? AND at <= ? AND (at, key) > (?, ?) ORDER BY at, key LIMIT ?"
        last: Row = (-1.0, "")
        while rows := self._rows(query, int(group), until, *last, _VISITS_A_STEP):
            yield from (key for _, key in rows)
            last = rows[-1]

    def due_count(self, group: DueGroup) -> int:
        return int(self._rows("SELECT count(*) FROM due WHERE part = ?", int(group))[0][0])

    def notes(self, space: str, keys: Sequence[str] | None = None) -> dict[str, Any]:
        return self._read(lambda: self._notes(space, keys))

    def note_keys(self, space: str) -> Iterator[str]:
        return (row[0] for row in self._in_key_order("SELECT key FROM notes WHERE space = ?1", space))

    def claim(self, space: str, values: dict[str, Any]) -> dict[str, Any]:
        def store() -> dict[str, Any]:
            rows = [(space, key, to_json(value)) for key, value in values.items() if value is not None]
            self._database.execute_each("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", rows)
            return self._notes(space, list(values))

        return self._database.transact("IMMEDIATE", store)

    def risks(self) -> list[str]:
        path = self._database.path
        if (kind := network_file_system(path)) is None:
            return []
        return [
            f"{path} is on a network file system ({kind}), where SQLite may be damaged if another host opens it. "
            "Use a --dir on a local disk, or --redis."
        ]

    def clone(self) -> "SqliteFrontier":
        return SqliteFrontier(self._database.path)

    def close(self) -> None:
        self._database.close()

    def _write(self, work: Callable[[Transaction], T], *, may_be_idle: bool = False) -> T:
        def attempt() -> T:
            self._database.upgrade()
            transaction = Transaction(self._database)
            result = work(transaction)
            transaction.save()
            return result

        return self._database.transact("DEFERRED" if may_be_idle else "IMMEDIATE", attempt, writes=True)

    def _read(self, work: Callable[[], T]) -> T:
        return self._database.transact("DEFERRED", work)

    def _rows(self, sql: str, *arguments: object) -> list[Row]:
        return self._database.transact(None, lambda: self._database.rows(sql, *arguments))

    def _log(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        """Fetches the short entries joined in one row: at each row, Python passes its lock to the crawl and back."""
        short = f"iif(typeof(data) = 'blob' AND length(data) < {_SHORT_ENTRY_BYTES}, hex(data), '')"
        window = f"SELECT number || ' ' || {short} AS entry FROM log WHERE number > ? ORDER BY number LIMIT ?"
        joined = self._database.value(f"SELECT group_concat(entry) FROM ({window})", after, limit)
        pairs = [entry.split(" ") for entry in joined.split(",")] if joined else []
        others = self._database.among("SELECT * FROM log WHERE number IN", [each for each, data in pairs if not data])
        return sorted([(int(number), bytes.fromhex(data)) for number, data in pairs if data] + others)

    def _notes(self, space: str, keys: Sequence[str] | None) -> dict[str, Any]:
        query, database = "SELECT key, json FROM notes WHERE space = ?", self._database
        rows = database.rows(query, space) if keys is None else database.among(f"{query} AND key IN", keys, space)
        return {key: from_json(text) for key, text in rows}

    def _in_key_order(self, query: str, argument: object) -> Iterator[Row]:
        rows = self._rows(f"{query} ORDER BY key LIMIT {_ROWS_A_STEP}", argument)
        while rows:
            yield from rows
            rows = self._rows(f"{query} AND key > ?2 ORDER BY key LIMIT {_ROWS_A_STEP}", argument, rows[-1][0])

    def _visits_from(self, start: str, conditions: dict[str, str], host: str | None) -> tuple[list[Visit], str | None]:
        """One range of keys from all tables at once, so that a URL that moves between them is still met once."""
        database = self._database
        ends = [
            database.value(
                f"SELECT key FROM {table} WHERE key >= ? ORDER BY key LIMIT 1 OFFSET {_VISITS_A_STEP}", start
            )
            for table in conditions
        ]
        end = min((key for key in ends if key is not None), default=None)
        below = b"" if end is None else end  # A blob sorts after all text.
        visits = [
            read_entry(table, row).as_visit()
            for table, condition in conditions.items()
            for row in database.rows(
                f"SELECT * FROM {table} WHERE key >= ? AND key < ? AND {condition}", start, below, host
            )
        ]
        return visits, end
