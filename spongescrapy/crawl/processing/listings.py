"""Keeps the links of a listing or sitemap that was not read soundly, so that what it led to is no orphan."""

import logging

from spongescrapy.crawl.processing.parser import ParsedPage
from spongescrapy.crawl.processing.words import MAX_WALL_BYTES, is_plain, lost_title, sampled_words, title_of, words_of
from spongescrapy.frontier.history import KeptLinks, Version
from spongescrapy.web.urls import host_of

logger = logging.getLogger(__name__)

KEPT_RUNS = 10
"""For how many runs such links are followed, unless the listing comes back."""


def warn_of_a_short_sitemap(page: ParsedPage) -> None:
    if page.sitemap is None or page.is_whole:
        return
    url, new = page.fetch.task.url, page.version
    if count := len(new.links) + len(new.sitemaps):
        logger.warning("The sitemap %s is cut short or malformed. URLs that could be read: %d.", url, count)
    elif new.kept:
        logger.warning("The sitemap %s is empty. For now, what it listed before is still followed.", url)


def kept_links(page: ParsedPage, run: int) -> KeptLinks | None:
    previous, new = page.fetch.previous, page.version
    if previous is None or page.fetch.task.url.startswith("file:") or (new.is_listing and page.is_whole):
        return None
    old = previous.version
    kept = old.kept if old.kept and old.kept["until"] >= run else None
    if new.digest == old.digest:
        return kept
    if kept and _is_back(kept, new):
        kept = None
    links = _missing([] if old.nofollow else old.links, [] if new.nofollow else new.links)
    sitemaps = _missing(old.sitemaps, new.sitemaps)
    if not (links or sitemaps) or previous.version.status >= 300 or not _is_unsound(page, old, len(links)):
        return kept
    if kept is None:
        return {"links": links, "sitemaps": sitemaps, "title": title_of(old), "until": run + KEPT_RUNS - 1}
    return kept | {
        "links": _missing(kept["links"], links) + links,
        "sitemaps": _missing(kept["sitemaps"], sitemaps) + sitemaps,
    }


def _missing(old: list[str], new: list[str]) -> list[str]:
    present = set(new)
    return [url for url in old if url not in present]


def _is_back(kept: KeptLinks, new: Version) -> bool:
    if new.is_listing or new.nofollow:
        return False
    if not set(kept["links"]).isdisjoint(new.links):
        return True
    return bool(new.links and kept["title"]) and not lost_title(kept["title"], new.title)


def _is_unsound(page: ParsedPage, old: Version, lost: int) -> bool:
    new = page.version
    if new.is_listing or old.is_listing or page.is_blank or new.media_type != old.media_type:
        return True
    host = page.fetch.task.host
    if len(old.links) > lost and sum(host_of(url) == host for url in _missing(new.links, old.links)) >= lost:
        return False  # A front page, whose title may change with its stories.
    if lost_title(title_of(old), new.title):
        return True
    if lost < len(old.links) or len(page.text) > MAX_WALL_BYTES:
        return False
    # It has the same title or none, as a whole site may. It is another page if all it says is new.
    before = set(filter(is_plain, sampled_words(old)))
    after = set(filter(is_plain, words_of(page.text.decode(errors="ignore"))))
    return len(after) >= (3 if new.title else 1) and 4 * len(before & after) <= min(len(before), len(after))
