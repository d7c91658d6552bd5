"""Reads from the store what bears on due times, and keeps what checks teach of hosts and sections."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from spongescrapy.crawl.revisit.policy import DueTime, Evidence, Hint, RevisitPolicy
from spongescrapy.crawl.revisit.rates import SECTION_MEMORY, ChangeCounts, sections_of
from spongescrapy.crawl.revisit.trust import HostTrust
from spongescrapy.frontier.contract import KeyValueStore
from spongescrapy.frontier.history import Checks, PageHistory
from spongescrapy.frontier.model import DueEntry, DueGroup, Notes

MAX_TIME = 1e15
"""Later than any due time."""
INDEX = "revisit index"
"""Lasting notes: `state`, an `IndexState`. Without it, the next run builds the index afresh."""
HINTS = "revisit hints"
"""Lasting notes: a URL's key to its `Hint`."""
TRUST = "revisit trust"
"""Lasting notes: a host to its `HostTrust`."""
SECTIONS = "revisit sections"
"""Lasting notes: a host, or a section of one, to its `ChangeCounts`."""
DISTRUSTED = "revisit distrusted"
"""Lasting notes: the hosts that have lost trust, while the index still spares their pages."""


def checks_of(page: PageHistory) -> Checks:
    """A page that was crawled without `recrawl.revisit` has only the time of its last fetch."""
    fetched_at = page.version.fetched_at
    return page.checks or Checks(datetime.fromisoformat(fetched_at).timestamp() if fetched_at else 0)


def entry_for(page: PageHistory, due: DueTime) -> DueEntry:
    group = DueGroup.SPARED if due.is_spared else DueGroup.PAGES
    return DueEntry(group if page.live else DueGroup.LEADS, due.at)


def read_hints(store: KeyValueStore, keys: Sequence[str]) -> dict[str, Hint]:
    return {key: Hint(*fields) for key, fields in store.notes(HINTS, keys).items()}


class EvidenceReader:
    """Holds the notes on some pages, their hosts and their sections, from one reading of the store.

    Two workers may overwrite each other's latest `notes`, which costs an estimate a few of its observations.
    """

    def __init__(
        self,
        store: KeyValueStore,
        policy: RevisitPolicy,
        pages: Iterable[PageHistory],
        is_outdated: Callable[[PageHistory], bool] = lambda page: False,
    ) -> None:
        self._policy = policy
        self._is_outdated = is_outdated
        sections = {page.key: sections_of(page.url) for page in pages}
        hosts = list({host for host, _ in sections.values()})
        names = hosts + list({section for _, section in sections.values()})
        self._hints = read_hints(store, list(sections))
        self._trust = {host: HostTrust(*fields) for host, fields in store.notes(TRUST, hosts).items()}
        self._counts = {name: ChangeCounts(*fields) for name, fields in store.notes(SECTIONS, names).items()}
        self.notes: Notes = {}
        """What was learnt, for the next commit."""

    def evidence(self, page: PageHistory) -> Evidence:
        host, section = sections_of(page.url)
        rate = self._policy.section_rate(*(self._counts.get(name, ChangeCounts()) for name in (host, section)))
        hint, trust = self._hints.get(page.key, Hint()), self._trust.get(host, HostTrust())
        return Evidence(page.url, checks_of(page), rate, hint, trust, self._is_outdated(page))

    def learn_rate(self, url: str, seconds: float, *, changed: bool) -> None:
        for name in sections_of(url):
            counts = self._counts[name] = self._counts.get(name, ChangeCounts()).after(seconds, changed, SECTION_MEMORY)
            self.notes.setdefault(SECTIONS, {})[name] = tuple(counts)

    def learn_trust(self, url: str, *, announced: bool, changed: bool) -> None:
        host = sections_of(url)[0]
        before = self._trust.get(host, HostTrust())
        trust = self._trust[host] = before.after(announced=announced, changed=changed)
        self.notes.setdefault(TRUST, {})[host] = tuple(trust)
        if before.is_reliable and not trust.is_reliable:
            self.notes.setdefault(DISTRUSTED, {})[host] = True
