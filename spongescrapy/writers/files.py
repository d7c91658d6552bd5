import base64
import hashlib
import mimetypes
import os
import re
from functools import lru_cache
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from pydantic import Field

from spongescrapy.errors import WriterError
from spongescrapy.files import as_file_name, make_folder, remove_drafts, replacing
from spongescrapy.job.needs import Need
from spongescrapy.job.schema import Options
from spongescrapy.writers.base import WriterContext

MAX_NAME = 100
MAX_FOLDERS = 600
"""Bytes of a path's folders. Deeper ones are left out, and the file's hash stands for them."""

_PLAIN = re.compile(r"[a-z0-9_]([a-z0-9_.+-]*[a-z0-9_+-])?")
_EXTENSION = re.compile(r"\.(?:[a-z][a-z0-9]{0,5}|7z)\Z", re.IGNORECASE | re.ASCII)
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|\Z)")


class FilesOptions(Options):
    path: str = Field("files", pattern=r"^[^\x00]+$", description="The folder, relative to the run's folder.")


class FilesWriter:
    """Saves each page's body as a plain file, named after its URL."""

    Options = FilesOptions
    needs = Need.BODIES

    def __init__(self, options: FilesOptions, context: WriterContext, *, schemes_differ: bool = False) -> None:
        self._folder = context.run_folder / os.path.expanduser(options.path)
        self._schemes_differ = schemes_differ
        # A resume stores again the page that a kill interrupted, and so comes to its folder.
        self._remove_drafts_once = lru_cache(4096)(remove_drafts)
        try:
            make_folder(self._folder)
        except OSError as error:
            raise WriterError(f"The files writer cannot make {self._folder}: {error.strerror}.") from error

    def store(self, url: str, media_type: str, body: bytes) -> None:
        path = self._folder / as_file_name(str(path_for(url, media_type, schemes_differ=self._schemes_differ)))
        try:
            make_folder(path.parent)
            self._remove_drafts_once(path.parent)
            # The page's commit comes next, and after that nothing fetches it again.
            with replacing(path, durable=True) as file:
                file.write(body)
        except OSError as error:
            raise WriterError(f"The files writer cannot write {path}: {error.strerror}.") from error


def path_for(url: str, media_type: str, *, schemes_differ: bool = False) -> PurePosixPath:
    """A relative path that no other URL has, on any common file system.

    A name that is safe everywhere stays as it is, and any other gets `~` and a hash.
    Below the host, files' names end in an extension and folders' names never do.
    """
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    if parts.scheme not in ({"https"} if schemes_differ else {"http", "https"}):
        host = f"{parts.scheme}::{host}"
    readable_host = host.replace(":", "+")
    names = [readable_host if "+" not in host and _is_plain(readable_host) else _hashed(host, host)]
    *folders, name = parts.path.removeprefix("/").split("/")
    room = MAX_FOLDERS
    for folder in folders:
        names.append(folder if _is_plain(folder) and not _EXTENSION.search(folder) else _hashed(folder, folder))
        room -= len(names[-1].encode()) + 1
        if room < 0:
            break
    extension = _EXTENSION.search(name)
    if room < 0 or "?" in url or "#" in url or not extension or not _is_plain(name):
        stem, suffix = (name[: extension.start()], extension[0].lower()) if extension else (name, _suffix(media_type))
        name = _hashed(stem or "index", parts.path + url[len(re.split("[?#]", url)[0]) :]) + suffix
    return PurePosixPath(*names, name)


def _is_plain(name: str) -> bool:
    return len(name) <= MAX_NAME and bool(_PLAIN.fullmatch(name)) and not _RESERVED.match(name)


def _hashed(readable: str, identity: str) -> str:
    stem = re.sub(r"[^\w-]+", "_", unquote(readable)).lstrip("-").encode()[:60].decode(errors="ignore")
    digest = base64.b32encode(hashlib.sha256(identity.encode()).digest())[:13].decode().lower()
    return f"{stem or '_'}~{digest}"


def _suffix(media_type: str) -> str:
    return mimetypes.guess_extension(media_type) or ".bin"
