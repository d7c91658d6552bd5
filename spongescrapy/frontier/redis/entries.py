"""How URLs are stored.

An entry is the JSON array `[verdict, kind, depth, flags, rank, origin, path, host, hops, via, tries, chain,
spellings]`, which a visit continues with `detail, status, target, unreachable`. Redis keeps it in memory, so nothing
is said twice: 0 stands for the verdict `queued`, for the path that the key ends in, for the host that the origin ends
in, and for no via. A via on the same origin is only its path, and any other starts with `=`.
A queued task with a payload has `[tries, payload, priority, order]` in place of `tries`.

Most entries are in the short form, which format 2 adds. Its origin is the number of what stands before the key's
authority, the verdict 1 is `fetched`, the host 0 leaves out the port, and defaults at its end are left out.
"""

from collections.abc import Collection
from typing import Any

import orjson

from spongescrapy.frontier.model import Kind, RequestTask, Task, Verdict, Visit, with_payload

_KINDS = tuple(Kind)
_ORIGIN, _HOST = 5, 7
_ORIGIN_STARTS = ("http://", "https://", "http://www.", "https://www.")
_ORIGIN_NUMBERS = {start: number for number, start in enumerate(_ORIGIN_STARTS, 1)}
_DEFAULTS = (0, 0, 0, 0, 0, None, 0, 0, "", 0, 0, (), (), "", 200, None, False)
_VERDICT_NUMBERS = {Verdict.QUEUED: 0, Verdict.FETCHED: 1}


def pack_task(task: Task) -> str:
    return _pack(task, _fields(task))


def pack_visit(visit: Visit) -> str:
    fields = _fields(visit.task)
    if visit.verdict != Verdict.QUEUED:
        fields[0], fields[10] = visit.verdict, visit.task.tries
        fields += (visit.detail, visit.status, visit.target, visit.unreachable)
    return _pack(visit.task, fields)


def unpack_task(key: str, entry: bytes) -> Task:
    return _task(key, _unpack(key, entry))


def unpack_visit(key: str, entry: bytes) -> Visit:
    fields = _unpack(key, entry)
    task = _task(key, fields)
    return Visit(task, Verdict(fields[0]), *fields[13:]) if fields[0] else Visit(task, Verdict.QUEUED)


def verdict_marks(verdicts: Collection[Verdict]) -> list[str]:
    """What the entries with these verdicts start with, in either form."""
    return [str(mark) for verdict in verdicts for mark in (verdict, _VERDICT_NUMBERS.get(verdict, verdict))]


def _pack(task: Task, fields: list[Any]) -> str:
    origin, authority = fields[_ORIGIN], task.key.partition("/")[0]
    if origin.endswith(authority) and (number := _ORIGIN_NUMBERS.get(origin.removesuffix(authority))):
        fields[0], fields[_ORIGIN] = _VERDICT_NUMBERS.get(fields[0], fields[0]), number
        fields[_HOST] = 0 if task.host == _host_in(origin) else task.host
        while fields[-1] == _DEFAULTS[len(fields) - 1]:
            fields.pop()
    return orjson.dumps(fields).decode()


def _unpack(key: str, entry: bytes) -> list[Any]:
    fields: list[Any] = orjson.loads(entry)
    if isinstance(number := fields[_ORIGIN], int):
        fields += _DEFAULTS[len(fields) :]
        fields[0] = Verdict.FETCHED if fields[0] == 1 else fields[0]
        fields[_ORIGIN] = _ORIGIN_STARTS[number - 1] + key.partition("/")[0]
        fields[_HOST] = _host_in(fields[_ORIGIN]) if fields[_HOST] == 0 else fields[_HOST]
    return fields


def _host_in(origin: str) -> str:
    return origin.partition("//")[2].partition(":")[0]


def _fields(task: Task) -> list[Any]:
    url, via = task.url, task.via
    parts = url.split("/", 3)
    path = "/" + parts[3] if len(parts) == 4 else ""
    origin = url[: len(url) - len(path)]
    if via is not None:
        via = via[len(origin) :] if via.startswith(origin + "/") else "=" + via
    return [
        0,
        task.kind,
        task.depth,
        task.flags,
        task.rank,
        origin,
        0 if path and path == task.key[task.key.find("/") :] else path,
        0 if task.host and task.host == origin.partition("//")[2] else task.host,
        task.hops,
        via or 0,
        (task.tries, task.payload, task.priority, task.order) if isinstance(task, RequestTask) else task.tries,
        task.chain,
        task.spellings,
    ]


def _task(key: str, fields: list[Any]) -> Task:
    _, kind, depth, flags, rank, origin, path, host, hops, via, tries, chain, aliases = fields[:13]
    url = origin + (key[key.find("/") :] if path == 0 else path)
    host = origin.partition("//")[2] if host == 0 else host
    via = None if via == 0 else origin + via if via[0] == "/" else via[1:]
    task = Task(key, url, host, _KINDS[kind], depth, hops, via, flags, rank, tries, tuple(chain), tuple(aliases))
    if isinstance(tries, list):
        task.tries, payload, priority, _ = tries
        return with_payload(task, payload, priority)
    return task
