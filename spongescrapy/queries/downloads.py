"""Makes a run's result as one file, with the code of the writers and of `sponge wacz`."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from spongescrapy import layout
from spongescrapy.archive.packing import pack
from spongescrapy.crawl.summary import Summary, count_of
from spongescrapy.errors import UsageError
from spongescrapy.frontier.history import Record
from spongescrapy.queries.results import Result, WarcFiles, warc_files
from spongescrapy.queries.runs import MissingOutputError, job_of
from spongescrapy.queries.site_records import SiteRecords
from spongescrapy.queries.view import CrawlView
from spongescrapy.records import LINK_FINDINGS, PAGE
from spongescrapy.writers import markdown
from spongescrapy.writers.base import WriterContext
from spongescrapy.writers.columns import COMMON_FIELDS
from spongescrapy.writers.csv import MAX_COLUMNS, OVERFLOW, CsvOptions, CsvWriter

_SUFFIXES = {"table": ".csv", "markdown": "-markdown.zip", "archive": ".wacz", "mirror": "-mirror.zip"}
_SITE_MAP = ["url", "title", "status", "content_type", "depth", "via", "noindex"]
_TEXT_TYPES = ("text", "pdf", "chunk")


class Download(NamedTuple):
    """A file that was made."""

    path: Path
    name: str
    """For the user's disk."""
    entries: int
    """Rows, files or, in an archive, pages."""
    partial: list[str]


def make_download(crawl: CrawlView, summary: Summary, result: Result, folder: Path) -> Download:
    """Works in `folder`, which the caller removes. Raises `MissingOutputError` in place of an empty file."""
    job, run, out = job_of(crawl, summary["run"]), summary["run"], folder / "result"
    is_latest = run == crawl.latest_run().number
    gaps: list[str] = []
    if result.kind == "archive":
        count, gaps = _write_archive(warc_files(crawl, summary), out, job["name"])
    elif result.kind == "mirror":
        count = _write_folder(crawl.directory.path / layout.MIRROR, out)
    else:
        with closing(SiteRecords(crawl, run)) as records:
            records.gather()
            count = _write_table(records, job, out) if result.kind == "table" else _write_markdown(records, out)
            gaps = records.gaps
    if is_latest and result.kind != "archive" and crawl.latest_run().number != run:
        raise UsageError(f"Run {run + 1} began while the result of run {run} was made. Ask again.")
    partial = result.partial + gaps
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", job["name"]).strip(".-")[:80] or "crawl"
    return Download(out, f"{stem}-run-{run}{'-partial' * bool(partial)}{_SUFFIXES[result.kind]}", count, partial)


def _write_table(records: SiteRecords, job: dict[str, Any], out: Path) -> int:
    """The job's own csv writer, if it has one, says which records and columns."""
    own: dict[str, Any] = next((writer for writer in job["writers"] if writer["type"] == "csv"), {})
    options = {name: own[name] for name in ("fields", "types", "delimiter", "header", "max_cell") if name in own}
    present = [kind for kind in records.types() if kind not in LINK_FINDINGS]
    types = options.get("types") or (present if options.get("fields") else _main_types(present, job))
    if types == [PAGE] and not own:
        options["fields"] = _SITE_MAP
    writer = CsvWriter(CsvOptions(**options), WriterContext(0, out.parent, out.parent, out.parent, job["name"]))

    def rows() -> Iterator[Record]:
        found = records.of_types(types)
        return found if options.get("fields") else (_own_fields(each, has_type=len(types) > 1) for each in found)

    if not options.get("fields"):
        writer.layout = _columns(rows())
    count = 0
    with out.open("wb") as file:
        file.write(writer.begin())
        for record in rows():
            count += bool(file.write(writer.render([record])))
    if not count:
        wanted = f"of type {', '.join(types)} has the table's fields" if types else "fits the table"
        raise MissingOutputError(f"The table is empty: no record {wanted}. {_what_there_is(records)}")
    return count


def _main_types(present: list[str], job: dict[str, Any]) -> list[str]:
    """What was scraped, or else the chunks, or else the pages, or else their text."""
    scraped = [kind for kind in present if kind not in (PAGE, *_TEXT_TYPES)]
    if scraped or any(extractor["type"] == "fields" for extractor in job["extractors"]):
        return scraped
    return next(([kind] for kind in ("chunk", PAGE) if kind in present), present)


def _own_fields(record: Record, *, has_type: bool) -> Record:
    own = {name: value for name, value in record.items() if name not in COMMON_FIELDS}
    return own | {name: record.get(name) for name in ("url", "type")[: 1 + has_type]}


def _columns(rows: Iterator[Record]) -> list[str]:
    names: dict[str, None] = {}
    for name in chain.from_iterable(rows):
        if name == OVERFLOW or len(names) == MAX_COLUMNS:
            return [*list(names)[: MAX_COLUMNS - 1], OVERFLOW]
        names[name] = None
    return list(names)


def _write_markdown(records: SiteRecords, out: Path) -> int:
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for record in records.of_types(records.types()):
            # Beside their page's whole text, chunks would only repeat it.
            is_repeat = record["type"] == "chunk" and records.has("text", record["url"])
            if isinstance(record.get("text"), str) and not is_repeat:
                entry = zipfile.ZipInfo.from_file(out, _markdown_name(record))
                archive.writestr(entry, markdown.render(record), zipfile.ZIP_DEFLATED)
        count = len(archive.filelist)
    if not count:
        raise MissingOutputError(f"There is no Markdown: no record has a text. {_what_there_is(records)}")
    return count


def _markdown_name(record: Record) -> str:
    """The markdown writer's, with the words of the URL's query, which on some sites are all that names a page."""
    url = str(record.get("url"))
    stem, _, tag = markdown.file_name(str(record["id"]), url).rpartition("~")
    words = re.sub(r"\W+", "_", unquote_plus(url.partition("?")[2])).strip("_").encode()[:100].decode(errors="ignore")
    return f"{stem}-{words}~{tag}" if words else f"{stem}~{tag}"


def _what_there_is(records: SiteRecords) -> str:
    types = ", ".join(records.types())
    return " ".join([f"The records have the types {types}." if types else "There are no records.", *records.gaps])


def _write_archive(files: WarcFiles, out: Path, title: str) -> tuple[int, list[str]]:
    copies = [_committed_part(path, size, out.parent) for path, size in files.open.items()]
    packed = pack(files.sealed + copies, out, title)
    imported = f"{count_of(packed.outside_targets, 'capture')} will replay only beside the archive that was imported."
    return packed.pages, [imported] if packed.outside_targets else []


def _committed_part(path: Path, size: int, folder: Path) -> Path:
    """Of a file that is being written, under the name that it will have."""
    copy = folder / path.stem
    try:
        with path.open("rb") as source, copy.open("wb") as target:
            while block := source.read(min(size - target.tell(), 1 << 20)):
                target.write(block)
    except FileNotFoundError:  # It has just been sealed.
        return path.with_suffix("")
    return copy


def _write_folder(folder: Path, out: Path) -> int:
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for parent, _, names in os.walk(folder):
            for path in (Path(parent, name) for name in sorted(names)):
                if path.is_file() and not path.is_symlink():
                    archive.write(path, path.relative_to(folder))
        return len(archive.filelist)
