"""An HTTP client: one request, one response. It follows no redirect."""

import re
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from spongescrapy.errors import UsageError, install_command
from spongescrapy.net import errors
from spongescrapy.net.budget import MemoryBudget
from spongescrapy.net.connection import ConnectionPool
from spongescrapy.net.dialer import Dialer
from spongescrapy.net.head import ResponseHead
from spongescrapy.net.http1 import Http1Transport
from spongescrapy.net.messages import HttpRequest, HttpResponse, split_url
from spongescrapy.net.proxies import Proxies
from spongescrapy.net.reader import ResponseReader
from spongescrapy.net.restrictions import PUBLIC_ONLY, is_restricted
from spongescrapy.net.transport import FRAMING_HEADERS, Route, Transfer, Transport
from spongescrapy.net.watchdog import Watchdog
from spongescrapy.web.exchange import OPEN_FILES, Exchange, FetchError

_UNSENDABLE = re.compile(r"[^!-~]+")
_FROM_START = re.compile(rb"bytes[ =]*0-(\d{1,19})/(\d{1,19})", re.IGNORECASE)
_NOT_SECRET = frozenset(
    b"Accept Accept-Encoding Accept-Language Cache-Control Content-Type If-Modified-Since If-None-Match Origin Range "
    b"Referer User-Agent".split()
)
"""Only these are kept in an `Exchange`: any other header may be a key that a middleware or a script has added."""


class HttpClient:
    """Fetches a request over some transport, and applies the proxy, the limits and the decoding to all of them."""

    def __init__(
        self, folder: Path, environment: Mapping[str, str], local_address: tuple[str, int] | None = None
    ) -> None:
        self._dialer = Dialer(folder, local_address, public_only=is_restricted(PUBLIC_ONLY, environment))
        self._proxies = Proxies(environment)
        self._pool = ConnectionPool()
        self._watchdog = Watchdog()
        self._http1 = Http1Transport(self._dialer, self._pool)
        self._http2: Transport | None = None

    async def fetch(self, request: HttpRequest, transport: Transport | None = None) -> HttpResponse:
        """Raises `FetchError`, or `UsageError` for a proxy or a CA file that can never work.

        With no `transport`, the request goes over a connection of our own.
        """
        started, clock, http = time.time(), time.monotonic(), request.http
        origin, target = split_url(request.url)
        if _UNSENDABLE.search(target):
            target = _UNSENDABLE.sub(lambda found: quote(found[0], errors="replace"), target)
        proxy = self._proxies.choose(request, origin)
        route = Route(origin, proxy, http.verify_tls, http.ca_file, http.http2 and origin.tls)
        sent, shown = _header_lines(request)
        reader = ResponseReader(request.method, http.max_bytes, request.wants_body, request.listener)
        watch = self._watchdog.watch(http, reader, request.first_try_timeout)
        transfer = Transfer(request, route, target, sent, reader, watch)
        try:
            is_whole = await self._send(transfer, transport)
            exchange = _exchange(
                transfer, started, clock, _stored_head(request.method, origin.authority, target, shown)
            )
            assert reader.head is not None
            body = await _load(reader, exchange, request.budget) if is_whole else b""
        except FetchError as failure:
            if failure.kind == OPEN_FILES:
                self._pool.close()
            raise
        finally:
            reader.close()
        is_part = exchange.status == 206 and b"Range" not in request.headers and not _is_whole_range(reader.head)
        if is_part and not exchange.body_skipped:
            raise errors.cut_short("the server sent only a part (status 206), though all was asked for")
        return HttpResponse(exchange, reader.head.fields, body)

    async def _send(self, transfer: Transfer, transport: Transport | None) -> bool:
        """Says whether the reader has a body as well as a head."""
        reader = transfer.reader
        try:
            await (transport or (self._http2_transport() if transfer.route.http2 else self._http1)).send(transfer)
        except FetchError:
            # A redirect or an error holds even if its body is broken.
            if reader.head is None or not (reader.skipping or reader.head.status >= 300):
                raise
            return False
        except OSError as error:  # As from a module that is imported late.
            if errors.is_out_of_files(error):
                raise errors.open_files() from None
            raise
        finally:
            self._watchdog.release(transfer.watch)
        return not reader.skipping

    def close(self) -> None:
        self._pool.close()

    def _http2_transport(self) -> Transport:
        if self._http2 is None:
            try:
                from spongescrapy.net.http2 import Http2Transport
            except ImportError:
                errors.check_open_files()
                raise UsageError(f"http.http2 needs the library h2. Run: {install_command('http2')}") from None
            self._http2 = Http2Transport(self._dialer, self._pool, self._http1)
        return self._http2


def _exchange(transfer: Transfer, started: float, clock: float, request_head: bytes) -> Exchange:
    """With no body yet. Raises `FetchError` for an answer that is the proxy's refusal."""
    head, proxy = transfer.reader.head, transfer.route.proxy
    assert head is not None
    if proxy is not None and not proxy.socks and _is_proxy_refusal(head):
        raise errors.proxy_refusal(proxy.origin, head.status)
    return Exchange(
        transfer.request.url.partition("#")[0],
        started,
        time.monotonic() - clock,
        head.status,
        request_head,
        head.stored,
        b"",
        transfer.ip,
        True,
        transfer.connected and transfer.connected - clock,
        transfer.request.body,
        transfer.protocol,
    )


async def _load(reader: ResponseReader, exchange: Exchange, budget: MemoryBudget | None) -> bytes:
    """Gives the exchange its payload, and returns the decoded body."""
    try:
        if budget is None:
            payload, body = reader.bodies()
        elif small := reader.small_bodies():
            payload, body = small
        else:
            async with budget.room_for(reader.size):
                payload, body = reader.bodies()
                budget.charge(exchange, len(payload) + (0 if body is payload else len(body)))
    except FetchError:
        if exchange.status < 300:
            raise
        return b""
    exchange.payload, exchange.body_skipped = payload, False
    return body


def stored_request_head(request: HttpRequest) -> bytes:
    """The head of a request as an `Exchange` holds it, with no secret. Raises `FetchError`."""
    origin, target = split_url(request.url)
    return _stored_head(request.method, origin.authority, target, _header_lines(request)[1])


def _stored_head(method: str, authority: str, target: str, header_lines: bytes) -> bytes:
    return b"%b%b\r\n" % (f"{method} {target} HTTP/1.1\r\nHost: {authority}\r\n".encode(), header_lines)


def _is_proxy_refusal(head: ResponseHead) -> bool:
    """tinyproxy answers a wrong password with a 401 of its own."""
    return head.status == 407 or (head.status == 401 and head.fields.get(b"Server", [b""])[0].startswith(b"tinyproxy"))


def _is_whole_range(head: ResponseHead) -> bool:
    found = _FROM_START.fullmatch(head.fields.get(b"Content-Range", [b""])[0])
    return found is not None and int(found[1]) + 1 >= int(found[2])


def _header_lines(request: HttpRequest) -> tuple[bytes, bytes]:
    """The request's headers as they are sent, and as they may be stored."""
    hidden = {name.title().encode() for name in request.http.headers}
    sent, shown = [], []
    for name, values in request.headers.items():
        if name not in FRAMING_HEADERS:
            for value in values:
                sent.append(b"%b: %b\r\n" % (name, value))
                if name in _NOT_SECRET and name not in hidden:
                    shown.append(sent[-1])
        elif any(b"\r" in value or b"\n" in value for value in values):
            raise errors.bad_request("a request header holds a line break")
    if request.has_body:
        sent.append(b"Content-Length: %d\r\n" % len(request.body))
        shown.append(sent[-1])
    lines = b"".join(sent)
    if lines.count(b"\n") != len(sent) or lines.count(b"\r") != len(sent):
        raise errors.bad_request("a request header holds a line break")
    return lines, b"".join(shown)
