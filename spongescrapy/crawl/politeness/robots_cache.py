"""What a worker knows of each origin: its robots.txt, and whether it is left for the next run."""

import time
from dataclasses import dataclass
from typing import Any

from spongescrapy.crawl.fetch import FetchedResponse
from spongescrapy.crawl.lru import LruCache
from spongescrapy.errors import PageError
from spongescrapy.frontier.contract import Frontier
from spongescrapy.job.schema import Job
from spongescrapy.web.robots import Robots, robots_text
from spongescrapy.web.urls import WEB_SCHEMES, host_of

NAMESPACE = "run:origins"
ROBOTS_LIFE = 24 * 3600.0
"""RFC 9309, section 2.4."""
MAX_ROBOTS_REDIRECTS = 5
"""RFC 9309, section 2.3.1.2."""


def robots_redirect(response: FetchedResponse | None, url: str, redirects: int) -> str | None:
    """Where to ask next for a robots.txt, after that many redirects."""
    target = response.location(url) if response is not None else None
    return target if target and target.startswith(WEB_SCHEMES) and redirects < MAX_ROBOTS_REDIRECTS else None


def robots_rules(response: FetchedResponse | None) -> str | None:
    """The text of the rules. By RFC 9309, section 2.3.1, a 4xx allows all, and None, for 5xx or silence, nothing."""
    if response is None or response.status >= 500 or response.status == 429:
        return None
    return robots_text(response.body) if 200 <= response.status < 300 else ""


@dataclass(slots=True)
class RobotsEntry:
    robots: Robots | None
    """None allows all."""
    expires: float
    sitemaps_offered: bool = False


class RobotsCache:
    def __init__(self, job: Job, frontier: Frontier) -> None:
        self._job = job
        self._frontier = frontier
        self._known: LruCache[str, RobotsEntry] = LruCache(2000)
        self.left: dict[str, PageError] = {}
        """Origins whose URLs fail with no request. A resume tries them again, unless they named a time."""

    def get(self, origin: str) -> RobotsEntry | None:
        """None if its robots.txt has yet to be fetched."""
        known = self._known.get(origin)
        if known is None and (note := self._frontier.notes(NAMESPACE, [origin]).get(origin)):
            known = self._remember(origin, note)
        return known if known and known.expires > time.time() else None

    def learn(self, origin: str, rules: str) -> dict[str, dict[str, Any]]:
        """Gives the notes that share it with other workers."""
        note = {"text": rules, "expires": time.time() + ROBOTS_LIFE}
        self._remember(origin, note)
        return {NAMESPACE: {origin: note}}

    def leave_until(self, origin: str, error: PageError, until: float) -> dict[str, dict[str, Any]]:
        self.left[origin] = error
        return {NAMESPACE: {origin: {"text": "", "expires": until, "left": [error.kind, error.detail]}}}

    def _remember(self, origin: str, note: dict[str, Any]) -> RobotsEntry:
        if "left" in note and note["expires"] > time.time():
            self.left[origin] = PageError(*note["left"])
        agent = self._job.http_for(host_of(origin + "/")).user_agent
        known = RobotsEntry(Robots(note["text"], agent) if note["text"] else None, note["expires"])
        self._known.put(origin, known)
        return known
