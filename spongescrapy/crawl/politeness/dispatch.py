"""Which request goes out next, and which hosts a worker takes and gives up."""

import heapq
import itertools
import math
from collections import deque
from typing import Protocol

from spongescrapy.crawl.fetch import Fetch
from spongescrapy.crawl.politeness.hosts import LONG_REST, HostQueue
from spongescrapy.crawl.politeness.retries import Retry
from spongescrapy.crawl.politeness.slow_lane import SlowLane
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import HostRequest, Kind, LeaseRequest, LeaseResponse, Limits, Release, Task
from spongescrapy.job.schema import Job

TURN = 2.0
"""Seconds for which a worker keeps a host while other hosts, or other workers, wait."""
SECOND_PICK = 0.5
"""A worker with its share of the hosts takes another only when nobody else has for this long."""


class RequestCheck(Protocol):
    """The last look at a URL whose turn has come."""

    def prepare(self, host: HostQueue, fetch: Fetch) -> Fetch | None:
        """Gives what must be fetched first, if anything."""

    def passes(self, host: HostQueue, fetch: Fetch) -> bool:
        """Whether the URL needs a request. If not, the gate has given it an outcome."""


class Dispatcher:
    """Holds a worker's leases by host, and picks the next one that may be sent."""

    def __init__(self, job: Job, concurrency: int | None = None) -> None:
        """`concurrency` replaces the job's."""
        self._job = job
        self._concurrency = concurrency or job.concurrency
        self.slow_lane = SlowLane(self._concurrency)
        host_limits = {name: own.max_pages for name, own in job.hosts.items() if own.max_pages is not None}
        self._limits = Limits(job.max_pages, job.max_pages_per_host, host_limits)
        self.hosts: dict[str, HostQueue] = {}
        self.leased: dict[str, Fetch] = {}
        self.in_flight = 0
        self._ready: deque[HostQueue] = deque()
        self._resting: list[tuple[float, int, HostQueue]] = []
        self._turns = itertools.count()
        self._workers = 1
        self._share = math.inf
        self._hosts_waiting = False

    @property
    def next_due(self) -> float | None:
        return self._resting[0][0] if self._resting else None

    @property
    def needs_sync(self) -> bool:
        """A free slot waits for the frontier, and not for a delay."""
        if self.in_flight >= self._concurrency:
            return False
        if len(self.hosts) > 4 * self._concurrency:
            return False  # Too many to look at each time, and the next tick is near.
        return any(host.starved or (host.can_send and not host.listed) for host in self.hosts.values())

    def next(self, gate: RequestCheck, now: float) -> Fetch | None:
        """The hosts that are due take turns."""
        while self._resting and self._resting[0][0] <= now:
            self._ready.append(heapq.heappop(self._resting)[-1])
        while self._ready and self.in_flight < self._concurrency:
            host = self._ready.popleft()
            fetch = self._pick(host, gate, now)
            host.listed = False
            if fetch is not None:
                fetch.started = host.last_start = now
                self.slow_lane.send(host, fetch, self.in_flight, now)
                host.in_flight[fetch] = None
                self.in_flight += 1
            if fetch is not None or host.due > now:
                self.enlist(host, now)
            if fetch is not None:
                return fetch
        return None

    def _pick(self, host: HostQueue, gate: RequestCheck, now: float) -> Fetch | None:
        while host.can_send and host.due <= now:
            if host.is_early(host.peek(), now):
                return None
            if host.health.silent and (wait := self.slow_lane.wait_for_room(host, now)):
                host.rest(now + wait)
                return None
            if prerequisite := gate.prepare(host, host.peek()):
                host.prerequisite = prerequisite
                return prerequisite
            if gate.passes(host, fetch := host.pop()):
                host.robots_known = True
                return fetch
        return None

    def enlist(self, host: HostQueue, now: float) -> None:
        if host.can_send and not host.listed:
            host.listed = True
            if (due := host.due) <= now:
                self._ready.append(host)
            else:
                heapq.heappush(self._resting, (due, next(self._turns), host))

    def complete(self, host: HostQueue, fetch: Fetch) -> None:
        """The download is over, and its slot is free."""
        host.complete(fetch)
        self.slow_lane.complete(fetch)
        self.in_flight -= 1

    def retry_early(self, fetch: Fetch, retry: Retry, now: float) -> bool:
        """Keeps the lease and retries ahead of the host's queue, if few others do. Says whether it will.

        In the frontier a retry waits behind a whole level of the site, which is too late to learn of an overload.
        """
        host = self.hosts[fetch.task.host]
        again = Fetch(retry.task, fetch.previous)
        if is_kept := host.keep(again, now + retry.wait):
            self.leased[fetch.task.key] = again
        return is_kept

    def finish(self, task: Task) -> HostQueue:
        """The lease has an outcome. Gives the host that it was leased under."""
        host = self.hosts[self.leased.pop(task.key).task.host]
        host.leases -= 1
        return host

    def shorten(self, task: Task) -> None:
        """Lets a URL that is on lease here know of a shorter path, so that its record shows that."""
        fetch = self.leased.get(task.key)
        if fetch is None or task.depth >= fetch.task.depth or task.kind < Kind.PAGE:
            return
        # Once it is complete its links are out, and the frontier must see the shorter path to offer them again.
        if not fetch.started or fetch in self.hosts[fetch.task.host].in_flight:
            fetch.task.depth, fetch.task.hops, fetch.task.via = task.depth, task.hops, task.via

    def surplus(self, now: float, accepting: bool) -> list[Fetch]:
        """Takes out the leased URLs that will not be asked for soon."""
        surplus: list[Fetch] = []
        for host in self.hosts.values():
            if not accepting or (host.prerequisite is None and host.backoff_until - now > LONG_REST):
                surplus.extend(host.pop_all())
        return surplus

    def releases(self, now: float) -> list[Release]:
        idle = [host for host in self.hosts.values() if not host.leases and not host.in_flight and host.dry]
        for host in idle:
            del self.hosts[host.name]
        return [Release(host.name, max(host.due - now, 0), host.health.state()) for host in idle]

    def lease_request(self, now: float, accepting: bool) -> LeaseRequest:
        own_hosts = 0
        if self._workers > 1:
            own_hosts = sum(1 for host in self.hosts.values() if host.fixed_delay or not host.robots_known)
        excess = own_hosts - self._share
        host_requests: list[HostRequest] = []
        active = 0
        for host in self.hosts.values():
            wants_more = accepting
            if (self._hosts_waiting or excess > 0) and self._turn_is_over(host, now):
                wants_more = False
                excess -= 1
            host_request = host.host_request(now, self._workers, wants_more)
            host.dry = not host_request.urls
            if host_request.urls or host.slots < host_request.capacity or host_request.delay != host.told_delay:
                host.told_delay = host_request.delay
                host_requests.append(host_request)
            active += bool(host.in_flight) or (host.can_send and host.due <= now)
        room = max(math.ceil(1.5 * self._concurrency) - active, 0) if accepting else 0
        unclaimed = self._share - own_hosts
        if unclaimed > 0:
            return LeaseRequest(host_requests, int(min(room, unclaimed)), limits=self._limits)
        return LeaseRequest(host_requests, room, overdue=SECOND_PICK, limits=self._limits)

    def _turn_is_over(self, host: HostQueue, now: float) -> bool:
        if host.in_flight and now - next(iter(host.in_flight)).started > TURN:
            host.turn_started = now  # One long download would leave the host's other slots idle.
        return max(now, host.due) - host.turn_started > TURN

    def take(self, lease_response: LeaseResponse, now: float) -> None:
        self._workers = max(lease_response.workers, 1)
        self._share = (
            math.ceil(lease_response.hosts / lease_response.workers) if lease_response.workers > 1 else math.inf
        )
        self._hosts_waiting = lease_response.hosts_waiting
        for host_lease in lease_response.grants:
            host = self.hosts.get(host_lease.host)
            if host is None:
                limited = self._limits != Limits()
                politeness = self._job.politeness_for(host_lease.host)
                host = self.hosts[host_lease.host] = HostQueue(
                    host_lease.host, politeness, host_lease.memo, now, limited=limited
                )
            host.set_slots(host_lease.slots)
            host.dry = not host_lease.leases
            if host_lease.wait > 0:
                host.rest(now + host_lease.wait)
            for task, row in host_lease.leases:
                fetch = self.leased[task.key] = Fetch(task, PageHistory.from_row(row) if row else None)
                host.push(fetch)
        for host in self.hosts.values():
            host.wake_retries(now)
            self.enlist(host, now)
