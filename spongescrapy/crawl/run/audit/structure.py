"""Warnings on a site as a whole: pages that only its sitemap names, and titles that repeat."""

from collections import defaultdict
from collections.abc import Iterator

from spongescrapy.crawl.run.audit.findings import Finding
from spongescrapy.crawl.run.audit.targets import LinkFault, Targets
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import SPELLING_KEY, Flag, Kind
from spongescrapy.job.schema import Job
from spongescrapy.records import LINK_WARNING
from spongescrapy.web.media import is_html
from spongescrapy.web.scope import Scope
from spongescrapy.web.urls import host_of


class SiteStructure:
    """Takes each page of a run once, and then gives its warnings with their keys."""

    def __init__(self, targets: Targets, scope: Scope, job: Job) -> None:
        self._job = job
        self._targets = targets
        self._scope = scope
        self._linked: set[str] = set()
        self._sitemaps: dict[str, list[str]] = {}
        self._unfollowed: dict[str, str] = {}
        """Where each link that nofollow held back leads, to a page that has the link."""
        self._only_tested: list[tuple[str, str]] = []
        """The key and URL of each page in the scope whose links were not read."""
        self._titles: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """A title to its pages, by their digests: the same bytes at two URLs are one page."""

    def add(self, page: PageHistory) -> None:
        version, end_of = page.version, self._end_of
        if page.flags & Flag.SEED:
            self._linked.add(page.key)
        if version.nofollow and page.kind == Kind.PAGE and self._job.politeness_for(host_of(page.url)).robots:
            for url in version.links:
                self._unfollowed.setdefault(end_of(url), page.url)
        if page.kind == Kind.CHECK and is_html(version.media_type) and self._scope.covers(page.url):
            self._only_tested.append((page.key, page.url))
        if version.is_listing:
            self._sitemaps[page.url] = version.links
        elif notes := version.audit:
            # A link to the page itself, as in a menu or a canonical, brings nobody there.
            self._linked.update(end for end in map(end_of, (*version.links, *notes["references"])) if end != page.key)
            if "title" in notes and ("canonical" not in notes or end_of(notes["canonical"]) == page.key):
                self._titles[notes["title"]].setdefault(version.digest, page.url)

    def add_home(self, url: str) -> None:
        self._linked.add(self._end_of(url))

    def _end_of(self, url: str) -> str:
        return self._targets.of(url).end

    def repeated_titles(self) -> Iterator[tuple[str, Finding]]:
        for title, pages in self._titles.items():
            if len(urls := sorted(pages.values())) > 1:
                message = f'{len(urls)} pages have the title "{title}"'
                yield f"title {title}", warning("repeated_title", urls[0], message, urls)

    def foreign_sitemaps(self) -> Iterator[tuple[str, Finding]]:
        for sitemap, urls in self._sitemaps.items():
            if urls and self._scope.covers(sitemap) and not any(map(self._scope.covers, urls)):
                message = f"it names only pages elsewhere, such as {urls[0]}. For a preview, set check_links.site_url"
                yield f"foreign {sitemap}", warning("foreign_sitemap", sitemap, message, [sitemap])

    def behind_nofollow(self) -> Iterator[tuple[str, Finding]]:
        """A staging site often says nofollow on every page, which would end its audit at the seed."""
        for key, url in self._only_tested:
            if (via := self._unfollowed.get(key)) and not key.startswith(SPELLING_KEY):
                message = f"its links were not tested, because {via} says nofollow. Set politeness.robots to false"
                yield f"unread {key}", warning("nofollow", url, message, [url])

    def orphans(self) -> Iterator[tuple[str, Finding]]:
        """Only true of a site that was read whole."""
        for sitemap, urls in self._sitemaps.items():
            for url in filter(self._scope.covers, urls):
                if (target := self._targets.of(url)).fault is None and target.end not in self._linked:
                    message = "it is in the sitemap, and no page links to it"
                    yield f"orphan {target.key}", warning("orphan", url, message, [sitemap])


def warning(name: str, url: str, message: str, pages: list[str]) -> Finding:
    return Finding(url, LinkFault(LINK_WARNING, message), warning=name, found_on=dict.fromkeys(pages))
