"""A copy of the site that opens from disk.

Workers keep each body by its digest. The end of a run builds `mirror/` from those and the history, since only then is
it known which links stay in the copy, and which version of a page counts. Each step may be done again after a kill.
"""

import filecmp
import mimetypes
import os
import posixpath
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from urllib.parse import quote

from spongescrapy import layout
from spongescrapy.errors import PageError, WriterError
from spongescrapy.files import as_file_name, make_folder, remove_drafts, replacing
from spongescrapy.frontier.history import Version
from spongescrapy.job.schema import Identity
from spongescrapy.web.document import Document
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.media import CSS, is_html
from spongescrapy.web.urls import route_of
from spongescrapy.writers.files import path_for

MAX_REDIRECTS = 10
_SUFFIXES = {"text/html": (".html", ".htm"), CSS: (".css",), "image/svg+xml": (".svg",)}
"""A browser takes a local file for one of these only by its name."""
_SERVER_SCRIPTS = (".php", ".asp", ".aspx", ".ashx", ".axd", ".jsp", ".do", ".action", ".cfm", ".cgi", ".pl")
"""Such a name says nothing of the image or document that the script sent, so a browser would only offer to save it."""
_SCHEMA = """
CREATE TABLE IF NOT EXISTS written (path TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TEMP TABLE file (key TEXT PRIMARY KEY, url, path TEXT UNIQUE, media_type, original);
CREATE TEMP TABLE redirect (key TEXT PRIMARY KEY, target) WITHOUT ROWID;
CREATE TEMP TABLE needed (original TEXT PRIMARY KEY) WITHOUT ROWID;
"""


@contextmanager
def explaining_faults(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise WriterError(f"Cannot write the mirror in {folder}: {cause}. Mend that, and run the job again.") from error


def _has_links(media_type: str) -> bool:
    return is_html(media_type) or media_type == CSS


def _lacking_suffix(path: str, media_type: str) -> str | None:
    if suffixes := _SUFFIXES.get("text/html" if is_html(media_type) else media_type):
        return None if path.endswith(suffixes) else suffixes[0]
    if path.endswith(_SERVER_SCRIPTS) and media_type != "application/octet-stream":
        return ".js" if media_type.endswith("javascript") else mimetypes.guess_extension(media_type)
    return None


class Originals:
    """Bodies as they came, by digest. One that has links begins with a line for its `Content-Type`."""

    def __init__(self, crawl_folder: Path) -> None:
        self.folder = crawl_folder / layout.STATE / layout.MIRROR

    def name_of(self, version: Version) -> str:
        digest = version.digest.rpartition(":")[2].lower()
        return f"{digest[:1]}/{digest}{'.text' if _has_links(version.media_type) else '.bin'}"

    def holds(self, version: Version) -> bool:
        return bool(version.digest) and (self.folder / self.name_of(version)).exists()

    def store(self, version: Version, content_type: str, body: bytes) -> None:
        path = self.folder / self.name_of(version)
        head = f"{' '.join(content_type.split())}\n".encode() if _has_links(version.media_type) else b""
        with explaining_faults(self.folder):
            if not (path.exists() and path.stat().st_size == len(head) + len(body)):
                make_folder(path.parent)
                with replacing(path, durable=True) as file:  # After the page's commit, nothing fetches it again.
                    file.writelines((head, body))

    def document(self, name: str, url: str) -> Document:
        head, _, body = (self.folder / name).read_bytes().partition(b"\n")
        return Document(url, body, {"content-type": head.decode()} if head else {})


class MirrorBuilder:
    """Is told of every document and redirect, and then makes the folder equal to them."""

    def __init__(self, crawl_folder: Path, identity: Identity) -> None:
        self.folder = crawl_folder / layout.MIRROR
        self._originals = Originals(crawl_folder)
        self._identity = identity
        self._keys = UrlKeys(identity)
        make_folder(self._originals.folder)
        self._db = sqlite3.connect(self._originals.folder / "written.db")
        self._db.executescript(_SCHEMA)
        self._path_of = lru_cache(20_000)(self._look_up)
        self._remove_drafts_once = lru_cache(4096)(remove_drafts)

    def close(self) -> None:
        self._db.close()

    def add(self, key: str, url: str, version: Version) -> bool:
        """False if its body is not here."""
        if not self._originals.holds(version):
            return False
        path = str(path_for(url, version.media_type, schemes_differ=not self._identity.scheme))
        if suffix := _lacking_suffix(path, version.media_type):
            path += f"~{suffix}"  # No name that is kept as it was has a tilde.
        row = (key, url, path, version.media_type, self._originals.name_of(version))
        self._db.execute("INSERT OR IGNORE INTO file VALUES (?, ?, ?, ?, ?)", row)
        self.keep(version)
        return True

    def keep(self, version: Version) -> None:
        """Spares its body, which a later run may need."""
        self._db.execute("INSERT OR IGNORE INTO needed VALUES (?)", (self._originals.name_of(version),))

    def add_redirect(self, key: str, target: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO redirect VALUES (?, ?)", (key, self._keys.key(target)))

    def build(self) -> Iterator[None]:
        """Pauses after each file."""
        db = self._db
        db.execute("""
            UPDATE OR IGNORE file SET path = rtrim(path, replace(path, '/', '')) || 'index.html'
            WHERE url GLOB '*/' AND NOT url GLOB '*[?#]*' AND path GLOB '*/index~*.html'""")
        # Only what is on this list is ever deleted, so a file gets there before it exists.
        db.execute("INSERT OR IGNORE INTO written SELECT path FROM file")
        db.commit()
        for url, path, media_type, original in db.execute("SELECT url, path, media_type, original FROM file"):
            self._write(url, path, media_type, original)
            yield
        for (path,) in db.execute("SELECT path FROM written EXCEPT SELECT path FROM file"):
            self._remove(self.folder / as_file_name(path))
            yield
        db.execute("DELETE FROM written WHERE path NOT IN (SELECT path FROM file)")
        db.commit()
        for body in self._originals.folder.glob("?/*"):
            if not db.execute(
                "SELECT 1 FROM needed WHERE original = ?", (f"{body.parent.name}/{body.name}",)
            ).fetchone():
                body.unlink()
            yield

    def _write(self, url: str, path: str, media_type: str, original: str) -> None:
        target = self.folder / as_file_name(path)
        make_folder(target.parent)
        self._remove_drafts_once(target.parent)
        if not _has_links(media_type):
            _share(self._originals.folder / original, target)
            return
        from spongescrapy.web.rewriting import rewritten_css, rewritten_html

        document = self._originals.document(original, url)
        try:
            base = document.base_url  # Read before the tree loses it.
            relink = lru_cache(None)(partial(self._relink, document, base, posixpath.dirname(path)))
            content = (rewritten_css if media_type == CSS else rewritten_html)(document, relink)
        except PageError:  # It is past the parser's limits.
            content = document.body
        # A file that is left alone keeps its time, which rsync goes by.
        if not (target.is_file() and target.read_bytes() == content):
            with replacing(target) as file:
                file.write(content)

    def _relink(self, document: Document, base: str, folder: str, href: str) -> str:
        """What is not in the copy gets its whole URL."""
        is_in_page = href.lstrip()[:1] in ("", "#") and (base == document.url and not route_of(href))
        url = None if is_in_page or href.startswith("data:") else document.resolve(href)
        if url is None or "://" not in url[:20]:
            return href
        address, mark, fragment = url.partition("#")
        if route_of(url) and (path := self._path_of(url)):
            mark = fragment = ""
        elif (path := self._path_of(address)) is None:
            return href if "{{" in href else url
        return quote(posixpath.relpath(f"/{path}", f"/{folder}"), safe="/+") + mark + fragment

    def _look_up(self, url: str) -> str | None:
        key = self._keys.key(url)
        for _ in range(MAX_REDIRECTS):
            if row := self._db.execute("SELECT path FROM file WHERE key = ?", (key,)).fetchone():
                return str(row[0])
            if (row := self._db.execute("SELECT target FROM redirect WHERE key = ?", (key,)).fetchone()) is None:
                break
            key = row[0]
        return None

    def _remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        with suppress(OSError):  # At the first folder that is not empty.
            while (path := path.parent) != self.folder:
                path.rmdir()


def _share(original: Path, target: Path) -> None:
    """A hard link where the file system has them, so that a large file takes its room once."""
    if target.exists() and filecmp.cmp(original, target):
        return
    target.unlink(missing_ok=True)
    try:
        os.link(original, target)
    except OSError:
        with open(original, "rb") as source, replacing(target) as copy:
            shutil.copyfileobj(source, copy)
