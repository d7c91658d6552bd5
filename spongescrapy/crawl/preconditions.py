"""The last look at a URL before its request: the job's rules, robots.txt, and origins that were left."""

from collections.abc import Callable
from dataclasses import replace

from spongescrapy.crawl.failures import HOST_LEFT, UNREADABLE_ROBOTS, FailureHandler
from spongescrapy.crawl.fetch import Fetch, FetchedResponse, FetchResult
from spongescrapy.crawl.politeness.health import folder_of, is_root
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.politeness.retries import Retry
from spongescrapy.crawl.politeness.robots_cache import RobotsCache, RobotsEntry, robots_redirect, robots_rules
from spongescrapy.crawl.processing.link_filter import LinkFilter
from spongescrapy.crawl.seed_limits import SeedLimits
from spongescrapy.errors import PageError
from spongescrapy.formats.crawllog import extend_hops
from spongescrapy.frontier.model import Flag, Kind, Task, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import FetchError
from spongescrapy.web.urls import normalize, origin_of

MAX_SEED_FOLDERS = 20
"""Folders of one origin that are tried for a sitemap. A long list of seeds must not double the requests."""
_BARRED, _RULED_OUT = -9998, -5000
_WEB = ("http://", "https://")


class Preconditions:
    """Decides whether a URL whose turn has come is asked for, and fetches and reads what that depends on."""

    def __init__(
        self,
        job: Job,
        link_filter: LinkFilter,
        origins: RobotsCache,
        failures: FailureHandler,
        crashing_keys: set[str],
        finish: Callable[[FetchResult], None],
        clock: Callable[[], float],
        seed_limits: SeedLimits | None = None,
    ) -> None:
        self._seed_limits = seed_limits
        self._job = job
        self._link_filter = link_filter
        self._robots = origins
        self._failures = failures
        self._crashing_keys = crashing_keys
        self._backoff = failures.backoff
        self._finish = finish
        self._clock = clock
        self._robots_hops: dict[str, Task] = {}
        """For each origin, where its robots.txt has redirected to so far."""
        self._reads_sitemaps = job.reads_sitemaps
        self._seeds = {normalize(url) for url in job.start_urls}

    def prepare(self, host: HostQueue, fetch: Fetch) -> Fetch | None:
        if host.health.wants_control:
            return self._backoff.control(host)
        task = fetch.task
        if not task.url.startswith(_WEB) or not (host.politeness.robots or self._wants_sitemaps(task)):
            return None
        origin = origin_of(task.url)
        if origin in self._robots.left or self._robots.get(origin) or self._link_filter.refusal_for(task):
            return None
        # The key names the origin that the file is for, wherever it redirects to.
        first = Task(origin, f"{origin}/robots.txt", host.name, Kind.ROBOTS, 0, extend_hops(task.hops, "P"), task.url)
        return Fetch(replace(self._robots_hops.get(origin, first), tries=host.health.robots_tries))

    def passes(self, host: HostQueue, fetch: Fetch) -> bool:
        result = self._result_without_request(host, fetch)
        if result is None and self._seed_limits is not None:
            result = self._seed_limits.check(fetch)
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
        if error := self._backoff.reason_to_skip(task.url):
            return self._failures.fail(fetch, None, error)
        if known and not known.sitemaps_offered and self._wants_sitemaps(task):
            self._offer_sitemaps(origin, known, task)
        if known and task.flags & Flag.SEED and self._wants_sitemaps(task):
            self._offer_folder_sitemap(known, task)
        if robots and not robots.allows(task.url):
            self._failures.keep_links(fetch)
            return FetchResult.of(fetch, None, Verdict.ROBOTS, robots.reason(task.url), _BARRED)
        if task.flags & Flag.SLOW and (wait := self._failures.slow_lane.wait_for_room(host, self._clock())):
            return FetchResult.requeue(task, wait)
        deferral = self._backoff.deferral(host, task)
        return None if deferral is None else FetchResult.requeue(*deferral)

    def _obey_crawl_delay(self, host: HostQueue, origin: str, delay: float) -> None:
        if delay <= host.politeness.max_wait:
            host.health.crawl_delay = delay
        else:
            detail = f"its robots.txt asks for a Crawl-delay of {delay:g} s, more than politeness.max_wait"
            self._backoff.leave(origin, PageError(HOST_LEFT, detail))

    def _wants_sitemaps(self, task: Task) -> bool:
        return self._reads_sitemaps and task.kind == Kind.PAGE and self._link_filter.rules.reads_sitemaps(task.url)

    def _offer_sitemaps(self, origin: str, known: RobotsEntry, task: Task) -> None:
        known.sitemaps_offered = True
        named = _named_sitemaps(origin, known)
        urls = [url for url in named or [f"{origin}/sitemap.xml"] if url not in self._seeds]
        self._link_filter.offer_sitemaps(urls, task, probe=not named)

    def _offer_folder_sitemap(self, known: RobotsEntry, seed: Task) -> None:
        """A site that lives in a folder of someone else's host cannot name its sitemap in robots.txt."""
        folder = folder_of(seed.url)
        if is_root(folder) or folder in known.seed_folders or len(known.seed_folders) >= MAX_SEED_FOLDERS:
            return
        known.seed_folders.add(folder)
        url = f"{folder}sitemap.xml"
        if url not in self._seeds and url not in _named_sitemaps(origin_of(url), known):
            self._link_filter.offer_sitemaps([url], seed, probe=True)

    def triage(
        self, host: HostQueue, fetch: Fetch, response: FetchedResponse | None, error: PageError | None
    ) -> FetchResult | None:
        """Takes in a download. Gives its result, unless it is a page or a redirect that is yet to be read."""
        retry = self._failures.observe(host, fetch, response, error)
        if fetch.is_control:
            return FetchResult(fetch.task)
        if fetch.task.kind == Kind.ROBOTS:
            return self._read_robots(host, fetch, response, error, retry)
        if retry is not None:
            return self._failures.put_back(host, fetch, response, retry)
        return None if error is None else self._failures.fail(fetch, response, error)

    def _read_robots(
        self,
        host: HostQueue,
        fetch: Fetch,
        response: FetchedResponse | None,
        error: PageError | None,
        retry: Retry | None,
    ) -> FetchResult:
        """RFC 9309, section 2.3.1: a 4xx allows all, and a 5xx or no response allows nothing."""
        task, origin = fetch.task, fetch.task.key
        rules = robots_rules(response)
        # Without `politeness.robots` it is read for its sitemaps alone, which is worth no retry.
        if rules is None and retry is not None and (host.politeness.robots or retry.task.tries == task.tries):
            host.health.robots_tries = retry.task.tries
            host.rest(self._clock() + retry.wait)
            return FetchResult(task)
        status = response.status if response else error.code if isinstance(error, FetchError) else -5
        result = FetchResult(task, None, status, response, fetch, "text/plain" if status == 200 else None)
        if target := robots_redirect(response, task.url, len(task.chain)):
            chain = (*task.chain, task.url)
            self._robots_hops[origin] = replace(task, url=target, hops=task.hops + "R", via=task.url, chain=chain)
            return result
        self._robots_hops.pop(origin, None)
        host.health.robots_tries = 0
        if rules is not None or not host.politeness.robots:
            result.notes = self._robots.learn(origin, rules or "")
            known = self._robots.get(origin)
            if host.politeness.robots and known and known.robots and known.robots.crawl_delay:
                self._obey_crawl_delay(host, origin, known.robots.crawl_delay)
        elif error is not None and origin not in self._robots.left:
            if not (isinstance(error, FetchError) and error.unreachable):
                error = PageError(UNREADABLE_ROBOTS, f"its robots.txt cannot be read ({error.detail})")
            self._backoff.leave(origin, error)
        return result


def _named_sitemaps(origin: str, known: RobotsEntry) -> list[str]:
    return [url for text in (known.robots.sitemaps if known.robots else ()) if (url := normalize(text, origin))]
