"""How fast a run went, by its crawl.log."""

import statistics
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from spongescrapy.formats.crawllog import PREREQUISITE, LogLine, parse_line

PACE_WINDOWS = 400
WINDOW_BYTES = 8192
MAX_REST = 300
"""Seconds of silence in crawl.log that are taken for a stop, and left off the chart."""


def pace_of(log: Path) -> list[list[float]]:
    """Pairs of seconds and pages so far, from a crawl.log. A long log is sampled, so the time is bounded."""
    try:
        marks = sorted(_page_marks(log))
    except FileNotFoundError:
        return []
    if not marks:
        return []
    gaps = [0.0, *(later[0] - earlier[0] for earlier, later in pairwise(marks))]
    usual = statistics.median(gaps)
    points, seconds, pages = [[0.0, 0.0]], 0.001, 0.0
    for gap, (_, amount) in zip(gaps, marks, strict=True):
        seconds += usual if gap > max(MAX_REST, 20 * usual) else gap
        pages += amount
        points.append([round(seconds, 3), round(pages, 1)])
    return [*points[: -1 : 1 + len(points) // (2 * PACE_WINDOWS)], points[-1]]


def _page_marks(log: Path) -> Iterator[tuple[float, float]]:
    """Times, each with the pages that were finished since the time before."""
    size = log.stat().st_size
    with open(log, "rb") as file:
        if size <= PACE_WINDOWS * WINDOW_BYTES:
            yield from ((line.at, _is_page(line)) for line in _parsed(file))
            return
        yield from ((line.at, 0) for line in _parsed([file.readline()]))
        for window in range(1, PACE_WINDOWS + 1):
            file.seek(size * window // PACE_WINDOWS - WINDOW_BYTES)
            whole = file.read(WINDOW_BYTES).split(b"\n")[1:-1]
            if lines := list(_parsed(whole)):
                share = (sum(map(len, whole)) + len(whole)) / (size / PACE_WINDOWS)
                yield lines[-1].at, sum(map(_is_page, lines)) / share


def _parsed(lines: Iterable[bytes]) -> Iterator[LogLine]:
    return filter(None, (parse_line(line.decode(errors="replace")) for line in lines))


def _is_page(line: LogLine) -> bool:
    """As near as the log tells: it answered, and is no embed, prerequisite or errand."""
    answered = 200 <= line.status < 300 or line.status == 304
    return answered and PREREQUISITE not in line.annotations and not line.hops.rstrip("R").endswith(("E", "P"))
