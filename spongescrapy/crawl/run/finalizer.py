"""What is left to do when the queue runs dry. Each step may be done again after a kill."""

from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

from spongescrapy.crawl.processing.batch import EXAMPLES
from spongescrapy.crawl.processing.link_filter import SAME_CONTENT, LinkFilter, task_of
from spongescrapy.crawl.run.audit import LinkAudit
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.deletions import DeletionDetector, is_orphan, unvisited
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import REQUEST_KEY, Kind, LeaseResponse, Task, Verdict
from spongescrapy.web.urls import host_of

_RULED_OUT = (Verdict.OUT_OF_SCOPE, Verdict.EXCLUDED, Verdict.TOO_DEEP, Verdict.TRAP)


class RunFinalizer:
    """Ends a run of the generic spider: refused links, orphans, deletions and the link audit."""

    def __init__(self, run: RunContext, link_filter: LinkFilter) -> None:
        self._run = run
        self._link_filter = link_filter
        self._frontier = run.frontier
        self._orphans_queued = False

    async def queue_more(self, offer: LeaseResponse) -> bool:
        """Whether it may have found more to fetch."""
        state = RunState.of(offer.run)
        rules: list[int | str] = [offer.counters.get("scope", 0), state.job]
        if state.relinked != rules:
            await self._offer_refused_links()
            self._run.buffer.commit()
            RunState(relinked=rules).save(self._frontier, token=self._run.token)
            return True
        if self._run.job.recrawl.orphans == "visit" and not self._orphans_queued:
            self._orphans_queued = True
            return await self._queue_orphans()
        return False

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

    async def settle(self, offer: LeaseResponse) -> tuple[str, str | None]:
        """Gives the run's outcome, and the reason for a failure."""
        run, state = self._run, RunState.of(offer.run)
        outcome, reason = self._outcome(offer)
        if state.abort:
            return outcome, reason
        if next(self._frontier.history(live_before=run.number), None):
            passed_over = next(self._frontier.visits((Verdict.MARKED_DONE, Verdict.DROPPED)), None)
            detector = DeletionDetector(
                run, self._link_filter, outcome, whole=not passed_over and not offer.counters.get("seeds:moved")
            )
            await detector.find_outages()
            if (guarded := state.guarded) is None:
                guarded = {} if outcome == "failed" else await detector.guarded_hosts()
                RunState(guarded=guarded).save(self._frontier, token=run.token)
            await detector.settle(guarded)
            run.buffer.commit()
        if outcome == "finished":
            run.buffer.commit()
            async for result in run.emitter.remove_lost():
                run.buffer.add(result)
        if run.job.check_links and outcome != "failed":
            await LinkAudit(run).report(finished=outcome == "finished")
        return outcome, reason

    def _outcome(self, offer: LeaseResponse) -> tuple[str, str | None]:
        if reason := RunState.of(offer.run).abort:
            return "failed", reason
        status = self._frontier.status()
        if status.queued and (status.pages or not offer.counters.get("seeds:failed")):
            return "limit", None
        if offer.counters.get("seeds:failed") and not offer.counters.get("seeds:fetched"):
            seed = self._frontier.notes(EXAMPLES, ["seed"])["seed"]
            return "failed", f"No seed could be fetched. {seed['url']}: {seed['detail']}."
        if not status.written and not status.queued and (why := self._why_no_url()):
            return "failed", f"There was no URL to crawl: {why}."
        return "limit" if status.queued else "finished", None

    def _why_no_url(self) -> str | None:
        visits = self._frontier.visits()
        if (first := next(visits, None)) is None:
            return "the job's sources of URLs hold none that can be read"
        if all(visit.verdict == Verdict.OUT_OF_SCOPE for visit in chain([first], visits)):
            return f"all were refused, such as {first.task.url} ({first.detail})"
        return None

    async def findings(self, offer: LeaseResponse) -> dict[str, Any]:
        return {"traps": await self._traps(offer)}

    async def _traps(self, offer: LeaseResponse) -> list[dict[str, Any]]:
        counts: Counter[str] = Counter()
        examples: dict[str, str] = {}
        async for visits in in_steps(self._frontier.visits([Verdict.TRAP]) if offer.counters.get("traps") else ()):
            for visit in visits:
                rule = visit.detail.partition(":")[0]
                counts[rule] += 1
                examples.setdefault(rule, visit.task.url)
        return [{"rule": rule, "count": count, "example": examples[rule]} for rule, count in counts.most_common()]
