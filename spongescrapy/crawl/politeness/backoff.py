"""Tells the failures of a host from those of a URL or a folder, and backs off from the host for its own."""

import logging
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from spongescrapy.crawl.fetch import BLOCKED, Fetch, FetchedResponse
from spongescrapy.crawl.politeness.health import (
    MAX_FOLDERS,
    OVERLOAD_SHARE,
    SEVERE_OVERLOAD_SHARE,
    SUSPECT_STREAK,
    folder_of,
    is_root,
)
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.politeness.retries import (
    FailureKind,
    Retry,
    backoff_seconds,
    kind_of,
    later_rank,
    wait_asked,
)
from spongescrapy.crawl.politeness.robots_cache import RobotsCache
from spongescrapy.errors import PageError
from spongescrapy.frontier.model import Batch, Flag, Kind, Notes, RequestTask, Task
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import FIRST_TRY_TIMEOUT, FetchError
from spongescrapy.web.urls import origin_of

logger = logging.getLogger(__name__)

HOST_LEFT = "host left"
OUT_OF_RETRIES = -8
AVOIDED = "avoided"
"""Notes that outlast a run: a host to the folders and URLs that made a run leave it. Later runs take them last."""

MAX_WARNINGS = 20
DOWN = 100
"""Failure points in a row at which a host is taken to be down. See `_points`."""
CONTROL_AFTER = 3
"""Back-offs after which a page that was fine is asked for again."""
MAX_SICK_FAILURES = 30
"""URLs of a sick folder that fail in a row before they lead to back-offs again."""
_MIN_DEFERRALS, _MAX_DEFERRALS = 1000, 64_000
_DEFERRED_RANKS = 256
_OVERLOAD_STEPS = 4
_TIMEOUT = -4
_BAD_GATEWAY = frozenset({502, 504, 520, 521, 522, 523, 524})
"""A proxy says that the server behind it does not answer. Those from 520 are Cloudflare's."""


class NextCommit(Protocol):
    """Where back-offs and notes go, for other workers and later runs."""

    batch: Batch

    def note(self, notes: Notes) -> None: ...


class HostBackoff:
    """Takes in every download of a worker, and slows down for, backs off from or leaves its host.

    A request to wait is always obeyed. Other failures are the host's only when nothing succeeds between them, or when
    what was refused is served on its retry. Before it blames the host, it lets URLs from elsewhere go first.
    """

    def __init__(
        self,
        job: Job,
        run: int,
        robots: RobotsCache,
        commit: NextCommit,
        avoided: dict[str, list[str]],
        clock: Callable[[], float],
    ) -> None:
        """`avoided` is what the notes in `AVOIDED` hold."""
        self._job = job
        self._run = run
        self._robots = robots
        self._commit = commit
        self._avoided = avoided
        self._clock = clock
        self._left_folders: dict[str, PageError] = {}
        self._warnings = 0

    def observe(self, host: HostQueue, fetch: Fetch, response: FetchedResponse | None, error: PageError | None) -> None:
        asked = wait_asked(response) if response is not None else None
        status = response.status if response is not None else 0
        if error is not None and kind_of(response, error) is not FailureKind.PERMANENT:
            if self._note_failure(host, fetch, status, asked, error):
                self._back_off(host, fetch, status, asked, error)
        elif asked:  # A redirect.
            self._back_off(host, fetch, status, asked, PageError(f"HTTP {status}", f"the server answered {status}"))
        elif fetch.is_control:
            self._note_control(host, fetch.task.url, is_up=response is not None)
        elif response is not None and fetch.started > host.backoff_began:
            self._note_response(host, fetch, response)

    def control(self, host: HostQueue) -> Fetch | None:
        """The request for a page that was fine, if one is due."""
        url = host.health.good_url
        return Fetch(Task(url, url, host.name), is_control=True) if host.health.wants_control else None

    def deferral(self, host: HostQueue, task: Task) -> Retry | None:
        """The task with a later rank, if it should make way because URLs near it are failing."""
        health = host.health
        if not (health.suspects or health.sick or self._avoided) or task.flags & (Flag.DEFERRED | Flag.SLOW):
            return None
        # The longer the streak, the further it looks for a URL that works.
        most = _MIN_DEFERRALS * 4 ** min(max(health.failed_urls - SUSPECT_STREAK, 0), 8)
        if task.url.startswith(tuple(health.suspects)) and health.deferrals < min(most, _MAX_DEFERRALS):
            health.deferrals += 1
        elif not task.url.startswith((*health.sick, *self._avoided.get(host.name, ()))):
            return None
        # Shuffled, so that sick URLs that share no folder do not come in a row again, in this run or the next.
        rank = later_rank(task, 1 + hash((zlib.crc32(task.key.encode()), self._run)) % _DEFERRED_RANKS)
        # Assets go before pages whatever their rank, so only a wait makes way.
        return Retry(replace(task, rank=rank, flags=task.flags | Flag.DEFERRED), 0 if task.kind >= Kind.PAGE else 1)

    def reason_to_skip(self, url: str) -> PageError | None:
        """Why the URL fails with no request: its origin or its folder is left for the next run."""
        if self._left_folders:
            for end in (index for index, letter in enumerate(folder_of(url), 1) if letter == "/"):
                if error := self._left_folders.get(url[:end]):
                    return error
        return self._robots.left.get(origin_of(url))

    def leave(self, origin: str, error: PageError) -> None:
        self._robots.left[origin] = error
        self._warn(origin, error)

    def _warn(self, place: str, error: PageError) -> None:
        self._warnings += 1
        if self._warnings <= MAX_WARNINGS:
            logger.warning("%s is left for the next run: %s.", place, error.detail)
        elif self._warnings == MAX_WARNINGS + 1:
            logger.warning("More hosts are left for the next run. The summary counts their URLs.")

    def _note_failure(self, host: HostQueue, fetch: Fetch, status: int, asked: float | None, error: PageError) -> bool:
        """Says whether to back off."""
        health, task = host.health, fetch.task
        if fetch.is_control:
            health.wants_control = False
            return True
        is_new = not task.tries and not task.flags & Flag.SLOW
        told_to_wait, unreachable = bool(asked) or status == 429, _is_unreachable(error)
        # Towards the end of a run only retries are left to show that the pace has grown too fast again.
        if status >= 500 and (is_new or health.overload or (health.extra_delay and health.throttled_pages > 1)):
            health.add_server_error(host.politeness)
        if status == 503 and health.overload and not told_to_wait:
            health.overload -= 1
            health.slow_down(host.delay, 1.5)
        if not (told_to_wait or unreachable) and (folder := health.sick_folder(task.url)):
            health.sick[folder] += is_new
            if health.sick[folder] <= MAX_SICK_FAILURES:
                return False
        if is_new:
            # A 429 that outlasts its waits may be a folder's own limit, such as that of a search.
            may_stick = health.backoffs >= 2 and not host.limited if status == 429 else not unreachable
            health.add_failure(task.url, may_stick=may_stick)
            health.throttled_pages += told_to_wait
        # The retries of URLs that failed among good ones say nothing about the host.
        if is_new or unreachable or (health.backoffs and health.failed_urls > 1):
            health.failure_points += _points(status, error)
        is_down = health.failure_points >= DOWN and _points(status, error) > 0
        return told_to_wait or is_down or (is_new and error.kind == BLOCKED)

    def _note_response(self, host: HostQueue, fetch: Fetch, response: FetchedResponse) -> None:
        health, task = host.health, fetch.task
        if health.failed_urls or health.failure_points or health.backoffs:
            health.mark_sick([each for each in health.suspects if not (is_root(each) or task.url.startswith(each))])
            health.end_streak()
        if response.status < 400 and health.sick and (folder := health.sick_folder(task.url)):
            del health.sick[folder]
        if response.status < 400 and (avoided := self._avoided.get(host.name)):
            self._avoid(host, [each for each in avoided if not task.url.startswith(each)])
        small = len(response.exchange.payload) < 1_000_000 and not response.rendered
        if small and response.status in (200, 304) and task.kind == Kind.PAGE and not isinstance(task, RequestTask):
            health.good_url = task.url
        health.add_response(response.exchange.seconds if small else health.usual_seconds)
        health.throttled_pages += task.tries > 0
        if health.error_share > (OVERLOAD_SHARE if task.tries else SEVERE_OVERLOAD_SHARE):
            health.overload = _OVERLOAD_STEPS

    def _note_control(self, host: HostQueue, url: str, *, is_up: bool) -> None:
        health = host.health
        health.wants_control = False
        if is_up:
            health.mark_sick(health.suspects or [f"{origin_of(url)}/"])
            health.extra_delay = health.failure_points = 0

    def _back_off(self, host: HostQueue, fetch: Fetch, status: int, asked: float | None, error: PageError) -> None:
        now, health, max_wait, url = self._clock(), host.health, host.politeness.max_wait, fetch.task.url
        if self.reason_to_skip(url):
            return
        if asked is not None and asked > max_wait:
            error = PageError(HOST_LEFT, f"it asks for a wait of {asked:.0f} s, more than politeness.max_wait")
            self._commit.note(self._robots.leave_for(origin_of(url), error, asked))
            self._remember_cause(host, url, status)
            self.leave(origin_of(url), error)
            return
        seconds = asked or 0
        if fetch.started > host.backoff_began:  # One that was sent before the back-off began tells nothing new.
            seconds = backoff_seconds(health.backoffs + 1) if asked is None else max(asked, 1.0)
            was_told = bool(asked) or status == 429
            patience = 2 * max(self._job.http_for(host.name).retries, 1) + 1
            too_long = health.backoff_seconds + seconds > max_wait
            if too_long or (not was_told and health.backoffs >= patience):
                limit = ", as much as politeness.max_wait allows" if status and too_long else ""
                detail = f"{error.detail}, and did not recover in {health.backoff_seconds:.0f} s{limit}"
                reason = FetchError(HOST_LEFT, detail, code=OUT_OF_RETRIES, unreachable=_is_unreachable(error))
                self._remember_cause(host, url, status)
                self._give_up(host, url, reason, whole_origin=was_told or reason.unreachable)
                return
            health.backoffs += 1
            health.backoff_seconds += seconds
            may_be_up = not (was_told or _is_unreachable(error) or health.sick_folder(url))
            health.wants_control = (
                may_be_up and health.backoffs == CONTROL_AFTER and health.good_url.startswith(f"{origin_of(url)}/")
            )
            # One URL that names a time may be closed for good, and the wait that it gets is enough.
            if status == 429 or (status and not (asked and health.failed_urls < SUSPECT_STREAK)):
                health.slow_down(host.delay)
            host.begin_backoff(now)
        if seconds and now + seconds > host.backoff_until:
            host.rest(now + seconds)
            self._commit.batch.holds[host.name] = seconds

    def _give_up(self, host: HostQueue, url: str, error: PageError, *, whole_origin: bool) -> None:
        health = host.health
        folder = health.sick_folder(url)
        if folder is None or is_root(folder) or whole_origin:
            self.leave(origin_of(url), error)
        else:
            self._left_folders[folder] = error
            self._warn(folder, error)
        health.sick.pop(folder or "", None)
        health.end_streak()
        health.extra_delay, health.silent = 0, False

    def _remember_cause(self, host: HostQueue, url: str, status: int) -> None:
        # Under a page limit, what goes last might never have the turn in which it clears itself.
        cause = url if is_root(folder := folder_of(url)) else folder
        is_home = is_root(folder) and url == folder
        if host.health.good_url and status not in (0, 429) and not (host.limited or is_home):
            known = [each for each in self._avoided.get(host.name, ()) if each != cause]
            self._avoid(host, [*known, cause][-MAX_FOLDERS:])

    def _avoid(self, host: HostQueue, starts: list[str]) -> None:
        if starts != self._avoided.get(host.name, []):
            self._avoided[host.name] = starts
            self._commit.note({AVOIDED: {host.name: starts or None}})


def _is_unreachable(error: PageError) -> bool:
    return isinstance(error, FetchError) and error.unreachable


def _points(status: int, error: PageError) -> int:
    """How much a failure says about its host. A 500 or a lost connection may well be one page's fault."""
    if _is_unreachable(error):
        return 20
    if status == 503 or error.kind == BLOCKED:
        return 17
    if status in _BAD_GATEWAY:
        return 10
    if status or error.kind == FIRST_TRY_TIMEOUT:
        return 0
    return 5 if isinstance(error, FetchError) and error.code == _TIMEOUT else 1
