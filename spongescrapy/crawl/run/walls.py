"""Knows a wall by pages that were unlike and have become alike."""

from collections import Counter, deque
from collections.abc import Set
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.words import MAX_PAIRS, is_plain, title_of, words_of
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.unsettled import unvisited
from spongescrapy.frontier.history import Comparison, PageHistory
from spongescrapy.web.urls import host_of

MIN_PAGES = 3
"""Two pages that turn alike may be an article and its print view."""
MAX_VOTERS = 60
MAX_OWN_PAIRS = 8
"""What a wall inside the site's own frame may say on one page alone. Each word makes two pairs."""
MAX_CLUSTERS = 100
MAX_KNOWN = 20
"""Walls that are remembered for one host."""
_KNOWN = "walls"
"""Lasting notes: a host to the word pairs of its latest walls. Once a wall is known, it is known on a single page."""


def _is_alike(page: Comparison, own: Set[int], other: Set[int]) -> bool:
    """They differ by far less than the page has lost. So pages are not alike for their menus alone."""
    size = max(len(own), len(other))
    differing = size - len(own & other)
    return 2 * differing <= size * page["loss"] or (differing <= 4 and 2 * differing <= size and page["loss"] >= 0.1)


class _Voter(NamedTuple):
    """A page that helps to decide whether its cluster is a wall."""

    words: Comparison
    title: list[str]
    """The words of its old title."""

    def lost_its_own(self, own: set[str]) -> bool:
        lost, kept = own.intersection(self.words["lost"]), own.intersection(self.words["kept"])
        if not kept:
            return bool(lost) or self.words["loss"] >= 0.5
        return sum(map(is_plain, lost)) > max(len(kept.difference(self.title)), 2)  # A paywall keeps the title.


@dataclass(slots=True, eq=False)
class _Cluster:
    """Pages of one host whose new versions are alike."""

    pairs: frozenset[int]
    voters: dict[str, _Voter] = field(default_factory=dict)
    """By the digest of the old version, since copies of one page never were unlike."""

    def is_wall(self) -> bool:
        """Whether most of the pages have lost their own words and got no others. A redesign takes shared words."""
        pages = [voter.words for voter in self.voters.values()]
        if fmean(page["loss"] for page in pages) < 0.5 and _own_pairs(pages) > MAX_OWN_PAIRS:
            return False
        seen = Counter(word for page in pages for word in (*page["lost"], *page["kept"]))
        own = {word for word, count in seen.items() if count <= max(1, len(pages) // 10)}
        return 2 * sum(voter.lost_its_own(own) for voter in self.voters.values()) > len(pages)


def _own_pairs(pages: list[Comparison]) -> float:
    """Estimates, from the range of hashes that all have stored, how many pairs a page shares with no other."""
    bound = min((page["pairs"][-1] for page in pages if len(page["pairs"]) == MAX_PAIRS), default=2**32)
    seen = Counter(pair for page in pages for pair in page["pairs"] if pair <= bound)
    return sum(count == 1 for count in seen.values()) / len(pages) * 2**32 / bound


def _comparison(page: PageHistory, run: int) -> Comparison | None:
    return page.suspicion.get("words") if page.suspicion and page.held_in == run else None


class WallDetector:
    """Clusters a run's quarantined pages, and remembers the walls among them."""

    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._known: LruCache[str, list[frozenset[int]]] = LruCache(1000)

    def is_wall(self, page: PageHistory) -> bool:
        """Whether the version that this run holds back is a wall that `detect` has found, now or in an earlier run."""
        if (comparison := _comparison(page, self._run.number)) is None:
            return False
        own = set(comparison["pairs"])
        return any(_is_alike(comparison, own, wall) for wall in self._walls_of(host_of(page.url)))

    def _walls_of(self, host: str) -> list[frozenset[int]]:
        if (walls := self._known.get(host)) is None:
            walls = [frozenset(pairs) for pairs in self._run.frontier.notes(_KNOWN, [host]).get(host, ())]
            self._known.put(host, walls)
        return walls

    async def detect(self) -> None:
        """Commits what it finds, so that the pages that are left after a kill are judged as all were."""
        recent: LruCache[str, deque[_Cluster]] = LruCache(500)
        found: list[tuple[str, _Cluster]] = []
        async for page, _ in unvisited(self._run):
            if (comparison := _comparison(page, self._run.number)) is None or self.is_wall(page):
                continue
            if (clusters := recent.get(host := host_of(page.url))) is None:
                recent.put(host, clusters := deque(maxlen=MAX_CLUSTERS))
            cluster = _join(clusters, comparison)
            if len(cluster.voters) < MAX_VOTERS and page.version.content_digest not in cluster.voters:
                cluster.voters[page.version.content_digest] = _Voter(comparison, words_of(title_of(page.version)))
                if len(cluster.voters) == MIN_PAGES:
                    found.append((host, cluster))
        walls: dict[str, list[frozenset[int]]] = {}
        for host, cluster in found:
            if cluster.is_wall():
                walls.setdefault(host, list(self._walls_of(host))).append(cluster.pairs)
        for host, known in walls.items():
            self._known.put(host, known[-MAX_KNOWN:])
            self._run.buffer.note({_KNOWN: {host: [sorted(pairs) for pairs in known[-MAX_KNOWN:]]}})
        self._run.buffer.commit()


def _join(clusters: deque[_Cluster], page: Comparison) -> _Cluster:
    """The page's cluster, which moves to the front. Those that nothing joins fall off the back."""
    own = frozenset(page["pairs"])
    cluster = next((each for each in clusters if _is_alike(page, own, each.pairs)), None)
    if cluster is not None:
        clusters.remove(cluster)
    clusters.appendleft(cluster := cluster or _Cluster(own))
    return cluster
