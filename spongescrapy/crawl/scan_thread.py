"""Scans large pages on a second core. The native scan is a quarter of a crawl's work, and does not hold the GIL."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from spongescrapy.crawl.fetch import Fetch, FetchedResponse
from spongescrapy.crawl.run.crashes import CrashMarker
from spongescrapy.frontier.model import Kind
from spongescrapy.web.document import Document

MIN_BYTES = 16_000
"""A smaller page is scanned sooner than it is handed over."""
MAX_BYTES = 2_000_000


def has_spare_core(workers: int) -> bool:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores > workers


class ScanThread:
    """Gives a response its `document`, scanned already."""

    def __init__(self, marker: CrashMarker) -> None:
        self._marker = marker
        self._executor = ThreadPoolExecutor(1, "scan")

    def wants(self, fetch: Fetch, response: FetchedResponse) -> bool:
        is_new = response.status == 200 and fetch.task.kind == Kind.PAGE and not (fetch.reusable and fetch.same_bytes)
        return is_new and MIN_BYTES < len(response.body) < MAX_BYTES

    async def scan(self, fetch: Fetch, response: FetchedResponse) -> None:
        document = Document(fetch.task.url, response.body, response.headers, response.status)
        await asyncio.get_running_loop().run_in_executor(self._executor, self._scan, fetch.task.key, document)
        response.document = document

    def _scan(self, key: str, document: Document) -> None:
        self._marker.set(key)
        with suppress(Exception):  # The parser meets it again, and reports it for the page.
            document.prepare()
        self._marker.clear()

    def close(self) -> None:
        self._executor.shutdown()
