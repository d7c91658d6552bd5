"""The last look at a URL before its request: the job's rules, robots.txt, and origins that were left."""

import time
from collections.abc import Callable
from dataclasses import replace

from spongescrapy.crawl.fetch import REDIRECTS, Answer, Fetch, Result
from spongescrapy.crawl.pacing.failures import HOST_LEFT, UNREADABLE_ROBOTS, Failures
from spongescrapy.crawl.pacing.health import back_off
from spongescrapy.crawl.pacing.hosts import HostQueue
from spongescrapy.crawl.pacing.origins import Origin, Origins
from spongescrapy.crawl.pages.admission import Admission
from spongescrapy.crawl.pages.redirects import location_of
from spongescrapy.errors import PageError
from spongescrapy.formats.crawllog import extend_hops
from spongescrapy.frontier.model import Flag, Kind, Task, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import FetchError
from spongescrapy.web.robots import robots_text
from spongescrapy.web.urls import normalize, origin_of

MOST_ROBOTS_REDIRECTS = 5
"""RFC 9309, section 2.3.1.2."""
_BARRED, _RULED_OUT = -9998, -5000
_WEB = ("http://", "https://")


class Manners:
    def __init__(
        self,
        job: Job,
        admission: Admission,
        origins: Origins,
        failures: Failures,
        crashers: set[str],
        finish: Callable[[Result], None],
    ) -> None:
        self._job = job
        self._admission = admission
        self._origins = origins
        self._failures = failures
        self._crashers = crashers
        self._finish = finish
        self._reads_sitemaps = job.reads_sitemaps
        self._seeds = {normalize(url) for url in job.start_urls}

    def prepare(self, host: HostQueue, fetch: Fetch) -> None:
        task = fetch.task
        if not task.url.startswith(_WEB) or not (host.politeness.robots or self._wants_sitemaps(task)):
            host.robots_known = True
            return
        origin = origin_of(task.url)
        if origin not in self._origins.left and not self._origins.get(origin) and not self._admission.refusal_for(task):
            # The key names the origin that the file is for, wherever it redirects to.
            hops = extend_hops(task.hops, "P")
            host.errand = Fetch(Task(origin, f"{origin}/robots.txt", host.name, Kind.ROBOTS, 0, hops, task.url))

    def passes(self, host: HostQueue, fetch: Fetch) -> bool:
        result = self._result_without_request(host, fetch)
        if result is not None:
            self._finish(result)
        return result is None

    def allows(self, url: str) -> bool:
        """For requests that are not queued, such as a browser's. Goes by what is known, and fetches nothing."""
        known = self._origins.get(origin_of(url))
        task = Task("", url, "", Kind.ASSET)
        barred = self._job.politeness.robots and known and known.robots and not known.robots.allows(url)
        return not barred and self._admission.refusal_for(task) is None

    def _result_without_request(self, host: HostQueue, fetch: Fetch) -> Result | None:
        task = fetch.task
        if task.flags & Flag.REPLAY:
            if fetch.earlier is not None:
                self._admission.follow(task, fetch.earlier.held or fetch.earlier.version)
            return Result.of(fetch, None, Verdict.FETCHED)
        if refusal := self._admission.refusal_for(task):
            return Result.of(fetch, None, Verdict(refusal.verdict), refusal.detail, _RULED_OUT)
        if task.key in self._crashers:
            return self._failures.fail(fetch, None, PageError("crash", "reading it took a worker down three times"))
        if not task.url.startswith(_WEB):
            return None
        origin = origin_of(task.url)
        known = None if origin in self._origins.left else self._origins.get(origin)
        robots = known.robots if known and host.politeness.robots else None
        if robots and (delay := robots.crawl_delay) and delay > host.health.crawl_delay:
            self._obey_crawl_delay(host, origin, delay)
        if error := self._origins.left.get(origin):
            return self._failures.fail(fetch, None, error)
        host.robots_known = True
        if known and not known.sitemaps_offered and self._wants_sitemaps(task):
            self._offer_sitemaps(origin, known, task)
        if robots and not robots.allows(task.url):
            self._failures.keep_links(fetch)
            return Result.of(fetch, None, Verdict.ROBOTS, robots.reason(task.url), _BARRED)
        return None

    def _obey_crawl_delay(self, host: HostQueue, origin: str, delay: float) -> None:
        if delay <= host.politeness.max_wait:
            host.health.crawl_delay = delay
        else:
            detail = f"its robots.txt asks for a Crawl-delay of {delay:g} s, more than politeness.max_wait"
            self._failures.leave(origin, PageError(HOST_LEFT, detail))

    def _wants_sitemaps(self, task: Task) -> bool:
        return self._reads_sitemaps and task.kind == Kind.PAGE and self._admission.scope.covers(task.url)

    def _offer_sitemaps(self, origin: str, known: Origin, task: Task) -> None:
        known.sitemaps_offered = True
        named = [url for text in (known.robots.sitemaps if known.robots else ()) if (url := normalize(text, origin))]
        urls = [url for url in named or [f"{origin}/sitemap.xml"] if url not in self._seeds]
        self._admission.offer_sitemaps(urls, task, probe=not named)

    def read_robots(self, host: HostQueue, fetch: Fetch, answer: Answer | None, error: PageError | None) -> Result:
        """RFC 9309, section 2.3.1: a 4xx allows all, and a 5xx or no answer allows nothing."""
        task, origin = fetch.task, fetch.task.key
        status = answer.status if answer else error.code if isinstance(error, FetchError) else -5
        result = Result(task, None, status, answer, fetch, "text/plain" if status == 200 else None)
        host.errand = None
        target = location_of(answer, task.url) if answer and status in REDIRECTS else None
        if target and target.startswith(_WEB) and len(task.chain) < MOST_ROBOTS_REDIRECTS:
            hop = replace(task, url=target, hops=task.hops + "R", via=task.url, chain=(*task.chain, task.url))
            host.errand = Fetch(hop)
        elif answer is not None and status < 500 and status != 429:
            result.notes = self._origins.learn(origin, robots_text(answer.body) if 200 <= status < 300 else "")
            known = self._origins.get(origin)
            if host.politeness.robots and known and known.robots and known.robots.crawl_delay:
                self._obey_crawl_delay(host, origin, known.robots.crawl_delay)
        elif not host.politeness.robots:
            result.notes = self._origins.learn(origin, "")
        elif error is not None and self._failures.may_retry(host, task, answer, error):
            host.errand = Fetch(replace(task, tries=task.tries + 1))
            host.held_until = max(host.held_until, time.monotonic() + back_off(task.tries + 1))
            return Result(task)
        elif error is not None and origin not in self._origins.left:
            if not (isinstance(error, FetchError) and error.unreachable):
                error = PageError(UNREADABLE_ROBOTS, f"its robots.txt cannot be read ({error.detail})")
            self._failures.leave(origin, error)
        return result
