"""What is left to do when the queue runs dry. Each step may be done again after a kill."""

from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

from spongescrapy.crawl.fetch import FetchResult
from spongescrapy.crawl.politeness import robots_cache
from spongescrapy.crawl.processing.batch import EXAMPLES
from spongescrapy.crawl.processing.link_filter import SAME_CONTENT, LinkFilter, task_of
from spongescrapy.crawl.processing.listings import KEPT_RUNS
from spongescrapy.crawl.processor import QUARANTINED
from spongescrapy.crawl.revisit.planner import RevisitPlanner
from spongescrapy.crawl.revisit.tracker import RevisitTracker
from spongescrapy.crawl.run import shortfalls
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.deletions import DeletionDetector
from spongescrapy.crawl.run.held_bodies import HeldBodies
from spongescrapy.crawl.run.seed_report import SeedReport
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.run.unsettled import is_orphan, unvisited
from spongescrapy.crawl.run.walls import WallDetector
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.crawl.seed_limits import OVER_LIMIT
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import REQUEST_KEY, SITEMAP_KEY, Kind, LeaseResponse, Task, Verdict, Visit
from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.web.urls import host_of, origin_of

_RULED_OUT = (Verdict.OUT_OF_SCOPE, Verdict.EXCLUDED, Verdict.TOO_DEEP, Verdict.TRAP)


class RunFinalizer:
    """Ends a run of the generic spider: refused links, orphans, deletions and the link audit."""

    def __init__(self, run: RunContext, link_filter: LinkFilter, revisits: RevisitTracker | None) -> None:
        self._run = run
        self._link_filter = link_filter
        self._frontier = run.frontier
        self._walls = WallDetector(run)
        self._planner = RevisitPlanner(run, revisits, link_filter, self._walls.is_wall) if revisits else None
        self._clustered = 0
        self._fed_queued = self._orphans_queued = False

    async def queue_more(self, lease_response: LeaseResponse) -> bool:
        """Whether it may have found more to fetch."""
        if await self._queue_pages(lease_response):
            return True
        if self._run.job.check_links is None:
            return False
        from spongescrapy.crawl.run.audit.spellings import queue_other_spellings

        return await queue_other_spellings(self._run, self._link_filter)

    async def _queue_pages(self, lease_response: LeaseResponse) -> bool:
        state = RunState.of(lease_response.run)
        rules: list[int | str] = [lease_response.counters.get("scope", 0), state.job]
        if state.relinked != rules:
            await self._offer_refused_links()
            self._run.buffer.commit()
            RunState(relinked=rules).save(self._frontier, token=self._run.token)
            return True
        if not self._fed_queued:
            self._fed_queued = True
            for task in (fed := shortfalls.fed_urls_left(self._run)):
                self._link_filter.admit(task, self._link_filter.refusal_for(task))
            if fed:
                return True
        orphans = self._run.job.recrawl.orphans
        if orphans == "visit" and not self._orphans_queued and not self._run.is_selective:
            self._orphans_queued = True
            if await self._queue_orphans():
                return True
        if (quarantined := lease_response.counters.get(QUARANTINED, 0)) != self._clustered:
            self._clustered = quarantined
            await self._walls.detect()
            if orphans != "visit" and await self._look_behind_walls():
                return True
        if self._planner and self._run.is_selective:
            return await self._planner.queue_more()
        return orphans == "gone" and self._run.number > 1 and await self._recall_sitemaps()

    async def _look_behind_walls(self) -> bool:
        """Follows the links that the walled pages had."""
        found = False
        async for page, visit in unvisited(self._run):
            if visit is not None and self._walls.is_wall(page):
                self._link_filter.follow(visit.task, page.version)
                found = True
        return found

    async def _recall_sitemaps(self) -> bool:
        """Follows the stored lists of the sitemaps that this run has not read, for some runs."""
        number, found = self._run.number, False
        async for rows in in_steps(self._frontier.history()):
            for page in (PageHistory.from_row(row) for row in rows if not row.live and 0 < row.run < number):
                if not (page.version.is_listing or page.key.startswith(SITEMAP_KEY)) or page.doubted >= KEPT_RUNS:
                    continue
                if not page.url.startswith("file:") and self._is_missed(page):
                    task = replace(task_of(page), kind=Kind.SITEMAP)
                    self._link_filter.follow(task, page.version)
                    self._run.buffer.add(FetchResult(task, page=replace(page, run=number, doubted=page.doubted + 1)))
                    found = True
        return found

    def _is_missed(self, sitemap: PageHistory) -> bool:
        """It failed, or robots.txt no longer names it. One that a sound index has dropped is not missed."""
        if (visit := self._visit(sitemap.key)) is None:
            is_named_by_robots = sitemap.key.startswith(SITEMAP_KEY) and sitemap.hops == "M" and not sitemap.depth
            origin = origin_of(sitemap.via or sitemap.url)
            return (
                is_named_by_robots
                and self._run.job.reads_sitemaps
                and bool(self._frontier.notes(robots_cache.NAMESPACE, [origin]))
            )
        if visit.verdict == Verdict.REDIRECTED and visit.target:
            key = self._link_filter.target_of(visit.task, visit.target).key
            row = self._frontier.recall([key]).get(key)
            moved = PageHistory.from_row(row).version if row and row.run == self._run.number else None
            return moved is None or not (moved.is_listing and (moved.links or moved.sitemaps))
        return visit.verdict in (Verdict.FAILED, Verdict.ROBOTS, Verdict.TOO_LARGE)

    def _visit(self, key: str) -> Visit | None:
        return self._frontier.lookup([key]).get(key)

    async def _offer_refused_links(self) -> None:
        """The scope has grown, or the job was edited, since some were refused."""
        link_filter = self._link_filter
        async for visits in in_steps(self._frontier.visits(_RULED_OUT)):
            for visit in visits:
                if visit.detail != SAME_CONTENT.detail and link_filter.refusal_for(visit.task) is None:
                    link_filter.admit(visit.task, None)
        if self._run.job.check_links:
            await self._offer_tested_links()

    async def _offer_tested_links(self) -> None:
        """With `check_links`, a link that the rules refused was tested instead."""
        link_filter = self._link_filter
        async for visits in in_steps(self._frontier.visits((Verdict.FETCHED, Verdict.REDIRECTED))):
            for task in (visit.task for visit in visits if visit.task.kind == Kind.CHECK):
                page = replace(task, kind=Kind.PAGE, chain=(), tries=0)
                if task.hops.endswith(("L", "M")) and link_filter.refusal_for(page) is None and self._is_followed(task):
                    link_filter.admit(page, None)

    def _is_followed(self, link: Task) -> bool:
        if link.via is None or not self._run.job.politeness_for(host_of(link.via)).robots:
            return True
        key = self._link_filter.keys.key(link.via)
        row = self._frontier.recall([key]).get(key)
        return row is None or not PageHistory.from_row(row).version.nofollow

    async def _queue_orphans(self) -> bool:
        link_filter, queued = self._link_filter, False
        async for page, visit in unvisited(self._run):
            if page.key.startswith(REQUEST_KEY):
                continue
            if is_orphan(visit) and link_filter.refusal_for(task := task_of(page)) is None:
                link_filter.admit(task, None)
                queued = True
        return queued

    async def settle(self, lease_response: LeaseResponse) -> tuple[str, str | None]:
        """Gives the run's outcome, and the reason for a failure."""
        run, state = self._run, RunState.of(lease_response.run)
        outcome, reason = self._outcome(lease_response)
        await shortfalls.keep_fed_urls(run)
        if state.abort:
            return outcome, reason
        guarded = state.guarded
        # A selective run must not scan the history. Only an import gives a first run any.
        if (run.is_selective and run.number > 1) or next(self._frontier.history(live_before=run.number), None):
            passed_over = next(self._frontier.visits((Verdict.MARKED_DONE, Verdict.DROPPED)), None)
            whole = not passed_over and not lease_response.counters.get("seeds:moved")
            detector = DeletionDetector(run, self._link_filter, self._walls, outcome, whole=whole)
            await detector.find_outages()
            if guarded is None:
                guarded = {} if outcome == "failed" else await detector.guarded_hosts()
                RunState(guarded=guarded).save(self._frontier, token=run.token)
            await detector.settle(guarded)
            run.buffer.commit()
        await HeldBodies(run.job, run.output, self._frontier).release()
        if self._planner:
            await self._planner.settle(outcome)
            run.buffer.commit()
        if outcome != "failed" and not guarded:
            run.buffer.commit()
            async for result in run.emitter.remove_lost(finished=outcome == "finished"):
                run.buffer.add(result)
        if run.job.check_links and outcome != "failed":
            from spongescrapy.crawl.run.audit.reporting import LinkAudit

            await LinkAudit(run, self._link_filter.scope).report(finished=outcome == "finished")
        return outcome, reason

    def _outcome(self, lease_response: LeaseResponse) -> tuple[str, str | None]:
        if reason := RunState.of(lease_response.run).abort:
            return "failed", reason
        status = self._frontier.status()
        if status.queued and (status.pages or not lease_response.counters.get("seeds:failed")):
            return "limit", None
        if lease_response.counters.get("seeds:failed") and not lease_response.counters.get("seeds:fetched"):
            seed = self._frontier.notes(EXAMPLES, ["seed"])["seed"]
            return "failed", f"No seed could be fetched. {seed['url']}: {seed['detail']}."
        if not status.written and not status.queued and (why := self._why_no_url()):
            return "failed", f"There was no URL to crawl: {why}."
        return "limit" if status.queued or self._has_full_seed() else "finished", None

    def _has_full_seed(self) -> bool:
        has_limits = any(seed.max_pages for seed in self._run.job.seed_rules)
        return has_limits and any(visit.detail == OVER_LIMIT for visit in self._frontier.visits([Verdict.DROPPED]))

    def _why_no_url(self) -> str | None:
        visits = self._frontier.visits()
        if (first := next(visits, None)) is None:
            return "the job's sources of URLs hold none that can be read"
        if all(visit.verdict == Verdict.OUT_OF_SCOPE for visit in chain([first], visits)):
            return f"all were refused, such as {first.task.url} ({first.detail})"
        return None

    async def findings(self, lease_response: LeaseResponse) -> dict[str, Any]:
        findings: dict[str, Any] = {"traps": await self._traps(lease_response)}
        findings |= await shortfalls.left_urls(self._run, unknown=lease_response.counters.get("change:unknown", 0))
        findings["link_check"] = self._link_check(lease_response.counters)
        status, seeds = self._frontier.status(), lease_response.counters.get("seeds:fetched", 0)
        findings |= await self._planner.findings(lease_response.counters) if self._planner else {}
        has_more = status.queued or findings.get("not_due")
        if seeds and status.pages <= seeds and not has_more and self._run.job.max_depth != 0:
            findings["dead_end"] = await shortfalls.dead_end(self._run)
        await SeedReport(self._run, self._link_filter.keys).write(lease_response.counters)
        if writers_needing(self._run.job, Need.MIRROR):
            from spongescrapy.crawl.run.mirroring import update_mirror

            finished = self._outcome(lease_response)[0] == "finished" and not RunState.of(lease_response.run).guarded
            findings["mirror"] = await update_mirror(self._run, finished=finished)
        return findings

    def _link_check(self, counters: dict[str, int]) -> dict[str, Any] | None:
        """What the audit covered. The job may be another by the time that someone asks."""
        if (check := self._run.job.check_links) is None:
            return None
        from spongescrapy.crawl.run.audit.reporting import UNFOLLOWED_PAGES

        return {
            "external": check.external,
            "fragments": check.fragments,
            "unfollowed": counters.get(UNFOLLOWED_PAGES, 0),
        }

    async def _traps(self, lease_response: LeaseResponse) -> list[dict[str, Any]]:
        counts: Counter[str] = Counter()
        examples: dict[str, str] = {}
        async for visits in in_steps(
            self._frontier.visits([Verdict.TRAP]) if lease_response.counters.get("traps") else ()
        ):
            for visit in visits:
                rule = visit.detail.partition(":")[0]
                counts[rule] += 1
                examples.setdefault(rule, visit.task.url)
        return [{"rule": rule, "count": count, "example": examples[rule]} for rule, count in counts.most_common()]
