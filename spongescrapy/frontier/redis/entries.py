"""How URLs and history are stored.

An entry is the JSON array `[verdict, kind, depth, flags, rank, origin, path, host, hops, via, tries, chain,
spellings]`, which a visit continues with `detail, status, target, unreachable`. Redis keeps it in memory, so nothing
is said twice: 0 stands for the verdict `queued`, for the path that the key ends in, for the host that the origin ends
in, and for no via. A via on the same origin is only its path, and any other starts with `=`.
A queued task with a payload has `[tries, payload, priority, order]` in place of `tries`.
"""

from typing import Any

import orjson

from spongescrapy.frontier.model import HistoryRow, Kind, RequestTask, Task, Verdict, Visit, with_payload

_KINDS = tuple(Kind)


def pack_task(task: Task) -> str:
    return orjson.dumps(_fields(task)).decode()


def pack_visit(visit: Visit) -> str:
    fields = _fields(visit.task)
    if visit.verdict != Verdict.QUEUED:
        fields[0], fields[10] = visit.verdict, visit.task.tries
        fields += (visit.detail, visit.status, visit.target, visit.unreachable)
    return orjson.dumps(fields).decode()


def unpack_task(key: str, entry: bytes) -> Task:
    return _task(key, orjson.loads(entry))


def unpack_visit(key: str, entry: bytes) -> Visit:
    fields = orjson.loads(entry)
    task = _task(key, fields)
    return Visit(task, Verdict(fields[0]), *fields[13:]) if fields[0] else Visit(task, Verdict.QUEUED)


def pack_row(row: HistoryRow) -> bytes:
    return b"%d %d %b" % (row.run, row.live, row.data)


def unpack_row(key: str, value: bytes) -> HistoryRow:
    run, live, data = value.split(b" ", 2)
    return HistoryRow(key, int(run), live == b"1", data)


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
