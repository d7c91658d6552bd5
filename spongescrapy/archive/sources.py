"""The things that history can be imported from, told apart by their content."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from spongescrapy.archive import foreign_history
from spongescrapy.archive.bodies import BODY_LIMIT, is_chunked
from spongescrapy.archive.catalogue import ArchiveProblem
from spongescrapy.archive.export import ExportParser, is_header
from spongescrapy.errors import UsageError
from spongescrapy.formats import crawllog
from spongescrapy.formats.cdxj import IndexParser
from spongescrapy.formats.warc_reading import GZIP_MAGIC, Damage, read_warc
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import PageHistory
from spongescrapy.job.schema import Identity
from spongescrapy.job.text import announced_encoding

MAX_LINE_LENGTH = 1 << 28
_SNIFFED_LINES = 20
_SNIFFED_LENGTH = 1 << 16
_GZIP_FAULTS = (EOFError, gzip.BadGzipFile, zlib.error)


class HistoryEntry(NamedTuple):
    """One URL's imported history."""

    page: PageHistory
    identity: Identity | None = None
    """What made the page's key, if it has one."""


class HistorySource(NamedTuple):
    """A file or a crawl directory that history can be read from."""

    path: Path
    kind: str
    read: Callable[[], Iterator[HistoryEntry | ArchiveProblem]]


def stored_identity(frontier: Frontier) -> Identity | None:
    """That of the job that last ran on this store."""
    job = frontier.notes("job", ["job"]).get("job")
    return None if job is None else Identity.model_validate(job.get("identity", {}))


def store_source(path: Path, open_frontier: Callable[[], Frontier]) -> HistorySource:
    def read() -> Iterator[HistoryEntry]:
        with closing(open_frontier()) as frontier:
            identity = stored_identity(frontier)
            for row in frontier.history():
                yield HistoryEntry(PageHistory.from_row(row), identity)

    return HistorySource(path, "crawl directory", read)


def file_source(path: Path) -> HistorySource:
    """Raises `UsageError` for a file that cannot be opened, is of no known kind, or is a newer export."""
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a plain file. Save its content to one, and import that.")
    lines: list[str] = []
    try:
        with suppress(*_GZIP_FAULTS):
            lines.extend(islice(filter(str.strip, _lines(path, _SNIFFED_LENGTH)), _SNIFFED_LINES))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if lines and is_header(lines[0]):
        with suppress(ValueError):
            ExportParser(str(path)).parse(lines[0])
        return HistorySource(path, "history export", partial(_read_export, path))
    if not (lines and lines[0].startswith("WARC/")):
        if any(map(crawllog.is_log_line, lines)):
            return HistorySource(path, "crawl.log", partial(_read_lines, path, _log_entry))
        if any(map(_is_index_line, lines)):
            return HistorySource(path, "CDX index", partial(_read_index, path))
        if ".warc" not in path.suffixes:  # With that name, it is a WARC file whose start is damaged.
            if not lines:
                return HistorySource(path, "empty file", partial(_read_lines, path, _log_entry))
            raise UsageError(f"{path} is not a history export, WARC file, CDX or CDXJ index, or crawl.log.")
    return HistorySource(path, "WARC file", partial(_read_warc, path))


def _is_index_line(line: str) -> bool:
    with suppress(ValueError):
        return line.split()[0] == "CDX" or IndexParser().parse(line) is not None
    return False


def _lines(path: Path, longest: int) -> Iterator[str]:
    """Plain or gzip, in any encoding that announces itself. A longer line comes in pieces."""
    with open(path, "rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
        encoding = announced_encoding(stream.peek(4096)[:4096]) or "utf-8"
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        while line := text.readline(longest):
            yield line.lstrip("\ufeff")


def _read_lines(path: Path, parse: Callable[[str], HistoryEntry | None]) -> Iterator[HistoryEntry | ArchiveProblem]:
    number = 0
    try:
        for number, line in enumerate(_lines(path, MAX_LINE_LENGTH), 1):
            try:
                if len(line) >= MAX_LINE_LENGTH:
                    raise ValueError(f"it is longer than {MAX_LINE_LENGTH:,} characters")
                if line.strip() and (entry := parse(line)):
                    yield entry
            except ValueError as error:
                yield ArchiveProblem(path, f"line {number}", str(error))
    except _GZIP_FAULTS:
        yield ArchiveProblem(path, f"line {number + 1}", "the gzip data is cut short or damaged")


def _read_export(path: Path) -> Iterator[HistoryEntry | ArchiveProblem]:
    parser = ExportParser(str(path))
    return _read_lines(path, lambda line: HistoryEntry(page, parser.identity) if (page := parser.parse(line)) else None)


def _read_index(path: Path) -> Iterator[HistoryEntry | ArchiveProblem]:
    parser = IndexParser()

    def parse(line: str) -> HistoryEntry | None:
        listed = parser.parse(line)
        return HistoryEntry(page) if listed and (page := foreign_history.from_index(listed)) else None

    return _read_lines(path, parse)


def _log_entry(line: str) -> HistoryEntry | None:
    parsed = crawllog.parse_line(line)
    if parsed is None:
        raise ValueError("it is not a whole crawl.log line")
    return HistoryEntry(page) if (page := foreign_history.from_log(parsed)) else None


def _read_warc(path: Path) -> Iterator[HistoryEntry | ArchiveProblem]:
    for record in read_warc(path, check=True, opening=BODY_LIMIT):
        try:
            if isinstance(record, Damage):
                raise ValueError(record.problem)
            # Crawlers disagree on whether a payload digest covers the chunk framing, but not on the block's.
            if record.mismatch and (record.mismatch.startswith("block") or not is_chunked(record)):
                raise ValueError(record.mismatch)
            if page := foreign_history.from_warc(record):
                yield HistoryEntry(page)
        except ValueError as error:
            yield ArchiveProblem(path, f"offset {record.offset}", str(error))
