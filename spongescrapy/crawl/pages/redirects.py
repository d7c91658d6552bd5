"""A redirect is a link that keeps its depth."""

import logging
from dataclasses import replace

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS, Answer, Fetch, Result, is_sitemap
from spongescrapy.crawl.ledger import Ledger
from spongescrapy.crawl.pages.admission import Admission, redirect_page, stays_on_site
from spongescrapy.crawl.recent import Recent
from spongescrapy.crawl.summary import EXAMPLES
from spongescrapy.errors import PageError
from spongescrapy.frontier.model import Flag, Kind, Task, Verdict
from spongescrapy.web.rules import Refusal
from spongescrapy.web.urls import WEB_SCHEMES, normalize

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
        self._sent_away: Recent[str, list[Task]] = Recent(1000)
        """A target's key to the pages that it stood in for, in case it is a cookie check."""
        self._bouncers: Recent[str, bool] = Recent(100)
        self._targets: Recent[str, str] = Recent(1000)

    def follow(self, fetch: Fetch, answer: Answer) -> Result:
        """Raises `PageError` for a redirect that leads nowhere."""
        task = fetch.task
        url = location_of(answer, task.url)
        if url is None:
            raise PageError("bad redirect", f"the server answered {answer.status} with no usable Location")
        if len(task.chain) >= MOST_HOPS:
            raise PageError("redirect loop", f"it still redirects after {MOST_HOPS} hops")
        target = self._admission.target_of(task, url)
        key, target.chain = target.key, (*task.chain, task.key)
        if key in target.chain:
            target.hops, target.via = task.hops, task.via
        if key == task.key:
            target.flags, target.spellings = task.flags, task.spellings
            if task.flags & Flag.SEED:
                self._widen(task, answer.status, url)
            result = Result.requeue(target)
            result.task, result.status, result.answer, result.fetch = task, answer.status, answer, fetch
            return result
        refusal = self._judge_seed(task, target, answer) if task.flags & Flag.SEED else self._refusal(task, target)
        self._watch_for_bounces(task, target)
        again = self._closes_a_ring(task.key, key) or key in task.chain or bool(self._bouncers.get(key))
        self._admission.admit(target, refusal, force=again)
        result = Result.of(fetch, answer, Verdict.REDIRECTED, f"{answer.status} to {url}")
        assert result.outcome is not None
        result.outcome.visit.target = url
        return result

    def remember(self, fetch: Fetch, run: int, status: int, url: str) -> None:
        """Keeps a redirect in the history, unless that would cost what is known of a document."""
        task, earlier = fetch.task, fetch.earlier
        spare = earlier is None or (
            not (earlier.live or earlier.capture)
            and (status in PERMANENT_REDIRECTS or earlier.version.status in REDIRECTS)
        )
        if spare and (task.kind == Kind.PAGE or is_sitemap(task)):
            self._ledger.batch.history.append(redirect_page(task, run, status, url).to_row())

    def _refusal(self, task: Task, target: Task) -> Refusal | None:
        if task.flags & Flag.FED and stays_on_site(task, target.url):
            target.flags |= Flag.FED
        return self._admission.refusal_for(target)

    def _judge_seed(self, seed: Task, target: Task, answer: Answer) -> Refusal | None:
        self._widen(seed, answer.status, target.url)
        if target.url.startswith(WEB_SCHEMES) and self._admission.scope.covers(target.url):
            target.flags |= Flag.SEED
            return None
        detail = f"it redirects to {target.url}, which is out of scope. To crawl there, make that a seed"
        logger.warning("The seed %s is not crawled: %s.", seed.url, detail)
        self._ledger.count("seeds:failed")
        self._ledger.count("seeds:moved")
        self._ledger.note({EXAMPLES: {"seed": {"url": seed.url, "detail": detail}}})
        return self._admission.refusal_for(target)

    def _widen(self, seed: Task, status: int, url: str) -> None:
        if rule := self._admission.widen(seed, status, url):
            self._ledger.note({MOVED_SEEDS: {(*seed.chain, seed.key)[0]: rule}})
            logger.info("The seed %s redirects to %s, which is now in scope.", seed.url, url)

    def _closes_a_ring(self, key: str, target: str) -> bool:
        """No chain shows a ring of three or more whose URLs were each queued by a link."""
        self._targets.put(key, target)
        step = self._targets.get(target)
        for _ in range(MOST_HOPS):
            if step is None or step == key:
                return False
            if (step := self._targets.get(step)) == key:
                return True
        return False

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
