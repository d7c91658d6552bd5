"""Walks a run's pages, and gives a finding for each link that is dead, untested or worth a warning."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS
from spongescrapy.crawl.run.audit.fragments import FragmentNames, needs_element
from spongescrapy.crawl.run.audit.pages import pages_read, targets_of
from spongescrapy.crawl.run.audit.targets import LinkFault, Redirect, Target, Targets
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.formats.warc import digest_of
from spongescrapy.frontier.history import PageHistory
from spongescrapy.records import BROKEN_LINK, LINK_WARNING, UNVERIFIED_LINK
from spongescrapy.web.document import Document
from spongescrapy.web.local_copy import LocalCopy, path_on_disk
from spongescrapy.web.mentions import Mention, mentions
from spongescrapy.web.scope import Scope
from spongescrapy.web.urls import WEB_SCHEMES, absolute, normalize, origin_of

logger = logging.getLogger(__name__)

MAX_SOURCES = 10_000
MAX_SOURCES_ON_A_PAGE = 20
"""Of one finding. `found_on` has no limit."""


@dataclass(slots=True)
class Finding:
    """One target with a fault, and all that leads to it."""

    url: str
    fault: LinkFault
    redirects: list[Redirect] = field(default_factory=list)
    warning: str | None = None
    found_on: dict[str, None] = field(default_factory=dict)
    sources: list[dict[str, Any]] = field(default_factory=list)

    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"warning": self.warning} if self.warning else {}
        fields |= {"status": self.fault.status, "error": self.fault.error}
        if self.redirects:
            fields |= {"redirects_to": self.redirects[-1].url, "redirects": [hop._asdict() for hop in self.redirects]}
        return fields | {"found_on": list(self.found_on), "sources": self.sources}


class LinkFindings:
    """Finds the faults of links. A finding's key stays the same from run to run."""

    def __init__(self, run: RunContext, targets: Targets, scope: Scope) -> None:
        job = run.job
        assert job.check_links is not None
        self._run = run
        self._targets = targets
        self._scope = scope
        self._copy = LocalCopy(job)
        self._ignored = [re.compile(pattern) for pattern in (*job.check_links.ignore, *job.exclude)]
        self._fetchable = (*WEB_SCHEMES, "file:", *(f"{scheme.lower()}:" for scheme in job.handlers))
        self.findings: dict[str, Finding] = {}
        self._keys_of: dict[str, list[str]] = {}
        """Each link that has a fault, to the keys of its findings."""
        self._seen: set[str] = set()
        self._fragments: defaultdict[str, list[str]] = defaultdict(list)
        """A page's key to the links that name a fragment of it."""
        homes = {f"{origin_of(url)}/" for url in job.start_urls if url.startswith(WEB_SCHEMES)}
        for pattern in job.check_links.ignore:
            if home := next((url for url in homes if re.search(pattern, f"{url}a") and re.search(pattern, url)), None):
                logger.warning("check_links.ignore has %s, which hides the broken links to %s itself.", pattern, home)

    def judge(self, page: PageHistory) -> None:
        """Takes each page once, before `finish`."""
        for url in self._unseen(targets_of(page.version)):
            if url.startswith(self._fetchable):
                self._judge_target(url, self._targets.of(url))
            elif _is_meant_for_the_web(scheme := url.partition(":")[0]):
                fault = LinkFault(UNVERIFIED_LINK, f"its scheme, {scheme}:, is mistyped or cannot be tested")
                self._add(f"unasked {url}", Finding(url, fault))
        for url in self._unseen(page.version.fragment_links):
            address, _, fragment = url.partition("#")
            if normalize(address) is None:
                self._add(f"unasked {url}", Finding(url, LinkFault(BROKEN_LINK, "it is not a valid URL")))
            elif needs_element(fragment) and (target := self._targets.of(address)).fault is None:
                self._fragments[target.end].append(url)

    def _unseen(self, urls: list[str]) -> list[str]:
        unseen = [url for url in dict.fromkeys(urls) if url not in self._seen]
        self._seen.update(unseen)
        return unseen

    def _judge_target(self, url: str, target: Target) -> None:
        hops = target.redirects
        if target.fault is not None:
            self._add(target.key, Finding(url, target.fault, hops))
        elif len(hops) > 1:
            fault = LinkFault(LINK_WARNING, f"it takes {len(hops)} redirects", hops[0].status)
            self._add(f"redirect {target.key}", Finding(url, fault, hops, "redirect_chain"))
        elif hops and hops[0].status in PERMANENT_REDIRECTS:
            fault = LinkFault(LINK_WARNING, "it has moved for good", hops[0].status)
            self._add(f"redirect {target.key}", Finding(url, fault, hops, "permanent_redirect"))

    def _add(self, key: str, finding: Finding) -> None:
        if not any(self._copy.matches(pattern, finding.url) for pattern in self._ignored):
            self.findings.setdefault(key, finding)
            self._keys_of.setdefault(finding.url, []).append(key)

    async def finish(self) -> None:
        """Tests the fragments, and gives each finding its pages."""
        async for ends in in_steps(self._fragments, 20):
            for end in ends:
                self._judge_fragments(end, self._fragments[end])
        if self.findings:
            async for page in pages_read(self._run):
                if not is_folder(page):
                    self._note_sources(page)
        self.findings = {key: finding for key, finding in self.findings.items() if finding.found_on}

    def _judge_fragments(self, end: str, urls: list[str]) -> None:
        version = self._targets.version(end)
        if version is None or version.fragment_names is None:
            return
        first = urls[0].partition("#")[0]
        page_url = hops[-1].url if (hops := self._targets.of(first).redirects) else first
        names = FragmentNames(page_url, version, is_own=self._scope.covers(page_url))
        for url in urls:
            address, _, fragment = url.partition("#")
            target = self._targets.of(address)
            if fault := names.fault(fragment, target.redirects):
                self._add(f"{target.key}#{fragment}", Finding(url, fault, target.redirects))

    def _note_sources(self, page: PageHistory) -> None:
        version = page.version
        urls = (*targets_of(version), *version.fragment_links)
        faulty: dict[str, list[Any]] = {url: [] for url in urls if url in self._keys_of}
        if not faulty:
            return
        self._locate(page, faulty)
        file = (
            path_on_disk(page.url).encode(errors="backslashreplace").decode() if page.url.startswith("file:") else None
        )
        for url, places in faulty.items():
            for finding in (self.findings[key] for key in self._keys_of[url]):
                finding.found_on[page.url] = None
                room = min(MAX_SOURCES - len(finding.sources), MAX_SOURCES_ON_A_PAGE)
                finding.sources += [
                    {"page": page.url, "file": file, "line": line, "href": href, "text": text}
                    for href, text, line in (places or [(None, None, None)])[:room]
                ]

    def _locate(self, page: PageHistory, places: dict[str, list[Any]]) -> None:
        """Adds to each URL's list the places where the page writes it."""
        if (notes := page.version.audit) is None:
            return
        addresses = {url.partition("#")[0] for url in places}

        @cache
        def resolve(href: str) -> str:
            return self._copy.local(absolute(href, notes["base"]) or href.strip())

        def is_wanted(href: str) -> bool:
            return resolve(href.partition("#")[0]) in addresses

        is_file = page.url.startswith("file:")
        for mention in _mentions_in_file(page, is_wanted) if is_file else orjson.loads(notes["mentions"]):
            if is_wanted(mention[0]):
                url = resolve(mention[0])
                for key in {url, url.partition("#")[0]}.intersection(places):
                    places[key].append(mention)


def is_folder(page: PageHistory) -> bool:
    """Its listing is the crawl's way to the files, and no page that a visitor sees."""
    return page.version.media_type == "inode/directory"


def _mentions_in_file(page: PageHistory, wanted: Callable[[str], bool]) -> list[Mention]:
    """Empty if the file is no longer the one that was audited."""
    path = Path(path_on_disk(page.url))
    try:
        body = path.read_bytes() if path.is_file() else b""
    except OSError:
        return []
    if digest_of(body) != page.version.digest:
        return []
    document = Document(page.url, body, {"content-type": page.version.media_type})
    return mentions(document.text, is_html=document.is_html, wanted=wanted)


def _is_meant_for_the_web(scheme: str) -> bool:
    """Not an app's, such as `whatsapp:`."""
    return scheme == "ftp" or bool(get_close_matches(scheme, ("http", "https"), cutoff=0.7))
