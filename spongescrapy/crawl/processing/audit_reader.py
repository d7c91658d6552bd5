"""Reads from a document what only a link audit needs."""

import re

import orjson

from spongescrapy.frontier.history import AuditNotes, Version
from spongescrapy.frontier.model import Kind, Task
from spongescrapy.job.schema import Job
from spongescrapy.web.document import RENDERED_HEADER, Document
from spongescrapy.web.local_copy import LocalCopy
from spongescrapy.web.media import CSS
from spongescrapy.web.mentions import mentions

MAX_TITLE = 300
MIN_TEXT = 600
"""Bytes. Another site's page with a script and less text may be an application's shell, or a check for robots."""

# Cloudflare adds these to pages, and answers them for browsers alone.
_is_for_browsers = re.compile(r"/cdn-cgi/(?:l/|challenge-platform/|content\?|scripts/)").search
_has_script = re.compile(rb"(?i)<script(?![^>]{0,200}json)").search
_has_empty_mount = re.compile(
    rb"""id=["']?(?:root|app|__next|__nuxt|swagger-ui|redoc)["']?[^<>]{0,200}>\s*+</"""
).search


def _may_be_tested(href: str) -> bool:
    return bool(href) and not href.startswith(("data:", "javascript:"))


class AuditReader:
    """Gives a version its references, fragments and mentions, and points its links at the site's local copy."""

    def __init__(self, job: Job) -> None:
        assert job.check_links is not None
        self._fragments = job.check_links.fragments
        self._has_site_url = job.check_links.site_url is not None
        self._copy = LocalCopy(job)
        self.fingerprint = f" audited {self._copy.root} {job.check_links.site_url}"

    def read(self, task: Task, document: Document, version: Version) -> None:
        """Takes a version that has its links and assets."""
        if version.is_listing:
            self._read_listing(task, version)
        elif document.is_html or version.assets:
            self._read_document(task, document, version)

    def _read_listing(self, task: Task, version: Version) -> None:
        version.links, version.sitemaps = self._copy.all_local(version.links), self._copy.all_local(version.sitemaps)
        # With no site_url, a folder's sitemap would have the public site tested.
        sitemap = f"{self._copy.root}sitemap.xml"
        if self._has_site_url and self._copy.is_folder and task.kind == Kind.PAGE and sitemap in version.links:
            version.sitemaps = [sitemap]

    def _read_document(self, task: Task, document: Document, version: Version) -> None:
        is_page = task.kind == Kind.PAGE
        if (published := self._copy.published_at(task.url)) != task.url:
            document = document.at(published)
            version.links = document.links if is_page else []
            version.assets = document.assets if version.assets else []
        version.links, version.assets = self.targets(version.links), self.targets(version.assets)
        notes = version.audit = AuditNotes(base=document.base_url, references=[], mentions="[]")
        # A file is read again, and only if it has a finding.
        if not task.url.startswith("file:") and (is_page or document.media_type == CSS):
            found = mentions(document.text, is_html=document.is_html, wanted=_may_be_tested)
            if RENDERED_HEADER in document.headers:  # Its lines are the browser's, and not the author's.
                found = [mention._replace(line=None) for mention in found]
            notes["mentions"] = orjson.dumps(found, default=tuple).decode()
        if self._fragments and document.is_html:
            version.fragment_names = document.fragment_names
            version.fragment_links = self.targets(document.fragment_links) if is_page else []
            if _has_script(document.body):
                is_thin = len(document.text_signature) < MIN_TEXT and (not is_page or bool(document.refreshes()))
                notes["is_shell"] = is_thin or bool(_has_empty_mount(document.body))
        if is_page and document.is_html:
            version.fragment_links = version.fragment_links + document.malformed_links
            notes["references"] = self.targets(document.references)
            if document.title and not document.noindex and not document.refreshes():
                notes["title"] = document.title[:MAX_TITLE]
            if canonical := document.canonical:
                notes["canonical"] = self._copy.local(canonical)

    def targets(self, urls: list[str]) -> list[str]:
        """The URLs that are tested for these links."""
        return [url for url in self._copy.all_local(urls) if not _is_for_browsers(url)]
