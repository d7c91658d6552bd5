"""Heritrix's crawl.log: one line for each finished URL, in twelve columns."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

import orjson

MAX_HOPS = 50
PREREQUISITE = "errand"
"""Our own annotation, for a robots.txt or a sitemap that the crawl fetched for its own ends."""

_LINE_START = re.compile(r"\s*(?:\d{4}-\d\d-\d\dT[\d:.]+Z?|\d{17})\s+-?\d+\s+(?:\d+|-)\s+\S")
_SPLITS_A_COLUMN = re.compile(r"[^!-~]+")


class LogLine(NamedTuple):
    at: float
    status: int
    size: int | None
    url: str
    hops: str
    via: str | None
    media_type: str | None
    worker: int
    started: float | None
    seconds: float | None
    digest: str | None
    """Always with its label, such as `sha1:`."""
    annotations: tuple[str, ...]


def format_line(
    *,
    at: float,
    status: int,
    size: int | None,
    url: str,
    hops: str,
    via: str | None,
    media_type: str | None,
    worker: int,
    started: float | None,
    seconds: float | None,
    digest: str | None,
    annotations: Sequence[str],
) -> str:
    """One line, with no line end. Times are seconds since the epoch."""
    second, milli = divmod(round(at * 1000), 1000)
    fetch = "-"
    if started is not None:
        fetch = compact_time(started) if seconds is None else f"{compact_time(started)}+{round(seconds * 1000)}"
    return (
        f"{_spell_second(second)[0]}.{milli:03}Z {status:5} {'-' if size is None else size:>10} {column(url)} "
        f"{hops or '-'} {column(via)} {column(media_type or 'no-type')} #{worker:03} {fetch} {digest or '-'} - "
        f"{column(','.join(annotations))}"
    )


def compact_time(at: float) -> str:
    """Heritrix's 17 digits, from the year to the millisecond, in UTC."""
    second, milli = divmod(round(at * 1000), 1000)
    return f"{_spell_second(second)[1]}{milli:03}"


def column(text: str | None) -> str:
    """Escapes what would split a column or a line, or act on a terminal."""
    if not text:
        return "-"
    if text.isascii() and text.isprintable() and " " not in text:
        return text
    return _SPLITS_A_COLUMN.sub(lambda match: quote(match[0], errors="replace"), text)


def is_log_line(line: str) -> bool:
    """Whether the line starts with a time, a status, a size and one more column."""
    return _LINE_START.match(line) is not None


def parse_line(line: str) -> LogLine | None:
    """Reads the lines of all Heritrix versions. None for any other text."""
    columns = line.split(None, 10)
    if len(columns) < 10 or not is_log_line(line):
        return None
    at, status, size, url, hops, via, media_type, worker, fetch, digest = columns[:10]
    started, _, taken = fetch.partition("+")
    annotations = _annotations_in(columns[10].rstrip() if len(columns) > 10 else "-")
    try:
        return LogLine(
            at=_read_time(at),
            status=int(status),
            size=None if size == "-" else int(size),
            url=url,
            hops="" if hops == "-" else hops,
            via=None if via == "-" else via,
            media_type=None if media_type in ("-", "no-type") else media_type,
            worker=int(worker.lstrip("#-") or 0),
            started=None if started == "-" else _read_time(started),
            seconds=int(taken) / 1000 if taken else None,
            digest=None if digest == "-" else digest if ":" in digest else f"sha1:{digest}",
            annotations=annotations,
        )
    except (ValueError, OverflowError):
        return None


def extend_hops(hops: str, letter: str) -> str:
    """Adds a step to a hop path. Past 50 steps, a count such as `7+` stands for the first ones."""
    if len(hops) < MAX_HOPS:
        return hops + letter
    count, _, letters = hops.rpartition("+")
    letters += letter
    cut = int(count or 0) + max(0, len(letters) - MAX_HOPS)
    return f"{cut}+{letters[-MAX_HOPS:]}" if cut else letters


@lru_cache(maxsize=64)
def _spell_second(second: int) -> tuple[str, str]:
    moment = time.gmtime(second)
    return time.strftime("%Y-%m-%dT%H:%M:%S", moment), time.strftime("%Y%m%d%H%M%S", moment)


def _read_time(text: str) -> float:
    if text.isdecimal():
        text = f"{text[:8]}T{text[8:14]}.{text[14:] or 0}"
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def _annotations_in(tail: str) -> tuple[str, ...]:
    """`tail` has the source seed (which early logs lack), the annotations (which may hold spaces), and perhaps JSON."""
    if tail.endswith("}") and (start := tail.find(" {")) >= 0:
        with suppress(orjson.JSONDecodeError):
            orjson.loads(tail[start:])
            tail = tail[:start]
    words = tail.split(None, 1)
    if len(words) == 2 and (words[0] == "-" or "." in words[0] or "://" in words[0]):
        tail = words[1]
    return () if tail == "-" else tuple(tail.split(","))
