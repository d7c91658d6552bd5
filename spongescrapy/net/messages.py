"""What goes into the client, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from spongescrapy import __version__
from spongescrapy.job.schema import Http
from spongescrapy.net import errors
from spongescrapy.net.budget import MemoryBudget
from spongescrapy.web.document import Document
from spongescrapy.web.exchange import Exchange

Fields = dict[bytes, list[bytes]]
"""Headers as Scrapy keeps them: each name in title case, with all its values."""

WantsBody = Callable[[int, str | None], bool]

REDIRECTS = frozenset({301, 302, 303, 307, 308})


class DownloadListener(Protocol):
    """Is told of a response as it arrives. Either method may raise `FetchError` to end the download."""

    def headers_received(self, headers: Fields, length: int | None) -> None: ...

    def bytes_received(self, data: bytes) -> None: ...


@dataclass(slots=True)
class HttpRequest:
    """A request to send, with the `http` options of its host."""

    url: str
    http: Http
    headers: Fields
    method: str = "GET"
    body: bytes = b""
    wants_body: WantsBody | None = None
    """Asked with the status and the content type. None reads every body."""
    proxy: str | None = None
    """Replaces the proxy of the job or the environment. An empty one means none."""
    first_try_timeout: float | None = None
    """Replaces a longer `http.timeout` until the answer's first byte. Its expiry is a `FIRST_TRY_TIMEOUT`."""
    claim_turn: Callable[[], float] | None = None
    """Asked right before an HTTP/1.1 request is written. It gives 0, or the seconds after which to ask again."""
    listener: DownloadListener | None = None
    budget: MemoryBudget | None = None
    """A large body waits on disk for room in it, once the download and its time limits are over."""

    @property
    def has_body(self) -> bool:
        """Whether it states a length, even of 0."""
        return bool(self.body) or self.method in ("POST", "PUT", "PATCH")


@dataclass(slots=True)
class HttpResponse:
    """A whole response."""

    exchange: Exchange
    headers: Fields
    body: bytes
    """With its content encodings undone."""

    @property
    def location(self) -> str | None:
        """Where a redirect leads, as written."""
        if self.exchange.status not in REDIRECTS or b"Location" not in self.headers:
            return None
        return self.headers[b"Location"][0].decode(errors="replace")

    def document(self) -> Document:
        return Document(self.exchange.url, self.body, self.text_headers(), self.exchange.status)

    def text_headers(self) -> dict[str, str]:
        return {name.decode().lower(): b", ".join(values).decode("latin-1") for name, values in self.headers.items()}


class Origin(NamedTuple):
    """A scheme, a host and a port."""

    tls: bool
    host: str
    """An IPv6 address has no brackets."""
    port: int

    @property
    def name(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def authority(self) -> str:
        """As the `Host` header has it."""
        return self.name if self.port == (443 if self.tls else 80) else str(self)

    def __str__(self) -> str:
        return f"{self.name}:{self.port}"


def split_url(url: str) -> tuple[Origin, str]:
    """The origin, and the path with its query, untouched."""
    if "#" in url:
        url = url.partition("#")[0]
    cut = url.find("/", 8)
    start, target = (url, "/") if cut < 0 else (url[:cut], url[cut:])
    if "?" in start:
        start, _, query = url.partition("?")
        target = f"/?{query}"
    return _origin(start), target


@lru_cache(maxsize=4096)
def _origin(start: str) -> Origin:
    try:
        parts = urlsplit(start)
        host, port = parts.hostname or "", parts.port
        if not host.isascii():
            host = host.encode("idna").decode()
    except ValueError:
        raise errors.bad_request("the URL's host or port is not valid") from None
    if not host or parts.scheme not in ("http", "https"):
        raise errors.bad_request("the URL is not an http or https URL with a host")
    tls = parts.scheme == "https"
    return Origin(tls, host, (443 if tls else 80) if port is None else port)


def user_agent(http: Http) -> str:
    return http.user_agent or f"spongescrapy/{__version__}"
