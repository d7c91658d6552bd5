"""Serves `file:` URLs as a web server would, so that a folder is crawled like a site."""

import asyncio
import errno
import mimetypes
import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.utils import formatdate
from functools import partial
from http import HTTPStatus
from urllib.parse import quote, unquote_to_bytes

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from spongescrapy.handlers.responses import fields_of, response_class
from spongescrapy.job.needs import IN_WORKER, writers_needing
from spongescrapy.job.schema import Job
from spongescrapy.net import errors
from spongescrapy.net.budget import LARGE_BODY, MemoryBudget
from spongescrapy.net.restrictions import NO_FILES, PUBLIC_ONLY, is_restricted
from spongescrapy.web.exchange import Exchange, FetchError
from spongescrapy.web.identity import even_escapes
from spongescrapy.web.local_copy import INDEX_PAGES
from spongescrapy.web.media import SNIFFED_BYTES, media_type_of
from spongescrapy.web.urls import normalize, split

FOLDER = "inode/directory"

_OFFICE = "application/vnd.openxmlformats-officedocument."
_MORE_TYPES = {
    ".docx": _OFFICE + "wordprocessingml.document",
    ".xlsx": _OFFICE + "spreadsheetml.sheet",
    ".pptx": _OFFICE + "presentationml.presentation",
    ".md": "text/markdown",
    ".xhtml": "application/xhtml+xml",
}
_MISSING = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


@dataclass(slots=True)
class _FileResponse:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    skipped: bool = False
    read_later: Callable[[], "_FileResponse"] | None = None
    """For a large file, which waits for room in memory. It gives the response with its body."""


class FileDownloadHandler(BaseDownloadHandler):
    """A folder is answered with one child's URL a line. Every file has one URL, and others redirect to it."""

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        job: Job = crawler.spider.job  # type: ignore[union-attr]
        seeds = (normalize(url) or "" for url in job.start_urls if url.lower().startswith("file:"))
        self._seeds = {_path_of(url): url.partition("?")[0].rstrip("/") for url in seeds}
        self._is_inventory = _is_inventory(job)
        self._is_audit = job.check_links is not None
        # For the service's API. Only the job's own seeds were vetted here: any other process can feed the store.
        self._takes_other_seeds = not (is_restricted(PUBLIC_ONLY) or is_restricted(NO_FILES))
        if is_restricted(NO_FILES):
            self._seeds.clear()
        self._budget = MemoryBudget()
        # Python's own table and not the system's, so that every machine gives the same types.
        self._types = mimetypes.MimeTypes().types_map[True] | _MORE_TYPES

    async def download_request(self, request: Request) -> Response:
        started, clock = time.time(), time.monotonic()
        reply = await asyncio.to_thread(_guarded, partial(self._reply, request, self._seed_above(request.url)))
        if reply.read_later is None:
            return self._response(request, reply, started, time.monotonic() - clock)
        seconds = time.monotonic() - clock
        async with self._budget.room_for(int(reply.headers["Content-Length"])):
            reply = await asyncio.to_thread(_guarded, reply.read_later)
            response = self._response(request, reply, started, seconds)
            self._budget.charge(request.meta["exchange"], len(reply.body))
        return response

    def _response(self, request: Request, reply: _FileResponse, started: float, seconds: float) -> Response:
        lines = [f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}", *map(": ".join, reply.headers.items())]
        request.meta["exchange"] = Exchange(
            url=request.url,
            started=started,
            seconds=seconds,
            status=reply.status,
            request_head=f"GET {split(request.url)[2]} HTTP/1.1\r\n\r\n".encode(),
            response_head="\r\n".join([*lines, "", ""]).encode(),
            payload=reply.body,
            body_skipped=reply.skipped,
        )
        headers = Headers(reply.headers)
        kind = response_class(request.url, fields_of(headers), reply.body)
        return kind(request.url, status=reply.status, headers=headers, body=reply.body, request=request)

    def _seed_above(self, url: str) -> str:
        """The URL, with no last slash, of the seed that holds this one. With none, the URL is its own."""
        own = url.partition("?")[0].rstrip("/")
        above = [own[:end] for end in range(len(own), 6, -1) if end == len(own) or own[end] == "/"]
        for candidate in above:
            if (seed := self._seeds.get(_path_of(candidate))) is not None:
                return "file://" if seed == "file:" else seed
        if not self._takes_other_seeds:
            raise FetchError("refused file", "this crawl may not read that file", code=errors.BLOCKED, retry=False)
        # A seed from a seeds file is known to the scope alone.
        covers: Callable[[str], bool] | None = getattr(self.crawler.spider, "covers", None)
        return next((candidate for candidate in reversed(above) if covers and covers(candidate)), own)

    def _reply(self, request: Request, seed: str) -> _FileResponse:
        url, path = request.url, _path_of(request.url)
        if split(url)[1] or b"\0" in path:
            return _FileResponse(404)
        real, root = os.path.realpath(path, strict=True), os.path.realpath(_path_of(seed))
        if os.path.commonpath([real, root]) != root:
            return _FileResponse(403)
        details = os.stat(real)
        is_folder = stat.S_ISDIR(details.st_mode)
        if path != _path_of(seed):
            proper = seed + quote(real[len(root.rstrip(b"/")) :]) + ("/" if is_folder else "")
            if even_escapes(proper) != even_escapes(url):
                return _FileResponse(301, {"Location": proper})
        if is_folder:
            return _listing(real, url, INDEX_PAGES if self._is_audit else ())
        return self._file(request, real, details) if stat.S_ISREG(details.st_mode) else _FileResponse(403)

    def _file(self, request: Request, path: bytes, details: os.stat_result) -> _FileResponse:
        headers = {"ETag": f'"{details.st_size:x}-{details.st_mtime_ns:x}-{details.st_ctime_ns:x}"'}
        if 0 <= details.st_mtime < 2**37:  # Later years have five digits.
            headers["Last-Modified"] = formatdate(details.st_mtime, usegmt=True)
        for asked, own in (("If-None-Match", "ETag"), ("If-Modified-Since", "Last-Modified")):
            if known := request.headers.get(asked):
                if known.decode("latin-1") == headers.get(own):
                    return _FileResponse(304, headers)
                break
        media_type = self._types.get(os.path.splitext(os.fsdecode(path))[1].lower())
        if media_type is None and not self._is_inventory:
            media_type = media_type_of(None, _read(path, SNIFFED_BYTES)) or "text/plain"
        headers |= {"Content-Type": media_type or "application/octet-stream", "Content-Length": str(details.st_size)}
        if (wants_body := request.meta.get("wants_body")) and not wants_body(200, headers["Content-Type"]):
            return _FileResponse(200, headers, skipped=True)
        if self._is_inventory:
            # In place of the bytes, what changes when they do.
            return _FileResponse(200, headers, f"{details.st_size} {details.st_mtime_ns} {request.url}".encode())
        limit: int = request.meta["http"].max_bytes
        if details.st_size > limit:
            raise errors.too_large(limit)
        read = partial(_whole_file, path, headers, limit)
        return _FileResponse(200, headers, read_later=read) if details.st_size > LARGE_BODY else read()


def _whole_file(path: bytes, headers: dict[str, str], limit: int) -> _FileResponse:
    if len(body := _read(path, limit + 1)) > limit:
        raise errors.too_large(limit)
    return _FileResponse(200, headers | {"Content-Length": str(len(body))}, body)


def _guarded(reply: Callable[[], _FileResponse]) -> _FileResponse:
    """Turns the file system's errors into statuses and `FetchError`s."""
    try:
        return reply()
    except PermissionError:
        return _FileResponse(403)
    except OSError as error:
        if error.errno in _MISSING:
            return _FileResponse(404)
        if errors.is_out_of_files(error):
            raise errors.open_files() from None
        raise FetchError("unreadable file", f"it cannot be read: {error.strerror}", code=errors.BROKEN) from None


def _is_inventory(job: Job) -> bool:
    """Whether nothing in the job has a use for a file's bytes."""
    needs_bytes = job.check_links or job.assets or writers_needing(job, IN_WORKER)
    return not needs_bytes and {extractor.type for extractor in job.extractors} == {"directory"}


def _path_of(url: str) -> bytes:
    return unquote_to_bytes(split(url.partition("?")[0])[2]).rstrip(b"/") or b"/"


def _listing(path: bytes, url: str, always: tuple[str, ...]) -> _FileResponse:
    """Symbolic links are left out: what they lead to is either listed under its own name, or outside the seed.

    Those with a name in `always` stay, since an audit must know whether a folder has an index page.
    """
    folder = url.partition("?")[0].removesuffix("/")
    with os.scandir(path) as entries:
        names = sorted(
            quote(entry.name) + ("/" if entry.is_dir() else "")
            for entry in entries
            if entry.is_dir(follow_symlinks=False) or entry.is_file(follow_symlinks=os.fsdecode(entry.name) in always)
        )
    return _FileResponse(200, {"Content-Type": FOLDER}, "".join(f"{folder}/{name}\n" for name in names).encode())


def _read(path: bytes, most: int) -> bytes:
    # Should the file have become a pipe since it was looked at, opening it must not wait for a writer.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        chunks = []
        while most and (chunk := file.read(min(most, 1 << 22))):
            chunks.append(chunk)
            most -= len(chunk)
        return b"".join(chunks)
