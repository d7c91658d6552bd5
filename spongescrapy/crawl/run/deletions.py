"""The end of a run decides what became of the live pages that it could not read as they were."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from spongescrapy.crawl.emitter import DOUBTED_RUNS
from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS, FetchResult
from spongescrapy.crawl.processing.diff import describe_change
from spongescrapy.crawl.processing.link_filter import LinkFilter, redirect_page, task_of
from spongescrapy.crawl.processing.redirects import MAX_HOPS
from spongescrapy.crawl.revisit.evidence import read_hints
from spongescrapy.crawl.run.canonicals import CanonicalResolver
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.unsettled import dealt_with, is_orphan, unvisited
from spongescrapy.crawl.run.walls import WallDetector
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.errors import PageError
from spongescrapy.frontier.history import PageHistory, Version
from spongescrapy.frontier.model import REFUSALS, Verdict, Visit
from spongescrapy.web.media import accepts
from spongescrapy.web.urls import host_of, origin_of

MIN_GUARDED = 20
DOUBTED = "doubted"
"""The counter of the pages that were kept as `unknown` for being a wall or blank."""
BELIEVED = "believed"
"""The counter of the walls and blank pages that have replaced their pages."""
_WALLED = "it came as a wall or blank"


class PageOutcome(NamedTuple):
    change: str
    """`gone`, `unknown`, `wall` for a wall or a blank page, or `held` for another version that was held back."""
    reason: str = ""
    """For `unknown` it is in words, and empty if the visit tells."""
    status: int | None = None
    moved_to: str | None = None


class DeletionDetector:
    """Settles each such page as `gone`, `unknown` or `changed`, and guards against a loss that is too large."""

    def __init__(
        self, run: RunContext, link_filter: LinkFilter, walls: WallDetector, outcome: str, *, whole: bool
    ) -> None:
        """`whole`: no seed led elsewhere and no URL was passed over, so what was not reached is not linked."""
        self._run = run
        self._link_filter = link_filter
        self._walls = walls
        self._canonicals = CanonicalResolver(run, link_filter.keys, self._is_going)
        self._recrawl = run.job.recrawl
        self._failed = outcome == "failed"
        self._whole = whole and outcome == "finished"
        self._origins_down: set[str] = set()

    async def find_outages(self) -> None:
        """The origins that failed and gave nothing. Their sitemaps were not read, so they have no orphans."""
        if not self._whole or self._recrawl.orphans != "gone":
            return
        answering: set[str] = set()
        async for visits in in_steps(self._run.frontier.visits((Verdict.FETCHED, Verdict.FAILED, Verdict.ROBOTS))):
            for visit in visits:
                if visit.verdict == Verdict.FETCHED:
                    answering.add(origin_of(visit.task.url))
                elif visit.status not in self._recrawl.gone_statuses:
                    self._origins_down.add(origin_of(visit.task.url))
        self._origins_down -= answering

    async def guarded_hosts(self) -> dict[str, int]:
        """The hosts on which too many pages would go, lose their records or turn into one page, with how many."""
        going: Counter[str] = Counter()
        foretold: Counter[str] = Counter()
        alike: Counter[tuple[str, str]] = Counter()
        async for page, visit in unvisited(self._run):
            outcome = self._outcome(page, visit)
            if outcome is None or outcome.change == "unknown":
                continue
            if outcome.change != "held" or (page.suspicion and page.suspicion.get("emptied")):
                going[host_of(page.url)] += 1
                foretold[host_of(page.url)] += self._run.is_selective and self._was_foretold(page, outcome)
            elif page.held and page.suspicion is not None and page.held.digest != page.version.digest:
                alike[host_of(page.url), page.held.content_digest] += 1
        most_alike: Counter[str] = Counter()
        for (host, _), count in alike.items():
            most_alike[host] = max(most_alike[host], count if count > 1 else 0)
        suspects = {host: count for host, count in (going + most_alike).items() if count >= MIN_GUARDED}
        live = await self._live_before(suspects) if suspects else {}
        guarded = {host: count for host, count in suspects.items() if count > self._recrawl.max_gone * live[host]}
        return (
            await self._guarded_among_due(Counter(suspects) - foretold) | guarded if self._run.is_selective else guarded
        )

    def _was_foretold(self, page: PageHistory, outcome: PageOutcome) -> bool:
        """It has left the sitemap, or the job's own rules leave it out."""
        hint = read_hints(self._run.frontier, [page.key]).get(page.key)
        return outcome.reason in REFUSALS or (hint is not None and hint.unlisted_at > 0)

    async def _guarded_among_due(self, losses: Counter[str]) -> dict[str, int]:
        """An outage shows only on the pages that were due, and would otherwise take the site a part at a time."""
        suspects = {host: count for host, count in losses.items() if count >= MIN_GUARDED}
        if not suspects:
            return {}
        due: Counter[str] = Counter()
        async for rows in dealt_with(self._run):
            due.update(host_of(page.url) for page in map(PageHistory.from_row, rows) if page.since < self._run.number)
        return {host: count for host, count in suspects.items() if count > self._recrawl.max_gone * due[host]}

    async def _live_before(self, hosts: dict[str, int]) -> Counter[str]:
        live: Counter[str] = Counter()
        async for rows in in_steps(self._run.frontier.history()):
            pages = (PageHistory.from_row(row) for row in rows if row.live)
            live.update(
                host for page in pages if page.since < self._run.number and (host := host_of(page.url)) in hosts
            )
            if all(count <= self._recrawl.max_gone * live[host] for host, count in hosts.items()):
                break  # More pages would change nothing.
        return live

    async def settle(self, guarded: dict[str, int]) -> None:
        await self._canonicals.prepare()
        async for page, visit in unvisited(self._run):
            outcome = self._outcome(page, visit)
            if outcome is None:
                continue
            if outcome.change == "wall" and page.held is not None:
                shown = " ".join(filter(None, (page.held.title, page.held.sample)))
                self._run.buffer.keep_example("wall", page.url, shown[:100])
            is_in_doubt = outcome.change != "held" or page.suspicion is not None
            if is_in_doubt and (self._failed or host_of(page.url) in guarded):
                outcome = self._held_back(outcome)
            elif outcome.change == "wall":
                outcome = self._doubt(page)
            result = await (
                self._emit_tombstone(page, outcome) if outcome.change == "gone" else self._keep(page, visit, outcome)
            )
            self._run.buffer.add(result)

    def _held_back(self, outcome: PageOutcome) -> PageOutcome:
        if outcome.change == "unknown":
            return outcome
        seems = {"gone": "it seems gone", "wall": _WALLED}.get(outcome.change, "it has lost much of its content")
        why = "the run failed" if self._failed else "the loss is larger than recrawl.max_gone allows"
        return PageOutcome("unknown", f"{seems}, which is not believed, as {why}")

    def _doubt(self, page: PageHistory) -> PageOutcome:
        """Too few pages for the guard. What they show for some runs is believed, but no challenge with a new ID."""
        assert page.held is not None
        if page.doubted_digest != page.held.content_digest:
            page.doubted, page.doubted_digest = 0, page.held.content_digest
        if page.doubted >= DOUBTED_RUNS or self._recrawl.max_gone == 1:
            self._run.buffer.count(BELIEVED)
            return PageOutcome("held")
        page.doubted += 1
        self._run.buffer.count(DOUBTED)
        return PageOutcome("unknown", _WALLED)

    def _is_going(self, page: PageHistory, visit: Visit | None) -> bool:
        outcome = self._outcome(page, visit)
        return outcome is not None and outcome.change == "gone"

    def _outcome(self, page: PageHistory, visit: Visit | None) -> PageOutcome | None:
        """None leaves the page as it is."""
        if page.held is not None and page.held_in == self._run.number:
            is_blank = page.suspicion and page.suspicion.get("blank")
            return PageOutcome("wall" if is_blank or self._walls.is_wall(page) else "held")
        if visit is None or is_orphan(visit):
            return self._outcome_of_orphan(page)
        if visit.verdict == Verdict.DROPPED:  # It may have been kept out too, after it was queued.
            refusal = self._link_filter.refusal_for(visit.task)
            return PageOutcome("gone", refusal.verdict) if refusal and refusal.verdict == Verdict.EXCLUDED else None
        if visit.verdict in (Verdict.QUEUED, Verdict.MARKED_DONE):
            return None
        if visit.verdict == Verdict.FAILED and visit.status in self._recrawl.gone_statuses:
            # A block page may come with any status.
            return (
                PageOutcome("unknown")
                if "http.blocked" in visit.detail
                else PageOutcome("gone", "status", visit.status)
            )
        if visit.verdict == Verdict.REDIRECTED and visit.status in PERMANENT_REDIRECTS and self._arrives(visit):
            return PageOutcome("gone", "moved", visit.status, visit.target)
        # Only an edit of `accept` rules a page out. An error page in place of a PDF does not.
        if visit.verdict == Verdict.NOT_ACCEPTED and not accepts(self._run.job.accept, page.version.media_type):
            return PageOutcome("gone", str(visit.verdict), visit.status)
        return PageOutcome("unknown")

    def _arrives(self, visit: Visit) -> bool:
        """Whether its redirects come to an end. A loop is a fault of the server's, and no move."""
        step: Visit | None = visit
        for _ in range(4 * MAX_HOPS):
            if step is None or step.target is None:
                return step is None or step.status not in REDIRECTS
            key = self._link_filter.keys.key(step.target)
            step = self._run.frontier.lookup([key]).get(key)
        return False

    def _outcome_of_orphan(self, page: PageHistory) -> PageOutcome | None:
        refusal = self._link_filter.refusal_for(task_of(page))
        if refusal is not None and (self._whole or refusal.verdict != Verdict.OUT_OF_SCOPE):
            return PageOutcome("gone", refusal.verdict)
        if not self._whole or self._recrawl.orphans != "gone":
            return None
        if origin_of(page.url) in self._origins_down:
            return PageOutcome("unknown", "no link led to it, and its site is down")
        return PageOutcome("gone", "orphan")

    async def _emit_tombstone(self, page: PageHistory, outcome: PageOutcome) -> FetchResult:
        result = FetchResult(task_of(page), forget=True, change="gone")
        await self._run.emitter.emit_gone(
            result, page, reason=outcome.reason, status=outcome.status, moved_to=outcome.moved_to
        )
        if outcome.status and outcome.moved_to:
            result.forget, result.page = (
                False,
                redirect_page(result.task, self._run.number, outcome.status, outcome.moved_to),
            )
        return result

    async def _keep(self, page: PageHistory, visit: Visit | None, outcome: PageOutcome) -> FetchResult:
        settled = replace(page, run=self._run.number, held=None, held_in=0, held_capture=None, suspicion=None)
        if visit is not None and not is_orphan(visit):
            settled.depth, settled.hops, settled.via = visit.task.depth, visit.task.hops, visit.task.via
        is_new = not page.version.content_digest
        if is_new:  # It was held back for its canonical link, and no writer knows of it.
            settled.live = False
        result = FetchResult(task_of(page), page=replace(settled), replaces=page.delivered, change="unknown")
        result.cause = {"detail": outcome.reason or cause_in(visit)}
        assert result.page is not None
        if outcome.change == "held" and page.held is not None:
            result.page = replace(settled, live=True, version=page.held, capture=page.held_capture)
            result.page.doubted, result.page.doubted_digest = 0, ""
            result.change = "new" if is_new else "unchanged" if _is_same(page, page.held) else "changed"
        elif is_new:
            return FetchResult(task_of(page), page=settled)
        result.page.is_duplicate = self._canonicals.is_duplicate(result.page)
        if result.page.is_duplicate != page.is_duplicate and not is_new:
            result.change = "changed"
        if result.change == "changed":
            result.diff = describe_change(page.delivered, result.page.delivered)
        try:
            await self._run.emitter.emit(result)
        except PageError as error:
            self._run.buffer.add_error(page.url, error)
            return FetchResult(
                task_of(page), page=settled, change=None if is_new else "unknown", cause={"detail": error.detail}
            )
        return result


def cause_in(visit: Visit | None) -> str:
    """Why a page that was live could not be read."""
    if visit is not None and visit.target:
        return f"it redirects ({visit.status}) to {visit.target}"
    return (visit and visit.detail) or "this run could not read it"


def _is_same(page: PageHistory, held: Version) -> bool:
    """In a run of the first format, which is carried on, only changed versions were held back."""
    return page.suspicion is None and held.sample is not None
