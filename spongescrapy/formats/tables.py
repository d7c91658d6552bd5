"""CSV and TSV exports that hold URLs in one column."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from spongescrapy.web.urls import seed_url

NumberedLines = Iterator[tuple[int, str]]

_DELIMITERS = "\t,;|"
_MAX_LINES_A_ROW = 100
_MAX_COLUMNS = 200
_URL_NAME = r"ur[li]s?|address|adresse|links?|loc|href|seeds?|pages?|(?:web ?)?sites?|domains?|hosts?"
names_a_url_column = re.compile(rf"(?:[\w ]*[ _])?(?:{_URL_NAME})", re.IGNORECASE).fullmatch
_is_plainly_named = re.compile(r"ur[li]s?|address", re.IGNORECASE).fullmatch
_names_a_side_column = re.compile(r"refer|via|parent|source|found|from|image|logo|icon|canonical", re.IGNORECASE).search

_is_no_row = re.compile(r"\s*(?:# |#http|[+-](?![\d .,]*[\t,;|]))").match
"""Matches comments and directives, but no row that starts with a signed number."""


class Table(NamedTuple):
    delimiter: str
    column: int
    width: int
    header: list[str] | None
    has_rival: bool
    """Another column holds URLs too."""


def find_table(sample: list[str]) -> Table | None:
    """The table that these first lines belong to, or None for a plain list, whose URLs may hold commas too."""
    tables = [found for delimiter in _DELIMITERS if (found := _try_delimiter(sample, delimiter))]
    return max(tables, key=lambda found: found[0])[1] if tables else None


def doubtful_delimiter(sample: list[str]) -> str | None:
    """For a list that is no table: a delimiter that every line holds equally often all the same."""
    entries = [line for line in sample if not line.lstrip().startswith("#")]
    for delimiter in _DELIMITERS:
        counts = {entry.count(delimiter) for entry in entries}
        if len(entries) > 1 and len(counts) == 1 and counts != {0}:
            return delimiter
    return None


def read_rows(lines: NumberedLines, delimiter: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each row's first line, with its number, and its cells. A stray quote costs no other line."""
    ahead: deque[tuple[int, str]] = deque()
    while numbered := ahead.popleft() if ahead else next(lines, None):
        number, line = numbered
        if '"' not in line or line.startswith("#"):
            yield number, line, line.split(delimiter)
            continue
        reader = csv.reader(_continued(line, ahead, lines), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            cells = [cell.strip(' "') for cell in line.split(delimiter)]
        else:
            for _ in range(reader.line_num - 1):
                ahead.popleft()
        yield number, line, cells


def _continued(line: str, ahead: deque[tuple[int, str]], lines: NumberedLines) -> Iterator[str]:
    """A line, then as many more as a quoted cell asks for. Those stay in `ahead`."""
    yield f"{line}\n"
    for position in range(_MAX_LINES_A_ROW - 1):
        if position == len(ahead):
            if (numbered := next(lines, None)) is None:
                return
            ahead.append(numbered)
        yield f"{ahead[position][1]}\n"


def _try_delimiter(sample: list[str], delimiter: str) -> tuple[int, Table] | None:
    """The table that this delimiter gives, after a score for it."""
    if not any(delimiter in line for line in sample):
        return None
    rows = [
        (line, [cell.strip() for cell in cells[:_MAX_COLUMNS]])
        for _, line, cells in read_rows(enumerate(sample), delimiter)
        if line.strip(f'{delimiter}" ') and not _is_no_row(line)
    ]
    weights = [[_weight(cell) for cell in cells] for _, cells in rows]
    data = [(line, cells, weight) for (line, cells), weight in zip(rows, weights, strict=True) if any(weight)]
    split = [(line, cells) for line, cells, _ in data if len(cells) > 1]
    if len(split) * 2 < len(data) or not split:
        return None
    width = max(len(cells) for _, cells in split)
    above = [cells for _, cells in rows[: next(row for row, weight in enumerate(weights) if any(weight))]]
    headers = [cells for cells in reversed(above) if len(cells) > 1]
    header = max(headers, key=lambda cells: any(map(names_a_url_column, cells)), default=None)
    if header and header[0].startswith("#") and not any(map(names_a_url_column, header)):
        header = None
    is_headed = header is not None and (any(map(names_a_url_column, header)) or len(header) == width)
    if not is_headed and not _cannot_be_a_list(split, len(data), delimiter):
        return None
    scores = [sum(weight[column] for _, _, weight in data if column < len(weight)) for column in range(width)]
    column = _pick_column(scores, header or [])
    has_rival = any(2 in weight[:column] + weight[column + 1 :] for _, _, weight in data)
    return scores[column] + len(split) + is_headed * len(data), Table(delimiter, column, width, header, has_rival)


def _cannot_be_a_list(split: list[tuple[str, list[str]]], rows: int, delimiter: str) -> bool:
    """Whether rows with no header are more than URLs that happen to hold the delimiter."""
    if len(split) * 5 < rows * 4:
        return False
    if delimiter == "\t" or all(not cells[-1] for _, cells in split):
        return True
    entries = [line.partition(" #")[0].strip() for line, _ in split]
    return any(not _weight(entry) for entry in entries) or all(_weight(cells[1]) == 2 for _, cells in split)


def _pick_column(scores: list[int], header: list[str]) -> int:
    def merit(column: int) -> tuple[bool, bool, bool, int, int]:
        name = header[column] if column < len(header) else ""
        is_main = scores[column] > 0 and not _names_a_side_column(name)
        is_named = is_main and scores[column] * 3 > max(scores) and bool(names_a_url_column(name))
        return (
            is_main and bool(_is_plainly_named(name)),
            is_named,
            is_main and scores[column] * 3 > max(scores) * 2,
            scores[column],
            -column,
        )

    return max(range(len(scores)), key=merit)


def _weight(cell: str) -> int:
    """2 for a URL, and 1 for what may be one without its scheme, or a file's name."""
    if not cell or '"' in cell or (" " in cell and ("://" not in cell or ", " in cell)) or not seed_url(cell):
        return 0
    return 0 if " " in cell and any(mark in cell for mark in _DELIMITERS) else 1 + ("://" in cell)
