"""What carries one request to its server and the answer back. `HttpClient` applies the job's rules above it."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from spongescrapy.net.messages import HttpRequest, Origin
from spongescrapy.net.proxies import Proxy
from spongescrapy.net.reader import ResponseReader
from spongescrapy.net.watchdog import DownloadTimer

FRAMING_HEADERS = frozenset({b"Host", b"Content-Length", b"Transfer-Encoding", b"Proxy-Authorization"})
"""The request headers that a transport writes itself."""


class Route(NamedTuple):
    """Requests with the same route can share a connection."""

    origin: Origin
    proxy: Proxy | None
    verify_tls: bool
    ca_file: str | None
    http2: bool


@dataclass(slots=True)
class Transfer:
    """One request on its way. The transport fills in the last three fields."""

    request: HttpRequest
    route: Route
    target: str
    """The path and the query, in ASCII."""
    header_lines: bytes
    """The request's headers as HTTP/1.1 has them, with its length and without the other `FRAMING_HEADERS`."""
    reader: ResponseReader
    watch: DownloadTimer
    ip: str | None = None
    connected: float = 0
    """When a new connection was ready, on the monotonic clock."""
    protocol: str = "HTTP/1.1"

    @property
    def host_header(self) -> bytes:
        own = self.request.headers.get(b"Host")
        return own[-1] if own else self.route.origin.authority.encode()

    @property
    def is_repeatable(self) -> bool:
        return self.request.method in ("GET", "HEAD")


class Transport(Protocol):
    """Moves the bytes of a transfer. It follows no redirect, decodes nothing and adds no header of the job's."""

    async def send(self, transfer: Transfer) -> None:
        """Returns once the reader has the whole response. Raises `FetchError`, as when the timer expires."""
