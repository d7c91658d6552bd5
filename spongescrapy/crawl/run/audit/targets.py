"""What became of each target in a run: where it leads, and whether it is dead or only could not be tested."""

import os
from typing import NamedTuple

from spongescrapy.crawl.fetch import is_sitemap
from spongescrapy.crawl.processing.redirects import MAX_HOPS
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.frontier.history import PageHistory, Version
from spongescrapy.frontier.model import SPELLING_KEY, Kind, Verdict, Visit
from spongescrapy.records import BROKEN_LINK, UNVERIFIED_LINK
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.local_copy import INDEX_PAGES, path_on_disk
from spongescrapy.web.urls import origin_of

_NO_DNS, _NO_CONNECTION, _LEFT = -1, -2, -8
"""Heritrix's codes. The last is that of a URL which was never requested, because its host was given up."""
_ABOUT_THE_SERVER = frozenset({502, 503, 504, *range(520, 531)})
"""Statuses of gateways, of overload and of walls against robots."""
_NO_PROOF = (
    *("proxy", "the login at", "network is unreachable"),  # The fault may be on this side.
    *(
        "local issuer",
        "legacy renegotiation",
        "key too small",
    ),  # Browsers fetch a missing certificate, and are lenient.
)


class LinkFault(NamedTuple):
    """Why a link is reported."""

    type: str
    error: str
    status: int | None = None


class Redirect(NamedTuple):
    status: int
    url: str
    """Where it leads."""


class Target(NamedTuple):
    """Where a link leads."""

    key: str
    end: str
    """The key of the document that a visitor gets."""
    redirects: list[Redirect]
    fault: LinkFault | None


class Targets:
    """Answers for any URL once `gather` has read the run's visits."""

    def __init__(self, run: RunContext) -> None:
        assert run.job.check_links is not None
        self._run = run
        self._clean_urls = run.job.check_links.clean_urls
        self._keys = UrlKeys(run.job.identity)
        self._faults: dict[str, LinkFault] = {}
        self._redirects: dict[str, Redirect] = {}
        self._spellings: set[str] = set()
        self._known: dict[str, Target] = {}
        self.unread: list[Visit] = []
        """The site's own pages and sitemaps that may well exist, and whose links are not known."""
        self.dead_sitemaps: list[Visit] = []

    async def gather(self) -> None:
        failed: list[Visit] = []
        answered: set[str] = set()
        async for visits in in_steps(self._run.frontier.visits()):
            for visit in visits:
                task = visit.task
                if task.key.startswith(SPELLING_KEY):
                    self._spellings.add(task.key)
                if visit.status >= 100:
                    answered.add(origin_of(task.url))
                if visit.verdict == Verdict.REDIRECTED and visit.target is not None:
                    self._redirects[task.key] = Redirect(visit.status, visit.target)
                elif visit.verdict in (Verdict.FAILED, Verdict.TOO_LARGE):
                    failed.append(visit)
                elif visit.verdict in (Verdict.ROBOTS, Verdict.TRAP):
                    self._faults[task.key] = LinkFault(UNVERIFIED_LINK, visit.detail)
                    self.unread += [visit] if task.kind == Kind.PAGE and "cannot be read" in visit.detail else []
                elif visit.verdict == Verdict.OUT_OF_SCOPE and _is_file(task.url) and _is_file(task.via):
                    self._faults[task.key] = LinkFault(UNVERIFIED_LINK, "it is a file outside the audited folder")
        left = {origin_of(visit.task.url) for visit in failed if visit.status == _LEFT}
        for visit in failed:
            origin = origin_of(visit.task.url)
            fault = _fault_of(visit, has_answered=origin in answered, was_left=origin in left)
            if fault is not None:
                self._faults[visit.task.key] = fault
            if self._is_unread(visit, fault):
                self.unread.append(visit)
            elif visit.task.kind == Kind.SITEMAP:
                self.dead_sitemaps.append(visit)

    def _is_unread(self, visit: Visit, fault: LinkFault | None) -> bool:
        task = visit.task
        if task.kind not in (Kind.PAGE, Kind.SITEMAP):
            return False
        if visit.verdict == Verdict.TOO_LARGE:  # Most are downloads, which hold no links.
            name = task.url.partition("?")[0].rpartition("/")[2].lower()
            return is_sitemap(task) or "." not in name or name.endswith((".html", ".htm", ".xhtml"))
        if fault is None:  # When only an extractor failed, its links are on record.
            return self.version(task.key) is None
        is_refusal = 300 <= visit.status < 500 and visit.status not in (408, 429)
        return fault.type == UNVERIFIED_LINK and not is_refusal

    def version(self, key: str) -> Version | None:
        """As this run read it."""
        row = self._run.frontier.recall([key]).get(key)
        if row is None:
            return None
        page, number = PageHistory.from_row(row), self._run.number
        return page.held if page.held and page.held_in == number else page.version if page.run == number else None

    def of(self, url: str) -> Target:
        if (target := self._known.get(url)) is None:
            target = self._known[url] = self._follow(url)
        return target

    def _key(self, url: str) -> str:
        if self._spellings and (key := SPELLING_KEY + self._keys.own_origin_key(url)) in self._spellings:
            return key
        return self._keys.key(url)

    def _follow(self, url: str) -> Target:
        key = end = self._key(url)
        redirects: list[Redirect] = []
        while redirect := self._redirects.get(end):
            if redirect in redirects or len(redirects) > 4 * MAX_HOPS:
                return Target(key, end, redirects, LinkFault(BROKEN_LINK, "its redirects go round in a loop"))
            redirects.append(redirect)
            end = self._key(redirect.url)
        if _is_file(url):  # Its redirects only lead to the one name of a file.
            return self._on_disk(url, key, redirects[-1].url if redirects else url)
        return Target(key, end, redirects, self._faults.get(end))

    def _on_disk(self, url: str, key: str, end_url: str) -> Target:
        """Answers as a server of static files would."""
        end, path = self._key(end_url), path_on_disk(end_url)
        fault = self._faults.get(end)
        is_missing = fault is not None and fault.status == 404
        is_folder = fault is None and end_url.endswith("/")
        if is_folder and (listing := self.version(end)) is not None:
            if index := next((end_url + name for name in INDEX_PAGES if end_url + name in listing.links), None):
                return self.of(index)._replace(key=key)
            is_missing, fault = True, LinkFault(BROKEN_LINK, "the folder has no index.html", 404)
        elif is_missing:
            fault = LinkFault(BROKEN_LINK, "there is no such file", 404)
        elif fault is not None and fault.status == 403:
            fault = fault._replace(error="it cannot be read, or is a symbolic link that leaves the folder")
        elif fault is None and url.endswith("/") and not is_folder:
            fault = LinkFault(BROKEN_LINK, "it is a file, and the link ends in a slash", 404)
        if is_missing and not url.endswith("/") and os.path.isfile(f"{path.removesuffix('/')}.html"):
            if self._clean_urls:
                return self.of(f"{end_url.removesuffix('/')}.html")._replace(key=key)
            fault = LinkFault(
                BROKEN_LINK, "it needs a server that adds .html: if yours does, set check_links.clean_urls", 404
            )
        return Target(key, end, [], fault)


def _is_file(url: str | None) -> bool:
    return url is not None and url.startswith("file:")


def _fault_of(visit: Visit, *, has_answered: bool, was_left: bool) -> LinkFault | None:
    """A link is broken by an answer about its own URL, or by a host that could not be reached in the whole run."""
    status, is_blocked = visit.status if visit.status >= 100 else None, "http.blocked" in visit.detail
    if visit.verdict == Verdict.TOO_LARGE or (status and status < 300 and not is_blocked):
        return None  # It answered, and only reading it failed.
    if status is None:
        is_unreachable = visit.unreachable and visit.status in (_NO_DNS, _NO_CONNECTION, _LEFT)
        is_dead = is_unreachable and not has_answered and not any(sign in visit.detail for sign in _NO_PROOF)
    elif 500 <= status < 600:
        is_dead = status not in _ABOUT_THE_SERVER and not was_left
    else:
        is_dead = status in (404, 410, 301, 302, 303, 307, 308)  # A redirect fails when it leads nowhere.
    return LinkFault(BROKEN_LINK if is_dead and not is_blocked else UNVERIFIED_LINK, visit.detail, status)
