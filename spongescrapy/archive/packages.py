"""Checks a WACZ package: its hashes, its WARC files, and that its indexes lead to their records."""

import gzip
import hashlib
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import orjson

from spongescrapy.archive.catalogue import ArchiveProblem, CaptureCatalogue
from spongescrapy.archive.verification import Verification
from spongescrapy.formats.cdxj import IndexParser

MANIFEST, MANIFEST_DIGEST = "datapackage.json", "datapackage-digest.json"
MAX_MANIFEST = 1 << 26
_MAX_LINE = 1 << 20
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError, RuntimeError, ValueError)


class PackageCheck:
    """Each WARC file is unpacked in its turn into a temporary file."""

    def __init__(self, path: Path, verification: Verification, catalogue: CaptureCatalogue) -> None:
        self._path = path
        self._verification = verification
        self._catalogue = catalogue

    def problems(self) -> Iterator[ArchiveProblem]:
        try:
            with zipfile.ZipFile(self._path) as package, closing(sqlite3.connect("")) as captures:
                captures.execute("CREATE TABLE capture (file, offset, url, listed, PRIMARY KEY (file, offset))")
                names = [each.filename for each in package.infolist() if not each.is_dir()]
                yield from self._check_manifest(package, names)
                yield from self._check_warcs(package, names, captures)
                yield from self._check_indexes(package, names, captures)
        except _ZIP_FAULTS as error:
            yield ArchiveProblem(self._path, "", f"it cannot be read as a ZIP file: {error}")

    def _problem(self, name: str, text: str, place: str = "") -> ArchiveProblem:
        return ArchiveProblem(Path(f"{self._path}/{name}"), place, text)

    def _check_manifest(self, package: zipfile.ZipFile, names: list[str]) -> Iterator[ArchiveProblem]:
        try:
            hashes = {str(each["path"]): str(each["hash"]) for each in _json(package, MANIFEST)["resources"]}
            if MANIFEST_DIGEST in names:
                hashes[MANIFEST] = str(_json(package, MANIFEST_DIGEST)["hash"])
        except (*_ZIP_FAULTS, KeyError, TypeError):
            yield self._problem(MANIFEST, "it or its digest is missing, or gives no paths with their hashes")
            return
        for name in sorted(set(names) - hashes.keys() - {MANIFEST, MANIFEST_DIGEST}):
            yield self._problem(name, f"{MANIFEST} does not list it")
        for name, expected in hashes.items():
            algorithm, _, digest = expected.lower().rpartition(":")
            try:
                with package.open(name) as member:
                    if hashlib.file_digest(member, algorithm or "md5").hexdigest() != digest:  # type: ignore[call-overload]
                        yield self._problem(name, "it does not have the hash that the package gives for it")
            except KeyError:
                yield self._problem(name, f"the file is missing, though {MANIFEST} lists it")
            except (*_ZIP_FAULTS, TypeError) as error:
                yield self._problem(name, f"its hash cannot be checked: {error}")

    def _check_warcs(
        self, package: zipfile.ZipFile, names: list[str], captures: sqlite3.Connection
    ) -> Iterator[ArchiveProblem]:
        warcs = [name for name in names if name.startswith("archive/") and name.endswith((".warc", ".warc.gz"))]
        if not warcs:
            yield ArchiveProblem(self._path, "", "it holds no WARC file")
        for name in warcs:
            if package.getinfo(name).file_size > shutil.disk_usage(tempfile.gettempdir()).free:
                yield self._problem(name, "it was not checked: TMPDIR has no room to unpack it")
                continue
            with tempfile.NamedTemporaryFile(suffix=".gz" if name.endswith(".gz") else "") as copy:
                try:
                    with package.open(name) as member:
                        shutil.copyfileobj(member, copy)
                except _ZIP_FAULTS as error:
                    yield self._problem(name, f"it cannot be unpacked whole: {error}")
                copy.flush()
                shown = Path(f"{self._path}/{name}")
                entries, _ = yield from self._verification.check_records(Path(copy.name), self._catalogue, shown)
            rows = ((shown.name, each.offset, each.url) for each in entries.values())
            captures.executemany("INSERT OR IGNORE INTO capture VALUES (?, ?, ?, 0)", rows)

    def _check_indexes(
        self, package: zipfile.ZipFile, names: list[str], captures: sqlite3.Connection
    ) -> Iterator[ArchiveProblem]:
        """Other programs also index resources, and leave some responses out."""
        endings = (".cdx", ".cdxj", ".cdx.gz", ".cdxj.gz")
        indexes = [name for name in names if name.startswith("indexes/") and name.endswith(endings)]
        if not indexes:
            yield ArchiveProblem(self._path, "", "it holds no index")
        for name in indexes:
            try:
                yield from self._check_index(package, name, captures)
            except _ZIP_FAULTS as error:
                yield self._problem(name, f"it cannot be read: {error}")
        unlisted = captures.execute("SELECT file FROM capture WHERE url NOT NULL GROUP BY file HAVING max(listed) = 0")
        for (file,) in unlisted if indexes else ():
            yield self._problem(f"archive/{file}", "no index lists its captures")

    def _check_index(
        self, package: zipfile.ZipFile, name: str, captures: sqlite3.Connection
    ) -> Iterator[ArchiveProblem]:
        parser = IndexParser()
        with package.open(name) as member:
            stream = gzip.GzipFile(fileobj=member) if name.endswith(".gz") else member
            for number, line in enumerate(iter(lambda: stream.readline(_MAX_LINE), b""), 1):
                try:
                    listed = parser.parse(line.decode(errors="replace"))
                except ValueError as error:
                    yield self._problem(name, str(error), f"line {number}")
                    continue
                if listed is None or not listed.status or not listed.url.startswith("http"):
                    continue
                place = (listed.filename.rpartition("/")[2], listed.offset)
                if not captures.execute("UPDATE capture SET listed = 1 WHERE file = ? AND offset = ?", place).rowcount:
                    text = f"{listed.url} should start at offset {listed.offset} of {listed.filename}, and does not"
                    yield self._problem(name, text, f"line {number}")


def _json(package: zipfile.ZipFile, name: str) -> Any:
    with package.open(name) as member:
        return orjson.loads(member.read(MAX_MANIFEST))
