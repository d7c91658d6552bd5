"""What the run knows of one URL, and its form as a row."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spongescrapy.frontier.model import Kind, RequestTask, Task, Verdict, Visit, with_payload
from spongescrapy.frontier.sqlite.database import Row, from_json, to_json

TABLES = ("queue", "leases", "visits")

# `place` is the state and then the rank and depth, or the priority, and `traits` the flags and the kind.
STATE_SHIFT = 43
FLAG_SHIFT = 3
_RANK_SHIFT = 32
_DEPTH_MASK = (1 << _RANK_SHIFT) - 1
_RANK_MASK = (1 << STATE_SHIFT - _RANK_SHIFT) - 1
_KINDS = tuple(Kind)


class Discovery(NamedTuple):
    task: Task
    forced: bool
    replay: bool


@dataclass(slots=True)
class UrlEntry:
    """One URL of the run: queued, leased if it has a token, or else done if it has a visit."""

    task: Task
    state: int = 0
    arrival: int = 0
    token: str | None = None
    visit: Visit | None = None
    later: tuple[Discovery, ...] = field(default=())
    """What found it while it was leased."""

    def as_visit(self) -> Visit:
        return self.visit or Visit(self.task, Verdict.QUEUED)


def task_row(task: Task, state: int = 0, arrival: int = 0, *, payload: bool = True) -> Row:
    order = task.rank << _RANK_SHIFT | task.depth
    rare = to_json((task.tries, task.chain, task.spellings)) if task.tries or task.chain or task.spellings else ""
    if payload and isinstance(task, RequestTask):
        rare = to_json((task.tries, task.chain, task.spellings, task.rank, task.depth, task.payload, task.priority))
        order = order if task.order is None else task.order
    # Only plain strings and numbers: Python looks for an adapter for anything else, None included.
    return (
        task.key,
        task.host,
        state << STATE_SHIFT | order,
        arrival,
        task.flags << FLAG_SHIFT | task.kind,
        task.url,
        task.hops,
        task.via or "",
        rare,
    )


def lease_row(entry: UrlEntry) -> Row:
    later = to_json([(task_row(task), *how) for task, *how in entry.later]) if entry.later else ""
    return (*task_row(entry.task, entry.state, entry.arrival), entry.token, later)


def visit_row(visit: Visit) -> Row:
    result = (visit.detail, visit.status, visit.target, visit.unreachable)
    return (*task_row(visit.task, payload=False), str(visit.verdict), to_json(result) if any(result) else "")


def read_visit(row: Row | list[Any]) -> Visit:
    return Visit(_read_task(row), Verdict(row[9]), *(from_json(row[10]) if row[10] else ()))


def read_entry(table: str, row: Row) -> UrlEntry:
    if table == "visits":
        visit = read_visit(row)
        return UrlEntry(visit.task, visit=visit)
    entry = UrlEntry(_read_task(row), row[2] >> STATE_SHIFT, row[3])
    if table == "leases":
        entry.token = row[9]
        if row[10]:
            entry.later = tuple(Discovery(_read_task(task), *how) for task, *how in from_json(row[10]))
    return entry


def _read_task(row: Row | list[Any]) -> Task:
    key, host, place, _, traits, url, hops, via, rare = row[:9]
    flags, kind = divmod(traits, 1 << FLAG_SHIFT)
    rank = place >> _RANK_SHIFT & _RANK_MASK
    task = Task(key, url, host, _KINDS[kind], place & _DEPTH_MASK, hops, via or None, flags, rank)
    if rare:
        task.tries, chain, aliases, *request = from_json(rare)
        task.chain, task.spellings = tuple(chain), tuple(aliases)
        if request:
            task.rank, task.depth, payload, priority = request
            return with_payload(task, payload, priority)
    return task
