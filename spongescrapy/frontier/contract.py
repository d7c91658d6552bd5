"""What every frontier back end does."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar

from spongescrapy.errors import StoreError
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
)

WORKER_TIMEOUT = 15.0
"""Seconds of silence after which the next `lease` of another worker evicts a worker."""

RUN_SPACE = "run:"
"""Values in a namespace that starts with this last for one run. Others last for good."""


class RunStore(ABC):
    """The latest run: its number, its state and its counts."""

    @abstractmethod
    def open_run(self, run: Run, *, keep_queue: bool) -> bool:
        """Opens `run`, if its number is one more than the latest's (or 1), and says whether it did.

        The earlier run's workers, visits, log, counters, allowance, memos and run notes go. The hosts' due times stay.
        Its queued and leased URLs stay queued if `keep_queue`; otherwise only those with `Flag.FED` do.
        """

    @abstractmethod
    def update_run(
        self, details: dict[str, Any], *, ended: bool | None = None, renew: bool = False, token: str | None = None
    ) -> None:
        """Merges `details` into the latest run's, and ends or reopens it. `renew` starts a fresh allowance of pages.

        With a `token`, raises `EvictedError` unless that worker is the coordinator.
        """

    @abstractmethod
    def status(self, top_hosts: int = 0) -> Status:
        """Counts and workers, with the `top_hosts` longest queues."""


class Membership(ABC):
    """The workers of the latest run."""

    @abstractmethod
    def join(self, name: str, *, may_lead: bool = False, feeding: bool = False) -> str:
        """Enters the latest run, and gives a token that was never given before. Evicts a worker of the same name.

        A worker that `may_lead` becomes the coordinator in its `lease` when there is none. A `feeding` one leases
        nothing, and keeps the run from being drained. Every call with a token is a sign of life.
        """

    @abstractmethod
    def leave(self, token: str) -> None:
        """Puts a worker's leases back, and frees its hosts and its office. An unknown token is no error."""


class UrlQueue(ABC):
    """The URLs of the latest run: queued, leased or done."""

    @abstractmethod
    def lease(self, token: str, demand: LeaseRequest) -> LeaseResponse:
        """Evicts the silent workers, then hands out URLs. They stay in the store until their `Outcome` is committed.

        A host's checks and assets go first, then the rest by rank, then by depth, then in the order of arrival.
        Checks and assets ignore `Limits`. Of the other kinds, no more are out on lease than the allowance has pages
        left, in all and on the host. A new host is one that is due, has a free slot and is not this worker's.
        A host with no holder has a capacity of 1. An ended run gives no leases. Raises `EvictedError`.
        """

    @abstractmethod
    def lookup(self, keys: Sequence[str]) -> dict[str, Visit]:
        """What the latest run knows of these keys. Queued and leased URLs have the verdict `QUEUED`."""

    @abstractmethod
    def visits(self, verdicts: Collection[Verdict] | None = None, host: str | None = None) -> Iterator[Visit]:
        """The latest run's visits, each once, read in small steps. The caller may commit while it iterates."""

    @abstractmethod
    def drop(self, keys: Sequence[str]) -> int:
        """Gives those that are queued and not leased the verdict `DROPPED`, and counts them."""


class HistoryStore(ABC):
    """What is remembered of each URL from run to run."""

    @abstractmethod
    def recall(self, keys: Sequence[str]) -> dict[str, HistoryRow]:
        """The history of these keys."""

    @abstractmethod
    def history(self, *, live_before: int | None = None) -> Iterator[HistoryRow]:
        """All history, or the live rows whose run is below `live_before`. Iterates as `visits` does."""


class DueIndex:
    """When each known URL is to be asked for again. It lasts from run to run, and `Batch.due` writes it."""

    keeps_due_times: ClassVar[bool] = False
    """Whether the frontier has this index, which `recrawl.revisit` needs."""

    def due_entries(self, keys: Sequence[str]) -> dict[str, DueEntry]:
        """The entries of these keys."""
        raise self._no_index()

    def due_keys(self, group: DueGroup, until: float) -> Iterator[str]:
        """The keys that are due by then, the earliest first, read in small steps. Nobody may write them meanwhile."""
        raise self._no_index()

    def due_count(self, group: DueGroup) -> int:
        """All the group's keys, due or not."""
        raise self._no_index()

    def _no_index(self) -> StoreError:
        return StoreError(f"The frontier {type(self).__name__} keeps no due times, which recrawl.revisit needs.")


class RunLog(ABC):
    """The latest run's output, in the order of its commits, and how far each writer has read it."""

    @abstractmethod
    def read(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        """Up to `limit` entries of the latest run's log with their numbers, which count from 1 with no gaps."""

    @abstractmethod
    def acknowledge(self, token: str, cursors: dict[str, Any]) -> None:
        """Stores writers' cursors as notes in `run:cursors`. Raises `EvictedError` for all but the coordinator."""


class KeyValueStore(ABC):
    """Small JSON values, called notes, by namespace (`space`) and key."""

    @abstractmethod
    def notes(self, space: str, keys: Sequence[str] | None = None) -> dict[str, Any]:
        """The notes with these keys, or all in the space."""

    @abstractmethod
    def note_keys(self, space: str) -> Iterator[str]:
        """The keys of a space. Iterates as `visits` does."""

    @abstractmethod
    def claim(self, space: str, values: dict[str, Any]) -> dict[str, Any]:
        """Stores each value whose key has none yet, and gives what each key now holds."""


class Frontier(RunStore, Membership, UrlQueue, HistoryStore, DueIndex, RunLog, KeyValueStore):
    """The queue, the history and the log of one job, shared by all its workers.

    Every call that writes is atomic and survives `kill -9`. An object serves one thread: use `clone` for another.
    Memory, and the time that `lease`, `commit` and `status` take, do not grow with the queue.
    Faults are `StoreError`s that name the store and the cause.
    """

    keeps_payloads: ClassVar[bool] = False
    """Whether a `RequestTask` comes back from `lease` whole, and in the order of its priority.

    One that is `forced` replaces the payload of a queued task. A spider of the user's own needs all that.
    """

    @abstractmethod
    def commit(self, token: str | None, batch: Batch) -> Added:
        """Makes a batch true. Raises `EvictedError` for a token that is no worker's. A batch with no outcomes
        and no releases needs no token, and one with only history and lasting notes needs no run.

        A `found` task whose key the run does not know, or has only refused, is queued. For a known key:

        - Queued: the entry takes the higher kind, the union of the flags, and the depth, hops and via of the shorter
          path. A URL with another origin joins `spellings`. Its rank stays.
        - Leased: as if it were found right after the lease's outcome, or after the lease is put back.
        - Done: it is queued afresh if its kind is higher than the visit's, or if the visit was `unreachable` and its
          origin is not among the visit's URL and `spellings`, which it joins. Otherwise a shorter path is stored,
          and with `batch.replay` a page or sitemap is queued with `Flag.REPLAY` too.
          `MARKED_DONE` and `DROPPED` yield to `forced` alone, and `forced` takes `Flag.REPLAY` off.

        The outcome of a task with `Flag.REPLAY`, unless it is `QUEUED`, puts the earlier visit back with the new path.
        """

    def risks(self) -> list[str]:
        """Warnings of ways in which this store, as it is set up, could lose a crawl."""
        return []

    @abstractmethod
    def clone(self) -> "Frontier":
        """Another connection to the same store, which may be handed to another thread."""

    @abstractmethod
    def close(self) -> None:
        """Closes this connection."""
