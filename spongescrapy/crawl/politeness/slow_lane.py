"""Keeps silent URLs and hosts from taking all the slots."""

import math
from dataclasses import replace

from spongescrapy.crawl.fetch import Fetch
from spongescrapy.crawl.politeness.hosts import LONG_REST, HostQueue
from spongescrapy.crawl.politeness.retries import LAST, later_rank
from spongescrapy.frontier.model import Flag, Kind, RequestTask, Task

FIRST_TRY = 3.0
"""Seconds of silence that end a short first try. Each one that runs out halves it, down to `MIN_FIRST_TRY`."""
MIN_FIRST_TRY = 0.5
SILENT_STREAK = 8
"""URLs that fail in a row, the last by silence, before all of a host's requests take the lane."""
_BUSY_FOR = 5.0
"""Seconds after a request outside the lane for which the lane stays narrow."""
_TURN_SPACING = 0.02
_MAX_TURN_WAIT = 300.0


def takes_lane(host: HostQueue, task: Task) -> bool:
    return host.health.silent or bool(task.flags & Flag.SLOW)


class SlowLane:
    """Gives plain GETs a short first try, and lets only a few of those that ran out have the full time-out at once.

    The lane is a part of `concurrency` and of `per_host`, and never comes on top of them.
    """

    def __init__(self, concurrency: int) -> None:
        self._narrow = max(concurrency // 8, 1)
        self._wide = max(concurrency - self._narrow, 1)
        self._in_lane: set[Fetch] = set()
        self._other_sent_at = self._next_turn = -math.inf
        # Hosts that have not answered yet go by how the others did.
        self._contact_expiries = 0
        self._usual_contact = 0.0

    def wait_for_room(self, host: HostQueue, now: float) -> float:
        """0 if the lane has room. Else the seconds after which to look again, spread out since thousands may wait."""
        is_busy = now - self._other_sent_at < _BUSY_FOR
        own = sum(fetch in self._in_lane for fetch in host.in_flight)
        takes_last_slot = is_busy and not host.health.silent and own >= max(host.politeness.per_host - 1, 1)
        if len(self._in_lane) < (self._narrow if is_busy else self._wide) and not takes_last_slot:
            return 0
        self._next_turn = min(max(self._next_turn, now + 1.5 * LONG_REST) + _TURN_SPACING, now + _MAX_TURN_WAIT)
        return self._next_turn - now

    def send(self, host: HostQueue, fetch: Fetch, in_flight: int, now: float) -> None:
        """Puts a request into the lane, or sets its `first_try`. `in_flight` counts the worker's other requests."""
        task, health = fetch.task, host.health
        if takes_lane(host, task):
            self._in_lane.add(fetch)
            return
        self._other_sent_at = now
        host_has_more = host.has_waiting or host.in_flight or (task.depth and not host.dry)
        keeps_others_waiting = in_flight + 1 >= self._narrow or (host_has_more and task.kind != Kind.ROBOTS)
        if isinstance(task, RequestTask) or fetch.is_control or not keeps_others_waiting:
            return
        if health.peak_seconds:
            fetch.first_try = max(_halved(health.expiries), 3 * health.peak_seconds)
        else:
            fetch.first_try = max(_halved(self._contact_expiries), min(8 * self._usual_contact, 4 * FIRST_TRY))

    def complete(self, fetch: Fetch) -> None:
        self._in_lane.discard(fetch)

    def note_response(self, host: HostQueue, fetch: Fetch, seconds: float) -> None:
        """Call it before the host's health takes the response in."""
        health = host.health
        was_only_slow = takes_lane(host, fetch.task)
        if not health.peak_seconds:
            self._usual_contact += (0.05 if self._usual_contact else 1) * (seconds - self._usual_contact)
            if was_only_slow:
                self._contact_expiries = 0
        if was_only_slow:
            health.expiries, health.silent = 0, False

    def note_expiry(self, host: HostQueue, task: Task) -> Task:
        """A short first try has run out. Gives the task as it goes back into the queue."""
        health = host.health
        if health.peak_seconds:
            health.expiries += 1
        else:
            self._contact_expiries += 1
        if task.kind == Kind.ROBOTS or not health.peak_seconds or health.failed_urls >= SILENT_STREAK:
            health.silent = True
        return replace(task, flags=task.flags | Flag.SLOW, rank=later_rank(task, LAST))


def _halved(times: int) -> float:
    return max(FIRST_TRY * 0.5**times, MIN_FIRST_TRY)
