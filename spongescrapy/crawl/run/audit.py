"""The link audit: which targets are dead or could not be tested, and which pages link to them."""

import re
from collections import defaultdict
from difflib import get_close_matches
from typing import Any
from urllib.parse import unquote

from spongescrapy.crawl.fetch import REDIRECTS, FetchResult
from spongescrapy.crawl.processing.redirects import MAX_HOPS
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.errors import PageError
from spongescrapy.frontier.history import PageHistory, Record
from spongescrapy.frontier.model import Task, Verdict, Visit
from spongescrapy.records import BROKEN_LINK, REMOVED, UNVERIFIED_LINK
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.urls import WEB_SCHEMES, normalize

_REPORTED = "link audit"
"""Lasting notes: each finding's key to its run, URL and record id. A mended link is then `removed`."""


def _finding(visit: Visit) -> tuple[str, dict[str, Any]] | None:
    status = visit.status if visit.status >= 100 else None
    if visit.verdict == Verdict.FAILED and status and status < 300 and "http.blocked" not in visit.detail:
        return None  # It answered, and only reading it failed.
    cannot_tell = visit.verdict == Verdict.ROBOTS or "http.blocked" in visit.detail or "max_wait" in visit.detail
    dead = not cannot_tell and (status is None or status in (404, 410) or status < 400 or 500 <= status < 600)
    return BROKEN_LINK if dead else UNVERIFIED_LINK, {"status": status, "error": visit.detail}


def _is_meant_for_the_web(scheme: str) -> bool:
    """Not an app's, such as `whatsapp:`."""
    return scheme == "ftp" or bool(get_close_matches(scheme, ("http", "https"), cutoff=0.7))


class LinkAudit:
    """Reports the dead and untested targets of a run, each with the pages that link to it."""

    def __init__(self, run: RunContext) -> None:
        assert run.job.check_links is not None
        self._run = run
        self._ignored = [re.compile(pattern) for pattern in run.job.check_links.ignore]
        self._excluded = [re.compile(pattern) for pattern in run.job.exclude]
        self._fetchable = (*WEB_SCHEMES, "file:", *(f"{scheme.lower()}:" for scheme in run.job.handlers))
        self._key = UrlKeys(run.job.identity).key
        self._findings: dict[str, tuple[str, dict[str, Any]]] = {}
        self._redirects: dict[str, str] = {}
        self._urls: dict[str, str] = {}
        self._found_on: defaultdict[str, dict[str, None]] = defaultdict(dict)

    async def report(self, *, finished: bool) -> None:
        frontier, run = self._run.frontier, self._run.number
        await self._gather_failures()
        async for rows in in_steps(frontier.history(), 100):
            for page in (PageHistory.from_row(row) for row in rows if row.run == run):
                if page.version.status not in REDIRECTS:
                    self._note_links(page)
        await self._check_fragments()
        reported = frontier.notes(_REPORTED)
        async for keys in in_steps([key for key in self._found_on if key in self._findings]):
            for key in keys:
                await self._report(key, reported.pop(key, None))
        for key, previous in reported.items() if finished else ():
            if previous["run"] < run:
                await self._withdraw(key, previous)

    async def _gather_failures(self) -> None:
        verdicts = (Verdict.FAILED, Verdict.ROBOTS, Verdict.REDIRECTED)
        async for visits in in_steps(self._run.frontier.visits(verdicts)):
            for visit in visits:
                if visit.target is not None:
                    self._redirects[visit.task.key] = visit.target
                elif finding := _finding(visit):
                    self._findings[visit.task.key] = finding
        for key in self._redirects:
            url = self._end_of(key)
            if url is None:
                self._findings[key] = BROKEN_LINK, {"status": None, "error": "its redirects go round in a loop"}
            elif finding := self._findings.get(self._key(url)):
                self._findings[key] = finding[0], finding[1] | {"redirects_to": url}

    def _end_of(self, key: str) -> str | None:
        for _ in range(4 * MAX_HOPS):
            url = self._redirects[key]
            if (key := self._key(url)) not in self._redirects:
                return url
        return None

    def _note_links(self, page: PageHistory) -> None:
        version = page.version
        for url in (*version.links, *version.assets) if self._findings else ():
            if (key := self._key(url)) in self._findings:
                self._note(key, url, page)
        for url in (*version.links, *version.assets):
            if not url.startswith(self._fetchable) and _is_meant_for_the_web(url.partition(":")[0]):
                error = f"its scheme, {url.partition(':')[0]}:, is mistyped or cannot be tested"
                self._note_unasked(url, page, UNVERIFIED_LINK, error)
        for url in version.fragment_links:
            if normalize(url) is None:
                self._note_unasked(url, page, BROKEN_LINK, "it is not a valid URL")
                continue
            target, _, fragment = url.partition("#")
            # Browsers give these a meaning with no element: the top, a script's route, a text to find.
            if fragment.lower() not in ("", "top") and not fragment.startswith(("/", "!")) and ":~:" not in fragment:
                self._note(f"{self._key(target)}#{fragment}", url, page)

    def _note_unasked(self, url: str, page: PageHistory, kind: str, error: str) -> None:
        if not any(pattern.search(url) for pattern in self._excluded):
            key = f"unasked {url}"
            self._findings[key] = kind, {"status": None, "error": error}
            self._note(key, url, page)

    def _note(self, key: str, url: str, page: PageHistory) -> None:
        if not any(pattern.search(url) for pattern in self._ignored):
            self._urls.setdefault(key, url)
            self._found_on[key][page.url] = None

    async def _check_fragments(self) -> None:
        wanted: defaultdict[str, list[str]] = defaultdict(list)
        for key in self._found_on:
            target, mark, _ = key.partition("#")
            if mark and target not in self._findings:
                end = self._end_of(target) if target in self._redirects else None
                wanted[self._key(end) if end else target].append(key)
        async for targets in in_steps(wanted, 100):
            for target, row in self._run.frontier.recall(targets).items():
                names = PageHistory.from_row(row).version.fragment_names
                if names is not None and row.run == self._run.number:
                    self._find_missing(wanted[target], set(names))

    def _find_missing(self, keys: list[str], names: set[str]) -> None:
        for key in keys:
            fragment = key.partition("#")[2]
            if fragment not in names and unquote(fragment) not in names:
                self._findings[key] = BROKEN_LINK, {"status": None, "error": f"the page has no #{unquote(fragment)}"}

    async def _report(self, key: str, previous: dict[str, Any] | None) -> None:
        run, (kind, fields), url = self._run, self._findings[key], self._urls[key]
        if previous is not None and previous["run"] == run.number:
            return
        change = "new" if previous is None else "unchanged" if previous["type"] == kind else "changed"
        record = run.emitter.own_record(key, url, "link", change, **fields, found_on=list(self._found_on[key]))
        note = {"run": run.number, "url": url, "type": kind, "id": record["id"]}
        await self._enter(key, record | {"type": kind}, note)
        run.buffer.count(kind)

    async def _withdraw(self, key: str, previous: dict[str, Any]) -> None:
        record = self._run.emitter.own_record(f"link {key}", previous["url"], REMOVED, "changed", ids=[previous["id"]])
        await self._enter(key, record, None)

    async def _enter(self, key: str, record: Record, note: dict[str, Any] | None) -> None:
        result = FetchResult(Task(key, record["url"], ""), notes={_REPORTED: {key: note}})
        try:
            result.records = await self._run.emitter.pipelines([record])
        except PageError as error:
            self._run.buffer.count_error(record["url"], error)
            result.records = [record]  # An enhancer that was written for pages must not hide a dead link.
        self._run.buffer.add(result)
