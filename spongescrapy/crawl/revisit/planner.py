"""The coordinator's part: once the seeds, the sitemaps and the new URLs are done, it queues what is due."""

import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from spongescrapy.crawl.fetch import FetchResult, is_sitemap
from spongescrapy.crawl.processing.link_filter import LinkFilter, task_of
from spongescrapy.crawl.revisit.evidence import INDEX, MAX_TIME, checks_of, entry_for
from spongescrapy.crawl.revisit.linkage import Linkage
from spongescrapy.crawl.revisit.policy import DAY, DueTime, Reason, most_urgent
from spongescrapy.crawl.revisit.reindexing import Reindexer
from spongescrapy.crawl.revisit.tracker import RETRIES, RevisitTracker
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.unsettled import ORPHANS, is_orphan
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.errors import PageError
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import CROWD_RANK, Batch, DueGroup, Flag, HistoryRow, Kind, Task
from spongescrapy.web.urls import host_of, origin_of

logger = logging.getLogger(__name__)

SAMPLE_SHARE = 0.005
MAX_WAITING_ROUNDS = 8
"""Each round reads all that is due, so a long chain of pages cannot have one each. Its orphans go when next due."""
EARLY_SHARE = 0.1
"""Of a fixed interval. Without it, a page that is due once a day would miss every other daily run by seconds."""
MAX_SITEMAP_AGE = 7 * DAY
"""The dates of a sitemap that has not been read for so long spare no page."""
_COUNTER = "revisit:"
"""Stands before a `Reason`, to count the revisits that were queued for it."""
_DONE = "run:revisit steps"
"""Notes: `links`, the hash of the job under which the stored links were dealt with."""
_LIVE = (DueGroup.PAGES, DueGroup.SPARED)


class Candidate(NamedTuple):
    """A URL that is due."""

    task: Task
    reason: Reason
    is_live: bool


Ranked = tuple[tuple[int, float], Candidate]


class RevisitPlanner:
    """Queues the due pages in rounds, since each round may bring new hints and new links."""

    def __init__(
        self, run: RunContext, tracker: RevisitTracker, link_filter: LinkFilter, is_wall: Callable[[PageHistory], bool]
    ) -> None:
        self._run = run
        self._frontier = run.frontier
        self._tracker = tracker
        self._policy = tracker.policy
        self._link_filter = link_filter
        self._is_wall = is_wall
        self._reindexer = Reindexer(run, tracker, link_filter)
        self._now: float | None = None
        """When the first round began. What falls due later waits, or a large crawl would never end."""
        self._queued: set[str] = set()
        """One of these that is unsettled again was refused on the path that it has now."""
        self._rounds = self._over_budget = 0

    async def queue_more(self) -> bool:
        """Whether it may have found more to fetch."""
        if self._frontier.notes(_DONE).get("links") != self._run.state.job:
            if not self._tracker.is_index_current or self._run.job.check_links:
                await self._reindexer.rebuild()
            await self._queue_retries()
            await self._queue_sitemaps()
            self._commit(Batch(notes={_DONE: {"links": self._run.state.job}}))
            return True
        for host in await self._reindexer.withdraw_trust():
            logger.warning("The dates in the sitemaps of %s have proved untrue, so they no longer spare pages.", host)
        if self._now is None:
            self._now = self._tracker.clock()
            await self._forget_old_dates()
        return await self._queue_round(self._now)

    def _commit(self, batch: Batch) -> None:
        self._frontier.commit(self._run.token, batch)

    def _linkage(self, pending: Collection[str] = ()) -> Linkage:
        return Linkage(self._run, self._link_filter.keys, self._is_wall, pending)

    async def _queue_retries(self) -> None:
        linkage = self._linkage()
        async for notes in in_steps(self._frontier.notes(RETRIES).items()):
            visits = self._frontier.lookup([key for key, _ in notes])
            tasks = [Task(key, url, host_of(url), Kind(kind), *path) for key, (url, kind, *path) in notes]
            tasks = [task for task in tasks if task.key not in visits]
            known = self._frontier.due_entries([task.key for task in tasks])
            linked = linkage.linked([task for task in tasks if task.key not in known])
            wanted = [task for task in tasks if task.key in linked]
            self._commit(Batch(found=wanted, notes={RETRIES: dict.fromkeys(task.key for task in tasks)}))

    async def _queue_sitemaps(self) -> None:
        """An origin's sitemaps are found when one of its pages is fetched, and none of those may be due."""
        if not self._run.job.reads_sitemaps:
            return
        link_filter, fetched = self._link_filter, set()
        async for visits in in_steps(self._frontier.visits()):
            fetched |= {
                origin_of(each.task.url) for each in visits if not is_orphan(each) and not is_sitemap(each.task)
            }
        async for sitemap in self._unread_sitemaps():
            version, via = sitemap.version, sitemap.via
            if sitemap.depth or via is None or origin_of(via) in fetched or not (version.is_listing or version.kept):
                continue
            is_in_scope = any(map(link_filter.scope.covers, [via, *version.sitemaps, *version.links]))
            if is_in_scope and link_filter.rules.reads_sitemaps(via):
                link_filter.offer_sitemaps([sitemap.url], Task("", via, ""), probe=bool(sitemap.flags & Flag.PROBE))
        self._run.buffer.commit()

    async def _unread_sitemaps(self) -> AsyncIterator[PageHistory]:
        """Those whose dates are in use, and that neither this run has read nor an index spares."""
        keys = list(self._frontier.due_keys(DueGroup.SITEMAPS, self._tracker.clock()))
        async for some in in_steps(keys, 10):
            for row in self._frontier.recall(some).values():
                if row.run < self._run.number and (sitemap := PageHistory.from_row(row)).checks is not None:
                    yield sitemap

    async def _forget_old_dates(self) -> None:
        """Those of the sitemaps that have gone, or keep failing."""
        async for sitemap in self._unread_sitemaps():
            if self._tracker.clock() - checks_of(sitemap).at > MAX_SITEMAP_AGE:
                self._tracker.hints.forget_dates(sitemap)

    async def _queue_round(self, now: float) -> bool:
        counters, budget = self._frontier.status().counters, self._policy.options.budget
        if budget is not None:
            budget = max(budget - sum(count for name, count in counters.items() if name.startswith(_COUNTER)), 0)
        chosen: list[Ranked] = []
        due = 0
        async for ranked in self._due(now, sampled=counters.get(_COUNTER + Reason.SAMPLE, 0)):
            due += sum(candidate.reason != Reason.SAMPLE for _, candidate in ranked)
            chosen += ranked
            if budget is not None and len(chosen) > 2 * budget:
                chosen = most_urgent(chosen, budget)
        candidates = [candidate for _, candidate in most_urgent(chosen, budget)]
        self._over_budget = due - sum(candidate.reason != Reason.SAMPLE for candidate in candidates)
        if not candidates:
            return False
        if (linked := await self._linked(candidates, now, budget)) is None:
            return False
        # With a limit on pages, new URLs go first, and then the most urgent of these.
        async for some in in_steps(enumerate(linked), 1000):
            tasks = [replace(each.task, rank=1 + place * (CROWD_RANK - 2) // len(linked)) for place, each in some]
            self._queued.update(task.key for task in tasks)
            counts = dict(Counter(_COUNTER + each.reason for _, each in some))
            self._commit(Batch(found=tasks, history=self._reopened(tasks), counters=counts))
        return True

    def _reopened(self, tasks: list[Task]) -> list[HistoryRow]:
        """The history of those that were carried over before the run went on, so that they are settled again."""
        number, rows = self._run.number, self._frontier.recall([task.key for task in tasks]).values()
        carried = [PageHistory.from_row(row) for row in rows if row.live and row.run == number]
        return [replace(page, run=number - 1).to_row() for page in carried]

    async def _due(self, now: float, sampled: int) -> AsyncIterator[list[Ranked]]:
        """What the index offers is judged again by what is known now, and put back if that says later."""
        period = now - self._tracker.state.ended_at if self._tracker.state.ended_at else DAY
        options = self._policy.options
        longest = max([options.max_interval or 0, *(rule.interval for rule in options.rules)])
        until = now + max(min(period / 2, EARLY_SHARE * longest), 0)
        keys: list[str] = []
        for group in (*_LIVE, DueGroup.LEADS):
            async for some in in_steps(self._frontier.due_keys(group, until), 5000):
                keys += some
        async for some in in_steps(keys):
            batch, ranked = Batch(), []
            pages = self._unsettled(some, batch)
            reader = self._tracker.reader(pages)
            for page in pages:
                due = self._policy.due(evidence := reader.evidence(page))
                if page.held is not None:  # The run that held a version back never ended.
                    due = due._replace(at=0, reason=Reason.RETRY)
                if self._link_filter.refusal_for(task := task_of(page)) is not None or page.key in self._queued:
                    self._give_up(Candidate(task, due.reason, page.live), batch, is_ruled_out=True)
                elif due.at > now and not (due.at <= until and self._may_go_early(page, due, now)):
                    batch.due[page.key] = entry_for(page, due)
                else:
                    priority = self._policy.priority(evidence, due.reason, now, period)
                    ranked.append((priority, Candidate(task, due.reason, page.live)))
            self._commit(batch)
            yield ranked
        if not sampled:
            yield self._sample(now, set(keys), period)

    def _may_go_early(self, page: PageHistory, due: DueTime, now: float) -> bool:
        checked_at = checks_of(page).at
        is_bound = due.reason == Reason.MAX_INTERVAL and now - checked_at >= self._policy.min_interval
        return (is_bound or due.reason == Reason.RULE) and due.at - now <= EARLY_SHARE * (due.at - checked_at)

    def _unsettled(self, keys: list[str], batch: Batch) -> list[PageHistory]:
        """The history of those that this run has not dealt with."""
        visits, orphans = self._frontier.lookup(keys), self._frontier.notes(ORPHANS, keys)
        keys = [key for key in keys if is_orphan(visits.get(key)) and key not in orphans]
        rows = self._frontier.recall(keys)
        batch.due |= {key: None for key in keys if key not in rows}
        return [PageHistory.from_row(row) for row in rows.values()]

    def _sample(self, now: float, due: set[str], period: float) -> list[Ranked]:
        """Some of the pages that a date spares, to test it. Those that are due soonest have gone unchecked longest."""
        share, budget = SAMPLE_SHARE * self._frontier.due_count(DueGroup.SPARED), self._policy.options.budget
        if budget is not None:  # A sample is no reason to starve what is due.
            share = min(share, budget / 10)
        # Less than a page a run adds up, so that a small site is tested too.
        recrawls = max(self._run.number - 1, 1)
        size = int(share) or int(share * recrawls) - int(share * (recrawls - 1))
        spared = (key for key in self._frontier.due_keys(DueGroup.SPARED, MAX_TIME) if key not in due)
        pages = self._unsettled(list(islice(spared, 2 * size)), Batch()) if size else []
        reader, ranked = self._tracker.reader(pages), []
        for page in pages:
            evidence = reader.evidence(page)
            if now - evidence.checks.at >= self._policy.min_interval and page.key not in self._queued:
                priority = self._policy.priority(evidence, Reason.SAMPLE, now, period)
                ranked.append((priority, Candidate(task_of(page), Reason.SAMPLE, True)))
        return most_urgent(ranked, size)

    async def _linked(self, candidates: list[Candidate], now: float, budget: int | None) -> list[Candidate] | None:
        """Those to fetch in this round, or None if a limit keeps the run from finding out.

        A page waits while one on its path is due, since that may drop its link.
        """
        visits_orphans = self._run.job.recrawl.orphans == "visit"
        self._rounds += 1
        linkage = self._linkage({each.task.key for each in candidates} if self._rounds <= MAX_WAITING_ROUNDS else ())
        linked = []
        async for some in in_steps(candidates):
            doubted = [
                each.task for each in some if each.reason != Reason.SAMPLE and not (visits_orphans and each.is_live)
            ]
            unlinked = {task.key for task in doubted} - linkage.linked(doubted)
            linked += [each for each in some if each.task.key not in unlinked]
        if linked:
            return linked
        found = {task.key: task for task in await linkage.search({each.task.key: each.task for each in candidates})}
        if found:
            return [each._replace(task=found[each.task.key]) for each in candidates if each.task.key in found]
        if self._frontier.status().queued:
            return None
        doomed = [each for each in candidates if each.is_live] if self._run.job.recrawl.orphans == "gone" else []
        if doomed and (hubs := await self._unchecked(linkage.hubs, now)):
            return hubs if budget is None or len(hubs) <= budget else doomed
        async for some in in_steps(candidates):
            batch = Batch()
            for each in some:
                self._give_up(each, batch)
            self._commit(batch)
        return []

    async def _unchecked(self, hubs: set[str], now: float) -> list[Candidate]:
        """Those to which a link may have moved, as it does from one page of a list to the next."""
        unchecked = []
        async for keys in in_steps(hubs - self._queued):
            pages = self._unsettled(keys, Batch())
            reader = self._tracker.reader(pages)
            for page in pages:
                due, task = self._policy.due(reader.evidence(page)), task_of(page)
                is_fixed = due.is_spared or self._policy.rule_for(page.url) is not None
                is_old = not is_fixed and now - checks_of(page).at >= self._policy.min_interval
                if (is_old or due.at <= now) and self._link_filter.refusal_for(task) is None:
                    unchecked.append(Candidate(task, Reason.HUB, page.live))
        return unchecked

    def _give_up(self, orphan: Candidate, batch: Batch, *, is_ruled_out: bool = False) -> None:
        """The end of the run settles a live page. What leaves the index is new again to the next link to it."""
        key = orphan.task.key
        batch.notes.setdefault(ORPHANS, {})[key] = True
        if not orphan.is_live or (self._run.job.recrawl.orphans == "skip" and not is_ruled_out):
            batch.due[key] = None

    async def settle(self, outcome: str) -> None:
        """Once the deletions are committed. Gives the records of what was not due, and says how the index is left."""
        run, state, now = self._run, self._tracker.state, self._tracker.clock()
        if run.is_selective and (run.job.recrawl.emit == "all" or run.state.emit_all or run.job.check_links):
            await self._carry_over()
        if not self._tracker.is_index_current and run.is_selective:
            state = state.model_copy(update={"rebuilt_in": run.number, "rebuilt_at": now})
        is_complete = outcome == "finished" and run.is_selective  # A full run leaves its orphans out of the index.
        latest = {"run": run.number, "job": run.state.job, "is_complete": is_complete, "ended_at": now}
        run.buffer.note({INDEX: {"state": state.model_dump() | latest | {"reading": self._tracker.reading}}})

    async def _carry_over(self) -> None:
        run = self._run
        async for rows in in_steps(self._frontier.history(live_before=run.number)):
            keys = [row.key for row in rows]
            visits, known = self._frontier.lookup(keys), self._frontier.due_entries(keys)
            orphans = self._frontier.notes(ORPHANS, keys)
            for row in rows:
                if row.key in known and row.key not in orphans and is_orphan(visits.get(row.key)):
                    page = replace(PageHistory.from_row(row), run=run.number)
                    if page.version.content_digest:
                        run.buffer.add(await self._unchanged(page))

    async def _unchanged(self, page: PageHistory) -> FetchResult:
        result = FetchResult(task_of(page), page=page, replaces=page.delivered, change="unchanged")
        try:
            await self._run.emitter.emit(result)
        except PageError as error:
            self._run.buffer.add_error(page.url, error)
        # It was not checked, so it counts as `not_due` alone.
        return FetchResult(result.task, page=page, records=result.records, notes=result.notes)

    async def findings(self, counters: dict[str, int]) -> dict[str, Any]:
        """The summary's `not_due` and `revisits`."""
        not_due = 0
        if self._run.is_selective and self._run.number > 1:
            not_due = sum(map(self._frontier.due_count, _LIVE))
            async for visits in in_steps(self._frontier.visits()):
                not_due -= self._count_live([visit.task.key for visit in visits if not is_orphan(visit)])
            async for keys in in_steps(self._frontier.note_keys(ORPHANS)):
                not_due -= self._count_live(keys)
        reasons = {name.removeprefix(_COUNTER): count for name, count in counters.items() if name.startswith(_COUNTER)}
        return {"not_due": not_due, "revisits": dict(sorted(reasons.items())), "over_budget": self._over_budget}

    def _count_live(self, keys: list[str]) -> int:
        return sum(entry.group in _LIVE for entry in self._frontier.due_entries(keys).values())
