"""Conditional GET, from the history."""

from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from spongescrapy.crawl.fetch import Fetch
from spongescrapy.engine.extension import RunExtension
from spongescrapy.job.needs import Need, writers_needing

VALIDATORS = (b"If-None-Match", b"If-Modified-Since")


class ConditionalGetMiddleware:
    """Sends a page's validators back as the server gave them, when a 304 could be made good from the history."""

    def __init__(self, extension: RunExtension[Any, Any]) -> None:
        self._extension = extension
        job = self._job = extension.invocation.job
        self._archives = bool(writers_needing(job, Need.EXCHANGES))
        self._stores_bodies = bool(writers_needing(job, Need.BODIES))

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        extension: RunExtension[Any, Any] = RunExtension.of(crawler)
        if not extension.invocation.job.recrawl.conditional:
            raise NotConfigured
        return cls(extension)

    async def process_request(self, request: Request) -> None:
        fetch = self._extension.fetch_for(request)
        if fetch is None or fetch.previous is None or not self._can_do_without_body(fetch):
            return
        if request.method != "GET" or (not fetch.conditional and any(name in request.headers for name in VALIDATORS)):
            return
        version = fetch.previous.version
        for name, value in zip(VALIDATORS, (version.etag, version.last_modified), strict=True):
            if value:
                request.headers[name] = value.encode("latin-1", "replace")
                fetch.conditional = True

    def _can_do_without_body(self, fetch: Fetch) -> bool:
        worker = self._extension.worker
        if worker is None or fetch.previous is None or not fetch.reusable or worker.run.state.full:
            return False
        if self._stores_bodies and (self._job.recrawl.emit == "all" or worker.run.state.emit_all):
            return False
        return not self._archives or fetch.previous.capture is not None
