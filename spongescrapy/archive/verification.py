"""Checks an archive's records, digests, indexes and revisit targets."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from spongescrapy.archive.catalogue import ArchiveFiles, ArchiveProblem, CaptureCatalogue
from spongescrapy.archive.files import SEALED, index_entry, index_path
from spongescrapy.formats.cdxj import IndexEntry, IndexParser
from spongescrapy.formats.warc_reading import Damage, read_warc


class Verification:
    """The counts are whole once `problems` is exhausted."""

    def __init__(self, shelf: ArchiveFiles) -> None:
        self._shelf = shelf
        self.records = 0
        self.revisits = 0
        self.outside_targets = 0

    def problems(self) -> Iterator[ArchiveProblem]:
        with closing(CaptureCatalogue()) as catalogue:
            for path in self._shelf.open:
                _add_targets(path, catalogue)
            for path in self._shelf.sealed:
                try:
                    yield from self._check_file(path, catalogue)
                except OSError as error:
                    yield ArchiveProblem(Path(error.filename or path), "", f"cannot be read: {error.strerror}")
            for index in self._shelf.indexes:
                sealed = index.with_suffix(SEALED)
                if not sealed.with_name(f"{sealed.name}.open").exists() and not sealed.exists():
                    yield ArchiveProblem(sealed, "", f"the file is missing, though {index.name} indexes it")
            yield from catalogue.lost_targets()
            self.outside_targets = catalogue.outside_targets()

    def _check_file(self, path: Path, catalogue: CaptureCatalogue) -> Iterator[ArchiveProblem]:
        entries: dict[int, IndexEntry] = {}
        damaged = False
        for record in read_warc(path, check=True):
            problem = record.problem if isinstance(record, Damage) else record.mismatch
            if problem:
                damaged = True
                yield ArchiveProblem(path, f"offset {record.offset}", problem)
            if not isinstance(record, Damage):
                self.records += 1
                self.revisits += record.kind == "revisit"
                if not problem:
                    catalogue.add(path, record)
                if entry := index_entry(record, path.name):
                    entries[entry.offset] = entry
        if index_path(path).exists():
            yield from _check_index(path, entries, damaged=damaged)
        else:
            yield ArchiveProblem(path, "", f"its index {index_path(path).name} is missing")


def _add_targets(path: Path, catalogue: CaptureCatalogue) -> None:
    """An open file is not judged, but sealed files may refer to it. A running crawl may seal it meanwhile."""
    for name in (path, path.with_suffix("")):
        with suppress(OSError):
            for record in read_warc(name):
                if not isinstance(record, Damage) and record.kind == "response":
                    catalogue.add(name, record)
            return


def _check_index(path: Path, entries: dict[int, IndexEntry], *, damaged: bool) -> Iterator[ArchiveProblem]:
    index, parser, previous = index_path(path), IndexParser(), b""
    with open(index, "rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line < previous:
                    yield ArchiveProblem(index, f"line {number}", "the index is not sorted")
                previous = line
                listed = parser.parse(line.decode(errors="replace"))
            except ValueError as error:
                yield ArchiveProblem(index, f"line {number}", str(error))
                continue
            if listed is None:
                continue
            found = entries.pop(listed.offset, None)
            if found is None:
                if not damaged:  # Otherwise the damage that took the record is reported already.
                    text = f"{listed.url} should start here, by line {number} of {index.name}, and does not"
                    yield ArchiveProblem(path, f"offset {listed.offset}", text)
            elif _essence(listed) != _essence(found) or not line.startswith(f"{found.key} ".encode()):
                yield ArchiveProblem(index, f"line {number}", f"it does not fit the record at offset {found.offset}")
    for entry in entries.values():
        yield ArchiveProblem(path, f"offset {entry.offset}", f"{entry.url} is not in {index.name}")


def _essence(entry: IndexEntry) -> tuple[object, ...]:
    """What a replay needs to find the record."""
    return entry.url, entry.time[:14], entry.digest.removeprefix("sha1:"), entry.length, entry.filename
