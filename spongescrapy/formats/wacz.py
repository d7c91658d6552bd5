"""Writes a WACZ 1.1.1 package as a stream."""

import hashlib
import re
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from spongescrapy import __version__


class WaczWriter:
    """Writes a WACZ package to a stream."""

    def __init__(self, out: BinaryIO, title: str) -> None:
        self._zip = zipfile.ZipFile(out, "w")
        self._title = title
        self._resources: list[dict[str, Any]] = []
        self._main_page: dict[str, str] = {}
        self.pages = 0

    def add_warc(self, path: Path) -> None:
        """Stored as it is, so that a player can read a record by its offset."""
        with open(path, "rb") as file:
            self._add_resource(f"archive/{path.name}", iter(lambda: file.read(1 << 20), b""), zipfile.ZIP_STORED)

    def add_index(self, sorted_lines: Callable[[], Iterable[bytes]]) -> None:
        """Twice: pywb imports only a `.cdx` or a `.cdx.gz`, and ReplayWeb.page passes over the latter."""
        self._add_resource("indexes/index.cdxj", (line + b"\n" for line in sorted_lines()), zipfile.ZIP_DEFLATED)
        self._add_resource("indexes/pywb.cdx.gz", _gzipped(sorted_lines()), zipfile.ZIP_STORED)

    def add_pages(self, pages: Iterable[tuple[str, str, str]]) -> None:
        """Each is a URL, a `WARC-Date` and a title. The first is the main page."""
        self._add_resource("pages/pages.jsonl", self._page_lines(pages), zipfile.ZIP_DEFLATED)

    def finish(self) -> None:
        package = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": self._title,
            "created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "software": f"SpongeScrapy {__version__}",
            **self._main_page,
            "resources": self._resources,
        }
        digest, _ = self._add("datapackage.json", [orjson.dumps(package, option=orjson.OPT_INDENT_2)])
        self._add("datapackage-digest.json", [orjson.dumps({"path": "datapackage.json", "hash": digest})])

    def close(self) -> None:
        self._zip.close()

    def _page_lines(self, pages: Iterable[tuple[str, str, str]]) -> Iterator[bytes]:
        yield orjson.dumps({"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}) + b"\n"
        for url, date, title in pages:
            self.pages += 1
            page = {"id": str(self.pages), "url": url, "ts": f"{date[:19]}Z"}
            self._main_page = self._main_page or {"mainPageUrl": url, "mainPageDate": page["ts"]}
            yield orjson.dumps(page | {"title": title} if title else page) + b"\n"

    def _add_resource(self, path: str, pieces: Iterable[bytes], compression: int) -> None:
        digest, size = self._add(path, pieces, compression)
        name = re.sub(r"[^a-z0-9._-]", "-", path.rpartition("/")[2].lower())
        self._resources.append({"name": name, "path": path, "hash": digest, "bytes": size})

    def _add(self, path: str, pieces: Iterable[bytes], compression: int = zipfile.ZIP_DEFLATED) -> tuple[str, int]:
        entry = zipfile.ZipInfo(path, time.localtime()[:6])
        entry.compress_type = compression
        entry.external_attr = 0o644 << 16
        digest = hashlib.sha256()
        with self._zip.open(entry, "w", force_zip64=True) as out:
            for piece in pieces:
                digest.update(piece)
                out.write(piece)
        return f"sha256:{digest.hexdigest()}", entry.file_size


def _gzipped(lines: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    yield from (packer.compress(line + b"\n") for line in lines)
    yield packer.flush()
