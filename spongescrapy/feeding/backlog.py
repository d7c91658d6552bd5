"""Lists that wait for the next run, as gzip journals: a line of JSON, then what could be read, with no password."""

import gzip
import json
import os
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import StoreError
from spongescrapy.feeding.rejected_lines import RejectedLines
from spongescrapy.feeding.requests import ImportAction, ImportCounts, ImportRequest, sample_digest
from spongescrapy.formats import journal, seeds
from spongescrapy.formats.lines import Lines

if TYPE_CHECKING:
    from spongescrapy.feeding.importing import OnProgress

FORMAT = 1

_LINES_A_WRITE = 4096


def folder_of(directory: CrawlDirectory) -> Path:
    return directory.state / "backlog"


def transcribe(
    source: BinaryIO, request: ImportRequest, directory: CrawlDirectory, on_progress: "OnProgress"
) -> tuple[ImportRequest, int, ImportCounts]:
    """Copies a list to a draft. Gives the order for the draft, its number of URLs, and the count of other lines."""
    draft = folder_of(directory) / f".{os.getpid()}.draft"
    lines = Lines(source, request.name)
    url_list = seeds.UrlList(lines)
    if request.action == ImportAction.AUTO:
        request = replace(request, action=ImportAction.RECOVER if url_list.is_journal else ImportAction.SCHEDULE)
    header = {
        "format": FORMAT,
        "name": request.name,
        "action": request.action,
        "seeds": request.seeds,
        "scoped": request.scoped,
    }
    counts: Counter[str] = Counter()
    try:
        draft.parent.mkdir(exist_ok=True)
        with (
            draft.open("wb") as file,
            gzip.GzipFile("", "wb", 1, file, mtime=0) as packed,
            closing(RejectedLines(directory.path, request)) as rejected,
        ):
            block = [f"# {json.dumps(header)}\n"]
            for number, tag, url, hops, via in url_list:
                counts[tag] += 1
                if tag == seeds.BAD:
                    rejected.add(number, url)
                elif tag != seeds.PREREQUISITE and (tag != seeds.PREFIX or request.seeds):
                    block.append(f"{_line(tag, url, hops, via)}\n")
                if len(block) >= _LINES_A_WRITE:
                    packed.write("".join(block).encode())
                    block.clear()
                    on_progress(f"{request.name}: read {number:,} lines")
            packed.write("".join(block).encode())
            rejected.conclude(lines, url_list)
    except BaseException as error:
        draft.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise StoreError(f"Cannot keep {request.name} in {draft.parent}: {error.strerror}.") from error
        raise
    result = ImportCounts(unreadable=counts.pop(seeds.BAD, 0), passed_over=counts.pop(seeds.PREREQUISITE, 0))
    if request.seeds:
        result.prefixes = counts.pop(seeds.PREFIX, 0)
    result.passed_over += counts.pop(seeds.PREFIX, 0)
    return replace(request, path=draft, version=sample_digest(draft), is_transcript=True), counts.total(), result


def keep(draft: Path, urls: int) -> None:
    """Leaves a draft for the next run. Its name has the number of its URLs, so that a status need not read it."""
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.rename(draft.with_name(f"{time.time_ns()}-{os.getpid()}-{urls}.gz"))


def paths(directory: CrawlDirectory) -> list[Path]:
    """The oldest first."""
    return sorted(folder_of(directory).glob("*.gz"))


def waiting(directory: CrawlDirectory) -> list[ImportRequest]:
    """The oldest first."""
    return [request for path in paths(directory) if (request := _read_request(path))]


def _line(tag: str, url: str, hops: str, via: str) -> str:
    if tag in (seeds.PREFIX, seeds.LISTED):
        return url if " " not in url else f'"{url}"'
    return journal.format_line(tag if tag in journal.TAGS else journal.QUEUED, url, hops, via)


def _read_request(path: Path) -> ImportRequest | None:
    """None if it has just been taken or removed."""
    try:
        with path.open("rb") as file:
            header = json.loads(next(iter(Lines(file, str(path))), "")[2:])
        if (version := header["format"]) > FORMAT:
            raise StoreError(f"{path} has format {version}, and this release reads up to {FORMAT}. Upgrade it.")
        action = ImportAction(header["action"])
        return ImportRequest(
            path, header["name"], path.name, action, header["seeds"], header["scoped"], is_transcript=True
        )
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"Cannot read {path} ({error}). Remove it, and feed its list again.") from error
