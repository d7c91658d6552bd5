"""Picks the records of a page that go to the writers, and works out which records it has lost."""

import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from hashlib import blake2b

import orjson

from spongescrapy.crawl.fetch import FetchResult
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.parser import timestamp
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.errors import PageError
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import PageHistory, Record
from spongescrapy.frontier.model import Task, Verdict
from spongescrapy.records import GONE, PAGE, REMOVED, record_id

logger = logging.getLogger(__name__)

Pipelines = Callable[[list[Record]], Awaitable[list[Record]]]
"""Gives the records that come out at the far end. Raises `PageError`."""

DOUBTED_RUNS = 3
"""For how many runs a loss that may be an outage's is not believed."""
_SHARED = "shared records"
"""Lasting notes: the id of a record that may move from page to page, to a digest of its fields."""
_LOST = "lost records"
"""Lasting notes: such an id to the URL of a page that had it, and the run. It is removed once no page has it."""
_NOT_COMPARED = frozenset({"digest", "depth", "via"})


class Emitter:
    """Sends records through the item pipelines, as far as the job's `emit` wants them."""

    def __init__(self, pipelines: Pipelines, frontier: Frontier, run: int, emit: str) -> None:
        self.pipelines = pipelines
        self._frontier = frontier
        self._run = run
        self._emit = emit
        self._uncommitted: LruCache[str, str] = LruCache(10_000)
        """The latest of this worker's notes in `_SHARED`, which the store may not have yet."""
        self._has_warned = False

    def own_record(self, key: str, url: str, type: str, change: str, **fields: object) -> Record:
        """A record that the crawl makes, and no extractor."""
        common = {"id": record_id(key, type), "type": type, "url": url, "change": change, "run": self._run}
        return common | {"fetched_at": timestamp()} | fields

    async def emit(self, result: FetchResult) -> None:
        """`select`, the pipelines and `settle`, for a page that no callback gives. Raises `PageError`."""
        await self.settle(result, await self.pipelines(self.select(result)))

    def select(self, result: FetchResult) -> list[Record]:
        """The records that are to go through the pipelines."""
        page, change = result.page, result.change
        if page is None or change is None or self._leaves_out(result):
            return []
        records, own_changes = page.delivered.records, self._own_changes(result, page)
        if self._emit != "all":
            result.withheld = {id for id, own in own_changes.items() if own == "unchanged"}
        elif change == "unknown":  # Another page may have given a newer copy.
            known = self._known(page.shared_ids)
            stale = (each for each in records if each["id"] in known and known[each["id"]] != _shared_digest(each))
            result.withheld = {each["id"] for each in stale}
        return [
            self._complete(record, page, own_changes.get(record["id"], change))
            for record in records
            if record["id"] not in result.withheld
        ]

    def _leaves_out(self, result: FetchResult) -> bool:
        return self._emit != "all" and result.change in ("unchanged", "unknown")

    def _own_changes(self, result: FetchResult, page: PageHistory) -> dict[str, str]:
        """The `change` of each record that is compared by itself, and does not take its page's."""
        version, changes = page.delivered, {}
        if result.change in ("unchanged", "unknown"):
            return {}
        if result.replaces is not None and (self._emit == "changed_records" or page.parent is not None):
            delivered = set(page.ids)  # An enhancer may have dropped a record, and let it through now.
            old = {record["id"]: record for record in result.replaces.records if record["id"] in delivered}
            for record in version.records:
                before = old.get(record["id"])
                same = before is not None and _digest(before) == _digest(record)
                changes[record["id"]] = "unchanged" if same else "changed" if before else "new"
        if shared := set(version.shared_ids):
            known = self._known(version.shared_ids)
            for record in (record for record in version.records if record["id"] in shared):
                noted, digest = known.get(record["id"]), _shared_digest(record)
                changes[record["id"]] = "unchanged" if noted == digest else "changed" if noted else "new"
                result.notes.setdefault(_SHARED, {})[record["id"]] = digest
                if (self._uncommitted.get(record["id"]) or digest) != digest:
                    self._warn_of_a_clash(page.url)
        return changes

    def _warn_of_a_clash(self, url: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "%s: A record has the `key` of a different one on another page, and replaces it. With `key_scope` "
                '"crawl", a key must be unique in the crawl. Other such records are not named.',
                url,
            )

    def _known(self, ids: list[str]) -> dict[str, str]:
        """The digests of those shared records that the writers have."""
        known: dict[str, str] = self._frontier.notes(_SHARED, ids) if ids else {}
        return known | {each: digest for each in ids if (digest := self._uncommitted.get(each)) is not None}

    async def settle(self, result: FetchResult, records: list[Record]) -> None:
        """Takes what came out of the pipelines, and adds a tombstone for the records that the page no longer has."""
        page, change = result.page, result.change
        if page is None or change is None or self._leaves_out(result):
            return
        result.records, shared = records, set(page.delivered.shared_ids)
        unchanged = result.withheld & shared.union(page.ids)
        kept = dict.fromkeys(str(record["id"]) for record in records if "id" in record)
        kept |= dict.fromkeys(record["id"] for record in page.version.records if record["id"] in unchanged)
        for dropped in shared.difference(kept):  # The writers never got it, so it is new if it comes through later.
            result.notes.setdefault(_SHARED, {})[dropped] = None
        for each, digest in result.notes.get(_SHARED, {}).items():
            self._uncommitted.put(each, digest or "")
        if lost := self._lose(result, page, [each for each in page.ids if each not in kept]):
            result.records += await self._tombstone(page.key, page.url, REMOVED, change, ids=lost)
        page.ids, page.shared_ids = list(kept), [each for each in kept if each in shared]

    async def emit_gone(self, result: FetchResult, page: PageHistory, **fields: object) -> None:
        ids, result.cause = self._lose(result, page, page.ids), fields
        result.records = await self._tombstone(page.key, page.url, GONE, "gone", **fields, ids=ids)

    def _lose(self, result: FetchResult, page: PageHistory, ids: list[str]) -> list[str]:
        """Gives those that can go at once. The others may turn up on another page."""
        shared = set(page.shared_ids).intersection(ids)
        if shared:
            result.notes.setdefault(_LOST, {}).update(dict.fromkeys(shared, (page.url, self._run)))
        return [each for each in ids if each not in shared]

    async def remove_lost(self, *, finished: bool = True) -> AsyncIterator[FetchResult]:
        """Once every page is settled and committed, removes the shared records that no page has.

        They wait while they may have moved to a page that was not read.
        """
        lost = self._frontier.notes(_LOST)
        if not lost:
            return
        moved: dict[str, None] = {}
        holders: set[str] = set()
        oldest, in_doubt = self._run, False
        async for rows in in_steps(self._frontier.history()):
            for page in (PageHistory.from_row(row) for row in rows if row.live):
                moved |= {each: None for each in page.shared_ids if lost.pop(each, None)}
                if page.shared_ids:
                    holders.add(page.url)
                    oldest, in_doubt = min(oldest, page.run), in_doubt or bool(page.doubted)
        yield FetchResult(Task("", "", ""), notes={_LOST: moved})
        latest = self._run if finished else oldest - 1
        if in_doubt or await self._has_unread(holders):
            latest -= DOUBTED_RUNS
        by_url: defaultdict[str, list[str]] = defaultdict(list)
        for each, (url, run) in lost.items():
            if run <= latest:
                by_url[url].append(each)
        for url, ids in by_url.items():
            records = await self._tombstone(f"lost {url}", url, REMOVED, "changed", ids=sorted(ids))
            yield FetchResult(
                Task("", url, ""), records=records, notes=dict.fromkeys((_LOST, _SHARED), dict.fromkeys(ids))
            )

    async def _has_unread(self, holders: set[str]) -> bool:
        """Whether one of these pages failed, or a page that they link to failed in a way that may pass."""
        async for visits in in_steps(self._frontier.visits((Verdict.FAILED, Verdict.ROBOTS, Verdict.TOO_LARGE))):
            for visit in visits:
                may_pass = visit.verdict == Verdict.FAILED and (visit.status == 429 or not 0 < visit.status < 500)
                if visit.task.url in holders or (may_pass and visit.task.via in holders):
                    return True
        return False

    async def _tombstone(self, key: str, url: str, type: str, change: str, **fields: object) -> list[Record]:
        record = self.own_record(key, url, type, change, **fields)
        try:
            return await self.pipelines([record])
        except PageError:  # A pipeline that was written for pages must not keep a deletion from the writers.
            return [record]

    def _complete(self, record: Record, page: PageHistory, change: str) -> Record:
        whole = {"id": 0, "type": 0, "url": 0, "change": change, "run": self._run}
        whole["fetched_at"] = page.version.fetched_at
        whole.update(record)
        if record["type"] == PAGE:
            whole["depth"], whole["via"] = page.depth, page.via
        return whole


def _shared_digest(record: Record) -> str:
    return _digest(record | {"url": None})


def _digest(record: Record) -> str:
    fields = {name: value for name, value in record.items() if record["type"] != PAGE or name not in _NOT_COMPARED}
    return blake2b(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS), digest_size=10).hexdigest()
