"""What follows when a URL gives no page: a retry, a hold on its host, another spelling, or a verdict."""

import logging
import time
from dataclasses import replace
from http import HTTPStatus

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS, Answer, Fetch, Result
from spongescrapy.crawl.ledger import Ledger
from spongescrapy.crawl.pacing.health import back_off, retry_after
from spongescrapy.crawl.pacing.hosts import HostQueue
from spongescrapy.crawl.pacing.origins import Origins
from spongescrapy.crawl.pages.admission import Admission
from spongescrapy.errors import PageError
from spongescrapy.frontier.model import MAX_RANK, Flag, Kind, Task, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import TOO_LARGE, FetchError
from spongescrapy.web.urls import host_of, origin_of

logger = logging.getLogger(__name__)

MOST_WARNINGS = 20
THROTTLES = frozenset({429, 503})
LEAST_THROTTLE_RETRIES = 4
"""Whatever `http.retries` says. Their waits outlast a throttle of 15 s."""
UNREADABLE_ROBOTS = "robots.txt unreadable"
HOST_LEFT = "host left"
_INTERNAL_ERROR, _NO_ROBOTS, _OUT_OF_RETRIES = -5, -61, -8


def status_error(status: int) -> PageError:
    phrase = HTTPStatus(status).phrase if status in HTTPStatus._value2member_map_ else "an unknown status"
    return PageError(f"HTTP {status}", f"the server answered {status} ({phrase})")


def wait_asked(answer: Answer) -> float | None:
    """Not only 429 and 503 come with `Retry-After`: some rate limiters answer 403, and some gateways 502."""
    if answer.status < 400 or answer.status in (404, 410):
        return None
    return _retry_after(answer)


def _wait_before_redirect(answer: Answer) -> float | None:
    """Not a permanent one: what has moved for good is there already, and some caches put a time on every answer."""
    if answer.status not in REDIRECTS or answer.status in PERMANENT_REDIRECTS:
        return None
    return _retry_after(answer)


def _retry_after(answer: Answer) -> float | None:
    return retry_after(answer.headers.get("retry-after"), answer.headers.get("date"))


def is_transient(answer: Answer | None, error: PageError) -> bool:
    if isinstance(error, FetchError):
        return error.retry
    if answer is None:
        return False
    return answer.status >= 500 or answer.status in (408, 429) or error.kind == "blocked" or bool(wait_asked(answer))


def _bears_another_hold(host: HostQueue, asked: float | None) -> bool:
    return host.health.held_for + (asked or back_off(host.health.holds + 1)) <= host.politeness.max_wait


class Failures:
    def __init__(self, job: Job, ledger: Ledger, admission: Admission, origins: Origins) -> None:
        self._job = job
        self._ledger = ledger
        self._admission = admission
        self._origins = origins

    def observe(self, host: HostQueue, fetch: Fetch, answer: Answer | None, error: PageError | None) -> None:
        """Lets every download, good or bad, bear on its host's pace."""
        health = host.health
        if answer is not None and (asked := _wait_before_redirect(answer)):
            self._hold(host, fetch, answer.status, asked, error)
        elif answer is not None and ((asked := wait_asked(answer)) or answer.status in THROTTLES):
            health.throttled_pages += not fetch.task.tries
            self._hold(host, fetch, answer.status, asked, error)
        elif error is not None and error.kind == "blocked":
            self._hold(host, fetch, 503, None, error)
        elif answer is not None and fetch.started > host.held_at:
            small = len(answer.exchange.payload) < 1_000_000 and not answer.rendered
            health.answered(answer.status, answer.exchange.seconds if small else health.usual_seconds, host.politeness)
        elif isinstance(error, FetchError) and error.retry and health.seems_down(error):
            self._hold(host, fetch, 0, None, error)

    def _hold(self, host: HostQueue, fetch: Fetch, status: int, asked: float | None, error: PageError | None) -> None:
        now, health, max_wait = time.monotonic(), host.health, host.politeness.max_wait
        origin = origin_of(fetch.task.url)
        if origin in self._origins.left:
            return
        if asked is not None and asked > max_wait:
            error = PageError(HOST_LEFT, f"it asks for a wait of {asked:.0f} s, more than politeness.max_wait")
            self._ledger.note(self._origins.leave_until(origin, error, time.time() + asked))
            self.leave(origin, error)
            return
        if fetch.started <= host.held_at:  # Sent before the hold began, so it tells nothing new.
            seconds = asked or 0
        else:
            seconds = health.next_hold(asked)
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
            host.held_at = now
        if seconds and (until := time.monotonic() + seconds) > host.held_until:
            host.held_until = until
            self._ledger.batch.holds[host.name] = seconds

    def leave(self, origin: str, error: PageError) -> None:
        self._origins.left[origin] = error
        if len(self._origins.left) <= MOST_WARNINGS:
            logger.warning("%s is left for the next run: %s.", origin, error.detail)
        elif len(self._origins.left) == MOST_WARNINGS + 1:
            logger.warning("More hosts are left for the next run. The summary counts their URLs.")

    def may_retry(self, host: HostQueue, task: Task, answer: Answer | None, error: PageError) -> bool:
        if not is_transient(answer, error) or origin_of(task.url) in self._origins.left:
            return False
        retries = self._job.http_for(host.name).retries
        status = answer.status if answer else 0
        asked = wait_asked(answer) if answer else None
        widespread = (status in THROTTLES or asked) and host.health.throttled_pages > 1
        # A throttle is the host's doing and not the page's, so the page gets more tries.
        if widespread or (status == 429 and _bears_another_hold(host, asked)):
            retries = max(2 * retries, LEAST_THROTTLE_RETRIES)
        elif status == 429 or asked:  # It may be one broken page, whose holds must not add up to leaving its host.
            retries = max(retries, 2)
        elif host.health.holds > 3:
            retries *= 2
        elif status == 503:  # It may be the first page of a throttle.
            retries = max(retries, 1)
        return task.tries < retries

    def retry_or_fail(self, host: HostQueue, fetch: Fetch, answer: Answer | None, error: PageError) -> Result:
        task = fetch.task
        if not self.may_retry(host, task, answer, error):
            return self.fail(fetch, answer, error)
        held = host.held_until > time.monotonic()
        # Behind the rest, so that the pages take turns at finding out whether the host is back.
        rank = min(task.rank + 1, MAX_RANK) if held and task.tries else task.rank
        return Result.requeue(replace(task, tries=task.tries + 1, rank=rank), back_off(task.tries + 1))

    def fail(self, fetch: Fetch, answer: Answer | None, error: PageError) -> Result:
        task = fetch.task
        unreachable = isinstance(error, FetchError) and error.unreachable
        if unreachable and (other := self._other_spelling(task)):
            return Result.requeue(replace(task, url=other, host=host_of(other), tries=0))
        verdict = {TOO_LARGE: Verdict.TOO_LARGE, UNREADABLE_ROBOTS: Verdict.ROBOTS}.get(error.kind, Verdict.FAILED)
        codes = {UNREADABLE_ROBOTS: _NO_ROBOTS, HOST_LEFT: _OUT_OF_RETRIES}
        code = error.code if isinstance(error, FetchError) else codes.get(error.kind, _INTERNAL_ERROR)
        result = Result.of(fetch, answer, verdict, error.detail, 0 if answer else code)
        result.error = error
        assert result.outcome is not None
        result.outcome.visit.unreachable = unreachable
        if task.kind == Kind.SITEMAP:
            logger.warning("The sitemap %s cannot be read: %s.", task.url, error.detail)
        if answer is None or answer.status not in self._job.recrawl.gone_statuses:
            self.keep_links(fetch)
        return result

    def keep_links(self, fetch: Fetch) -> None:
        """A page that cannot be read just now hides nothing that it led to."""
        if fetch.earlier is not None:
            self._admission.follow(fetch.task, fetch.earlier.version)

    def _other_spelling(self, task: Task) -> str | None:
        if task.flags & Flag.REPLAY or task.chain[-1:] == (task.key,):  # The server itself sent us to this spelling.
            return None
        origins = [origin_of(url) for url in task.spellings]
        own = origin_of(task.url)
        later = task.spellings[origins.index(own) + 1 :] if own in origins else ()
        return later[0] if later else None
