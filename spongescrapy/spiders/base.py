"""Between a `Fetch` and Scrapy's requests and responses."""

import time
from collections.abc import Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from twisted.python.failure import Failure

from spongescrapy.crawl.fetch import FetchedResponse
from spongescrapy.engine.components import use_own_downloader
from spongescrapy.errors import PageError, SpongeError
from spongescrapy.handlers.http import HttpDownloadHandler
from spongescrapy.job.plugins import import_object
from spongescrapy.job.schema import Http, Job
from spongescrapy.web.exchange import Exchange, FetchError
from spongescrapy.web.urls import host_of

_ROBOTS_BYTES = 32_000_000
"""Only the start of a robots.txt is read, and a small `http.max_bytes` must not make it unreadable."""


class JobSpider(Spider):
    """What the download handlers and middlewares expect of a spider."""

    job: Job

    def configure(self) -> None:
        """Turns what the job asks of Scrapy into settings."""
        use_own_downloader(self.settings)
        handlers = {scheme: import_object(name, self.job.folder) for scheme, name in self.job.handlers.items()}
        # Not in the base setting, where Scrapy puts its own for http and https when it runs with no reactor.
        handlers = dict.fromkeys(("http", "https"), HttpDownloadHandler) | handlers
        self.settings.set("DOWNLOAD_HANDLERS", handlers | self.settings.getdict("DOWNLOAD_HANDLERS"), "cmdline")

    def http_for_robots(self, url: str) -> Http:
        return self.job.http_for(host_of(url)).model_copy(update={"max_bytes": _ROBOTS_BYTES})

    def request_for(self, url: str, callback: Callable[..., Any], meta: dict[str, Any]) -> Request:
        meta["verbatim_url"] = True  # Scrapy would escape it anew, and not as a browser does.
        return Request(url, callback, meta=meta, dont_filter=True)


def fetched_response(response: Response) -> FetchedResponse:
    meta = response.meta
    headers = {name.decode("latin-1").lower(): _header(name, values) for name, values in dict.items(response.headers)}
    exchange: Exchange = meta.get("exchange") or _exchange_for(response)
    exchange.status = response.status
    return FetchedResponse(exchange, headers, response.body, meta.get("rendered", False), meta.get("loaded", []))


def _header(name: bytes, values: list[bytes]) -> str:
    if name in (b"Etag", b"Last-Modified"):  # They go back byte for byte.
        return values[0].decode("latin-1") if values else ""
    value = values[0] if name == b"Location" and values else b", ".join(values)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return "".join(chr(byte) if byte < 128 else f"%{byte:02X}" for byte in value)


def _exchange_for(response: Response) -> Exchange:
    """For a response from a user's own handler or middleware."""
    lines = [b"HTTP/1.1 %d " % response.status, *response.headers.to_string().splitlines(), b"", b""]
    return Exchange(response.url, time.time(), 0, response.status, b"", b"\r\n".join(lines), response.body)


def error_in(failure: Failure) -> PageError | SpongeError:
    error = failure.value
    if isinstance(error, PageError | SpongeError):
        return error
    retry = isinstance(error, OSError | TimeoutError)
    return FetchError("download failed", f"{type(error).__name__}: {error}", code=-5, retry=retry)
