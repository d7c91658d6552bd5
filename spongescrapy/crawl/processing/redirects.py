"""A redirect is a link that keeps its depth."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS, Fetch, FetchedResponse, FetchResult, is_sitemap
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.batch import EXAMPLES, BatchBuilder
from spongescrapy.crawl.processing.link_filter import LinkFilter, redirect_page, stays_on_site
from spongescrapy.errors import PageError
from spongescrapy.frontier.contract import KeyValueStore
from spongescrapy.frontier.model import Flag, Kind, Task, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.rules import Refusal
from spongescrapy.web.urls import WEB_SCHEMES, folder_of, normalize, origin_of

logger = logging.getLogger(__name__)

MAX_HOPS = 10
MOVED_SEEDS = "moved seeds"
"""Lasting notes: a seed's key to the scope rule of where it led, which holds even while the seed is down."""


def remembered_rules(job: Job, keys: UrlKeys, notes: KeyValueStore) -> Iterator[str]:
    """The rules that the seeds' redirects added in earlier runs, as far as they fit the job's scope."""
    if (job.scope == "any" or job.allowed_domains) and not job.seed_rules:
        return
    seeds = {keys.key(url): url for url in map(normalize, job.start_urls) if url}
    for key, note in notes.notes(MOVED_SEEDS, list(seeds)).items():
        if isinstance(note, dict):
            if note["scope"] == job.scope:
                yield note["rule"]
        elif note and note.startswith(f"{job.scope}:"):
            # Format 1 kept the target's whole folder, which only a seed at the top of its site is sure to mean.
            is_whole_site = folder_of(seeds[key]) == f"{origin_of(seeds[key])}/"
            if job.scope != "prefix" or is_whole_site:
                yield note


def _last_segment(url: str) -> str:
    return url.rstrip("/").rpartition("/")[2]


class RedirectHandler:
    """Queues the targets of redirects, and sees through loops and cookie checks."""

    def __init__(self, buffer: BatchBuilder, link_filter: LinkFilter) -> None:
        self._buffer = buffer
        self._link_filter = link_filter
        self._sent_away: LruCache[str, list[Task]] = LruCache(1000)
        """A target's key to the pages that it stood in for, in case it is a cookie check."""
        self._bouncers: LruCache[str, bool] = LruCache(100)
        self._targets: LruCache[str, str] = LruCache(1000)

    def follow(self, fetch: Fetch, response: FetchedResponse) -> FetchResult:
        """Raises `PageError` for a redirect that leads nowhere."""
        task = fetch.task
        url = response.location(task.url)
        if url is None:
            raise PageError("bad redirect", f"the server answered {response.status} with no usable Location")
        if (local := self._link_filter.copy.local(url)) != task.url:  # A preview may send visitors to the public site.
            url = local
        if len(task.chain) >= MAX_HOPS:
            raise PageError("redirect loop", f"it still redirects after {MAX_HOPS} hops")
        target = self._link_filter.target_of(task, url)
        key, target.chain = target.key, (*task.chain, task.key)
        if key in target.chain:
            target.hops, target.via = task.hops, task.via
        if key == task.key:
            target.flags, target.spellings = task.flags, task.spellings
            if task.flags & Flag.SEED:
                self._widen(task, response.status, url)
            result = FetchResult.requeue(target)
            result.task, result.status, result.response, result.fetch = task, response.status, response, fetch
            return result
        refusal = self._judge_seed(task, target, response) if task.flags & Flag.SEED else self._refusal(task, target)
        self._watch_for_bounces(task, target)
        again = self._closes_a_ring(task.key, key) or key in task.chain or bool(self._bouncers.get(key))
        self._link_filter.admit(target, refusal, force=again)
        result = FetchResult.of(fetch, response, Verdict.REDIRECTED, f"{response.status} to {url}")
        assert result.outcome is not None
        result.outcome.visit.target = url
        return result

    def remember(self, fetch: Fetch, run: int, status: int, url: str) -> None:
        """Keeps a redirect in the history, unless that would cost what is known of a document."""
        task, previous = fetch.task, fetch.previous
        spare = previous is None or (
            not (previous.live or previous.capture)
            and (status in PERMANENT_REDIRECTS or previous.version.status in REDIRECTS)
        )
        if spare and (task.kind == Kind.PAGE or is_sitemap(task)):
            self._buffer.batch.history.append(redirect_page(task, run, status, url).to_row())

    def _refusal(self, task: Task, target: Task) -> Refusal | None:
        if task.flags & Flag.FED and stays_on_site(task, target.url):
            target.flags |= Flag.FED
        return self._link_filter.refusal_for(target)

    def _judge_seed(self, seed: Task, target: Task, response: FetchedResponse) -> Refusal | None:
        self._widen(seed, response.status, target.url)
        if target.url.startswith(WEB_SCHEMES) and self._link_filter.scope.covers(target.url):
            target.flags |= Flag.SEED
            return None
        detail = f"it redirects to {target.url}, which is out of scope. To crawl there, make that a seed"
        logger.warning("The seed %s is not crawled: %s.", seed.url, detail)
        self._buffer.count("seeds:failed")
        self._buffer.count("seeds:moved")
        self._buffer.note({EXAMPLES: {"seed": {"url": seed.url, "detail": detail}}})
        return self._link_filter.refusal_for(target)

    def _widen(self, seed: Task, status: int, url: str) -> None:
        if rule := self._link_filter.widen(seed, status, url):
            note = {"scope": self._link_filter.job.scope, "rule": rule}
            self._buffer.note({MOVED_SEEDS: {(*seed.chain, seed.key)[0]: note}})
            is_section = rule.startswith("section:")
            if rule.startswith("page:") or (is_section and _last_segment(rule) != _last_segment(seed.url)):
                logger.warning(
                    "The seed %s redirects to %s. Only that page is added to the scope%s. "
                    "To crawl its whole folder, make it a seed.",
                    seed.url,
                    url,
                    ", with what lies below it" if is_section else "",
                )
            else:
                logger.info("The seed %s redirects to %s, which is now in scope.", seed.url, url)

    def _closes_a_ring(self, key: str, target: str) -> bool:
        """No chain shows a ring of three or more whose URLs were each queued by a link."""
        self._targets.put(key, target)
        step = self._targets.get(target)
        for _ in range(MAX_HOPS):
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
                self._buffer.queue(replace(page, chain=target.chain), force=True)
        elif not task.chain:
            self._sent_away.put(target.key, [*(self._sent_away.get(target.key) or ())[-200:], task])
