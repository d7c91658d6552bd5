"""What happens to a URL that is found, marked, refused, finished or put back."""

from dataclasses import replace

from spongescrapy.frontier.model import REFUSALS, Flag, Kind, Outcome, RequestTask, Task, Verdict, Visit, with_payload
from spongescrapy.frontier.sqlite.database import Database, from_json, to_json
from spongescrapy.frontier.sqlite.entries import Discovery, UrlEntry, read_visit, visit_row
from spongescrapy.frontier.sqlite.header import QueueState
from spongescrapy.frontier.sqlite.urls import UrlTable

_MAX_ALIASES = 4


class UrlTransitions:
    """Moves a URL from one state to the next."""

    def __init__(self, database: Database, urls: UrlTable) -> None:
        self._database = database
        self._urls = urls

    def find(self, task: Task, forced: bool, replay: bool) -> bool:
        """Says whether the URL is newly queued to be fetched."""
        entry = self._urls.known.get(task.key)
        if entry is None or (entry.visit and (forced or entry.visit.verdict in REFUSALS)):
            self._urls.queue(_for_fetching(task) if forced else task)
            return True
        if entry.visit:
            return self._find_done(entry.visit, task, replay)
        if entry.token:
            self._find_leased(entry, Discovery(task, forced, replay))
        else:
            self._find_queued(entry, task, forced)
        return False

    def mark(self, task: Task) -> bool:
        entry = self._urls.known.get(task.key)
        is_new = entry is None or _is_refused(entry)
        if is_new:
            self._urls.settle(Visit(task, Verdict.MARKED_DONE))
        return is_new

    def refuse(self, visit: Visit) -> None:
        entry = self._urls.known.get(visit.task.key)
        if entry is None or (_is_refused(entry) and visit.task.depth < entry.task.depth):
            self._urls.settle(visit)

    def finish(self, entry: UrlEntry, outcome: Outcome) -> None:
        visit, task = outcome.visit, outcome.visit.task
        goes_back = visit.verdict == Verdict.QUEUED
        if entry.task.flags & Flag.REPLAY and not (goes_back and task.flags & Flag.REPLAY):
            previous = self._end_replay(task.key)
            if previous and task.flags & Flag.REPLAY:
                visit = replace(previous, task=_with_path(previous.task, task))
        if goes_back:
            self._urls.queue(task, outcome.retry_in)
        else:
            self._urls.settle(visit)
        for discovery in entry.later:
            self.find(*discovery)

    def put_back(self, entry: UrlEntry) -> None:
        self._urls.place(entry.task, QueueState.READY, entry.arrival)
        for discovery in entry.later:
            self.find(*discovery)

    def drop(self, entry: UrlEntry) -> None:
        if entry.task.flags & Flag.REPLAY:
            self._end_replay(entry.task.key)
        self._urls.settle(Visit(_for_fetching(entry.task), Verdict.DROPPED))

    def _find_queued(self, entry: UrlEntry, task: Task, forced: bool) -> None:
        old = entry.task
        kind, flags, spellings = max(old.kind, task.kind), old.flags | task.flags, _aliases(old, task.url)
        if forced and flags & Flag.REPLAY:
            flags &= ~Flag.REPLAY
            self._end_replay(task.key)
        if forced and isinstance(task, RequestTask):
            old = with_payload(old, task.payload, task.priority)
        if (
            task.depth < old.depth
            or old is not entry.task
            or (kind, flags, spellings) != (old.kind, old.flags, old.spellings)
        ):
            shortest = _with_path(old, task) if task.depth < old.depth else old
            merged = replace(shortest, kind=kind, flags=flags, spellings=spellings)
            self._urls.place(merged, entry.state & ~QueueState.LIMITED, entry.arrival)

    def _find_leased(self, entry: UrlEntry, discovery: Discovery) -> None:
        """Keeps it for the end of the lease, unless it repeats an earlier one, as a menu's links do on every page."""
        likeness = _likeness(discovery)
        if not any(_likeness(other) == likeness and other.task.depth <= discovery.task.depth for other in entry.later):
            entry.later += (discovery,)
            self._urls.touch(entry)

    def _find_done(self, visit: Visit, task: Task, replay: bool) -> bool:
        old = visit.task
        if visit.verdict in (Verdict.MARKED_DONE, Verdict.DROPPED):
            return False
        if visit.unreachable and (spellings := _aliases(old, task.url)) != old.spellings:
            self._urls.queue(replace(task, spellings=spellings))
            return True
        if task.kind > old.kind:
            self._urls.queue(task)
            return True
        if task.depth < old.depth:
            shorter = replace(visit, task=_with_path(old, task))
            if replay and old.kind >= Kind.PAGE:
                self._database.put("replays", [(task.key, to_json(visit_row(shorter)))])
                self._urls.queue(replace(shorter.task, flags=old.flags | Flag.REPLAY))
            else:
                self._urls.settle(shorter)
        return False

    def _end_replay(self, key: str) -> Visit | None:
        stored = self._database.value("DELETE FROM replays WHERE key = ? RETURNING visit", key)
        return read_visit(from_json(stored)) if stored else None


def _is_refused(entry: UrlEntry) -> bool:
    return entry.visit is not None and entry.visit.verdict in REFUSALS


def _for_fetching(task: Task) -> Task:
    return replace(task, flags=task.flags & ~Flag.REPLAY) if task.flags & Flag.REPLAY else task


def _with_path(task: Task, path: Task) -> Task:
    return replace(task, depth=path.depth, hops=path.hops, via=path.via)


def _origin(url: str) -> list[str]:
    return url.split("/", 3)[:3]


def _aliases(task: Task, url: str) -> tuple[str, ...]:
    """The task's spellings, with `url` if its origin is new and there is room."""
    if url == task.url:
        return task.spellings
    known = task.spellings or (task.url,)
    is_new = len(known) < _MAX_ALIASES and _origin(url) not in map(_origin, (task.url, *known))
    return (*known, url) if is_new else task.spellings


def _likeness(discovery: Discovery) -> tuple[object, ...]:
    return discovery.task.kind, discovery.task.flags, _origin(discovery.task.url), discovery.forced, discovery.replay
