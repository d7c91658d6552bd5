"""Writes the findings of a link audit as records, and withdraws those that no longer hold."""

import logging
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import orjson

from spongescrapy.crawl.fetch import FetchResult
from spongescrapy.crawl.run.audit.findings import Finding, LinkFindings, is_folder
from spongescrapy.crawl.run.audit.pages import pages_read
from spongescrapy.crawl.run.audit.structure import SiteStructure, warning
from spongescrapy.crawl.run.audit.targets import Targets
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.crawl.summary import UNREAD_PAGES
from spongescrapy.errors import PageError
from spongescrapy.frontier.history import Record
from spongescrapy.frontier.model import Task
from spongescrapy.records import LINK_FINDINGS, REMOVED
from spongescrapy.terminal import one_line
from spongescrapy.web.local_copy import LocalCopy
from spongescrapy.web.scope import Scope

logger = logging.getLogger(__name__)

UNFOLLOWED_PAGES = "unfollowed_pages"
"""A counter: the site's pages that were not read, as only a page with nofollow leads to them."""
_REPORTED = "link audit"
"""Lasting notes: each finding's key to its run, URL, type, record id and digest. A mended link is then `removed`."""


class LinkAudit:
    """Reports a run's findings. It may be asked again, after a kill or `--continue`, and then adds what differs."""

    def __init__(self, run: RunContext, scope: Scope) -> None:
        self._run = run
        self._scope = scope
        self._targets = Targets(run)

    async def report(self, *, finished: bool) -> None:
        run = self._run
        run.buffer.commit()
        await self._targets.gather()
        is_whole = finished and not self._targets.unread
        findings = await self._find(is_whole=is_whole)
        unfollowed = sum(finding.warning == "nofollow" for finding in findings.values())
        if not (run.job.check_links and run.job.check_links.warnings):
            _log_gaps(findings.values())
            findings = {key: finding for key, finding in findings.items() if finding.warning is None}
        reported = run.frontier.notes(_REPORTED)
        async for keys in in_steps(findings):
            for key in keys:
                await self._report(key, findings[key], reported.pop(key, None))
        for key, previous in reported.items():
            if is_whole or previous["run"] == run.number:
                await self._withdraw(key, previous)
        counts = Counter(finding.fault.type for finding in findings.values())
        counts[UNREAD_PAGES] = len(self._targets.unread)
        counts[UNFOLLOWED_PAGES] = unfollowed
        counted = run.frontier.status().counters
        for name in (*LINK_FINDINGS, UNREAD_PAGES, UNFOLLOWED_PAGES):
            if difference := counts[name] - counted.get(name, 0):
                run.buffer.count(name, difference)

    async def _find(self, *, is_whole: bool) -> dict[str, Finding]:
        job = self._run.job
        links, structure = (
            LinkFindings(self._run, self._targets, self._scope),
            SiteStructure(self._targets, self._scope, job),
        )
        async for page in pages_read(self._run):
            if not is_folder(page):
                links.judge(page)
                structure.add(page)
        await links.finish()
        findings = links.findings | dict(structure.repeated_titles()) | dict(structure.foreign_sitemaps())
        findings |= (unfollowed := dict(structure.behind_nofollow()))
        if is_whole and job.max_depth is None and not (job.include or job.exclude or unfollowed):
            if root := LocalCopy(job).root:
                structure.add_home(root)
            findings |= structure.orphans()
        for visit in (*self._targets.unread, *self._targets.dead_sitemaps):
            if visit.task.key not in findings:
                url, message = visit.task.url, f"its links were not tested, because {visit.detail}"
                findings[f"unread {visit.task.key}"] = warning("unread", url, message, [url])
        return findings

    async def _report(self, key: str, finding: Finding, previous: dict[str, Any] | None) -> None:
        run, kind, fields = self._run, finding.fault.type, finding.fields()
        digest = blake2b(orjson.dumps([kind, fields]), digest_size=8).hexdigest()
        if previous is None:
            change = "new"
        elif previous["run"] != run.number:
            change = "unchanged" if previous["type"] == kind else "changed"
        elif previous.get("digest") != digest:
            change = "changed"
        else:
            return
        record = run.emitter.own_record(key, finding.url, "link", change, **fields)
        note = {"run": run.number, "url": finding.url, "type": kind, "id": record["id"], "digest": digest}
        await self._enter(key, record | {"type": kind}, note)

    async def _withdraw(self, key: str, previous: dict[str, Any]) -> None:
        record = self._run.emitter.own_record(f"link {key}", previous["url"], REMOVED, "changed", ids=[previous["id"]])
        await self._enter(key, record, None)

    async def _enter(self, key: str, record: Record, note: dict[str, Any] | None) -> None:
        result = FetchResult(Task(key, record["url"], ""), notes={_REPORTED: {key: note}})
        written = orjson.dumps(record)
        try:
            result.records = await self._run.emitter.pipelines([record])
        except PageError as error:
            self._run.buffer.add_error(record["url"], error)
            result.records = [record]  # An enhancer that was written for pages must not hide a dead link.
        if result.records != [original := orjson.loads(written)]:
            result.finding = original
        self._run.buffer.add(result)


def _log_gaps(findings: Iterable[Finding]) -> None:
    """A job that wants no warnings as records must still learn that links went untested."""
    gaps = [finding for finding in findings if finding.warning in ("unread", "nofollow", "foreign_sitemap")]
    if gaps:
        more = f" check_links.warnings lists {len(gaps) - 1:,} more." if len(gaps) > 1 else ""
        logger.warning("%s.%s", one_line(f"{gaps[0].url}: {gaps[0].fault.error}"), more)
