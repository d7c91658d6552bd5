"""One host's share of a worker: its leased URLs, its slots and its pace."""

import heapq
import itertools
import math
from typing import Any

from spongescrapy.crawl.fetch import Fetch
from spongescrapy.crawl.politeness.health import HostHealth
from spongescrapy.frontier.model import CROWD_RANK, HostRequest, Kind, Task
from spongescrapy.job.schema import Politeness

LEVEL_WAIT = 2.0
"""Seconds for which a download keeps back URLs two levels deeper, to which it might show a shorter path."""
LONG_REST = 1.0
"""A host that rests for longer goes back to the frontier, so that its URLs do not tie up the allowance."""
SHORT_REST = 0.25
"""A host that rests for longer needs one URL in hand. More would only draw its turn out."""
MAX_LEASES = 256
MAX_EARLY_RETRIES = 3


class HostQueue:
    """A host's leased URLs, in the order in which they go out, and when the next may go.

    `Dispatcher` fills it and takes from it. Others only read it, tell its `health` what they saw, or make it rest.
    """

    def __init__(
        self, name: str, politeness: Politeness, state: dict[str, Any], now: float, *, limited: bool = False
    ) -> None:
        """`limited`: its pages count against an allowance."""
        self.limited = limited
        self.name = name
        self.politeness = politeness
        self.health = HostHealth.from_state(state)
        self.slots = 1
        self.in_flight: dict[Fetch, None] = {}
        """Downloads, oldest first."""
        self.leases = 0
        """URLs that have no outcome yet."""
        self.prerequisite: Fetch | None = None
        """A request in flight that all else waits for, such as robots.txt."""
        self.robots_known = False
        self.last_start = self._last_write = -math.inf
        self.backoff_began = -math.inf
        self.backoff_until = -math.inf
        self.turn_started = now
        self.dry = False
        """The frontier had nothing more when it was last asked."""
        self.told_delay: float | None = None
        self.listed = False
        self._waiting: list[tuple[bool, int, int, int, Fetch]] = []
        self._early_retries: list[tuple[float, Fetch]] = []
        self._arrivals = itertools.count()
        self._taken = 0
        self._pace = 0.0
        self._share = 1
        self._shallowest_completed = math.inf

    @property
    def fixed_delay(self) -> float:
        return max(self.politeness.delay, self.health.crawl_delay)

    @property
    def delay(self) -> float:
        return max(self.fixed_delay, self.health.extra_delay if self.politeness.adaptive else 0)

    @property
    def due(self) -> float:
        return max(self.last_start + self.delay, self.backoff_until)

    @property
    def can_send(self) -> bool:
        """It has a request to make and a slot to make it in, now or when it is due."""
        return self.prerequisite is None and bool(self._waiting) and len(self.in_flight) < self.slots

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def starved(self) -> bool:
        return not self._waiting and len(self.in_flight) < self.slots

    def rest(self, until: float) -> None:
        """Sends nothing before then."""
        self.backoff_until = max(self.backoff_until, until)

    def begin_backoff(self, now: float) -> None:
        """Notes that what is in flight was sent before the host pushed back."""
        self.backoff_began = now

    def note_start(self, at: float) -> None:
        """The delay counts from the latest request."""
        self.last_start = max(self.last_start, at)

    def claim_turn(self, now: float) -> float:
        """Gives 0 if a request may be written now, and else the seconds that are left of the delay.

        A slow handshake or a blocked event loop can hold a request back until the next one has caught up with it.
        """
        if (wait := self._last_write + self.fixed_delay - now) > 0.001:
            return wait
        self._last_write = now
        self.note_start(now)
        return 0

    def push(self, fetch: Fetch) -> None:
        task = fetch.task
        heapq.heappush(self._waiting, (task.kind >= Kind.PAGE, task.rank, task.depth, next(self._arrivals), fetch))
        self.leases += 1

    def peek(self) -> Fetch:
        return self._waiting[0][-1]

    def pop(self) -> Fetch:
        self._taken += 1
        return heapq.heappop(self._waiting)[-1]

    def pop_all(self) -> list[Fetch]:
        fetches = [entry[-1] for entry in self._waiting] + [fetch for _, fetch in self._early_retries]
        self._waiting, self._early_retries = [], []
        return fetches

    def keep(self, fetch: Fetch, until: float) -> bool:
        """Keeps a retry, to go first when it is due. Says whether there was room."""
        if has_room := len(self._early_retries) < MAX_EARLY_RETRIES:
            self._early_retries.append((until, fetch))
        return has_room

    def wake_retries(self, now: float) -> None:
        for entry in [entry for entry in self._early_retries if entry[0] <= now]:
            self._early_retries.remove(entry)
            heapq.heappush(self._waiting, (False, -1, 0, next(self._arrivals), entry[1]))

    def is_early(self, fetch: Fetch, now: float) -> bool:
        """A page two levels up is under way, or its links are not committed yet."""
        limit = self._level(fetch.task) - 2
        if limit < 0 or fetch.task.kind < Kind.PAGE:
            return False
        if self._shallowest_completed <= limit:
            return True
        return any(self._level(other.task) <= limit and now - other.started < LEVEL_WAIT for other in self.in_flight)

    def _level(self, task: Task) -> int:
        """A crowd lies below all other pages, or it would use the allowance up before their links are known."""
        return task.depth + (1_000_000 if self.limited and task.rank >= CROWD_RANK else 0)

    def complete(self, fetch: Fetch) -> None:
        del self.in_flight[fetch]
        if fetch is self.prerequisite:
            self.prerequisite = None
        self._shallowest_completed = min(self._shallowest_completed, self._level(fetch.task))

    def host_request(self, now: float, workers: int, wants_more: bool) -> HostRequest:
        """What to ask of the frontier, once all that is complete is committed."""
        # However many wait here, what is complete may link to a URL that goes before them.
        least = int(self._shallowest_completed < math.inf)
        self._shallowest_completed = math.inf
        self._pace = max(self._taken, 0.7 * self._pace)
        self._taken = 0
        capacity = self.politeness.per_host
        # Only a holder of every slot can space all of a host's requests.
        shareable = self.robots_known and not self.fixed_delay
        share = self._share = math.ceil(capacity / workers) if shareable else capacity
        self.slots = min(self.slots, share)
        delay, rest = self.delay, self.due - now
        window = 1 if rest > SHORT_REST else min(round(2 * self._pace) + (1 if delay else share), MAX_LEASES + share)
        urls = max(window - len(self._waiting), least) if wants_more and rest < LONG_REST else 0
        return HostRequest(self.name, urls, max(share, len(self.in_flight)), capacity, delay)

    def set_slots(self, slots: int) -> None:
        self.slots = min(slots, self._share)
