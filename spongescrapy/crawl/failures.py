"""What follows when a URL gives no page: another try, another spelling, or a verdict."""

import logging
from collections.abc import Callable
from dataclasses import replace

from spongescrapy.crawl.fetch import Fetch, FetchedResponse, FetchResult
from spongescrapy.crawl.politeness.backoff import HOST_LEFT, OUT_OF_RETRIES, HostBackoff
from spongescrapy.crawl.politeness.dispatch import Dispatcher
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.politeness.retries import Retry, RetryPolicy
from spongescrapy.crawl.processing.link_filter import LinkFilter
from spongescrapy.errors import PageError, SpongeError
from spongescrapy.frontier.model import Flag, Kind, Task, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import FIRST_TRY_TIMEOUT, OPEN_FILES, TOO_LARGE, FetchError
from spongescrapy.web.urls import host_of, origin_of

__all__ = ["HOST_LEFT", "UNREADABLE_ROBOTS", "FailureHandler"]

logger = logging.getLogger(__name__)

UNREADABLE_ROBOTS = "robots.txt unreadable"
MAX_SECONDS_WITHOUT_FILES = 60.0
_INTERNAL_ERROR, _NO_ROBOTS = -5, -61


class FailureHandler:
    """Puts each download before `HostBackoff`, `SlowLane` and `RetryPolicy`, and turns a last failure into a result."""

    def __init__(
        self,
        job: Job,
        backoff: HostBackoff,
        dispatcher: Dispatcher,
        link_filter: LinkFilter,
        clock: Callable[[], float],
    ) -> None:
        self._job = job
        self._retries = RetryPolicy(job)
        self.backoff = backoff
        self._dispatcher = dispatcher
        self.slow_lane = dispatcher.slow_lane
        self._link_filter = link_filter
        self._clock = clock
        self._without_files_since: float | None = None
        self._warned_of_files = False

    def observe(
        self, host: HostQueue, fetch: Fetch, response: FetchedResponse | None, error: PageError | None
    ) -> Retry | None:
        """Lets every download, good or bad, bear on its host. Gives the next try, if there is to be one."""
        if error is not None and error.kind == OPEN_FILES:
            self._wait_for_files(host, error)
            return Retry(fetch.task, 0)
        self._without_files_since = None
        if response is not None:
            self.slow_lane.note_response(host, fetch, response.exchange.seconds)
        self.backoff.observe(host, fetch, response, error)
        if error is not None and error.kind == FIRST_TRY_TIMEOUT:
            return Retry(self.slow_lane.note_expiry(host, fetch.task), 0)
        if error is None or self.backoff.reason_to_skip(fetch.task.url):
            return None
        return self._retries.retry(host, fetch.task, response, error)

    def _wait_for_files(self, host: HostQueue, error: PageError) -> None:
        now = self._clock()
        if self._without_files_since is None:
            self._without_files_since = now
        if now - self._without_files_since > MAX_SECONDS_WITHOUT_FILES:
            raise SpongeError(f"No request could be sent for a minute, because {error.detail}.")
        if not self._warned_of_files:
            self._warned_of_files = True
            logger.warning("Requests wait, because %s.", error.detail)
        host.rest(now + 1)

    def put_back(self, host: HostQueue, fetch: Fetch, response: FetchedResponse | None, retry: Retry) -> FetchResult:
        """A first 503 among good responses is retried early: if it passes, it came of the load."""
        is_first_503 = response is not None and response.status == 503 and not fetch.task.tries
        is_open_question = not (host.health.backoffs or host.health.sick_folder(fetch.task.url))
        if is_first_503 and is_open_question and self._dispatcher.retry_early(fetch, retry, self._clock()):
            return FetchResult(fetch.task)
        return FetchResult.requeue(*retry)

    def fail(self, fetch: Fetch, response: FetchedResponse | None, error: PageError) -> FetchResult:
        task = fetch.task
        unreachable = isinstance(error, FetchError) and error.unreachable
        if unreachable and (other := self._other_spelling(task)):
            return FetchResult.requeue(replace(task, url=other, host=host_of(other), tries=0))
        verdict = {TOO_LARGE: Verdict.TOO_LARGE, UNREADABLE_ROBOTS: Verdict.ROBOTS}.get(error.kind, Verdict.FAILED)
        codes = {UNREADABLE_ROBOTS: _NO_ROBOTS, HOST_LEFT: OUT_OF_RETRIES}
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
