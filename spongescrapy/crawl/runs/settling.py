"""The end of a run decides what became of the live pages that it could not read as they were."""

from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import NamedTuple

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS, Result
from spongescrapy.crawl.pages.admission import redirect_page, task_of
from spongescrapy.crawl.pages.diff import describe_change, is_emptied
from spongescrapy.crawl.pages.redirects import MOST_HOPS
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.crawl.worker import Worker
from spongescrapy.errors import PageError
from spongescrapy.frontier.history import Page
from spongescrapy.frontier.model import REFUSALS, Kind, Verdict, Visit
from spongescrapy.record_types import GONE
from spongescrapy.web.media import accepts
from spongescrapy.web.urls import host_of, origin_of

FEWEST_GUARDED = 20


class Fate(NamedTuple):
    change: str
    """`gone`, `unknown`, or `held` for a reading that looked like an outage."""
    reason: str = ""
    status: int | None = None
    moved_to: str | None = None


def is_orphan(visit: Visit | None) -> bool:
    return visit is None or visit.verdict in REFUSALS or visit.task.kind < Kind.PAGE


async def unvisited(worker: Worker) -> AsyncIterator[tuple[Page, Visit | None]]:
    frontier = worker.frontier
    async for rows in in_steps(frontier.history(live_before=worker.run.number)):
        visits = frontier.lookup([row.key for row in rows])
        for row in rows:
            yield Page.from_row(row), visits.get(row.key)


class Settlement:
    def __init__(self, worker: Worker, outcome: str, *, whole: bool) -> None:
        """`whole`: no seed led elsewhere and no URL was passed over, so what was not reached is not linked."""
        self._worker = worker
        self._recrawl = worker.job.recrawl
        self._failed = outcome == "failed"
        self._whole = whole and outcome == "finished"
        self._origins_down: set[str] = set()

    async def find_outages(self) -> None:
        """The origins that failed and gave nothing. Their sitemaps were not read, so they have no orphans."""
        if not self._whole or self._recrawl.orphans != "gone":
            return
        answering: set[str] = set()
        async for visits in in_steps(self._worker.frontier.visits((Verdict.FETCHED, Verdict.FAILED, Verdict.ROBOTS))):
            for visit in visits:
                if visit.verdict == Verdict.FETCHED:
                    answering.add(origin_of(visit.task.url))
                elif visit.status not in self._recrawl.gone_statuses:
                    self._origins_down.add(origin_of(visit.task.url))
        self._origins_down -= answering

    async def guarded_hosts(self) -> dict[str, int]:
        """The hosts on which too many pages would go, lose their records or turn into one page, with how many."""
        going: Counter[str] = Counter()
        alike: Counter[tuple[str, str]] = Counter()
        async for page, visit in unvisited(self._worker):
            fate = self._fate(page, visit)
            if fate and fate.change == "gone":
                going[host_of(page.url)] += 1
            elif fate and page.held and fate.change == "held":
                if is_emptied(page.version, page.held):
                    going[host_of(page.url)] += 1
                else:
                    alike[host_of(page.url), page.held.content_digest] += 1
        most_alike: Counter[str] = Counter()
        for (host, _), count in alike.items():
            most_alike[host] = max(most_alike[host], count if count > 1 else 0)
        suspects = {host: count for host, count in (going + most_alike).items() if count >= FEWEST_GUARDED}
        live = await self._live_before(suspects) if suspects else {}
        return {host: count for host, count in suspects.items() if count > self._recrawl.max_gone * live[host]}

    async def _live_before(self, hosts: dict[str, int]) -> Counter[str]:
        live: Counter[str] = Counter()
        async for rows in in_steps(self._worker.frontier.history()):
            pages = (Page.from_row(row) for row in rows if row.live)
            live.update(
                host for page in pages if page.since < self._worker.run.number and (host := host_of(page.url)) in hosts
            )
        return live

    async def settle(self, guarded: dict[str, int]) -> None:
        async for page, visit in unvisited(self._worker):
            fate = self._fate(page, visit)
            if fate is None:
                continue
            if self._failed or host_of(page.url) in guarded:
                fate = Fate("unknown")
            result = await (self._bury(page, fate) if fate.change == "gone" else self._keep(page, visit, fate))
            self._worker.ledger.add(result)

    def _fate(self, page: Page, visit: Visit | None) -> Fate | None:
        """None leaves the page as it is."""
        if page.held is not None and page.held_in == self._worker.run.number:
            return Fate("held")
        if visit is None or is_orphan(visit):
            return self._fate_of_orphan(page)
        if visit.verdict in (Verdict.QUEUED, Verdict.MARKED_DONE, Verdict.DROPPED):
            return None
        if visit.verdict == Verdict.FAILED and visit.status in self._recrawl.gone_statuses:
            # A block page may come with any status.
            return Fate("unknown") if "http.blocked" in visit.detail else Fate("gone", "status", visit.status)
        if visit.verdict == Verdict.REDIRECTED and visit.status in PERMANENT_REDIRECTS and self._arrives(visit):
            return Fate("gone", "moved", visit.status, visit.target)
        # Only an edit of `accept` rules a page out. An error page in place of a PDF does not.
        if visit.verdict == Verdict.NOT_ACCEPTED and not accepts(self._worker.job.accept, page.version.media_type):
            return Fate("gone", str(visit.verdict), visit.status)
        return Fate("unknown")

    def _arrives(self, visit: Visit) -> bool:
        """Whether its redirects come to an end. A loop is a fault of the server's, and no move."""
        step: Visit | None = visit
        for _ in range(4 * MOST_HOPS):
            if step is None or step.target is None:
                return step is None or step.status not in REDIRECTS
            key = self._worker.admission.keys.key(step.target)
            step = self._worker.frontier.lookup([key]).get(key)
        return False

    def _fate_of_orphan(self, page: Page) -> Fate | None:
        refusal = self._worker.admission.refusal_for(task_of(page))
        if refusal is not None and (self._whole or refusal.verdict != Verdict.OUT_OF_SCOPE):
            return Fate("gone", refusal.verdict)
        if not self._whole or self._recrawl.orphans != "gone":
            return None
        return Fate("unknown") if origin_of(page.url) in self._origins_down else Fate("gone", "orphan")

    async def _bury(self, page: Page, fate: Fate) -> Result:
        records = await self._worker.emitter.tombstone(
            page, GONE, "gone", reason=fate.reason, status=fate.status, moved_to=fate.moved_to, ids=page.ids
        )
        result = Result(task_of(page), forget=True, change="gone", records=records)
        if fate.status and fate.moved_to:
            result.forget, result.page = (
                False,
                redirect_page(result.task, self._worker.run.number, fate.status, fate.moved_to),
            )
        return result

    async def _keep(self, page: Page, visit: Visit | None, fate: Fate) -> Result:
        settled = replace(page, run=self._worker.run.number, held=None, held_in=0, held_capture=None)
        if visit is not None and not is_orphan(visit):
            settled.depth, settled.hops, settled.via = visit.task.depth, visit.task.hops, visit.task.via
        result = Result(task_of(page), page=settled, change="unknown")
        if fate.change == "held" and page.held is not None:
            result.page = replace(settled, version=page.held, capture=page.held_capture)
            result.change, result.diff = "changed", describe_change(page.version, page.held)
        try:
            await self._worker.emitter.emit(result)
        except PageError as error:
            self._worker.ledger.count_error(page.url, error)
            return Result(task_of(page), page=settled, change="unknown")
        return result
