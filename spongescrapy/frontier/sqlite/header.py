"""The run, its workers and its totals: one small row that each transaction reads, and writes if it changed."""

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spongescrapy.errors import EvictedError, StoreError
from spongescrapy.frontier import contract
from spongescrapy.frontier.model import Run
from spongescrapy.frontier.sqlite.database import Database, from_json, to_json


class QueueState:
    """Where a URL is in the queue. `Limits` hold for the odd lanes, and checks and assets take the even ones."""

    READY = 0
    WAITING = 2
    LEASED = 4
    LIMITED = 1
    """Added to one of the others."""
    COUNT = 6


@dataclass(slots=True)
class Member:
    """A worker that has joined the run."""

    name: str
    may_lead: bool
    feeding: bool
    heard_at: float
    pages: int = 0
    leased: int = 0


@dataclass(slots=True)
class RunHeader:
    """The latest run, its workers and its totals, stored as one row."""

    number: int = 0
    ended: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    workers: dict[str, Member] = field(default_factory=dict)
    coordinator: str | None = None
    shares: dict[str, int] = field(default_factory=dict)
    pages: int = 0
    spent: int = 0
    """Pages of the present allowance."""
    written: int = 0
    lanes: list[int] = field(default_factory=lambda: [0] * QueueState.COUNT)
    hosts: int = 0
    arrivals: int = 0
    per_host: int | None = None
    """With `host_limits`, what the hosts' `at_limit` columns were worked out from."""
    host_limits: dict[str, int] = field(default_factory=dict)
    now: float = 0
    """The store's time. It goes on from where it was when the system's clock is set back."""
    skew: float = 0

    def run(self) -> Run:
        return Run(self.number, self.ended, self.details)

    def require_run(self) -> None:
        if not self.number:
            raise StoreError("The frontier has no run yet. Start one with `sponge crawl`.")

    def hear_from(self, token: str) -> Member:
        """The worker with this token. Its sign of life is only noted now and then, so that idle calls do not write."""
        worker = self.workers.get(token)
        if worker is None:
            raise EvictedError("This worker was taken for dead, or its run is over. Its URLs went back to the queue.")
        if self.now - worker.heard_at >= contract.WORKER_TIMEOUT / 15:
            worker.heard_at = self.now
        return worker

    def hear_from_coordinator(self, token: str) -> None:
        self.hear_from(token)
        if self.coordinator != token:
            raise EvictedError("This worker is not the run's coordinator.")


class LoadedHeader(NamedTuple):
    header: RunHeader
    as_read: str
    """Its JSON, to tell whether it changed."""


def load(database: Database) -> LoadedHeader:
    text = database.value("SELECT json FROM ledger")
    header = RunHeader(**from_json(text)) if text else RunHeader()
    header.workers = {token: Member(**fields) for token, fields in header.workers.items()}  # type: ignore[arg-type]
    clock = time.time()
    header.now = max(header.now, clock + header.skew)
    as_read = to_json(header)
    if header.now > clock + header.skew:
        header.skew = header.now - clock
    return LoadedHeader(header, as_read)


def save(database: Database, loaded: LoadedHeader, *, force: bool) -> None:
    if (text := to_json(loaded.header)) != loaded.as_read or force:
        database.execute("REPLACE INTO ledger VALUES (1, ?)", (text,))
