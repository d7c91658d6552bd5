"""What to do with a list, and what came of it."""

import hashlib
import os
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from spongescrapy.errors import UsageError

_SAMPLE = 1 << 20


class ImportAction(StrEnum):
    """What an import does with a list's URLs."""

    AUTO = "auto"
    """`RECOVER` for a journal, and `SCHEDULE` for other lists."""
    SCHEDULE = "schedule"
    FORCE = "force"
    DONE = "done"
    RECOVER = "recover"
    """Marks what a journal or a crawl.log got an answer for, then queues the rest."""


@dataclass(frozen=True)
class ImportRequest:
    """A list of URLs to import, and how."""

    path: Path
    name: str
    """What messages call the list."""
    version: str
    """Tells this list from all others. An import of the same version in the same run carries on where that one was."""
    action: ImportAction = ImportAction.AUTO
    seeds: bool = False
    scoped: bool = False
    of_job: bool = False
    """It is the job's `seeds_file`, which each run reads anew. Other seeds widen the scope for good."""
    is_transcript: bool = False
    """We wrote it, so it is no table, however many commas its URLs hold."""
    is_growing: bool = False
    """It is still being written, so a last line with no end is left for later."""
    repeatable: bool = False
    """Once it is through, the same order starts afresh."""
    bad_lines: Path | None = None
    """A file for the lines that hold no URL, which no message names. By default it is named after the list."""


@dataclass
class ImportCounts:
    """What became of a list's lines."""

    queued: int = 0
    marked: int = 0
    seen: int = 0
    out_of_scope: int = 0
    excluded: int = 0
    unreadable: int = 0
    prefixes: int = 0
    passed_over: int = 0
    """Lines that ask for nothing: Heritrix's prerequisites, and directives in a list that is not one of seeds."""
    earlier: int = 0
    """URLs that went in before an interruption."""

    def __add__(self, other: "ImportCounts") -> "ImportCounts":
        return ImportCounts(**{name: count + getattr(other, name) for name, count in vars(self).items()})

    def __str__(self) -> str:
        parts = [
            f"{count:,} {words}"
            for count, words, always in (
                (self.queued, "queued", True),
                (self.marked, "marked as done", False),
                (self.seen, "already seen", True),
                (self.out_of_scope, "out of scope", True),
                (self.excluded, "excluded", False),
                (self.unreadable, "unreadable", True),
                (self.prefixes, "scope prefixes", False),
                (self.passed_over, "passed over", False),
                (self.earlier, "taken before an interruption", False),
            )
            if count or always
        ]
        return ", ".join(parts)


@dataclass
class ImportResult:
    """The result of one pass over a list."""

    counts: ImportCounts = field(default_factory=ImportCounts)
    was_done: bool = False
    """An earlier call had finished it, so there is nothing to tell."""


def stamp_of(path: Path) -> tuple[int, int, int] | None:
    """Changes when the file is written or replaced. None if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def sample_digest(path: Path) -> str:
    """Of a file's size, start and end. The end of a gzip file has a checksum of the rest."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = file.read(_SAMPLE)
            file.seek(max(0, size - _SAMPLE))
            return hashlib.sha1(b"%d %b%b" % (size, start, file.read())).hexdigest()
    except OSError as error:
        raise unreadable(path, error) from error


def unreadable(path: Path, error: OSError) -> UsageError:
    return UsageError(f"Cannot read {path}: {error.strerror or error}.")
