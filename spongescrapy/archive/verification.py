"""Checks an archive's records, digests, indexes and revisit targets."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from spongescrapy.archive.bodies import is_chunked
from spongescrapy.archive.catalogue import ArchiveFiles, ArchiveProblem, CaptureCatalogue
from spongescrapy.archive.files import SEALED, index_entry, index_path
from spongescrapy.formats.cdxj import IndexEntry, IndexParser
from spongescrapy.formats.warc_reading import Damage, WarcRecord, read_warc


class Verification:
    """The counts are whole once `problems` is exhausted."""

    def __init__(self, shelf: ArchiveFiles, files: Sequence[Path] = ()) -> None:
        """`files` are WARC files and WACZ packages that were named one by one."""
        self._shelf = shelf
        self._files = files
        self.warcs = 0
        self.records = 0
        self.revisits = 0
        self.outside_targets = 0
        self.other_targets = 0
        """Revisits in WARC files that were named one by one, whose targets are in none of them."""

    def problems(self) -> Iterator[ArchiveProblem]:
        with closing(CaptureCatalogue()) as catalogue:
            for path in self._shelf.open:
                _add_targets(path, catalogue)
            for path in self._shelf.sealed:
                try:
                    yield from self._check_file(path, catalogue)
                except OSError as error:
                    yield ArchiveProblem(Path(error.filename or path), "", f"cannot be read: {error.strerror}")
            for path in self._files:
                try:
                    yield from self._check_named_file(path, catalogue)
                except OSError as error:
                    yield ArchiveProblem(path, "", f"cannot be read: {error.strerror}")
            for index in self._shelf.indexes:
                sealed = index.with_suffix(SEALED)
                if not sealed.with_name(f"{sealed.name}.open").exists() and not sealed.exists():
                    yield ArchiveProblem(sealed, "", f"the file is missing, though {index.name} indexes it")
            for problem in catalogue.lost_targets():
                if problem.path in self._files:  # One WARC file need not stand alone.
                    self.other_targets += 1
                else:
                    yield problem
            self.outside_targets = catalogue.outside_targets()

    def _check_named_file(self, path: Path, catalogue: CaptureCatalogue) -> Iterator[ArchiveProblem]:
        from spongescrapy.archive.packages import PackageCheck

        with open(path, "rb") as file:
            is_package = file.read(2) == b"PK" or path.suffix.lower() == ".wacz"
        if is_package:
            yield from PackageCheck(path, self, catalogue).problems()
        elif path.name.endswith(SEALED) and index_path(path).exists():
            yield from self._check_file(path, catalogue)
        else:
            yield from self.check_records(path, catalogue, path)

    def _check_file(self, path: Path, catalogue: CaptureCatalogue) -> Iterator[ArchiveProblem]:
        entries, damaged = yield from self.check_records(path, catalogue, path)
        if index_path(path).exists():
            yield from _check_index(path, entries, damaged=damaged)
        else:
            yield ArchiveProblem(path, "", f"its index {index_path(path).name} is missing")

    def check_records(
        self, path: Path, catalogue: CaptureCatalogue, shown: Path
    ) -> Generator[ArchiveProblem, None, tuple[dict[int, IndexEntry], bool]]:
        """Returns the file's captures by offset, and whether it is damaged. Problems name it as `shown`."""
        entries: dict[int, IndexEntry] = {}
        damaged, before = False, self.records
        self.warcs += 1
        for record in read_warc(path, check=True):
            problem = record.problem if isinstance(record, Damage) else _mismatch(record)
            if problem:
                damaged = True
                yield ArchiveProblem(shown, f"offset {record.offset}", problem)
            if not isinstance(record, Damage):
                self.records += 1
                self.revisits += record.kind == "revisit"
                if not problem:
                    catalogue.add(shown, record)
                if entry := index_entry(record, shown.name):
                    entries[entry.offset] = entry
        if self.records == before and not damaged:
            yield ArchiveProblem(shown, "offset 0", "it holds no record")
        return entries, damaged


def _mismatch(record: WarcRecord) -> str | None:
    """Crawlers disagree on whether a payload digest covers the chunk framing."""
    is_disputed = record.mismatch and not record.mismatch.startswith("block") and is_chunked(record)
    return None if is_disputed else record.mismatch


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
