"""The frontier's contract as calls of the scripts in `lua/`, one round trip each."""

import copy
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import orjson

from spongescrapy.errors import EvictedError
from spongescrapy.frontier import contract
from spongescrapy.frontier.model import (
    Added,
    Batch,
    DueEntry,
    DueGroup,
    HistoryRow,
    HostLease,
    Lease,
    LeaseRequest,
    LeaseResponse,
    Run,
    Status,
    Verdict,
    Visit,
    WorkerStatus,
)
from spongescrapy.frontier.redis.compression import pack_blobs, unpack_entry, unpack_row
from spongescrapy.frontier.redis.connection import RedisConnection
from spongescrapy.frontier.redis.entries import pack_task, pack_visit, unpack_task, unpack_visit, verdict_marks
from spongescrapy.frontier.redis.options import RedisOptions
from spongescrapy.frontier.redis.store import RedisStore

_KEYS_A_STEP = 1000


class RedisFrontier(contract.Frontier):
    """Keeps the queue and the history in Redis, where workers on several hosts share them."""

    Options = RedisOptions
    keeps_payloads = True
    keeps_due_times = True

    def __init__(self, options: RedisOptions, *, name: str, state: Path) -> None:
        self._store = RedisStore(options, name, state)
        self.start_urls_key = options.start_urls_key.replace("%(name)s", name)
        """No run is drained while this key has URLs, unless its pages are used up."""
        self.start_urls_link = self._store.link_to(self.start_urls_key)

    @property
    def link(self) -> RedisConnection:
        return self._store.link

    def open_run(self, run: Run, *, keep_queue: bool) -> bool:
        args = {"number": run.number, "ended": run.ended, "details": _as_texts(run.details), "keep_queue": keep_queue}
        opened = self._store.call("open_run", args)
        self._store.turn_over()
        return bool(opened)

    def update_run(
        self, details: dict[str, Any], *, ended: bool | None = None, renew: bool = False, token: str | None = None
    ) -> None:
        self._store.call("update_run", {"details": _as_texts(details), "ended": ended, "renew": renew, "token": token})

    def join(self, name: str, *, may_lead: bool = False, feeding: bool = False) -> str:
        token = self._store.new_token()
        self._store.call("join", {"token": token, "worker": {"name": name, "may_lead": may_lead, "feeding": feeding}})
        return token

    def leave(self, token: str) -> None:
        self._store.call("leave", {"token": token})

    def lease(self, token: str, demand: LeaseRequest) -> LeaseResponse:
        limits = demand.limits
        has_host_limits = limits.per_host is not None or limits.hosts
        args = {
            "token": token,
            "timeout": contract.WORKER_TIMEOUT,
            "asks": [tuple(ask) for ask in demand.asks],
            "new_hosts": demand.new_hosts,
            "urls_each": demand.urls_each,
            "overdue": demand.overdue,
            "pages": limits.pages,
            "per_host": limits.per_host,
            "host_limits": limits.hosts,
            "limits_id": repr((limits.per_host, sorted(limits.hosts.items()))) if has_host_limits else "",
        }
        if self.link.nodes:  # That key is in another slot. It is read first, as a URL leaves it only once it is queued.
            args["start_urls_type"] = self.start_urls_link.send("TYPE", self.start_urls_key).decode()
        else:
            args["start_urls_key"] = self.start_urls_key
        text, *blobs = self._store.call("lease", args)
        offer, parts = orjson.loads(text), iter(blobs)
        offer["grants"] = [
            HostLease(host, slots, wait, orjson.loads(memo), [_lease(key, next(parts), next(parts)) for key in keys])
            for host, slots, wait, memo, keys in offer["grants"]
        ]
        offer.update(run=_run(offer["run"]), counters=_counts(offer["counters"]), next_due=offer.get("next_due"))
        return LeaseResponse(**offer)

    def commit(self, token: str | None, batch: Batch) -> Added:
        if token is None and (batch.outcomes or batch.releases):
            raise EvictedError("Only a worker can commit outcomes and releases.")
        tasks = len(batch.found) + len(batch.forced) + len(batch.marked)
        run_notes = any(space.startswith(contract.RUN_SPACE) for space in batch.notes)
        blobs, bases = pack_blobs(batch.history, batch.log)
        args = {
            "token": token,
            "needs_run": bool(tasks or batch.refused or batch.log or batch.counters or batch.holds or run_notes),
            "outcomes": [(o.visit.task.key, pack_visit(o.visit), o.retry_in, o.is_page) for o in batch.outcomes],
            "found": [(task.key, pack_task(task)) for task in batch.found],
            "forced": [(task.key, pack_task(task)) for task in batch.forced],
            "marked": [(task.key, pack_visit(Visit(task, Verdict.MARKED_DONE))) for task in batch.marked],
            "refused": [(visit.task.key, pack_visit(visit)) for visit in batch.refused],
            "history": list(dict.fromkeys(row.key for row in batch.history)),
            "bases": bases,
            "forgotten": batch.forgotten,
            "due": [(key, entry.group, repr(entry.at)) if entry else (key,) for key, entry in batch.due.items()],
            "counters": {name: f"{amount:d}" for name, amount in batch.counters.items()},
            "notes": {space: _as_texts(notes) for space, notes in batch.notes.items()},
            "holds": batch.holds,
            "releases": [(host, due_in, orjson.dumps(memo).decode()) for host, due_in, memo in batch.releases],
            "replay": batch.replay,
        }
        new = self._store.call("commit", args, blobs)
        return Added(new, tasks - new)

    def read(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        parts = self._store.call("read", {"first": f"0-{after + 1}", "limit": limit}) if limit > 0 else []
        return list(enumerate(map(unpack_entry, parts[::3], parts[1::3], parts[2::3]), after + 1))

    def acknowledge(self, token: str, cursors: dict[str, Any]) -> None:
        self._store.call("acknowledge", {"token": token, "cursors": _as_texts(cursors)})

    def status(self, top_hosts: int = 0) -> Status:
        status = orjson.loads(self._store.call("status", {"top_hosts": top_hosts}))
        status.update(
            run=_run(status["run"]) if status["run"] else None,
            counters=_counts(status["counters"]),
            workers=sorted((WorkerStatus(**worker) for worker in status["workers"]), key=lambda worker: worker.name),
            shares=_counts(status["shares"]),
            hosts=sorted(_counts(status["hosts"]).items(), key=lambda item: (-item[1], item[0])),
        )
        return Status(**status)

    def lookup(self, keys: Sequence[str]) -> dict[str, Visit]:
        return {key: unpack_visit(key, entry) for key, entry in self._store.get(keys, table="urls")}

    def visits(self, verdicts: Collection[Verdict] | None = None, host: str | None = None) -> Iterator[Visit]:
        wanted = None if verdicts is None else dict.fromkeys(verdict_marks(verdicts), True)
        return (unpack_visit(*item) for item in self._store.scan(table="urls", verdicts=wanted, host=host))

    def drop(self, keys: Sequence[str]) -> int:
        return int(self._store.call("drop", {"keys": list(keys)}))

    def recall(self, keys: Sequence[str]) -> dict[str, HistoryRow]:
        return {key: unpack_row(key, value) for key, value in self._store.get(keys, table="history")}

    def history(self, *, live_before: int | None = None) -> Iterator[HistoryRow]:
        return (unpack_row(*item) for item in self._store.scan(table="history", live_before=live_before))

    def due_entries(self, keys: Sequence[str]) -> dict[str, DueEntry]:
        entries: dict[str, DueEntry] = {}
        for start in range(0, len(keys), _KEYS_A_STEP):
            some = list(keys[start : start + _KEYS_A_STEP])
            for group, times in zip(DueGroup, self._store.call("due_entries", {"keys": some}), strict=True):
                entries |= {key: DueEntry(group, float(at)) for key, at in zip(some, times, strict=True) if at}
        return entries

    def due_keys(self, group: DueGroup, until: float) -> Iterator[str]:
        first, args = 0, {"group": group, "latest": repr(until), "limit": _KEYS_A_STEP}
        while keys := self._store.call("due_keys", args | {"first": first}):
            yield from (key.decode() for key in keys)
            first += len(keys)

    def due_count(self, group: DueGroup) -> int:
        return int(self._store.call("due_count", {"group": group}))

    def notes(self, space: str, keys: Sequence[str] | None = None) -> dict[str, Any]:
        items = self._store.scan(space=space) if keys is None else self._store.get(keys, space=space)
        return {key: orjson.loads(value) for key, value in items}

    def note_keys(self, space: str) -> Iterator[str]:
        return (key for key, _ in self._store.scan(space=space, keys_only=True))

    def claim(self, space: str, values: dict[str, Any]) -> dict[str, Any]:
        held = orjson.loads(self._store.call("claim", {"space": space, "values": _as_texts(values)}))
        return {key: orjson.loads(held[key]) for key in values if held[key]}

    def risks(self) -> list[str]:
        if self.link.has_append_only_file:
            return []
        return [
            f"{self.link.title} has no append-only file, so a crash loses the queue and the history since its last "
            "snapshot. Set appendonly yes."
        ]

    def clone(self) -> Self:
        twin = copy.copy(self)
        twin._store = self._store.clone()
        twin.start_urls_link = self._store.link_to(self.start_urls_key)
        return twin

    def close(self) -> None:
        self._store.link.close()
        self.start_urls_link.close()


def _as_texts(values: dict[str, Any]) -> dict[str, str]:
    """Lua must not parse these: it would round their numbers and confuse `[]` with `{}`."""
    return {name: orjson.dumps(value).decode() for name, value in values.items()}


def _pairs(flat: list[str]) -> Iterator[tuple[str, str]]:
    items = iter(flat)
    return zip(items, items, strict=True)


def _counts(flat: list[str]) -> dict[str, int]:
    return {name: int(count) for name, count in _pairs(flat)}


def _run(fields: list[Any]) -> Run:
    number, ended, details = fields
    return Run(number, ended, {name: orjson.loads(value) for name, value in _pairs(details)})


def _lease(key: str, entry: bytes, history: bytes) -> Lease:
    return Lease(unpack_task(key, entry), unpack_row(key, history) if history else None)
