"""Ends a run of the user's spider: its outcome, and what became of the items that it did not give again."""

import logging
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, FetchResult
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.batch import EXAMPLES
from spongescrapy.crawl.processing.link_filter import task_of
from spongescrapy.crawl.processing.redirects import MAX_HOPS
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.deletions import MIN_GUARDED, cause_in
from spongescrapy.crawl.run.shortfalls import left_urls
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.errors import PageError
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import LeaseResponse, Verdict, Visit
from spongescrapy.web.urls import host_of

logger = logging.getLogger(__name__)

FAULT = "fault"
"""The counter and the example of what makes the run fail, such as a request that could not be stored."""
CUT_SHORT = "the callback did not see or finish the page"
START_KEY = "start "
"""With a digest of the spider's arguments, the parent of its start requests."""
STARTED = "run:started"
"""Notes: those keys, once all their start requests are in the frontier."""
_ITEM_FAULTS = ("callback", "item pipeline", "unfit item")
_GONE, _UNKNOWN = "gone", "unknown"


class SpiderFinalizer:
    """Items are gone when their request says so, or is no longer made by a response that was read soundly."""

    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._frontier = run.frontier
        self._sound: LruCache[str, bool] = LruCache(50_000)
        self._other_arguments = False
        self._targets: dict[str, str | None] | None = None
        """Each URL that was not read, to where it has moved for good."""

    async def queue_more(self, lease_response: LeaseResponse) -> bool:
        return False

    async def findings(self, lease_response: LeaseResponse) -> dict[str, Any]:
        return await left_urls(self._run)

    async def settle(self, lease_response: LeaseResponse) -> tuple[str, str | None]:
        run, state = self._run, RunState.of(lease_response.run)
        outcome, reason = self._outcome(lease_response, state)
        if (guarded := state.guarded) is None:
            guarded = await self._guarded_hosts(outcome)
            RunState(guarded=guarded).save(self._frontier, token=run.token)
        async for page, change, cause, visit in self._unread(outcome):
            if change == _GONE and host_of(page.url) not in guarded:
                result = FetchResult(task_of(page), forget=True, change=_GONE)
                status, target = (visit.status, visit.target) if visit else (None, None)
                await run.emitter.emit_gone(result, page, reason=cause, status=status, moved_to=target)
            else:
                result = await self._keep(page)
                held_back = "it seems gone, which is not believed, as the loss is larger than recrawl.max_gone allows"
                result.cause = {"detail": held_back if change == _GONE else cause_in(visit)}
            run.buffer.add(result)
        run.buffer.commit()
        if self._other_arguments:
            logger.warning(
                "Items that the spider gave with other arguments are kept as unknown. "
                "Give each set of arguments its own SPONGE_DIR."
            )
        if outcome == "finished":
            async for result in run.emitter.remove_lost():
                run.buffer.add(result)
        return outcome, reason

    def _outcome(self, lease_response: LeaseResponse, state: RunState) -> tuple[str, str | None]:
        examples, status = self._frontier.notes(EXAMPLES), self._frontier.status()
        if state.abort or FAULT in examples:
            return "failed", state.abort or f"The run is not whole: {examples[FAULT]['detail']}."
        if not status.pages and not status.queued and examples:
            first = next(iter(examples.values()))
            return "failed", f"No request could be fetched. {first['url']}: {first['detail']}."
        faults = [examples[f"error:{kind}"] for kind in _ITEM_FAULTS if f"error:{kind}" in examples]
        if faults and not any(
            lease_response.counters.get(f"change:{change}") for change in ("new", "changed", "unchanged")
        ):
            return "failed", f"No item came through. {faults[0]['url']}: {faults[0]['detail']}."
        return "limit" if state.closed else "finished", None

    async def _keep(self, page: PageHistory) -> FetchResult:
        settled = replace(page, run=self._run.number)
        result = FetchResult(task_of(page), page=settled, replaces=page.version, change=_UNKNOWN)
        try:
            await self._run.emitter.emit(result)
        except PageError as error:
            self._run.buffer.add_error(page.url, error)
        return result

    async def _guarded_hosts(self, outcome: str) -> dict[str, int]:
        """The hosts that would lose more of their items than `max_gone` allows, with the pages that have those."""
        pages: Counter[str] = Counter()
        lost: Counter[str] = Counter()
        async for page, change, _, _ in self._unread(outcome):
            if change == _GONE:
                pages[host_of(page.url)] += 1
                lost[host_of(page.url)] += len(page.ids)
        suspects = {host for host, count in lost.items() if count >= MIN_GUARDED}
        live: Counter[str] = Counter()
        async for rows in in_steps(self._frontier.history() if suspects else ()):
            for page in (PageHistory.from_row(row) for row in rows if row.live):
                # An item with a key of its own may only have moved to a new page.
                if page.since < self._run.number or page.shared_ids:
                    live[host_of(page.url)] += len(page.ids)
        return {host: pages[host] for host in suspects if lost[host] > self._run.job.recrawl.max_gone * live[host]}

    async def _unread(self, outcome: str) -> AsyncIterator[tuple[PageHistory, str, str, Visit | None]]:
        """Each page that had items and gave none in this run, with its change, the cause and its visit."""
        finds_orphans = outcome == "finished" and self._run.job.recrawl.orphans == _GONE
        has_pages = bool(self._frontier.status().pages)  # A `start` that gives nothing says nothing of the site.
        async for rows in in_steps(self._frontier.history(live_before=self._run.number)):
            visits = self._frontier.lookup([row.key for row in rows])
            for row in rows:
                page, visit = PageHistory.from_row(row), visits.get(row.key)
                if visit is None and finds_orphans:
                    yield page, _GONE if has_pages and self._has_sound_parent(page) else _UNKNOWN, "orphan", None
                elif visit is not None and visit.verdict != Verdict.QUEUED:
                    cause = self._cause(visit) if outcome != "failed" else None
                    yield page, _GONE if cause else _UNKNOWN, cause or "", visit

    def _cause(self, visit: Visit) -> str | None:
        """Why what a request gave before is gone. None if its response does not tell."""
        if visit.verdict == Verdict.FETCHED:
            return None if visit.detail == CUT_SHORT else "no items"
        if visit.verdict == Verdict.REDIRECTED:
            return "moved" if visit.status in PERMANENT_REDIRECTS and self._arrives(visit) else None
        return "status" if visit.status in self._run.job.recrawl.gone_statuses else None

    def _arrives(self, visit: Visit) -> bool:
        """Whether a redirect's target was read. Its key is not known, so this goes by URL."""
        if self._targets is None:
            self._targets = {
                each.task.url: each.target if each.status in PERMANENT_REDIRECTS else None
                for each in self._frontier.visits()
                if each.verdict != Verdict.FETCHED or each.detail
            }
        url = visit.target
        for _ in range(MAX_HOPS):
            if url is None or url not in self._targets:
                return url is not None
            url = self._targets[url]
        return False

    def _has_sound_parent(self, page: PageHistory) -> bool:
        """Whether the nearest request above it that this run made was answered soundly."""
        path: dict[str, None] = {}
        key, sound = page.parent, None
        while sound is None and key and key not in path and (sound := self._sound.get(key)) is None:
            path[key] = None
            if key.startswith(START_KEY):
                sound = bool(self._frontier.notes(STARTED, [key]))
                self._other_arguments |= not sound
            elif (visit := self._frontier.lookup([key]).get(key)) is not None:
                # A start request that is not found is a fault of the site or the spider, and no word on its pages.
                sound = self._cause(visit) is not None and (visit.verdict != Verdict.FAILED or bool(visit.task.via))
            else:
                row = self._frontier.recall([key]).get(key)
                key = PageHistory.from_row(row).parent if row else None
        for key in path:
            self._sound.put(key, sound is not False)
        return sound is not False
