"""One extractor of a job, with what it takes to make records of its output."""

import hashlib
import logging
import re
import sys
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from pathlib import Path
from typing import Any

from spongescrapy.errors import PageError
from spongescrapy.extractors import page as page_extractor
from spongescrapy.extractors.base import Extractor, ItemOptions, Page
from spongescrapy.extractors.usercode import describe, guarded, start_plugin
from spongescrapy.extractors.values import COMMON_FIELDS, UnfitError, canonical, plain_record
from spongescrapy.job.plugins import load_plugin
from spongescrapy.job.schema import PluginSpec

logger = logging.getLogger(__name__)

MAX_RECORDS = 100_000
"""From one extractor on one page. It ends a generator that never does."""

Found = list[tuple[tuple[object, ...], dict[str, Any]]]
"""For each record, what identifies it on its page, and its own fields."""
SHARED = "crawl"
"""Begins an identity that holds on any page."""


class ExtractorStage:
    """Runs one extractor, and turns its output into records with ids."""

    def __init__(self, spec: PluginSpec, folder: Path, taken: Counter[str]) -> None:
        """`taken` counts the labels of the extractors before this one."""
        plugin, options = load_plugin("extractor", spec, folder)
        self.name: str | None = getattr(options, "name", None)
        label = self.name or spec.type
        taken[label] += 1
        self.label = label if taken[label] == 1 else f"{label} #{taken[label]}"
        self.kind = f"extractor {self.label}"
        self.extractor: Extractor = start_plugin(plugin, Extractor, options, self.kind)
        self.version = [spec.model_dump(), str(self.extractor.version), _source_digest(plugin)]
        self._urls = [re.compile(pattern) for pattern in getattr(options, "urls", [])]
        self.is_page = plugin is page_extractor.PageExtractor
        self.may_break = not self.is_page and spec.type != "search"
        """Finding nothing any more may be a fault. For a search it is the answer."""
        self._shares_keys = isinstance(options, ItemOptions) and options.key_scope == "crawl"
        self._renamed: set[str] = set()

    def applies_to(self, url: str) -> bool:
        return not self._urls or any(pattern.search(url) for pattern in self._urls)

    def run(self, page: Page) -> Found:
        if not self.is_page:
            with guarded(self.kind):
                return self._gather(self.extractor.extract(page), page)
        # Every crawl takes this path, and these fields need no checking.
        try:
            return [((0,), dict(fields)) for fields in self.extractor.extract(page)]
        except PageError:
            raise
        except Exception as error:
            raise PageError(self.kind, describe(error)) from error

    def _gather(self, output: Any, page: Page) -> Found:
        if output is None:
            return []
        if isinstance(output, Mapping | str | bytes) or not isinstance(output, Iterable):
            output = [output]
        found: Found = []
        keys: Counter[str] = Counter()
        firsts: dict[str, dict[str, Any]] = {}
        for item in output:
            if item is None:
                continue
            try:
                if len(found) == MAX_RECORDS:
                    raise UnfitError(f"more than {MAX_RECORDS:,} records from one page")
                fields = plain_record(item)
                key = self.extractor.key(fields)
                self._rename_common(fields, page.url)
            except ValueError as error:
                raise _at_the_yield(error, output) from None
            if key is None:
                found.append(((len(found),), fields))
                continue
            key = plain_record({"key": key})["key"]
            # Records that lack their key have nothing in common with those of other pages.
            is_shared = self._shares_keys and any(part not in (None, "", []) for part in key)
            spelled = ascii(canonical(key) if is_shared else key)
            if is_shared and firsts.setdefault(spelled, fields) == fields and keys[spelled]:
                continue
            found.append(((SHARED, spelled, keys[spelled]) if is_shared else (spelled, keys[spelled]), fields))
            keys[spelled] += 1
        return found

    def _rename_common(self, fields: dict[str, Any], url: str) -> None:
        if fields.get("url") == url:
            del fields["url"]
        for name in COMMON_FIELDS:
            if name in fields:
                own = f"{self.extractor.record_type}_{name}"
                if own in fields:
                    raise UnfitError(f"every record has a field {name!r}: give yours another name")
                fields[own] = fields.pop(name)
                if name not in self._renamed:
                    self._renamed.add(name)
                    logger.warning("Every record has a field %r, so that of the %s is now %r.", name, self.kind, own)


def _at_the_yield(error: ValueError, output: object) -> Exception:
    """Adds the line that yielded the record, if a generator did."""
    if not isinstance(output, Generator) or (frame := getattr(output, "gi_frame", None)) is None:
        return error
    return UnfitError(f"{error} ({Path(frame.f_code.co_filename).name}, line {frame.f_lineno})")


def _source_digest(plugin: type) -> str | None:
    if plugin.__module__.startswith("spongescrapy."):
        return None
    try:
        return hashlib.sha256(Path(sys.modules[plugin.__module__].__file__ or "").read_bytes()).hexdigest()
    except (KeyError, AttributeError, OSError):
        return None
