"""Estimates how often a page changes, taking its changes for a Poisson process.

A check shows only whether the page changed, and not how often, which the estimate allows for.
"""

import math
from typing import NamedTuple

PRIOR_CHANGES = 0.35
"""A page's section counts for as much as this many changes of its own."""
PAGE_MEMORY = 0.98
"""The weight that a check leaves to those before it."""
SURPRISE_MEMORY = 0.7
"""What a change leaves of the quiet time before it, so that a page that wakes up is soon known for it."""
SECTION_MEMORY = 0.999


class ChangeCounts(NamedTuple):
    """What the checks of a page, or of a section's pages, have shown. Older checks weigh less."""

    changes: float = 0
    changed_time: float = 0
    """Seconds, summed over the spans between two checks that held a change."""
    quiet_time: float = 0
    """The same for those that held none."""

    def after(self, seconds: float, changed: bool, memory: float) -> "ChangeCounts":
        changes, changed_time, quiet_time = self.changes * memory, self.changed_time * memory, self.quiet_time * memory
        if changed:
            return ChangeCounts(changes + 1, changed_time + seconds, quiet_time)
        return ChangeCounts(changes, changed_time, quiet_time + seconds)

    def rate(self, prior: float) -> float:
        """Changes a second. It is `prior` before any check, and tends to the rate of greatest likelihood."""
        plain = (self.changes + PRIOR_CHANGES) / (self.quiet_time + PRIOR_CHANGES / prior)
        if not self.changed_time:
            return plain
        span = self.changed_time / self.changes
        return math.log1p(plain * span) / span


def page_counts_after(counts: ChangeCounts, seconds: float, changed: bool) -> ChangeCounts:
    if changed:
        counts = counts._replace(quiet_time=counts.quiet_time * SURPRISE_MEMORY)
    return counts.after(seconds, changed, PAGE_MEMORY)


def freshness_gain(rate: float, age: float, period: float) -> float:
    """What it is worth, in seconds of freshness, to check a page in this run rather than put it off.

    `age` is the time since its last check, and `period` that between two runs. A page that will have changed again
    by the next run gains only that one period, so a budget is not spent on it first.
    """
    changed = -math.expm1(-rate * age)
    return period * changed / -math.expm1(-rate * period) - age * (1 - changed)


def sections_of(url: str) -> tuple[str, str]:
    """The page's host, and its top folder there."""
    _, _, host, *path = url.partition("?")[0].split("/", 4)
    return host, f"{host}/{path[0] if len(path) > 1 and path[1] else ''}"
