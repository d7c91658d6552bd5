"""The `dedup` enhancer."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any

import orjson
from pydantic import Field

from spongescrapy.enhancers.base import EnhancerOptions
from spongescrapy.extractors.values import COMMON_FIELDS

_INCIDENTAL = frozenset({*COMMON_FIELDS, "depth", "via"})


class DedupOptions(EnhancerOptions):
    fields: list[str] = Field(
        default=[], description="The fields to compare. With none: all but the common ones, `depth` and `via`."
    )


class DedupEnhancer:
    """Drops a record that equals an earlier one of its type in this run, across resumes and workers."""

    Options = DedupOptions

    def __init__(self, options: DedupOptions, claim: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        self._fields = options.fields
        self._claim = claim

    def enhance(self, record: dict[str, Any]) -> dict[str, Any] | None:
        if "id" in self._fields:
            return record  # No id comes twice in a run.
        names = self._fields or record.keys() - _INCIDENTAL
        values = {name: record.get(name) for name in names}
        if self._fields and all(value is None for value in values.values()):
            return record
        compared = orjson.dumps([record["type"], values], option=orjson.OPT_SORT_KEYS)
        key = blake2b(compared, digest_size=16).hexdigest()
        # A claim is stored before its page is, so it names its maker: after a kill the page must win again.
        claimant = [record["id"], record["url"], record["fetched_at"]]
        holder, url, fetched_at = self._claim({key: claimant})[key]
        if url == record["url"] and fetched_at != record["fetched_at"]:
            # The page's records may have moved since the lost fetch, so they compete anew.
            key = f"{key} {record['fetched_at']}"
            holder = self._claim({key: claimant})[key][0]
        return record if holder == record["id"] else None
