"""One request and its response as they crossed the wire, or the reason that there was none."""

from dataclasses import dataclass

from spongescrapy.errors import PageError


@dataclass(slots=True, weakref_slot=True)
class Exchange:
    """A request and its response, as they crossed the wire."""

    url: str
    started: float
    """When the fetch began, in seconds since the epoch."""
    seconds: float
    status: int
    request_head: bytes
    """The request line, the headers and the blank line, with no secret in them."""
    response_head: bytes
    """The status line, the headers and the blank line, in CRLF form and with no `Transfer-Encoding`."""
    payload: bytes
    """The body with no chunk framing, still in its `Content-Encoding`."""
    ip: str | None = None
    body_skipped: bool = False
    """The body was not wanted, so `payload` is empty."""
    connecting: float = 0
    """The part of `seconds` before the request went out."""
    request_body: bytes = b""
    protocol: str = "HTTP/1.1"
    """`h2` for HTTP/2. The heads are in the form of HTTP/1.1 all the same, which is what replay tools read."""
    from_page: bool = False
    """A rendered page asked for it, so a replay of that page will ask again."""


class FetchError(PageError):
    """No whole response came."""

    def __init__(self, kind: str, detail: str, *, code: int, retry: bool = True, unreachable: bool = False) -> None:
        super().__init__(kind, detail)
        self.code = code
        """The negative status that crawl.log shows, as Heritrix numbers them."""
        self.retry = retry
        self.unreachable = unreachable
        """No connection came about (DNS, TCP or TLS), so the fault is the origin's and not the page's."""


TOO_LARGE = "too large"
"""The `kind` of a body past `http.max_bytes`."""
OPEN_FILES = "open files"
"""The `kind` of a fetch for which this process had no file descriptor. It says nothing of the host."""
FIRST_TRY_TIMEOUT = "first try timeout"
"""The `kind` of a fetch that got no byte within its `first_try_timeout`. A longer wait may still succeed."""
