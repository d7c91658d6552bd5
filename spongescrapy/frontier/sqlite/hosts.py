"""The hosts that one transaction touches: their counts, their due times and who holds them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from spongescrapy.frontier.model import Limits
from spongescrapy.frontier.sqlite.database import Database, Row, from_json, to_json
from spongescrapy.frontier.sqlite.header import QueueState, RunHeader

COLUMNS = (
    "name, ready_free, ready_limited, waiting_free, waiting_limited, leased_free, leased_limited,"
    " pages, due, turn, held_until, capacity, holders, vacant, at_limit"
)
NO_LIMIT = 1 << 62

_NO_URLS = (0,) * QueueState.COUNT


@dataclass(slots=True)
class HostRow:
    name: str
    lanes: list[int]
    """How many of its URLs each `QueueState` has."""
    pages: int = 0
    due: float = 0.0
    turn: int = 0
    """Orders hosts that fell due together."""
    held_until: float = 0.0
    capacity: int = 1
    holders: dict[str, tuple[int, float]] = field(default_factory=dict)
    """Token to that worker's slots and delay."""
    stored: Row | None = None

    def free_slots(self) -> int:
        return self.capacity - sum(slots for slots, _ in self.holders.values()) if self.holders else 1

    def let_go(self, token: str, due: float) -> None:
        del self.holders[token]
        self.due = max(self.due, due)
        if not self.holders:
            self.capacity = 1


class HostTable:
    def __init__(self, database: Database, header: RunHeader) -> None:
        self._database = database
        self._header = header
        self._loaded: dict[str, HostRow] = {}

    def __getitem__(self, name: str) -> HostRow:
        if name not in self._loaded:
            self.load([name])
        return self._loaded[name]

    def load(self, names: Iterable[str]) -> None:
        missing = [name for name in set(names) if name not in self._loaded]
        for row in self._database.among(f"SELECT {COLUMNS} FROM hosts WHERE name IN", missing):
            self._adopt(row)
        for name in missing:
            if name not in self._loaded:
                self._loaded[name] = HostRow(name, list(_NO_URLS))

    def select(self, clauses: str, *arguments: object) -> list[HostRow]:
        return [self._adopt(row) for row in self._database.rows(f"SELECT {COLUMNS} FROM hosts {clauses}", *arguments)]

    def room(self, host: HostRow) -> int:
        """How many more URLs that `Limits` hold for may go out on lease."""
        limit = self._header.host_limits.get(host.name, self._header.per_host)
        return (
            NO_LIMIT
            if limit is None
            else max(0, limit - host.pages - host.lanes[QueueState.LEASED + QueueState.LIMITED])
        )

    def apply(self, limits: Limits) -> None:
        if (limits.per_host, limits.hosts) != (self._header.per_host, self._header.host_limits):
            self._header.per_host, self._header.host_limits = limits.per_host, limits.hosts
            self._judge_all()

    def renew(self) -> None:
        """Starts a fresh allowance."""
        self._header.spent = 0
        self._database.execute("UPDATE hosts SET pages = 0 WHERE pages > 0")
        self._judge_all()

    def flush(self) -> None:
        header = self._header
        rows = []
        for host in self._loaded.values():
            row = (
                host.name,
                *host.lanes,
                host.pages,
                host.due,
                host.turn,
                host.held_until,
                host.capacity,
                to_json(host.holders) if host.holders else "",
                int(host.free_slots() > 0),
                int(not self.room(host)),
            )
            if row != host.stored:
                before = host.stored[1 : 1 + QueueState.COUNT] if host.stored else _NO_URLS
                header.hosts += any(host.lanes) - any(before)
                rows.append(row)
        self._database.put("hosts", rows)
        self._loaded.clear()

    def _adopt(self, row: Row) -> HostRow:
        if row[0] not in self._loaded:
            *scalars, holders = row[1 + QueueState.COUNT : -2]
            host = self._loaded[row[0]] = HostRow(row[0], list(row[1 : 1 + QueueState.COUNT]), *scalars)
            host.holders, host.stored = from_json(holders) if holders else {}, row
        return self._loaded[row[0]]

    def _judge_all(self) -> None:
        """Works `at_limit` out afresh. This alone reads every host, and only an edit or a renewal calls for it."""
        self.flush()
        limit = NO_LIMIT if self._header.per_host is None else self._header.per_host
        self._database.execute(
            "UPDATE hosts SET at_limit = NOT at_limit WHERE at_limit != (pages + leased_limited >= ?)", (limit,)
        )
        self.load(self._header.host_limits)
        self.flush()
