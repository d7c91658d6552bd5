"""A redirect is a link that keeps its depth."""

import logging
from dataclasses import replace

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, Answer, Fetch, Result, is_sitemap
from spongescrapy.crawl.ledger import Ledger
from spongescrapy.crawl.pages.admission import Admission
from spongescrapy.crawl.recent import Recent
from spongescrapy.crawl.summary import EXAMPLES
from spongescrapy.errors import PageError
from spongescrapy.feeding.scope import widen
from spongescrapy.formats.crawllog import extend_hops
from spongescrapy.frontier.model import SITEMAP_KEY, Flag, Task, Verdict
from spongescrapy.web.rules import Refusal
from spongescrapy.web.scope import same_domain
from spongescrapy.web.urls import host_of, normalize

logger = logging.getLogger(__name__)

MOST_HOPS = 10
MOVED_SEEDS = "moved seeds"
"""Lasting notes: a seed's key to the scope rule of where it led, which holds even while the seed is down."""


def location_of(answer: Answer, url: str) -> str | None:
    location = answer.headers.get("location")
    return normalize(location, url) if location else None


class Redirects:
    def __init__(self, ledger: Ledger, admission: Admission) -> None:
        self._ledger = ledger
        self._admission = admission
        self._sent_away: Recent[str, list[Task]] = Recent(100)
        """A target's key to the pages that it stood in for, in case it is a cookie check."""
        self._bouncers: Recent[str, bool] = Recent(100)

    def follow(self, fetch: Fetch, answer: Answer) -> Result:
        """Raises `PageError` for a redirect that leads nowhere."""
        task = fetch.task
        url = location_of(answer, task.url)
        if url is None:
            raise PageError("bad redirect", f"the server answered {answer.status} with no usable Location")
        if len(task.chain) >= MOST_HOPS:
            raise PageError("redirect loop", f"it still redirects after {MOST_HOPS} hops")
        key = (SITEMAP_KEY if is_sitemap(task) else "") + self._admission.keys.key(url)
        target = Task(key, url, host_of(url), task.kind, task.depth, task.hops, task.via, task.flags & Flag.PROBE)
        target.rank, target.chain = task.rank, (*task.chain, task.key)
        if key == task.key:
            target.flags, target.spellings = task.flags, task.spellings
            if task.flags & Flag.SEED:
                self._widen(task, url)
            result = Result.requeue(target)
            result.task, result.status, result.answer, result.fetch = task, answer.status, answer, fetch
            return result
        if key not in task.chain:
            target.hops, target.via = extend_hops(task.hops, "R"), task.url
        refusal = self._judge_seed(task, target, answer) if task.flags & Flag.SEED else self._refusal(task, target)
        if answer.status not in PERMANENT_REDIRECTS:
            self._watch_for_bounces(task, target)
        self._admission.admit(target, refusal, force=key in task.chain or bool(self._bouncers.get(key)))
        result = Result.of(fetch, answer, Verdict.REDIRECTED, f"{answer.status} to {url}")
        assert result.outcome is not None
        result.outcome.visit.target = url
        return result

    def _refusal(self, task: Task, target: Task) -> Refusal | None:
        if task.flags & Flag.FED and self._stays_on_site(task, target):
            target.flags |= Flag.FED
        return self._admission.refusal_for(target)

    def _judge_seed(self, seed: Task, target: Task, answer: Answer) -> Refusal | None:
        on_web = target.url.startswith(("http://", "https://"))
        if on_web and (answer.status in PERMANENT_REDIRECTS or self._stays_on_site(seed, target)):
            self._widen(seed, target.url)
        if on_web and self._admission.scope.covers(target.url):
            target.flags |= Flag.SEED
            return None
        detail = f"it redirects to {target.url}, which is out of scope. To crawl there, make that a seed"
        logger.warning("The seed %s is not crawled: %s.", seed.url, detail)
        self._ledger.count("seeds:failed")
        self._ledger.count("seeds:moved")
        self._ledger.note({EXAMPLES: {"seed": {"url": seed.url, "detail": detail}}})
        return self._admission.refusal_for(target)

    def _stays_on_site(self, task: Task, target: Task) -> bool:
        return task.host == target.host or same_domain(task.url, target.url)

    def _widen(self, seed: Task, url: str) -> None:
        scope = self._admission.scope
        if not scope.covers(url) and (rule := scope.rule_for(url)) and scope.add(rule):
            widen(self._ledger.batch, [rule])
            self._ledger.note({MOVED_SEEDS: {(*seed.chain, seed.key)[0]: rule}})
            logger.info("The seed %s redirects to %s, which is now in scope.", seed.url, url)

    def _watch_for_bounces(self, task: Task, target: Task) -> None:
        """Several pages may be sent to one cookie check at once. It is fetched once, and sends only one back."""
        sent_here = self._sent_away.get(task.key) or []
        if target.key in task.chain or any(page.key == target.key for page in sent_here):
            self._bouncers.put(task.key, True)
            self._sent_away.put(task.key, [])
            for page in sent_here:
                self._ledger.queue(replace(page, chain=target.chain), force=True)
        elif not task.chain:
            self._sent_away.put(target.key, [*(self._sent_away.get(target.key) or ())[-200:], task])
