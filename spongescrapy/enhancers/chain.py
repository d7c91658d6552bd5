"""Runs a job's enhancers on a record, in order."""

from collections.abc import Callable
from functools import partial
from typing import Any

import orjson

from spongescrapy.enhancers.base import Enhancer
from spongescrapy.enhancers.dedup import DedupEnhancer
from spongescrapy.extractors.usercode import guarded, start_plugin
from spongescrapy.extractors.values import COMMON_FIELDS, UnfitError, plain_record
from spongescrapy.job.plugins import load_plugin
from spongescrapy.job.schema import Job
from spongescrapy.records import RESERVED_TYPES

Record = dict[str, Any]
Step = Callable[[Record], Record | None]

_FIXED = ("id", "change", "run", "fetched_at")


class EnhancerChain:
    """Runs a job's enhancers on a record, in order."""

    def __init__(self, job: Job, claim: Callable[[str, dict[str, Any]], dict[str, Any]]) -> None:
        """`claim` is `Frontier.claim`."""
        self._steps: list[Step] = []
        for number, spec in enumerate(job.enhancers):
            plugin, options = load_plugin("enhancer", spec, job.folder)
            if issubclass(plugin, DedupEnhancer):
                self._steps.append(plugin(options, partial(claim, f"run:dedup:{number}")).enhance)
            else:
                kind = f"enhancer {spec.type}"
                self._steps.append(partial(_checked, start_plugin(plugin, Enhancer, options, kind).enhance, kind))

    def enhance(self, record: Record) -> Record | None:
        """Leaves `record` as it is. Raises `PageError`, and the `StoreError`s of `claim`."""
        for step in self._steps:
            if (enhanced := step(record)) is None:
                return None
            record = enhanced
        return record


def _checked(enhance: Step, kind: str, record: Record) -> Record | None:
    with guarded(kind):
        result = enhance(orjson.loads(orjson.dumps(record)))
        if result is None:
            return None
        enhanced = {name: record[name] for name in COMMON_FIELDS} | plain_record(result)
        for name in _FIXED:
            if enhanced[name] != record[name]:
                raise UnfitError(f"the field {name!r} may not be changed: put your value under another name")
        if not all(isinstance(enhanced[name], str) and enhanced[name] for name in ("type", "url")):
            raise UnfitError("the fields 'type' and 'url' must stay strings")
        if enhanced["type"] != record["type"] and enhanced["type"] in RESERVED_TYPES:
            raise UnfitError(f"{enhanced['type']!r} is a type of the crawler's own records: choose another")
        return enhanced
