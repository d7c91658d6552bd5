"""One call of `lease`."""

from spongescrapy.frontier import contract
from spongescrapy.frontier.model import HistoryRow, HostLease, HostRequest, Lease, LeaseRequest, LeaseResponse, Task
from spongescrapy.frontier.sqlite.database import Database, from_json
from spongescrapy.frontier.sqlite.entries import STATE_SHIFT
from spongescrapy.frontier.sqlite.header import QueueState
from spongescrapy.frontier.sqlite.hosts import NO_LIMIT, HostRow
from spongescrapy.frontier.sqlite.transaction import Transaction

_RETRIES_A_CALL = 1000

# The values of a host's `stage`.
_HAS_FREE, _HAS_LIMITED, _WILL_HAVE_LIMITED = range(3)


def recall(database: Database, keys: list[str]) -> dict[str, HistoryRow]:
    rows = database.among("SELECT * FROM history WHERE key IN", keys)
    return {key: HistoryRow(key, run, bool(live), data) for key, run, live, data in rows}


class Leasing:
    """Answers one lease request."""

    def __init__(self, transaction: Transaction, token: str, demand: LeaseRequest) -> None:
        self._transaction = transaction
        self._database = transaction.database
        self._header = transaction.header
        self._hosts = transaction.hosts
        self._token = token
        self._demand = demand
        self._worker = self._header.hear_from(token)
        self._may_lease = not (self._header.ended or self._worker.feeding)

    def offer(self) -> LeaseResponse:
        header = self._header
        self._evict_the_silent()
        if self._worker.may_lead and header.coordinator is None:
            header.coordinator = self._token
        if not self._worker.feeding:
            self._hosts.apply(self._demand.limits)
        self._wake_retries()
        self._hosts.load(wanted_host.host for wanted_host in self._demand.asks)
        grants = [self._renew_host(wanted_host) for wanted_host in self._demand.asks]
        self._transaction.flush()
        if self._may_lease and self._demand.new_hosts > 0:
            grants += self._take_new_hosts()
            self._transaction.flush()
        if history := recall(self._database, [lease.task.key for grant in grants for lease in grant.leases]):
            for grant in grants:
                grant.leases[:] = [Lease(task, history.get(task.key)) for task, _ in grant.leases]
        return LeaseResponse(
            grants=grants,
            next_due=self._next_due(),
            hosts_waiting=not header.ended and self._any_host(self._stages(), "due <= ? AND holders = ''", header.now),
            hosts=header.hosts,
            workers=sum(not worker.feeding for worker in header.workers.values()),
            drained=self._is_drained(),
            coordinator=header.coordinator == self._token,
            written=header.written,
            run=header.run(),
            counters=header.counters,
        )

    def _evict_the_silent(self) -> None:
        # A sign of life may be a fifteenth of the time-out younger than it is noted.
        for token, worker in list(self._header.workers.items()):
            if token != self._token and self._header.now - worker.heard_at > contract.WORKER_TIMEOUT * 16 / 15:
                self._transaction.evict(token)

    def _wake_retries(self) -> None:
        if not self._count(QueueState.WAITING):
            return
        urls = self._transaction.urls
        due = "SELECT key FROM retries WHERE due <= ? ORDER BY due LIMIT ?"
        for entry in urls.select("queue", f"WHERE key IN ({due})", self._header.now, _RETRIES_A_CALL):
            urls.place(entry.task, QueueState.READY, entry.arrival)
        self._transaction.flush()

    def _renew_host(self, wanted_host: HostRequest) -> HostLease:
        host = self._hosts[wanted_host.host]
        if self._token not in host.holders:
            return HostLease(host.name, 0, self._wait(host), {}, [])
        held = host.holders[self._token][0]
        host.capacity = wanted_host.capacity
        slots = min(wanted_host.slots, held + max(0, host.free_slots()))
        host.holders[self._token] = (slots, wanted_host.delay)
        return HostLease(host.name, slots, self._wait(host), {}, self._lease(host, wanted_host.urls))

    def _take_new_hosts(self) -> list[HostLease]:
        demand = self._demand
        clauses = "WHERE stage = ? AND due <= ? AND vacant AND NOT instr(holders, ?) ORDER BY due, turn LIMIT ?"
        due = self._header.now - demand.overdue
        candidates = [
            host
            for stage in self._stages()
            for host in self._hosts.select(clauses, stage, due, self._token, demand.new_hosts)
        ]
        grants: list[HostLease] = []
        for host in sorted(candidates, key=lambda host: (host.due, host.turn)):
            if len(grants) < demand.new_hosts and (leases := self._lease(host, max(1, demand.urls_each))):
                # Until it asks for itself, a worker rests the host as long as the others would.
                delay = max((delay for _, delay in host.holders.values()), default=0)
                host.holders[self._token] = (1, delay)
                memo = self._database.value("SELECT json FROM memos WHERE host = ?", host.name)
                grants.append(HostLease(host.name, 1, self._wait(host), from_json(memo) if memo else {}, leases))
        return grants

    def _lease(self, host: HostRow, wanted: int) -> list[Lease]:
        if wanted <= 0 or not self._may_lease:
            return []
        limited = min(host.lanes[QueueState.READY + QueueState.LIMITED], self._hosts.room(host), self._room())
        count = min(wanted, host.lanes[QueueState.READY] + limited)
        if not count:
            return []
        urls = self._transaction.urls
        clauses = f"WHERE host = ? AND place < {QueueState.WAITING << STATE_SHIFT} ORDER BY place, arrival LIMIT ?"
        tasks: list[Task] = []
        for entry in urls.select("queue", clauses, host.name, count):
            urls.place(entry.task, QueueState.LEASED, entry.arrival, self._token)
            tasks.append(entry.task)
        return [Lease(task, None) for task in tasks]

    def _wait(self, host: HostRow) -> float:
        return max(0.0, host.held_until - self._header.now)

    def _room(self) -> int:
        limit, header = self._demand.limits.pages, self._header
        return (
            NO_LIMIT
            if limit is None
            else max(0, limit - header.spent - header.lanes[QueueState.LEASED + QueueState.LIMITED])
        )

    def _count(self, state: int) -> int:
        return self._header.lanes[state] + self._header.lanes[state + QueueState.LIMITED]

    def _stages(self) -> list[int]:
        """The stages whose hosts have something to lease."""
        lanes = self._header.lanes
        stages = [_HAS_FREE] if lanes[QueueState.READY] else []
        return [*stages, _HAS_LIMITED] if lanes[QueueState.READY + QueueState.LIMITED] and self._room() else stages

    def _any_host(self, stages: list[int], condition: str = "1", *arguments: object) -> bool:
        query = f"SELECT 1 FROM hosts WHERE stage = ? AND {condition} LIMIT 1"
        return any(self._database.value(query, stage, *arguments) for stage in stages)

    def _next_due(self) -> float | None:
        now, value = self._header.now, self._database.value
        query = "SELECT due FROM hosts WHERE stage = ? AND due > ? ORDER BY due LIMIT 1"
        times = [value(query, stage, now) for stage in self._stages()]
        if self._count(QueueState.WAITING):
            times.append(value("SELECT min(due) FROM retries"))
        return min((max(0.0, due - now) for due in times if due is not None), default=None)

    def _is_drained(self) -> bool:
        header = self._header
        if self._count(QueueState.LEASED) or header.lanes[QueueState.READY] or header.lanes[QueueState.WAITING]:
            return False
        if any(worker.feeding for worker in header.workers.values()):
            return False
        return not (self._room() and self._any_host([_HAS_LIMITED, _WILL_HAVE_LIMITED]))
