"""Scans large pages on a second core. Finding their links and text is half of a crawl's work."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from spongescrapy.crawl.fetch import Fetch, FetchedResponse
from spongescrapy.frontier.model import Kind
from spongescrapy.job.schema import Job
from spongescrapy.web.document import Document

if TYPE_CHECKING:
    from spongescrapy.extractors.parsers.process import ParserProcess

MIN_BYTES = 4_000
"""A smaller page is scanned sooner than it is handed over."""
MAX_BYTES = 4_000_000
WARM_UP_BYTES = 500_000
"""A crawl that is over before this has no use for another process."""
MAX_BACKLOG_BYTES = 3_000_000
"""With more waiting, the crawl's own process scans the page, so that both cores have work."""
MAX_STARTS = 3
"""When so many processes in a row have scanned nothing, the crawl does without one."""
_SECONDS = 30
_MEMORY = 1 << 30


def has_spare_core(workers: int) -> bool:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores > workers


class Scanner:
    """Gives a response its `document`, scanned already. Whatever goes wrong, the crawl scans that page itself."""

    def __init__(self, job: Job) -> None:
        self._properties = ["deferred"] * job.fetches_assets + ["canonical"] * job.identity.canonical
        if job.check_links:
            self._properties += ["fragment_names", "fragment_links", "malformed_links", "references", "canonical"]
        self._process: ParserProcess | None = None
        self._bytes_seen = 0
        self._starts = 0

    def wants(self, fetch: Fetch, response: FetchedResponse) -> bool:
        is_new = response.status == 200 and fetch.task.kind == Kind.PAGE and not (fetch.reusable and fetch.same_bytes)
        if not (is_new and MIN_BYTES < len(response.body) < MAX_BYTES):
            return False
        self._bytes_seen += len(response.body)
        has_room = self._process is None or self._process.backlog_bytes < MAX_BACKLOG_BYTES
        return has_room and self._bytes_seen > WARM_UP_BYTES

    async def scan(self, fetch: Fetch, response: FetchedResponse) -> None:
        from spongescrapy.extractors.parsers.process import NotStartedError, ParserProcess
        from spongescrapy.extractors.parsers.wire import ParseRequest

        document = Document(fetch.task.url, response.body, response.headers, response.status)
        if not document.is_html:
            return
        order = ParseRequest("scan", document.url, "", MAX_BYTES, _MEMORY, headers=dict(response.headers))
        # OSError covers a time-out and a process that cannot start, and TypeError a header that JSON cannot hold.
        with suppress(OSError, EOFError, NotStartedError, TypeError):
            if self._process is None or not self._process.is_open:
                if self._starts == MAX_STARTS:
                    return
                self._starts += 1
                self._process = ParserProcess()
            answer = await self._process.ask(order._replace(properties=self._properties), response.body, _SECONDS)
            if "contents" in answer:
                self._starts = 0
                document.restore(answer["contents"])
                response.document = document

    def close(self) -> None:
        if self._process is not None:
            self._process.close()
