"""Turns a spider's requests into tasks. A task's key is its request's fingerprint, and more for a repeat."""

import logging
import sqlite3
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter
from scrapy.utils.misc import build_from_crawler, load_object
from scrapy.utils.request import RequestFingerprinter

from spongescrapy.engine.requests import RequestCodec
from spongescrapy.formats.crawllog import extend_hops
from spongescrapy.frontier.contract import KeyValueStore
from spongescrapy.frontier.model import MAX_RANK, RequestTask, Task
from spongescrapy.records import record_id

logger = logging.getLogger(__name__)

_REPEATS = "run:repeats"
"""Notes: the fingerprint of a `dont_filter` request to the first that had it."""


@dataclass(slots=True)
class PendingTask:
    """A task on its way to a commit."""

    task: RequestTask
    origin: str | None = None
    """For a `dont_filter` request, what tells it from the others with its fingerprint, and is the same on a retry."""
    shortcut: str | None = None
    """Its URL with no fragment, if that alone decides its fingerprint."""


class TaskFactory:
    """Makes the task for a request, by the project's fingerprinter and dupefilter."""

    def __init__(self, crawler: Crawler, codec: RequestCodec, start_key: str, *, counts_repeats: bool) -> None:
        """`start_key` is the parent of the requests that no callback gives.

        `counts_repeats`: those come again when the spider is started again.
        """
        self._start_key = start_key
        self._crawler = crawler
        self._codec = codec
        self._counts_repeats = counts_repeats
        self._counts = sqlite3.connect("", isolation_level=None)  # It spills to a temporary file, so memory stays flat.
        self._counts.execute("CREATE TABLE counts (key TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID")
        self._counts.execute("BEGIN")
        fingerprinter, dupefilter = crawler.request_fingerprinter, load_object(crawler.settings["DUPEFILTER_CLASS"])
        self.fingerprint: Callable[[Request], str] = lambda request: fingerprinter.fingerprint(request).hex()
        self._url_decides = type(fingerprinter) is RequestFingerprinter
        self._filters = dupefilter is not BaseDupeFilter
        if dupefilter.__module__.startswith(("scrapy.", "scrapy_redis.")):
            return
        if issubclass(dupefilter, RFPDupeFilter):
            self.fingerprint, self._url_decides = build_from_crawler(dupefilter, crawler).request_fingerprint, False
        if dupefilter.request_seen is not RFPDupeFilter.request_seen:
            logger.warning("The request_seen of DUPEFILTER_CLASS has no effect: the frontier goes by fingerprints.")

    def is_filtered(self, request: Request) -> bool:
        return self._filters and not request.dont_filter

    def is_retry(self, request: Request, earlier: Request) -> bool:
        return request.dont_filter and self.fingerprint(request) == self.fingerprint(earlier)

    def shortcut(self, request: Request) -> str | None:
        """Most requests are links that were seen before, and a fingerprint for each would be most of their cost."""
        plain = self._url_decides and request.method == "GET" and not request.body and self.is_filtered(request)
        return request.url.partition("#")[0] if plain and "verbatim_url" not in request.meta else None

    def child(self, request: Request, parent: Task, repeats: Counter[str], hop: str) -> PendingTask:
        """Raises `PageError`. `repeats` counts within the parent's output."""
        task = self.task(request, self.fingerprint(request), parent.key)
        task.hops, task.via = extend_hops(parent.hops, hop), parent.url
        if self.is_filtered(request):
            return PendingTask(task, shortcut=self.shortcut(request))
        repeats[task.key] += 1
        return PendingTask(task, record_id(parent.key, repeats[task.key])[:20])

    def root(self, request: Request) -> PendingTask:
        """For a request that no callback gave. Raises `PageError`."""
        task = self.task(request, self.fingerprint(request), self._start_key)
        if self.is_filtered(request):
            return PendingTask(task)
        if not self._counts_repeats:
            return PendingTask(task, uuid.uuid4().hex)
        task.key = f"{task.key}#{self._count(task.key)}"
        return PendingTask(task)

    def item(self, item: Any) -> PendingTask:
        """For an item that `start` gave. It waits in the queue as a request does, so it is delivered once as well."""
        payload = orjson.dumps({"parent": self._start_key, "item": self._codec.values.encode(item)}).decode()
        return PendingTask(RequestTask(f"item#{self._count('item')}", "about:start", "", payload=payload, priority=0))

    def task(self, request: Request, key: str, parent: str) -> RequestTask:
        payload = orjson.dumps({"parent": parent, "request": self._codec.fields(request)}).decode()
        host = str(self._crawler.engine.downloader.get_slot_key(request))
        # The frontier goes by the priority, and a worker's own leases by the rank.
        rank = max(0, min(MAX_RANK // 2 - request.priority, MAX_RANK))
        return RequestTask(key, request.url, host, rank=int(rank), payload=payload, priority=int(request.priority))

    def _count(self, key: str) -> int:
        statement = "INSERT INTO counts VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"
        return int(self._counts.execute(statement, [key]).fetchone()[0])

    def close(self) -> None:
        self._counts.close()


def settle_keys(store: KeyValueStore, pending: list[PendingTask]) -> None:
    """Gives each repeat a key of its own. The first keeps one that does not depend on the page that led to it."""
    repeats = [each for each in pending if each.origin is not None]
    if repeats:
        first = store.claim(_REPEATS, {each.task.key: each.origin for each in reversed(repeats)})
        for each in repeats:
            each.task.key += "#0" if first[each.task.key] == each.origin else f"#{each.origin}"
            each.origin = None
