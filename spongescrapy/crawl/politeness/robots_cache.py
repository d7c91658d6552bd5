"""What a worker knows of each origin: its robots.txt, and whether it is left for the next run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from spongescrapy.crawl.fetch import FetchedResponse
from spongescrapy.crawl.lru import LruCache
from spongescrapy.errors import PageError
from spongescrapy.frontier.contract import KeyValueStore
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
    """One origin's rules."""

    robots: Robots | None
    """None allows all."""
    expires: float
    sitemaps_offered: bool = False
    seed_folders: set[str] = field(default_factory=set)
    """Those that were tried for a sitemap."""


class RobotsCache:
    """Keeps the rules of the origins that a worker has met, and which origins are left for the next run."""

    def __init__(self, job: Job, store: KeyValueStore, clock: Callable[[], float]) -> None:
        """`clock` gives the time since the epoch."""
        self._job = job
        self._store = store
        self._clock = clock
        self._known: LruCache[str, RobotsEntry] = LruCache(2000)
        self.left: dict[str, PageError] = {}
        """Origins whose URLs fail with no request. A resume tries them again, unless they named a time."""

    def get(self, origin: str) -> RobotsEntry | None:
        """None if its robots.txt has yet to be fetched."""
        known = self._known.get(origin)
        if known is None and (note := self._store.notes(NAMESPACE, [origin]).get(origin)):
            known = self._remember(origin, note)
        return known if known and known.expires > self._clock() else None

    def learn(self, origin: str, rules: str) -> dict[str, dict[str, Any]]:
        """Gives the notes that share it with other workers."""
        note = {"text": rules, "expires": self._clock() + ROBOTS_LIFE}
        self._remember(origin, note)
        return {NAMESPACE: {origin: note}}

    def leave_for(self, origin: str, error: PageError, seconds: float) -> dict[str, dict[str, Any]]:
        """Gives the notes that keep other workers, and a resume, off the origin for that long."""
        self.left[origin] = error
        note = {"text": "", "expires": self._clock() + seconds, "left": [error.kind, error.detail]}
        return {NAMESPACE: {origin: note}}

    def _remember(self, origin: str, note: dict[str, Any]) -> RobotsEntry:
        if "left" in note and note["expires"] > self._clock():
            self.left[origin] = PageError(*note["left"])
        agent = self._job.http_for(host_of(origin + "/")).user_agent
        known = RobotsEntry(Robots(note["text"], agent) if note["text"] else None, note["expires"])
        self._known.put(origin, known)
        return known
