"""Which failures are tried again, how often, and after how long."""

import math
import zlib
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from enum import Enum
from typing import NamedTuple

from spongescrapy.crawl.fetch import BLOCKED, PERMANENT_REDIRECTS, FetchedResponse
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.errors import PageError
from spongescrapy.frontier.model import CROWD_RANK, MAX_RANK, Flag, Task
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import FetchError

MAX_BACKOFF = 60.0
LAST = 300
"""Ranks by which a URL that keeps failing falls back: behind those that were only deferred."""


class FailureKind(Enum):
    """The rows of the retry policy: a factor for `http.retries`, and the fewest retries."""

    PERMANENT = (0, 0)
    TRANSIENT = (1, 0)
    """5xx, 408, or no whole response."""
    UNAVAILABLE = (1, 1)
    """503, or a page that matches `http.blocked`."""
    TOLD_TO_WAIT = (1, 2)
    """An error with `Retry-After`."""
    THROTTLED = (2, 4)
    """429, and what fails while its host does. The waits outlast a throttle of 15 s."""

    def budget(self, retries: int) -> int:
        factor, least = self.value
        return max(factor * retries, least)


class Retry(NamedTuple):
    """A task that goes back into the queue, and the seconds for which it waits there."""

    task: Task
    wait: float


class RetryPolicy:
    """Decides whether a URL that failed is tried again."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def retry(self, host: HostQueue, task: Task, response: FetchedResponse | None, error: PageError) -> Retry | None:
        if task.tries >= _row(host, response, error).budget(self._job.http_for(host.name).retries):
            return None
        # Each try of a URL that names a time stops its whole host, so the others go first.
        stops_host = response is not None and response.status != 429 and wait_asked(response) and not host.limited
        goes_last = task.tries or stops_host or (task.flags & Flag.DEFERRED and host.health.suspects)
        rank = later_rank(task, LAST) if goes_last else task.rank
        # Up to a quarter more, so that retries do not fall into step with a rate limit.
        jitter = zlib.crc32(f"{task.tries} {task.key}".encode()) % 100 / 400
        return Retry(replace(task, tries=task.tries + 1, rank=rank), backoff_seconds(task.tries + 1) * (1 + jitter))


def _row(host: HostQueue, response: FetchedResponse | None, error: PageError) -> FailureKind:
    kind, health = kind_of(response, error), host.health
    if kind is FailureKind.PERMANENT:
        return kind
    if health.failed_urls > 1:
        return FailureKind.THROTTLED if health.backoffs > 3 or kind is not FailureKind.TRANSIENT else kind
    next_wait = (response and wait_asked(response)) or backoff_seconds(health.backoffs + 1)
    if health.backoffs and health.backoff_seconds + next_wait > host.politeness.max_wait:
        return FailureKind.TOLD_TO_WAIT  # One broken URL must not use up the patience for its host.
    return FailureKind.THROTTLED if health.throttled_pages > 1 and kind is not FailureKind.TRANSIENT else kind


def kind_of(response: FetchedResponse | None, error: PageError) -> FailureKind:
    """What a failure is by itself, whatever the state of its host."""
    if response is None:
        return FailureKind.TRANSIENT if isinstance(error, FetchError) and error.retry else FailureKind.PERMANENT
    if response.status == 429:
        return FailureKind.THROTTLED
    if wait_asked(response):
        return FailureKind.TOLD_TO_WAIT
    if response.status == 503 or error.kind == BLOCKED:
        return FailureKind.UNAVAILABLE
    return FailureKind.TRANSIENT if response.status >= 500 or response.status == 408 else FailureKind.PERMANENT


def later_rank(task: Task, by: int) -> int:
    """Never so late that a page would count as one of a crowd."""
    return min(task.rank + by, CROWD_RANK - 1 if task.rank < CROWD_RANK else MAX_RANK)


def backoff_seconds(failures: int) -> float:
    return min(2.0 ** min(failures - 1, 10), MAX_BACKOFF)


def wait_asked(response: FetchedResponse) -> float | None:
    """The seconds in a response's `Retry-After`, where they count.

    Some rate limiters answer 403, and some gateways 502. Some caches put a time on every response, so it does not
    count for what is there, gone or moved for good.
    """
    if response.status < 300 or response.status in (304, 404, 410) or response.status in PERMANENT_REDIRECTS:
        return None
    return retry_after(response.headers.get("retry-after"), response.exchange.started, response.headers.get("date"))


def retry_after(value: str | None, now: float, sent_at: str | None = None) -> float | None:
    """The seconds that a `Retry-After` header asks for. A date counts from the response's own, since clocks differ."""
    if not value:
        return None
    try:
        date, sent = parsedate_tz(value), parsedate_tz(sent_at or "")
        seconds = mktime_tz(date) - (mktime_tz(sent) if sent else now) if date else float(value.split(",")[0])
    except (ValueError, OverflowError):
        return None
    return None if math.isnan(seconds) else min(max(seconds, 0.0), 365 * 86400.0)
