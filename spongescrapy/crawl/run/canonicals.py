"""Decides which pages leave their records to the page that they name as canonical."""

import re
from collections import defaultdict
from collections.abc import Callable
from urllib.parse import urlsplit

from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.frontier.history import PageHistory, Version
from spongescrapy.frontier.model import Flag, Verdict, Visit
from spongescrapy.web.identity import UrlKeys

MAX_STEPS = 8
"""Of redirects and canonical links in a row."""
MAX_UNLIKE = 4
"""More pages than this that differ from each other cannot all be copies of one."""

_HOME = re.compile(r"\w+://[^/]+/(?:[a-z]{2}(?:[-_][a-z]{2})?/)?(?:(?:index|default|home)(?:\.\w+|/)?)?", re.IGNORECASE)
_PAGE_NUMBER = re.compile(r"[/?&;_-](?:page|paged|pg|start|offset)[=/_-]?(\d+)", re.IGNORECASE)


def _text(version: Version) -> int:
    return hash((version.sample, version.text_size))


class CanonicalResolver:
    """Believes a canonical link only where the content stays in the output."""

    def __init__(self, run: RunContext, keys: UrlKeys, is_going: Callable[[PageHistory, Visit | None], bool]) -> None:
        self._run = run
        self._keys = keys
        self._is_going = is_going
        self._texts: defaultdict[str, set[int]] = defaultdict(set)
        """A canonical URL to the different texts of the pages that name it."""

    async def prepare(self) -> None:
        if not self._run.job.identity.canonical:
            return
        async for rows in in_steps(self._run.frontier.history()):
            for version in (self._latest(PageHistory.from_row(row)) for row in rows if row.live):
                if version.canonical and len(texts := self._texts[version.canonical]) <= MAX_UNLIKE:
                    texts.add(_text(version))

    def _latest(self, page: PageHistory) -> Version:
        return page.held if page.held is not None and page.held_in == self._run.number else page.version

    def is_duplicate(self, page: PageHistory) -> bool:
        """Of a page with the version that it is to keep."""
        version = page.version
        if not self._run.job.identity.canonical or not version.canonical:
            return False
        target = self._live_page(version.canonical)
        if target is None or self._leads_back(page.key, target):
            return False
        original = self._latest(target)
        if not original.records or (target.version.content_digest and not target.version.records):
            return False
        if _text(version) == _text(original) and (version.text_size or version.title == original.title):
            return True
        if _PAGE_NUMBER.findall(page.url) not in ([], _PAGE_NUMBER.findall(target.url)):
            return False  # The later pages of a listing often name its first.
        # A common slip in a template: every page names the home page, or its section's.
        own_path, path = urlsplit(page.url).path, urlsplit(target.url).path
        is_home = path == "/" or _HOME.fullmatch(target.url) or (target.flags & Flag.SEED and path != own_path)
        return not is_home and len(self._texts[version.canonical]) <= MAX_UNLIKE

    def _live_page(self, url: str) -> PageHistory | None:
        """The page at the end of the URL's redirects, if the writers keep it."""
        frontier = self._run.frontier
        for _ in range(MAX_STEPS):
            key = self._keys.key(url)
            visit = frontier.lookup([key]).get(key)
            if visit is not None and visit.verdict == Verdict.REDIRECTED and visit.target:
                url = visit.target
                continue
            row = frontier.recall([key]).get(key)
            if row is None or not row.live:
                return None
            page = PageHistory.from_row(row)
            return None if row.run < self._run.number and self._is_going(page, visit) else page
        return None

    def _leads_back(self, key: str, target: PageHistory | None) -> bool:
        for _ in range(MAX_STEPS):
            if target is None or target.key == key:
                return target is not None
            canonical = self._latest(target).canonical or target.version.canonical
            target = self._live_page(canonical) if canonical else None
        return True
