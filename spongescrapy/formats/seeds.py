"""Lists of URLs: seeds files, spreadsheet exports, recovery journals and crawl.logs, told apart by their lines."""

import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice

from spongescrapy.formats import crawllog, journal
from spongescrapy.formats.lines import MAX_LINE, Lines
from spongescrapy.formats.tables import (
    NumberedLines,
    Table,
    doubtful_delimiter,
    find_table,
    names_a_url_column,
    read_rows,
)
from spongescrapy.web.scope import surt_prefixes
from spongescrapy.web.urls import normalize, seed_url

Item = tuple[int, str, str, str, str]
"""A line's number, a tag, its URL in normal form (or its text), hop path and via. Plain, as there are millions."""

# The tags, beside those of a journal.
LISTED = "listed"
LOGGED = "logged"
"""In a crawl.log, with no answer."""
LOGGED_ANSWER = "answer"
PREFIX = "prefix"
"""A `+` or `-` directive."""
PREREQUISITE = "prerequisite"
"""Heritrix's look-up of a name or a robots.txt."""
BAD = "bad"

_SAMPLE_LINES = 200
_QUOTES = {'"': '"', "'": "'", "<": ">", "“": "”", "‘": "’", "„": "“"}
_INVISIBLE = " \t\xa0\u200b\u200e\u200f\u2060\x1a"
_is_hop_path = re.compile(r"(?:[0-9]{1,9}\+)?[A-Z]{1,1000}").fullmatch
_starts_with_scheme = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:").match
_starts_with_password = re.compile(r"""[\s"'<]*(?:F. )?(?!mailto:)(?:(?:\w+:)?//)?[^\s/:#@]*:[^\s/@]+@""").match
_USER_INFO = re.compile(r"^([+-](?:\w+://)?)[^/]*@")


class UrlList:
    """Iterates over the items of the lines after the line `after`. Blank lines, comments and a header give none."""

    def __init__(self, lines: Lines, after: int = 0, *, may_be_table: bool = True) -> None:
        numbered = enumerate(lines, 1)
        head, sample = [], list[str]()
        for number, line in numbered:
            if line.strip():
                head.append((number, line))
                sample.append(line[:MAX_LINE])
                if len(sample) == _SAMPLE_LINES:
                    break
        self.is_journal = any(map(_is_journal_line, sample))
        self.is_log = any(map(crawllog.is_log_line, sample))
        may_be_table = may_be_table and not (self.is_journal or self.is_log)
        self.table = find_table(sample) if may_be_table else None
        self.doubt = doubtful_delimiter(sample) if may_be_table and not self.table else None
        """A character that was read as a part of each URL, and may have been meant to end it."""
        self.password_line = 0
        """The first line whose URL came with a password, which was taken off."""
        self._first = next((number for number, line in head if not line.lstrip().startswith("#")), 0)
        self._lines: NumberedLines = chain(head, numbered)
        if after and not self.table:
            self._lines = dropwhile(lambda numbered: numbered[0] <= after, self._lines)
        self._after = after

    def __iter__(self) -> Iterator[Item]:
        return self._read_table(self.table) if self.table else self._read_lines()

    def _read_lines(self) -> Iterator[Item]:
        for number, line in self._lines:
            if "@" in line:
                self._notice_password(number, line)
            if line[:4] == "http" and " " not in line and len(line) <= MAX_LINE and line.isprintable():
                url = seed_url(line)
                yield (number, LISTED, url, "", "") if url else (number, BAD, line, "", "")
            elif (item := read_line(number, line)) and not (
                number == self._first and item[1] == BAD and names_a_url_column(line.strip('"\t ,;'))
            ):
                yield item

    def _read_table(self, table: Table) -> Iterator[Item]:
        for number, line, cells in read_rows(self._lines, table.delimiter):
            if number <= self._after:
                continue
            cell = _unquoted(cells[table.column].strip(_INVISIBLE)) if table.column < len(cells) else ""
            is_comment = line.lstrip().startswith("#") and (not table.column or len(cells) < table.width)
            if cell and not is_comment and len(line) <= MAX_LINE and (url := _cell_url(cell)):
                if "@" in cell:
                    self._notice_password(number, cell)
                yield number, LISTED, url, "", ""
            elif is_comment or not any(each.strip() for each in cells) or line.strip('"').startswith("sep="):
                continue
            elif len(cells) == 1 and (item := read_line(number, line)):
                yield item
            elif cell.startswith(("+", "-")) and (directive := read_line(number, cell)) and directive[1] == PREFIX:
                yield directive
            elif [each.strip() for each in cells[: len(table.header or ())]] != table.header:
                yield number, BAD, line, "", ""

    def _notice_password(self, number: int, text: str) -> None:
        if not self.password_line and _starts_with_password(text):
            self.password_line = number


def _is_journal_line(line: str) -> bool:
    """A table's row may start with such a word too, as Fr for Friday."""
    words = line.split(None, 2)
    return len(words) > 1 and words[0] in journal.TAGS and _starts_with_scheme(words[1]) is not None


def read_line(number: int, line: str) -> Item | None:
    """Any line but a table's. None if it is blank or a comment."""
    text = line.strip().strip(_INVISIBLE)
    if not text or text[0] == "#":
        return None
    bad = (number, BAD, text, "", "")
    if len(line) > MAX_LINE:
        return bad
    words = text.split(None, 6)
    if len(words) > 1 and words[1][0] != "#":
        if words[0] in journal.TAGS:
            return _with_path(number, words[0], *words[1:4]) or bad
        if len(words) > 5 and crawllog.is_log_line(text):
            tag = LOGGED if words[1].startswith(("-", "0")) else LOGGED_ANSWER
            return _with_path(number, tag, *words[3:6]) or bad
        if journal.is_remark(text):
            return None
        if (entry := _unquoted(text)) == text:
            return bad
    else:
        entry = _unquoted(words[0])
    if entry.startswith(("+", "-")):
        entry = _USER_INFO.sub(r"\1", entry)
        return (number, PREFIX, entry, "", "") if entry[1:2] not in "+-" and surt_prefixes(entry[1:]) else bad
    url = _cell_url(entry)
    return (number, LISTED, url, "", "") if url else bad


def prefixes_in(lines: Lines) -> list[str]:
    """The `+` and `-` directives that stand on lines of their own. Far quicker than reading the list."""
    starts = re.compile(r"\n[ \t]*[+-]").search
    found = [
        read_line(0, line)
        for block in lines.blocks()
        if starts("\n" + "\n".join(block))
        for line in block
        if line.lstrip().startswith(("+", "-")) and not re.search(r"^[^(]*[,;]", line)
    ]
    return [item[2] for item in found if item and item[1] == PREFIX]


def without_password(text: str) -> str:
    """A line that could not be read, made fit to show."""
    before, at, after = text.rpartition("@")
    return f"***@{after}" if at and ":" in before else text


def _with_path(number: int, tag: str, url: str, hops: str = "", via: str = "") -> Item | None:
    if url.startswith("dns:") or (hops.endswith("P") and url.endswith("/robots.txt")):
        return number, PREREQUISITE, "", "", ""
    if hops and not _is_hop_path(hops):
        hops, via = "", via if hops == "-" else hops
    normal = seed_url(url)
    return (number, tag, normal, hops, (via[1:] and normalize(via)) or "") if normal else None


def _cell_url(cell: str) -> str | None:
    """A space may stand in a URL's path, but two URLs in a cell are no URL."""
    cell = cell.partition(" #")[0]
    if not cell.isprintable() or (" " in cell and any("://" in word for word in islice(cell.split(), 1, None))):
        return None
    return seed_url(cell)


def _unquoted(text: str) -> str:
    """Also takes the comma that follows a quoted entry in JSON or code."""
    closing = _QUOTES.get(text[:1])
    inner = text[1:].removesuffix(",")
    return inner[:-1].strip() if closing and inner.endswith(closing) else text
