"""The `max_pages` of single seeds."""

from collections import Counter

from spongescrapy.crawl.fetch import Fetch, FetchResult
from spongescrapy.crawl.processing.batch import BatchBuilder
from spongescrapy.frontier.model import Flag, Kind, Verdict
from spongescrapy.web.rules import Rules

SEED_PAGES = "seed pages:"
"""Stands before a seed's URL, in the name of the counter of its pages."""
OVER_LIMIT = "its seed has reached its max_pages"
_WAIT = 0.2


class SeedLimits:
    """Counts pages against their seeds, and drops those for which no seed has room."""

    def __init__(self, rules: Rules, buffer: BatchBuilder, before: dict[str, int]) -> None:
        """`before`: the counters at the latest `--continue`."""
        self._rules = rules
        self._buffer = buffer
        self._before = before
        self._committed: dict[str, int] = {}
        self._uncommitted: Counter[str] = Counter()
        self._under_way: dict[str, str] = {}
        """A task's key, and the counter that it will add to if it is a page."""

    def update(self, counters: dict[str, int]) -> None:
        """Takes the run's counters, right after a commit."""
        self._committed = counters
        self._uncommitted.clear()

    def check(self, fetch: Fetch) -> FetchResult | None:
        """None lets the request go."""
        task = fetch.task
        if task.kind != Kind.PAGE or task.flags & Flag.FED:
            return None
        limits = self._rules.page_limits(task.url, task.depth, task.via)
        may_have_room = False
        for seed, limit in limits.items():
            name = SEED_PAGES + seed
            room = limit + self._before.get(name, 0) - self._committed.get(name, 0) - self._uncommitted[name]
            if task.flags & Flag.SEED or room > sum(each == name for each in self._under_way.values()):
                self._under_way[task.key] = name
                return None
            may_have_room = may_have_room or room > 0
        if may_have_room:  # A request that is under way may yet fail.
            return FetchResult.requeue(task, _WAIT)
        return FetchResult.of(fetch, None, Verdict.DROPPED, OVER_LIMIT) if limits else None

    def finish(self, result: FetchResult) -> None:
        name = self._under_way.pop(result.task.key, None)
        if name is not None and result.outcome is not None and result.outcome.is_page:
            self._uncommitted[name] += 1
            self._buffer.count(name)
