"""The last look at a URL before its request: the job's rules, robots.txt, and origins that were left."""

import time
from collections.abc import Callable
from dataclasses import replace

from spongescrapy.crawl.failures import HOST_LEFT, UNREADABLE_ROBOTS, Failures
from spongescrapy.crawl.fetch import Fetch, FetchedResponse, FetchResult
from spongescrapy.crawl.politeness.health import back_off
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.politeness.robots_cache import RobotsCache, RobotsEntry, robots_redirect, robots_rules
from spongescrapy.crawl.processing.link_filter import LinkFilter
from spongescrapy.errors import PageError
from spongescrapy.formats.crawllog import extend_hops
from spongescrapy.frontier.model import Flag, Kind, Task, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import FetchError
from spongescrapy.web.urls import normalize, origin_of

_BARRED, _RULED_OUT = -9998, -5000
_WEB = ("http://", "https://")


class Preconditions:
    def __init__(
        self,
        job: Job,
        link_filter: LinkFilter,
        origins: RobotsCache,
        failures: Failures,
        crashing_keys: set[str],
        finish: Callable[[FetchResult], None],
    ) -> None:
        self._job = job
        self._link_filter = link_filter
        self._robots = origins
        self._failures = failures
        self._crashing_keys = crashing_keys
        self._finish = finish
        self._reads_sitemaps = job.reads_sitemaps
        self._seeds = {normalize(url) for url in job.start_urls}

    def prepare(self, host: HostQueue, fetch: Fetch) -> None:
        task = fetch.task
        if not task.url.startswith(_WEB) or not (host.politeness.robots or self._wants_sitemaps(task)):
            host.robots_known = True
            return
        origin = origin_of(task.url)
        if origin not in self._robots.left and not self._robots.get(origin) and not self._link_filter.refusal_for(task):
            # The key names the origin that the file is for, wherever it redirects to.
            hops = extend_hops(task.hops, "P")
            host.prerequisite = Fetch(Task(origin, f"{origin}/robots.txt", host.name, Kind.ROBOTS, 0, hops, task.url))

    def passes(self, host: HostQueue, fetch: Fetch) -> bool:
        result = self._result_without_request(host, fetch)
        if result is not None:
            self._finish(result)
        return result is None

    def allows(self, url: str) -> bool:
        """For requests that are not queued, such as a browser's. Goes by what is known, and fetches nothing."""
        known = self._robots.get(origin_of(url))
        task = Task("", url, "", Kind.ASSET)
        barred = self._job.politeness.robots and known and known.robots and not known.robots.allows(url)
        return not barred and self._link_filter.refusal_for(task) is None

    def _result_without_request(self, host: HostQueue, fetch: Fetch) -> FetchResult | None:
        task = fetch.task
        if task.flags & Flag.REPLAY:
            if fetch.previous is not None:
                self._link_filter.follow(task, fetch.previous.held or fetch.previous.version)
            return FetchResult.of(fetch, None, Verdict.FETCHED)
        if refusal := self._link_filter.refusal_for(task):
            return FetchResult.of(fetch, None, Verdict(refusal.verdict), refusal.detail, _RULED_OUT)
        if task.key in self._crashing_keys:
            return self._failures.fail(fetch, None, PageError("crash", "reading it took a worker down three times"))
        if not task.url.startswith(_WEB):
            return None
        origin = origin_of(task.url)
        known = None if origin in self._robots.left else self._robots.get(origin)
        robots = known.robots if known and host.politeness.robots else None
        if robots and (delay := robots.crawl_delay) and delay > host.health.crawl_delay:
            self._obey_crawl_delay(host, origin, delay)
        if error := self._robots.left.get(origin):
            return self._failures.fail(fetch, None, error)
        host.robots_known = True
        if known and not known.sitemaps_offered and self._wants_sitemaps(task):
            self._offer_sitemaps(origin, known, task)
        if robots and not robots.allows(task.url):
            self._failures.keep_links(fetch)
            return FetchResult.of(fetch, None, Verdict.ROBOTS, robots.reason(task.url), _BARRED)
        return None

    def _obey_crawl_delay(self, host: HostQueue, origin: str, delay: float) -> None:
        if delay <= host.politeness.max_wait:
            host.health.crawl_delay = delay
        else:
            detail = f"its robots.txt asks for a Crawl-delay of {delay:g} s, more than politeness.max_wait"
            self._failures.leave(origin, PageError(HOST_LEFT, detail))

    def _wants_sitemaps(self, task: Task) -> bool:
        return self._reads_sitemaps and task.kind == Kind.PAGE and self._link_filter.scope.covers(task.url)

    def _offer_sitemaps(self, origin: str, known: RobotsEntry, task: Task) -> None:
        known.sitemaps_offered = True
        named = [url for text in (known.robots.sitemaps if known.robots else ()) if (url := normalize(text, origin))]
        urls = [url for url in named or [f"{origin}/sitemap.xml"] if url not in self._seeds]
        self._link_filter.offer_sitemaps(urls, task, probe=not named)

    def read_robots(
        self, host: HostQueue, fetch: Fetch, response: FetchedResponse | None, error: PageError | None
    ) -> FetchResult:
        """RFC 9309, section 2.3.1: a 4xx allows all, and a 5xx or no response allows nothing."""
        task, origin = fetch.task, fetch.task.key
        status = response.status if response else error.code if isinstance(error, FetchError) else -5
        result = FetchResult(task, None, status, response, fetch, "text/plain" if status == 200 else None)
        host.prerequisite = None
        if target := robots_redirect(response, task.url, len(task.chain)):
            hop = replace(task, url=target, hops=task.hops + "R", via=task.url, chain=(*task.chain, task.url))
            host.prerequisite = Fetch(hop)
        elif (rules := robots_rules(response)) is not None:
            result.notes = self._robots.learn(origin, rules)
            known = self._robots.get(origin)
            if host.politeness.robots and known and known.robots and known.robots.crawl_delay:
                self._obey_crawl_delay(host, origin, known.robots.crawl_delay)
        elif not host.politeness.robots:
            result.notes = self._robots.learn(origin, "")
        elif error is not None and self._failures.may_retry(host, task, response, error):
            host.prerequisite = Fetch(replace(task, tries=task.tries + 1))
            host.backoff_until = max(host.backoff_until, time.monotonic() + back_off(task.tries + 1))
            return FetchResult(task)
        elif error is not None and origin not in self._robots.left:
            if not (isinstance(error, FetchError) and error.unreachable):
                error = PageError(UNREADABLE_ROBOTS, f"its robots.txt cannot be read ({error.detail})")
            self._failures.leave(origin, error)
        return result
