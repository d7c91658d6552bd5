"""Worker processes that each parse one document at a time, so that killing one hurts no other document."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any

from spongescrapy.errors import PageError
from spongescrapy.extractors.base import Contents
from spongescrapy.extractors.parsers.process import NotStartedError, ParserProcess, StartError
from spongescrapy.extractors.parsers.reader import HTML
from spongescrapy.extractors.parsers.wire import ParseRequest
from spongescrapy.web.document import Document

_DOCUMENTS_PER_WORKER = 500
"""pdfminer keeps every name that it has met, so a worker is replaced now and then."""
_PAGES_PER_WORKER = 10_000
_PAGES_AHEAD = 6
"""A page takes less time than a turn of the busy event loop, so a worker is sent several."""


class ParserPool:
    """A pool of subprocesses that each parse one document at a time."""

    def __init__(self, *, for_pages: bool = False) -> None:
        # Two at least, so that one slow document does not hold up all others.
        self._size = min(max(os.cpu_count() or 1, 2), 8)
        self._places = asyncio.Semaphore(self._size * (_PAGES_AHEAD if for_pages else 1))
        self._lifetime = _PAGES_PER_WORKER if for_pages else _DOCUMENTS_PER_WORKER
        self._workers: list[ParserProcess] = []
        self._closed = False

    async def parse(self, document: Document, format: str, limits: Sequence[Any], kind: str) -> Contents | None:
        """`limits` are extractors' options, and the most generous hold.

        None if it only looked like the format. Raises `PageError` of `kind`.
        """
        seconds, max_bytes = max(each.max_seconds for each in limits), max(each.max_bytes for each in limits)
        if len(document.body) > max_bytes:
            raise PageError(kind, f"the document has {len(document.body):,} bytes, and max_bytes is {max_bytes:,}")
        content_type = document.headers.get("content-type", "").encode("ascii", "replace").decode()
        order = ParseRequest(format, document.url, content_type, max_bytes, max(each.max_memory for each in limits))
        if format == HTML:
            conversions = list({each.conversion for each in limits})
            order = order._replace(conversions=conversions, base_url=document.base_url, title=document.title or "")
        async with self._places:
            try:
                answer = await self._ask(order, document.body, seconds)
            except TimeoutError:
                raise PageError(kind, f"parsing took longer than max_seconds, which is {seconds:g}") from None
            except EOFError:
                raise PageError(kind, "the parser died: the document is damaged, or needs more max_memory") from None
            except OSError as error:
                raise PageError(kind, f"the parser could not run: {error}") from None
        if "error" in answer:
            raise PageError(kind, answer["error"])
        return Contents(**answer["contents"]) if answer["contents"] else None

    def close(self) -> None:
        self._closed = True
        for worker in self._workers:
            worker.close()

    async def _ask(self, order: ParseRequest, body: bytes, seconds: float) -> dict[str, Any]:
        failed_to_start = False
        while True:
            worker = self._least_busy()
            try:
                return await worker.ask(order, body, seconds)
            except NotStartedError:
                continue
            except StartError:
                if failed_to_start:
                    raise
                failed_to_start = True
            except asyncio.CancelledError:
                worker.close()
                raise

    def _least_busy(self) -> ParserProcess:
        if self._closed:
            raise OSError("the crawl is stopping")
        for worker in self._workers:
            if not worker.backlog and (worker.served >= self._lifetime or not worker.is_alive()):
                worker.close()
        self._workers = [worker for worker in self._workers if worker.is_open]
        fresh = [worker for worker in self._workers if worker.served < self._lifetime]
        if len(fresh) < self._size and all(worker.backlog for worker in fresh):
            self._workers.append(ParserProcess())
            return self._workers[-1]
        return min(fresh, key=lambda worker: (worker.backlog_bytes, worker.backlog))
