"""When a page is due, why, and which due pages a budget is spent on. It needs no store and reads no clock."""

import heapq
import math
import re
import zlib
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, TypeVar

from spongescrapy.crawl.revisit.rates import ChangeCounts, freshness_gain, page_counts_after
from spongescrapy.crawl.revisit.trust import HostTrust
from spongescrapy.frontier.history import Checks
from spongescrapy.job.schema import Revisit

DAY = 86400
WORTH_A_REQUEST = 2 * 3600
"""The gain in freshness, in seconds, at which a page falls due."""
PRIOR_INTERVAL = 30 * DAY
"""Between two changes, on a host of which nothing is known."""
SITEMAP_INTERVAL = 4 * DAY
"""For a sitemap that its index's date spares. Once spread, it is a week at most."""
EAST, WEST = 14 * 3600, 12 * 3600
"""How far a site's clock may be ahead of UTC, and behind it."""
MAX_NEW_LINKS = 25
"""A hub is worth no more for leading to more new pages than this in one check."""

Item = TypeVar("Item")


class Reason(StrEnum):
    """What sets a page's due time."""

    LASTMOD = "lastmod"
    FEED = "feed"
    UNLISTED = "unlisted"
    JOB = "job"
    RULE = "rule"
    RETRY = "retry"
    MAX_INTERVAL = "max_interval"
    SAMPLE = "sample"
    ESTIMATE = "estimate"
    HUB = "hub"


_URGENCY = {Reason.RULE: 4, Reason.LASTMOD: 3, Reason.FEED: 3, Reason.UNLISTED: 3, Reason.SAMPLE: 2, Reason.JOB: 1}


class Hint(NamedTuple):
    """What sitemaps and feeds have said of a URL."""

    sitemap: str | None = None
    """The key of the sitemap that lists it."""
    lastmod: int | None = None
    feed_date: int | None = None
    reason: str | None = None
    """The `Reason` of the latest date that moved."""
    seen_at: float = 0
    """When that date was read. A later check deals with it."""
    unlisted_at: float = 0
    """When it was found to have left its sitemap."""
    singled_out_at: float = 0
    """As `seen_at`, for a date that moved while most others stood still. That one is no stamp on every page."""
    missing_in: int = 0
    """The run in which it was first found missing while a sitemap listed it."""

    def news_since(self, checked_at: float) -> Reason | None:
        if self.unlisted_at > checked_at:
            return Reason.UNLISTED
        return Reason(self.reason) if self.reason and self.seen_at > checked_at else None

    def is_same_day(self, checked_at: float) -> bool:
        """Its date has no time and the check fell on that day in some zone, so it cannot tell of a second change."""
        return self.lastmod is not None and self.lastmod % DAY == 0 and -EAST <= checked_at - self.lastmod < DAY + WEST


class Evidence(NamedTuple):
    """All that bears on one page's due time."""

    url: str
    checks: Checks
    section_rate: float
    hint: Hint = Hint()
    trust: HostTrust = HostTrust()
    is_outdated: bool = False
    """The job would not make the same of it as what is stored."""

    @property
    def rate(self) -> float:
        return ChangeCounts(*self.checks.counts).rate(self.section_rate)

    @property
    def weight(self) -> float:
        """A hub that is out of date keeps its new pages from the crawl too."""
        return 1 + self.checks.new_links

    @property
    def is_dated(self) -> bool:
        """A sitemap dates it. A hub's list often grows while its date stays, so that date counts for nothing."""
        return self.hint.sitemap is not None and self.hint.lastmod is not None and self.checks.new_links < 0.5


class DueTime(NamedTuple):
    at: float
    reason: Reason
    is_spared: bool = False
    """It would be due sooner, but for a date that is trusted."""


def checks_after(checks: Checks | None, at: float, *, changed: bool, new_links: int = 0) -> Checks:
    """Takes in a check, which found links to `new_links` pages that the crawl did not know."""
    new_links = min(new_links, MAX_NEW_LINKS)
    if checks is None:
        return Checks(at)
    counts = page_counts_after(ChangeCounts(*checks.counts), max(at - checks.at, 0), changed or new_links > 0)
    return Checks(at, tuple(counts), round(0.75 * checks.new_links + 0.5 * new_links, 2))


class RevisitPolicy:
    """Applies a job's `recrawl.revisit` to what is known of a page."""

    def __init__(self, options: Revisit) -> None:
        self.options = options
        self._rules = [([re.compile(each) for each in rule.urls], rule.interval) for rule in options.rules]
        self.min_interval, self.max_interval = options.bounds

    def section_rate(self, host: ChangeCounts, section: ChangeCounts) -> float:
        return section.rate(host.rate(1 / max(min(PRIOR_INTERVAL, self.max_interval), 1)))

    def due(self, page: Evidence) -> DueTime:
        """A time of 0 is at once."""
        checks, hint = page.checks, page.hint
        ruled = self.rule_for(page.url)
        if ruled == 0:
            return DueTime(0, Reason.RULE)
        if page.is_outdated:
            return DueTime(0, Reason.JOB)
        news = hint.news_since(checks.at)
        if news and (news == Reason.UNLISTED or not page.trust.is_noisy or hint.singled_out_at > checks.at):
            return DueTime(0, news)
        if checks.failures:
            return DueTime(0, Reason.RETRY)
        if ruled is not None:
            if self.options.max_interval is not None and ruled > self.max_interval:
                return DueTime(checks.at + self.max_interval, Reason.MAX_INTERVAL)
            return DueTime(checks.at + ruled, Reason.RULE)
        if page.is_dated and page.trust.is_reliable:
            if hint.lastmod is not None and hint.is_same_day(checks.at):
                left = hint.lastmod + DAY - checks.at  # Of the day in UTC. After that, it goes on in the west.
                return DueTime(checks.at + self._bounded(left if left > 0 else left + WEST), Reason.LASTMOD)
            return DueTime(self._spread(page, self.max_interval), Reason.MAX_INTERVAL, is_spared=True)
        rate = page.rate
        # For a slow page the gain is rate * age² / 2. A quick one is due once it has changed with even odds.
        interval = min(math.sqrt(2 * WORTH_A_REQUEST / rate), math.log(2) / rate) / math.sqrt(page.weight)
        reason = Reason.HUB if checks.new_links >= 0.5 else Reason.ESTIMATE
        return DueTime(self._spread(page, interval), Reason.MAX_INTERVAL if interval >= self.max_interval else reason)

    def sitemap_due(self, page: Evidence) -> float:
        """For a sitemap of pages. Only a trusted date in an index spares it."""
        hint, at = page.hint, page.checks.at
        if not (page.is_dated and page.trust.is_reliable) or hint.news_since(at) or hint.is_same_day(at):
            return 0
        return min(self._spread(page, SITEMAP_INTERVAL), at + 7 * DAY)

    def rule_for(self, url: str) -> float | None:
        for patterns, interval in self._rules:
            if any(pattern.search(url) for pattern in patterns):
                return interval
        return None

    def _bounded(self, interval: float) -> float:
        return min(max(interval, self.min_interval), self.max_interval)

    def _spread(self, page: Evidence, interval: float) -> float:
        """A time near the interval's end that differs from page to page. Most so after a first crawl."""
        interval, checks = self._bounded(interval), page.checks
        width = 0.25 if any(checks.counts) else 0.75
        earliest, latest = self._bounded(interval * (1 - width)), self._bounded(interval * (1 + width))
        share = zlib.crc32(f"{checks.at} {page.url}".encode(errors="replace")) * 0.6180339887 % 1
        return checks.at + earliest + share * (latest - earliest)

    def priority(self, page: Evidence, reason: Reason, now: float, period: float) -> tuple[int, float]:
        """Rules and hints go first, then what is past `max_interval`, then what buys the most freshness."""
        age, failures = max(now - page.checks.at, 0), page.checks.failures
        if failures > 1:  # A page that keeps failing must not use up each run's budget.
            return 0, freshness_gain(page.rate, age, max(period, 1)) / failures
        if urgency := _URGENCY.get(reason, int(age >= self.max_interval)):
            return urgency, age
        return 0, page.weight * freshness_gain(page.rate, age, max(period, 1))


def most_urgent(
    due: Iterable[tuple[tuple[int, float], Item]], budget: int | None
) -> list[tuple[tuple[int, float], Item]]:
    """Takes pairs of a `priority` and a page, and keeps as many as the budget allows, the most urgent first."""
    if budget is None:
        return sorted(due, key=lambda pair: pair[0], reverse=True)
    return heapq.nlargest(budget, due, key=lambda pair: pair[0])
