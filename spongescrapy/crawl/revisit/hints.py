"""Takes the dates of sitemaps and feeds into the store, and makes due the pages of which they have news."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from spongescrapy.crawl.fetch import REDIRECTS
from spongescrapy.crawl.processing.parser import ParsedPage
from spongescrapy.crawl.revisit.evidence import HINTS, checks_of, read_hints
from spongescrapy.crawl.revisit.policy import DAY, WEST, Hint, Reason
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.errors import PageError
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import SITEMAP_KEY, Batch, DueGroup
from spongescrapy.web import sitemaps
from spongescrapy.web.identity import UrlKeys

KEYS_AT_ONCE = 2000
MAX_REDIRECTS = 5
FEW_OF_A_SITEMAP, FEW_OF_A_FEED = 0.1, 0.5
"""The share of its dates that may move at once and still single pages out."""

Revision = Callable[[str, Hint], Hint]
"""Gives a key's new hint."""


class HintReader:
    """Commits a listing's hints ahead of the listing itself. Reading it again after a kill changes nothing."""

    def __init__(self, run: RunContext, keys: UrlKeys, clock: Callable[[], float]) -> None:
        self._run = run
        self._frontier = run.frontier
        self._keys = keys
        self._clock = clock

    def read(self, page: ParsedPage) -> None:
        """For a body that was parsed, and not known from the history."""
        task, body = page.fetch.task, page.response.body
        if page.sitemap is not None and not page.sitemap.is_feed:
            self._read_sitemap(page, page.sitemap)
        elif page.sitemap is not None:
            self._read_feed(page, page.sitemap)
        elif "xml" in page.version.media_type and sitemaps.is_feed(body):
            with suppress(PageError):
                self._read_feed(page, sitemaps.parse_sitemap(body, task.url))

    def _read_sitemap(self, page: ParsedPage, sitemap: sitemaps.Sitemap) -> None:
        own, previous = page.fetch.task.key, page.fetch.previous
        dates = self._dates(sitemap.pages, sitemap) | self._dates(sitemap.sitemaps, sitemap, SITEMAP_KEY)
        are_few = self._count(dates, lambda key, old: _is_later(dates[key], old.lastmod)) <= FEW_OF_A_SITEMAP * len(
            dates
        )
        self._revise(dates, lambda key, old: self._listed(old, own, dates[key], are_few=are_few))
        if previous is None or not previous.version.is_listing or not sitemap.whole:
            return
        old, kept = previous.version, previous.version.kept
        missing = set(old.links).union(kept["links"] if kept else ()).difference(sitemap.pages)
        self._unlist(own, [url for url in missing if self._keys.key(url) not in dates])
        for url in set(old.sitemaps).union(kept["sitemaps"] if kept else ()).difference(sitemap.sitemaps):
            if (child := SITEMAP_KEY + self._keys.key(url)) not in dates:
                self._forget_sitemap(child)

    def _forget_sitemap(self, key: str) -> None:
        """Its pages are listed no more. If an index names it again, it is read afresh."""
        batch = Batch(due={key: None}, notes={HINTS: {key: None}})
        if row := self._frontier.recall([key]).get(key):
            page = PageHistory.from_row(row)
            self._unlist(key, page.version.links)
            page.checks = None
            batch.history.append(page.to_row())
        self._frontier.commit(self._run.token, batch)

    def forget_dates(self, sitemap: PageHistory) -> None:
        """Its pages stay listed, and go by their estimates. If it comes back, it is read afresh."""
        keys, kept = self._keys, sitemap.version.kept
        self._revise(
            map(keys.key, [*sitemap.version.links, *(kept["links"] if kept else ())]),
            lambda key, old: old._replace(lastmod=None) if old.sitemap == sitemap.key else old,
        )
        self._frontier.commit(self._run.token, Batch(history=[replace(sitemap, checks=None).to_row()]))

    def _dates(self, urls: list[str], sitemap: sitemaps.Sitemap, prefix: str = "") -> dict[str, int | None]:
        """The latest, where a page is listed in several spellings."""
        dates: dict[str, int | None] = {}
        for url in urls:
            key, date = prefix + self._keys.key(url), sitemap.lastmod.get(url)
            if (known := dates.get(key)) is None or (date is not None and date > known):
                dates[key] = date
        return dates

    def _count(self, keys: Iterable[str], holds: Callable[[str, Hint], bool]) -> int:
        """Among the keys that have a hint."""
        keys = list(keys)
        steps = (read_hints(self._frontier, keys[at : at + KEYS_AT_ONCE]) for at in range(0, len(keys), KEYS_AT_ONCE))
        return sum(holds(key, hint) for hints in steps for key, hint in hints.items())

    def _listed(self, old: Hint, sitemap: str, date: int | None, *, are_few: bool) -> Hint:
        if old.unlisted_at:  # It has only moved from one sitemap to another.
            old = old._replace(unlisted_at=0)
        is_later = _is_later(date, old.lastmod)
        if old.sitemap not in (None, sitemap) and not is_later and date != old.lastmod:
            return old  # Another sitemap knows of a later change.
        if date is not None and is_later:
            seen_at = self._seen_at(date, is_first=old.lastmod is None)
            old = _with_news(old, Reason.LASTMOD, seen_at, are_few=are_few)
        return old._replace(sitemap=sitemap, lastmod=date)

    def _seen_at(self, date: int, *, is_first: bool) -> float:
        """A date that is seen for the first time is news only for a copy that is older than it."""
        now = self._clock()
        return min(date + (0 if date % DAY else DAY + WEST), now) if is_first else now

    def _unlist(self, sitemap: str, urls: Iterable[str]) -> None:
        now = self._clock()

        def unlisted(key: str, old: Hint) -> Hint:
            if old.sitemap not in (None, sitemap):
                return old
            return old._replace(sitemap=None, unlisted_at=now)

        self._revise(map(self._keys.key, urls), unlisted)

    def _read_feed(self, page: ParsedPage, feed: sitemaps.Sitemap) -> None:
        """A feed has only the latest entries, so it vouches for no page, and leaving it means nothing."""
        dates, previous = self._dates(feed.pages, feed), page.fetch.previous
        last_read = previous.checks.at if previous is not None and previous.checks is not None else 0
        moved = self._count(dates, lambda key, old: old.feed_date is not None and _is_later(dates[key], old.feed_date))
        are_few = moved <= max(FEW_OF_A_FEED * len(dates), 1)

        def entered(key: str, old: Hint) -> Hint:
            if (date := dates[key]) is None or not _is_later(date, old.feed_date):
                return old
            # An entry may be published long after its date, so a new one is news for a page that is not new itself.
            is_first = old.feed_date is None and not (last_read and self._was_known(key, last_read))
            seen_at = self._seen_at(date, is_first=is_first)
            return _with_news(old, Reason.FEED, seen_at, are_few=are_few)._replace(feed_date=date)

        self._revise(dates, entered)

    def _was_known(self, key: str, at: float) -> bool:
        """Whether the page was checked before `at`, or more than once."""
        row = self._frontier.recall([key]).get(key)
        return row is not None and ((checks := checks_of(PageHistory.from_row(row))).at < at or any(checks.counts))

    def _revise(self, keys: Iterable[str], revision: Revision, hops: int = 0) -> None:
        keys = list(keys)
        for start in range(0, len(keys), KEYS_AT_ONCE):
            some = keys[start : start + KEYS_AT_ONCE]
            before = dict.fromkeys(some, Hint()) | read_hints(self._frontier, some)
            revised = {key: new for key, old in before.items() if (new := revision(key, old)) != old}
            if not revised:
                continue
            batch = Batch(notes={HINTS: {key: tuple(hint) for key, hint in revised.items()}})
            entries = self._frontier.due_entries(list(revised))
            for key, row in self._frontier.recall(list(entries)).items():
                page, hint = PageHistory.from_row(row), revised[key]
                has_news = hint.news_since(checks_of(page).at) is not None
                if has_news or (before[key].lastmod is not None and hint.lastmod is None):
                    batch.due[key] = entries[key]._replace(at=0)
                is_redirect = entries[key].group == DueGroup.LEADS and page.version.status in REDIRECTS
                if has_news and is_redirect and hops < MAX_REDIRECTS:
                    self._revise(map(self._keys.key, page.version.links), partial(_passed_on, hint), hops + 1)
            self._frontier.commit(self._run.token, batch)


def _is_later(date: int | None, known: int | None) -> bool:
    return date is not None and (known is None or date > known)


def _with_news(old: Hint, reason: Reason, seen_at: float, *, are_few: bool) -> Hint:
    singled_out_at = max(seen_at if are_few else 0, old.singled_out_at)
    return old._replace(reason=reason, seen_at=max(seen_at, old.seen_at), singled_out_at=singled_out_at, missing_in=0)


def _passed_on(news: Hint, key: str, old: Hint) -> Hint:
    """News of a URL that redirects is news of its target."""
    if news.unlisted_at and old.sitemap is None:
        old = old._replace(unlisted_at=news.unlisted_at)
    old = old._replace(singled_out_at=max(news.singled_out_at, old.singled_out_at))
    return old._replace(reason=news.reason, seen_at=news.seen_at) if news.seen_at > old.seen_at else old
