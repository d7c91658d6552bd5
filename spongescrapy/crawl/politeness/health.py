"""How a host is coping, and so how gently it is crawled."""

import math
import time
from dataclasses import asdict, dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from spongescrapy.job.schema import Politeness
from spongescrapy.web.exchange import FetchError

MAX_BACK_OFF = 60.0
MIN_EXTRA = 0.05
MAX_EXTRA = 10.0
STREAK = 5
"""Bad responses in a row that tell a struggling host from a few bad pages."""
_SILENT = 100
"""Failure points in a row after which a host is taken to be down. See `_points`."""


def retry_after(value: str | None, sent_at: str | None = None) -> float | None:
    """The seconds that a `Retry-After` header asks for. A date counts from the response's own, since clocks differ."""
    if not value:
        return None
    try:
        date, sent = parsedate_tz(value), parsedate_tz(sent_at or "")
        now = mktime_tz(sent) if sent else time.time()
        seconds = mktime_tz(date) - now if date else float(value.split(",")[0])
    except (ValueError, OverflowError):
        return None
    return None if math.isnan(seconds) else min(max(seconds, 0.0), 365 * 86400.0)


def back_off(failures: int) -> float:
    return min(2.0 ** min(failures - 1, 10), MAX_BACK_OFF)


def _points(error: FetchError) -> int:
    """A lost connection may be one page's fault, a time-out seldom is, and no connection never is."""
    return _SILENT // STREAK if error.unreachable else 5 if error.code == -4 else 1


@dataclass(slots=True)
class HostHealth:
    crawl_delay: float = 0
    extra_delay: float = 0
    holds: int = 0
    """How often the host was put on hold since its last good response."""
    held_for: float = 0
    throttled_pages: int = 0
    failure_points: int = 0
    server_errors: int = 0
    slow_answers: int = 0
    usual_seconds: float = 0

    def memo(self) -> dict[str, Any]:
        return {name: round(value, 3) for name, value in asdict(self).items() if value}

    def answered(self, status: int, seconds: float, politeness: Politeness) -> None:
        self.failure_points = self.holds = 0
        self.held_for = 0
        self.server_errors = self.server_errors + 1 if status >= 500 else 0
        slow = seconds > 1 and seconds > 4 * self.usual_seconds > 0
        self.slow_answers = self.slow_answers + 1 if slow else 0
        # A host that stays slow becomes usual in the end, and gets its pace back.
        weight = 0.02 if slow else 0.2 if self.usual_seconds else 1
        self.usual_seconds += weight * (seconds - self.usual_seconds)
        if self.slow_answers >= STREAK:
            self.extra_delay = max(self.extra_delay, min(seconds / 2, MAX_EXTRA))
        elif self.server_errors >= STREAK:
            self.extra_delay = max(self.extra_delay, min(4 * politeness.delay, MAX_EXTRA), MIN_EXTRA)
        elif self.extra_delay:
            self.extra_delay *= 0.8 if self.extra_delay > 1 else 0.95
            if self.extra_delay < MIN_EXTRA / 5:
                self.extra_delay = 0

    def seems_down(self, error: FetchError) -> bool:
        self.failure_points += _points(error)
        return self.failure_points >= _SILENT

    def slow_down(self, delay: float) -> None:
        self.extra_delay = min(max(2 * delay, MIN_EXTRA), MAX_EXTRA)

    def next_backoff(self, asked: float | None) -> float:
        self.holds += 1
        seconds = back_off(self.holds) if asked is None else max(asked, 1.0)
        self.held_for += seconds
        return seconds
