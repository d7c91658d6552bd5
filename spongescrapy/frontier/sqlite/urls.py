"""The URLs that one transaction touches. It moves them between queue, leases and visits, and keeps the counts true."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from spongescrapy.frontier.model import Kind, Task, Visit
from spongescrapy.frontier.sqlite.database import Database, Row
from spongescrapy.frontier.sqlite.entries import TABLES, Entry, lease_row, read_entry, task_row, visit_row
from spongescrapy.frontier.sqlite.hosts import Hosts
from spongescrapy.frontier.sqlite.ledger import Lane, Ledger

_FIRST_LIMITED_KIND = int(Kind.PAGE)
_WORTH_A_RANGE_CHECK = 100


class Urls:
    def __init__(self, database: Database, ledger: Ledger, hosts: Hosts) -> None:
        self._database = database
        self._ledger = ledger
        self._hosts = hosts
        self.known: dict[str, Entry] = {}
        self._stored_in: dict[str, str] = {}
        self._changed: dict[str, Entry] = {}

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

    def select(self, table: str, clauses: str, *arguments: object) -> list[Entry]:
        """The entries of these rows, but for those that this transaction has changed."""
        rows = self._database.rows(f"SELECT * FROM {table} {clauses}", *arguments)
        return [self._adopt(table, row) for row in rows if row[0] not in self._changed]

    def queue(self, task: Task, retry_in: float = 0) -> None:
        """Puts a URL at the end of its queue."""
        self._ledger.arrivals += 1
        self.place(task, Lane.WAITING if retry_in > 0 else Lane.READY, self._ledger.arrivals)
        if retry_in > 0:
            self._database.put("retries", [(task.key, self._ledger.now + retry_in)])

    def queue_if_all_new(self, tasks: list[Task]) -> bool:
        """An import's way in, with no entry for each URL. It follows `load`, and nothing else may touch them."""
        if self.known or len({task.key for task in tasks}) < len(tasks):
            return False
        ledger, rows = self._ledger, []
        for (name, kind), group in groupby(tasks, attrgetter("host", "kind")):
            lane, first = Lane.READY + (kind >= _FIRST_LIMITED_KIND), ledger.arrivals + 1
            rows += [task_row(task, lane, arrival) for arrival, task in enumerate(group, first)]
            count = rows[-1][3] - ledger.arrivals
            ledger.arrivals += count
            self._count_in(name, lane, first, count)
        self._database.put("queue", rows)
        return True

    def place(self, task: Task, lane: int, arrival: int, token: str | None = None) -> None:
        """Puts a URL into `Lane.READY`, `WAITING` or `LEASED`."""
        stays_waiting = lane == Lane.WAITING
        lane += task.kind >= _FIRST_LIMITED_KIND
        self._count_in(task.host, lane, arrival, 1)
        if task.key in self.known:
            self._take_out(self.known[task.key], stays_waiting=stays_waiting)
        if token:
            self._ledger.workers[token].leased += 1
        self.known[task.key] = self._changed[task.key] = Entry(task, lane, arrival, token)

    def _count_in(self, name: str, lane: int, arrival: int, count: int) -> None:
        ledger, host = self._ledger, self._hosts[name]
        if lane < Lane.WAITING and not (host.lanes[0] or host.lanes[1]) and host.due <= ledger.now:
            host.due, host.turn = ledger.now, arrival  # A host has not been waiting while it had nothing to offer.
        host.lanes[lane] += count
        ledger.lanes[lane] += count

    def settle(self, visit: Visit) -> None:
        key = visit.task.key
        if key in self.known:
            self._take_out(self.known[key], stays_waiting=False)
        self.known[key] = self._changed[key] = Entry(visit.task, visit=visit)

    def touch(self, entry: Entry) -> None:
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
                queued.append(task_row(entry.task, entry.lane, entry.arrival))
        for table, rows in zip(TABLES, (queued, leased, done), strict=True):
            self._database.among(f"DELETE FROM {table} WHERE key IN", stale[table])
            self._database.put(table, rows)
        for cache in (self.known, self._stored_in, self._changed):
            cache.clear()

    def _adopt(self, table: str, row: Row) -> Entry:
        if row[0] not in self.known:
            self.known[row[0]] = read_entry(table, row)
            self._stored_in[row[0]] = table
        return self.known[row[0]]

    def _take_out(self, entry: Entry, *, stays_waiting: bool) -> None:
        if entry.visit:
            return
        self._hosts[entry.task.host].lanes[entry.lane] -= 1
        self._ledger.lanes[entry.lane] -= 1
        if entry.token:
            self._ledger.workers[entry.token].leased -= 1
        elif entry.lane >= Lane.WAITING and not stays_waiting:
            self._database.execute("DELETE FROM retries WHERE key = ?", (entry.task.key,))
