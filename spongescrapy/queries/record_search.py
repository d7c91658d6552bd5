"""Searches a run's records, a bounded time for each page of matches."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

import orjson

from spongescrapy.crawl.processing.words import UNSPACED
from spongescrapy.extractors.conversion.blocks import without_markup
from spongescrapy.frontier.history import LogEntry, Record
from spongescrapy.queries import runs
from spongescrapy.queries.paging import Item, number_in, page_of_chosen_lines, page_of_log
from spongescrapy.queries.view import CrawlView
from spongescrapy.records import PAGE

_NOT_SEARCHED = frozenset({"id", "type", "change", "run", "fetched_at", "extractor", "ids"})
_UNBROKEN = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
"""A part of a phrase that neither Markdown nor JSON puts anything into."""


class Matches(NamedTuple):
    """A page of matches. `searched` is the share of the run's records that lie before `next`."""

    items: list[Item]
    next: str | None
    searched: float


class RecordQuery:
    """Which records are wanted. An empty part asks for nothing."""

    def __init__(self, phrase: str = "", url: str = "", kind: str = "") -> None:
        self._phrase = " ".join(_folded(phrase).split())
        self._parts = _UNBROKEN.findall(self._phrase)
        self._url = url
        self._kind = kind

    def fits(self, record: Record) -> bool:
        if (self._url and record.get("url") != self._url) or (self._kind and record.get("type") != self._kind):
            return False
        return not self._phrase or any(map(self._holds_phrase, _searched_texts(record)))

    def _holds_phrase(self, text: str) -> bool:
        """As it is stored, or as it reads if it is Markdown."""
        text = _folded(text)
        if not all(part in text for part in self._parts):
            return False
        return self._phrase in " ".join(text.split()) or self._phrase in " ".join(without_markup(text).split())

    def candidates(self, block: bytes) -> Iterator[tuple[int, int]]:
        """The start and end of each line of JSON that may fit, found without parsing it."""
        text = _folded(block.decode(errors="replace"))
        words = [*self._parts, _as_json(_folded(self._url)), _as_json(_folded(self._kind))]
        # An escape may hide any character.
        possible = ("\\u",) if self._phrase.isascii() else ("\\u", "%")
        escapes = [escape for escape in possible if escape in text]
        if not escapes and not all(word in text for word in words):
            return
        start = 0
        for line in text.split("\n"):
            if not (end := block.find(b"\n", start) + 1):
                return
            if all(word in line for word in words) or any(escape in line for escape in escapes):
                yield start, end
            start = end


def search(crawl: CrawlView, run: int, query: RecordQuery, after: str | None, limit: int) -> Matches:
    def read(line: bytes) -> Item | None:
        record = runs.parse_record(line)
        return record if record and query.fits(record) else None

    def pick(entry: LogEntry) -> list[Item]:
        return list(filter(query.fits, entry.records))

    if "." not in (after or "") and (path := runs.records_file(crawl, run)):
        page, size = page_of_chosen_lines(path, query.candidates, read, after, limit), path.stat().st_size
    elif run == crawl.latest_run().number:
        page, size = page_of_log(crawl.frontier, pick, after, limit), crawl.frontier.status().written + 1
    else:
        raise runs.missing_output(run)
    return Matches(*page, 1 if page.next is None else number_in(page.next.partition(".")[0]) / max(size, 1))


def _searched_texts(record: Record) -> Iterator[str]:
    """A `page` record's links are left out, or a URL would find every page that links to it."""
    if "%" in (url := str(record.get("url"))):
        yield unquote(url)
    names = ("url", "title") if record.get("type") == PAGE else record.keys() - _NOT_SEARCHED
    values: list[Any] = [record.get(name) for name in names]
    while values:
        value = values.pop()
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        elif value is not None:
            yield value if isinstance(value, str) else orjson.dumps(value).decode()


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def _as_json(text: str) -> str:
    return orjson.dumps(text).decode()[1:-1]
