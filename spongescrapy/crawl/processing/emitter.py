"""Sends a page's records through the item pipelines, and works out which records it has lost."""

from collections.abc import Awaitable, Callable

from spongescrapy.crawl.fetch import FetchResult
from spongescrapy.crawl.processing.parser import timestamp
from spongescrapy.errors import PageError
from spongescrapy.frontier.history import PageHistory, Record
from spongescrapy.records import PAGE, REMOVED, record_id

Pipelines = Callable[[list[Record]], Awaitable[list[Record]]]
"""Gives the records that come out at the far end. Raises `PageError`."""


class Emitter:
    def __init__(self, pipelines: Pipelines, run: int, *, everything: bool) -> None:
        self.pipelines = pipelines
        self._run = run
        self._everything = everything

    def own_record(self, key: str, url: str, type: str, change: str, **fields: object) -> Record:
        """A record that the crawl makes, and no extractor."""
        common = {"id": record_id(key, type), "type": type, "url": url, "change": change, "run": self._run}
        return common | {"fetched_at": timestamp()} | fields

    async def tombstone(self, page: PageHistory, type: str, change: str, **fields: object) -> list[Record]:
        record = self.own_record(page.key, page.url, type, change, **fields)
        try:
            return await self.pipelines([record])
        except PageError:  # A pipeline that was written for pages must not keep a deletion from the writers.
            return [record]

    async def emit(self, result: FetchResult) -> None:
        page, change = result.page, result.change
        if page is None or change is None or (change in ("unchanged", "unknown") and not self._everything):
            return
        result.records = await self.pipelines([self._complete(record, page, change) for record in page.version.records])
        kept = dict.fromkeys(str(record["id"]) for record in result.records if "id" in record)
        if lost := [each for each in page.ids if each not in kept]:
            result.records += await self.tombstone(page, REMOVED, change, ids=lost)
        page.ids = list(kept)

    def _complete(self, record: Record, page: PageHistory, change: str) -> Record:
        whole = {
            "id": 0,
            "type": 0,
            "url": 0,
            "change": change,
            "run": self._run,
            "fetched_at": page.version.fetched_at,
        }
        whole.update(record)
        if record["type"] == PAGE:
            whole["depth"], whole["via"] = page.depth, page.via
        return whole
