"""What follows when a URL gives no page: a retry, a hold on its host, another spelling, or a verdict."""

import logging
import time
from dataclasses import replace

from spongescrapy.crawl.commit_buffer import CommitBuffer
from spongescrapy.crawl.fetch import BLOCKED, PERMANENT_REDIRECTS, REDIRECTS, Fetch, FetchedResponse, FetchResult
from spongescrapy.crawl.politeness.health import back_off, retry_after
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.politeness.robots_cache import RobotsCache
from spongescrapy.crawl.processing.link_filter import LinkFilter
from spongescrapy.errors import PageError
from spongescrapy.frontier.model import MAX_RANK, Flag, Kind, Task, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import TOO_LARGE, FetchError
from spongescrapy.web.urls import host_of, origin_of

logger = logging.getLogger(__name__)

MAX_WARNINGS = 20
THROTTLES = frozenset({429, 503})
MIN_THROTTLE_RETRIES = 4
"""Whatever `http.retries` says. Their waits outlast a throttle of 15 s."""
UNREADABLE_ROBOTS = "robots.txt unreadable"
HOST_LEFT = "host left"
_INTERNAL_ERROR, _NO_ROBOTS, _OUT_OF_RETRIES = -5, -61, -8


def wait_asked(response: FetchedResponse) -> float | None:
    """Not only 429 and 503 come with `Retry-After`: some rate limiters answer 403, and some gateways 502."""
    if response.status < 400 or response.status in (404, 410):
        return None
    return _retry_after(response)


def _wait_before_redirect(response: FetchedResponse) -> float | None:
    """Not a permanent one: what has moved for good is there already, and some caches put a time on every response."""
    if response.status not in REDIRECTS or response.status in PERMANENT_REDIRECTS:
        return None
    return _retry_after(response)


def _retry_after(response: FetchedResponse) -> float | None:
    return retry_after(response.headers.get("retry-after"), response.headers.get("date"))


def is_transient(response: FetchedResponse | None, error: PageError) -> bool:
    if isinstance(error, FetchError):
        return error.retry
    if response is None:
        return False
    return (
        response.status >= 500 or response.status in (408, 429) or error.kind == BLOCKED or bool(wait_asked(response))
    )


def _bears_another_backoff(host: HostQueue, asked: float | None) -> bool:
    return host.health.held_for + (asked or back_off(host.health.holds + 1)) <= host.politeness.max_wait


class Failures:
    def __init__(self, job: Job, buffer: CommitBuffer, link_filter: LinkFilter, origins: RobotsCache) -> None:
        self._job = job
        self._buffer = buffer
        self._link_filter = link_filter
        self._robots = origins

    def observe(self, host: HostQueue, fetch: Fetch, response: FetchedResponse | None, error: PageError | None) -> None:
        """Lets every download, good or bad, bear on its host's pace."""
        health = host.health
        if response is not None and (asked := _wait_before_redirect(response)):
            self._back_off(host, fetch, response.status, asked, error)
        elif response is not None and ((asked := wait_asked(response)) or response.status in THROTTLES):
            health.throttled_pages += not fetch.task.tries
            self._back_off(host, fetch, response.status, asked, error)
        elif error is not None and error.kind == BLOCKED:
            self._back_off(host, fetch, 503, None, error)
        elif response is not None and fetch.started > host.backoff_began:
            small = len(response.exchange.payload) < 1_000_000 and not response.rendered
            health.answered(
                response.status, response.exchange.seconds if small else health.usual_seconds, host.politeness
            )
        elif isinstance(error, FetchError) and error.retry and health.seems_down(error):
            self._back_off(host, fetch, 0, None, error)

    def _back_off(
        self, host: HostQueue, fetch: Fetch, status: int, asked: float | None, error: PageError | None
    ) -> None:
        now, health, max_wait = time.monotonic(), host.health, host.politeness.max_wait
        origin = origin_of(fetch.task.url)
        if origin in self._robots.left:
            return
        if asked is not None and asked > max_wait:
            error = PageError(HOST_LEFT, f"it asks for a wait of {asked:.0f} s, more than politeness.max_wait")
            self._buffer.note(self._robots.leave_until(origin, error, time.time() + asked))
            self.leave(origin, error)
            return
        if fetch.started <= host.backoff_began:  # Sent before the hold began, so it tells nothing new.
            seconds = asked or 0
        else:
            seconds = health.next_backoff(asked)
            patience = 2 * max(self._job.http_for(host.name).retries, 1) + 1
            if health.held_for > max_wait or (status != 429 and asked is None and health.holds > patience):
                cause = error.detail if error else f"the server answered {status}"
                detail = f"{cause}, and did not recover in {health.held_for - seconds:.0f} s"
                if status and health.held_for > max_wait:
                    detail += ", as much as politeness.max_wait allows"
                unreachable = isinstance(error, FetchError) and error.unreachable
                self.leave(origin, FetchError(HOST_LEFT, detail, code=_OUT_OF_RETRIES, unreachable=unreachable))
                health.holds, health.held_for, health.failure_points, health.extra_delay = 0, 0, 0, 0
                return
            if status:
                health.slow_down(host.delay)
            host.backoff_began = now
        if seconds and (until := time.monotonic() + seconds) > host.backoff_until:
            host.backoff_until = until
            self._buffer.batch.holds[host.name] = seconds

    def leave(self, origin: str, error: PageError) -> None:
        self._robots.left[origin] = error
        if len(self._robots.left) <= MAX_WARNINGS:
            logger.warning("%s is left for the next run: %s.", origin, error.detail)
        elif len(self._robots.left) == MAX_WARNINGS + 1:
            logger.warning("More hosts are left for the next run. The summary counts their URLs.")

    def may_retry(self, host: HostQueue, task: Task, response: FetchedResponse | None, error: PageError) -> bool:
        if not is_transient(response, error) or origin_of(task.url) in self._robots.left:
            return False
        retries = self._job.http_for(host.name).retries
        status = response.status if response else 0
        asked = wait_asked(response) if response else None
        widespread = (status in THROTTLES or asked) and host.health.throttled_pages > 1
        # A throttle is the host's doing and not the page's, so the page gets more tries.
        if widespread or (status == 429 and _bears_another_backoff(host, asked)):
            retries = max(2 * retries, MIN_THROTTLE_RETRIES)
        elif status == 429 or asked:  # It may be one broken page, whose holds must not add up to leaving its host.
            retries = max(retries, 2)
        elif host.health.holds > 3:
            retries *= 2
        elif status == 503:  # It may be the first page of a throttle.
            retries = max(retries, 1)
        return task.tries < retries

    def retry_or_fail(
        self, host: HostQueue, fetch: Fetch, response: FetchedResponse | None, error: PageError
    ) -> FetchResult:
        task = fetch.task
        if not self.may_retry(host, task, response, error):
            return self.fail(fetch, response, error)
        held = host.backoff_until > time.monotonic()
        # Behind the rest, so that the pages take turns at finding out whether the host is back.
        rank = min(task.rank + 1, MAX_RANK) if held and task.tries else task.rank
        return FetchResult.requeue(replace(task, tries=task.tries + 1, rank=rank), back_off(task.tries + 1))

    def fail(self, fetch: Fetch, response: FetchedResponse | None, error: PageError) -> FetchResult:
        task = fetch.task
        unreachable = isinstance(error, FetchError) and error.unreachable
        if unreachable and (other := self._other_spelling(task)):
            return FetchResult.requeue(replace(task, url=other, host=host_of(other), tries=0))
        verdict = {TOO_LARGE: Verdict.TOO_LARGE, UNREADABLE_ROBOTS: Verdict.ROBOTS}.get(error.kind, Verdict.FAILED)
        codes = {UNREADABLE_ROBOTS: _NO_ROBOTS, HOST_LEFT: _OUT_OF_RETRIES}
        code = error.code if isinstance(error, FetchError) else codes.get(error.kind, _INTERNAL_ERROR)
        result = FetchResult.of(fetch, response, verdict, error.detail, 0 if response else code)
        result.error = error
        assert result.outcome is not None
        result.outcome.visit.unreachable = unreachable
        if task.kind == Kind.SITEMAP:
            logger.warning("The sitemap %s cannot be read: %s.", task.url, error.detail)
        if response is None or response.status not in self._job.recrawl.gone_statuses:
            self.keep_links(fetch)
        return result

    def keep_links(self, fetch: Fetch) -> None:
        """A page that cannot be read just now hides nothing that it led to."""
        if fetch.previous is not None:
            self._link_filter.follow(fetch.task, fetch.previous.version)

    def _other_spelling(self, task: Task) -> str | None:
        if task.flags & Flag.REPLAY or task.chain[-1:] == (task.key,):  # The server itself sent us to this spelling.
            return None
        origins = [origin_of(url) for url in task.spellings]
        own = origin_of(task.url)
        later = task.spellings[origins.index(own) + 1 :] if own in origins else ()
        return later[0] if later else None
