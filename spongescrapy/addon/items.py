"""Turns a response's items into records, and compares them with the history."""

import logging
from dataclasses import replace
from typing import Any

from itemadapter import ItemAdapter

from spongescrapy.crawl.fetch import Fetch, FetchResult
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.diff import describe_change
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.errors import PageError
from spongescrapy.extractors.values import COMMON_FIELDS, UnfitError, canonical, plain_record
from spongescrapy.frontier.history import PageHistory, Record, Version
from spongescrapy.records import ITEM, record_id

logger = logging.getLogger(__name__)

_STORED_FILE = {"url", "path", "checksum", "status"}


def fields_of(item: Any) -> Record:
    """A copy in JSON's types. Raises `PageError`."""
    try:
        fields = plain_record(item if type(item) is dict else dict(ItemAdapter(item)))
    except (UnfitError, TypeError) as error:
        raise PageError("unfit item", str(error)) from error
    for value in (each for values in fields.values() if type(values) is list for each in values):
        # A media pipeline says whether it had the file already, which is no change of the item.
        if type(value) is dict and value.keys() == _STORED_FILE:
            value["status"] = "downloaded"
    return fields


class ItemRecorder:
    """Gives a result the records of its items, its `change` and its new history."""

    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._warned = self._warned_of_repeat = False
        self._keyed: LruCache[str, int] = LruCache(20_000)

    def add(self, version: Version, fetch: Fetch, position: int, fields: Record, *, reports_failure: bool) -> None:
        """`reports_failure`: it was given for a request that failed, and must not take the place of a page's item."""
        if reports_failure:
            identity = record_id(fetch.task.key, "failure", position)
        elif (key := self._key_of(fields)) is not None:
            version.shared_ids.append(identity := record_id(ITEM, key))
            self._check_unique(identity, key, fields)
        else:
            identity = record_id(fetch.task.key, ITEM, position)
        record = {"id": identity, "type": ITEM, "url": fetch.task.url}
        for name, value in fields.items():
            while name in COMMON_FIELDS or name in record:
                name = f"item_{name}"
            record[name] = value
        version.records.append(record)

    def _check_unique(self, identity: str, key: Any, fields: Record) -> None:
        digest = hash(repr(fields))
        if self._keyed.get(identity) not in (None, digest) and not self._warned_of_repeat:
            self._warned_of_repeat = True
            logger.warning("Items that differ have the item_key %r, so a writer that goes by id keeps only one.", key)
        self._keyed.put(identity, digest)

    def _key_of(self, fields: Record) -> Any:
        names = self._run.job.item_key
        if names and all(fields.get(name) is not None for name in names):
            return canonical([fields[name] for name in names])
        if names and not self._warned:
            self._warned = True
            logger.warning("An item lacks a field of item_key (%s), so its id goes by its position.", ", ".join(names))
        return None

    async def conclude(self, result: FetchResult, version: Version, parent: str, *, whole: bool) -> None:
        """`whole`: the callback has said all that there is to say of the page, so what it did not give is lost."""
        assert result.fetch is not None
        task, previous, number = result.task, result.fetch.previous, self._run.number
        was_live = previous is not None and previous.live
        if not version.records and (was_live or (previous is not None and not whole)):
            return  # The end of the run decides, where too large a loss is held back.
        page = result.page = PageHistory(
            task.key, task.url, number, bool(version.records), hops=task.hops, via=task.via
        )
        page.version, page.parent, page.since = version, parent, number
        if previous is not None and result.status == 304:
            page.capture = previous.capture
        if not page.live:
            return
        result.change, unknown = "new", set()
        if previous is not None and was_live:
            page.ids, page.shared_ids, page.since = previous.ids, previous.shared_ids, previous.since
            old = result.replaces = previous.version
            unknown = set() if whole else _keep_missing(version, old)
            result.change = "unchanged" if old.records == version.records else "changed"
            result.diff = describe_change(old, version) if result.change == "changed" else None
        emitter = self._run.emitter
        records = [each | {"change": "unknown"} if each["id"] in unknown else each for each in emitter.select(result)]
        try:
            await emitter.settle(result, await emitter.pipelines(records))
        except PageError:
            result.page = None if was_live else replace(page, live=False, version=Version())
            result.change = result.records = None
            result.notes = {}
            raise


def _keep_missing(version: Version, old: Version) -> set[str]:
    given = {record["id"] for record in version.records}
    missing = [record for record in old.records if record["id"] not in given]
    version.records += missing
    version.shared_ids += [each for each in old.shared_ids if each not in given]
    return {record["id"] for record in missing}
