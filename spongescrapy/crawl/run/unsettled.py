"""The live pages that a run has yet to settle."""

from collections.abc import AsyncIterator

from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import REFUSALS, HistoryRow, Kind, Visit

ORPHANS = "run:orphans"
"""Notes of a selective run: the keys that were due, and that nothing links to or that the job's rules refuse."""


def is_orphan(visit: Visit | None) -> bool:
    return visit is None or visit.verdict in REFUSALS or visit.task.kind < Kind.PAGE


async def unvisited(run: RunContext) -> AsyncIterator[tuple[PageHistory, Visit | None]]:
    """Those that the run did not read as they were. Pages that were not due are none of them."""
    frontier = run.frontier
    async for rows in dealt_with(run) if run.is_selective else in_steps(frontier.history(live_before=run.number)):
        rows = [row for row in rows if row.run < run.number]
        visits = frontier.lookup([row.key for row in rows])
        for row in rows:
            yield PageHistory.from_row(row), visits.get(row.key)


async def dealt_with(run: RunContext) -> AsyncIterator[list[HistoryRow]]:
    """The live pages that a selective run has queued or found orphaned. It takes no longer for a longer history."""
    frontier = run.frontier
    async for visits in in_steps(frontier.visits()):
        rows = frontier.recall([visit.task.key for visit in visits if not is_orphan(visit)])
        yield [row for row in rows.values() if row.live]
    async for keys in in_steps(frontier.note_keys(ORPHANS)):
        reached = frontier.lookup(keys)
        rows = frontier.recall([key for key in keys if is_orphan(reached.get(key))])
        yield [row for row in rows.values() if row.live]
