"""The URLs that one transaction touches. It moves them between queue, leases and visits, and keeps the counts true."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from spongescrapy.frontier.model import Kind, Task, Visit
from spongescrapy.frontier.sqlite.database import Database, Row
from spongescrapy.frontier.sqlite.entries import TABLES, UrlEntry, lease_row, read_entry, task_row, visit_row
from spongescrapy.frontier.sqlite.header import QueueState, RunHeader
from spongescrapy.frontier.sqlite.hosts import HostTable

_FIRST_LIMITED_KIND = int(Kind.PAGE)
_WORTH_A_RANGE_CHECK = 100


class UrlTable:
    """The URL rows that one transaction touches, with their changes."""

    def __init__(self, database: Database, header: RunHeader, hosts: HostTable) -> None:
        self._database = database
        self._header = header
        self._hosts = hosts
        self.known: dict[str, UrlEntry] = {}
        self._stored_in: dict[str, str] = {}
        self._changed: dict[str, UrlEntry] = {}

    def load(self, keys: Iterable[str], tables: Iterable[str] = TABLES) -> None:
        missing = [key for key in keys if key not in self.known]
        span = (min(missing), max(missing)) if len(missing) >= _WORTH_A_RANGE_CHECK else None
        for table in tables:
            wanted = self._maybe_in(table, missing, span) if span else missing
            if rows := self._database.among(f"SELECT * FROM {table} WHERE key IN", wanted):
                for row in rows:
                    self._adopt(table, row)
                missing = [key for key in missing if key not in self.known]

    def _maybe_in(self, table: str, keys: list[str], span: tuple[str, str]) -> list[str]:
        """An import's keys come sorted, so their range holds few rows, and reading those beats a look-up of each."""
        most = len(keys) // 16 + 1
        rows = self._database.rows(f"SELECT key FROM {table} WHERE key BETWEEN ? AND ? LIMIT ?", *span, most)
        if len(rows) == most:
            return keys
        stored = {key for (key,) in rows}
        return [key for key in keys if key in stored] if stored else []

    def select(self, table: str, clauses: str, *arguments: object) -> list[UrlEntry]:
        """The entries of these rows, but for those that this transaction has changed."""
        rows = self._database.rows(f"SELECT * FROM {table} {clauses}", *arguments)
        return [self._adopt(table, row) for row in rows if row[0] not in self._changed]

    def queue(self, task: Task, retry_in: float = 0) -> None:
        """Puts a URL at the end of its queue."""
        self._header.arrivals += 1
        self.place(task, QueueState.WAITING if retry_in > 0 else QueueState.READY, self._header.arrivals)
        if retry_in > 0:
            self._database.put("retries", [(task.key, self._header.now + retry_in)])

    def queue_if_all_new(self, tasks: list[Task]) -> bool:
        """An import's way in, with no entry for each URL. It follows `load`, and nothing else may touch them."""
        if self.known or len({task.key for task in tasks}) < len(tasks):
            return False
        header, rows = self._header, []
        for (name, kind), group in groupby(tasks, attrgetter("host", "kind")):
            state, first = QueueState.READY + (kind >= _FIRST_LIMITED_KIND), header.arrivals + 1
            rows += [task_row(task, state, arrival) for arrival, task in enumerate(group, first)]
            count = rows[-1][3] - header.arrivals
            header.arrivals += count
            self._count_in(name, state, first, count)
        self._database.put("queue", rows)
        return True

    def place(self, task: Task, state: int, arrival: int, token: str | None = None) -> None:
        """Puts a URL into `QueueState.READY`, `WAITING` or `LEASED`."""
        stays_waiting = state == QueueState.WAITING
        state += task.kind >= _FIRST_LIMITED_KIND
        self._count_in(task.host, state, arrival, 1)
        if task.key in self.known:
            self._take_out(self.known[task.key], stays_waiting=stays_waiting)
        if token:
            self._header.workers[token].leased += 1
        self.known[task.key] = self._changed[task.key] = UrlEntry(task, state, arrival, token)

    def _count_in(self, name: str, state: int, arrival: int, count: int) -> None:
        header, host = self._header, self._hosts[name]
        if state < QueueState.WAITING and not (host.lanes[0] or host.lanes[1]) and host.due <= header.now:
            host.due, host.turn = header.now, arrival  # A host has not been waiting while it had nothing to offer.
        host.lanes[state] += count
        header.lanes[state] += count

    def settle(self, visit: Visit) -> None:
        key = visit.task.key
        if key in self.known:
            self._take_out(self.known[key], stays_waiting=False)
        self.known[key] = self._changed[key] = UrlEntry(visit.task, visit=visit)

    def touch(self, entry: UrlEntry) -> None:
        self._changed[entry.task.key] = entry

    def flush(self) -> None:
        stale: dict[str, list[str]] = {table: [] for table in TABLES}
        for key, table in self._stored_in.items():
            if key in self._changed:
                stale[table].append(key)
        queued, leased, done = [], [], []
        for entry in self._changed.values():
            if entry.visit:
                done.append(visit_row(entry.visit))
            elif entry.token:
                leased.append(lease_row(entry))
            else:
                queued.append(task_row(entry.task, entry.state, entry.arrival))
        for table, rows in zip(TABLES, (queued, leased, done), strict=True):
            self._database.among(f"DELETE FROM {table} WHERE key IN", stale[table])
            self._database.put(table, rows)
        for cache in (self.known, self._stored_in, self._changed):
            cache.clear()

    def _adopt(self, table: str, row: Row) -> UrlEntry:
        if row[0] not in self.known:
            self.known[row[0]] = read_entry(table, row)
            self._stored_in[row[0]] = table
        return self.known[row[0]]

    def _take_out(self, entry: UrlEntry, *, stays_waiting: bool) -> None:
        if entry.visit:
            return
        self._hosts[entry.task.host].lanes[entry.state] -= 1
        self._header.lanes[entry.state] -= 1
        if entry.token:
            self._header.workers[entry.token].leased -= 1
        elif entry.state >= QueueState.WAITING and not stays_waiting:
            self._database.execute("DELETE FROM retries WHERE key = ?", (entry.task.key,))
