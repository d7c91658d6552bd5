"""An HTTP/1.1 client: one request, one response. It follows no redirect."""

import re
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from spongescrapy.net import errors
from spongescrapy.net.connection import Connection, ConnectionPool
from spongescrapy.net.dialer import Dialer, Route
from spongescrapy.net.head import ResponseHead
from spongescrapy.net.messages import HttpRequest, HttpResponse, split_url, user_agent
from spongescrapy.net.proxies import Proxies
from spongescrapy.net.reader import ResponseReader
from spongescrapy.net.restrictions import PUBLIC_ONLY, is_restricted
from spongescrapy.net.watchdog import DownloadTimer, Watchdog
from spongescrapy.web.exchange import Exchange, FetchError

_UNSENDABLE = re.compile(r"[^!-~]+")
_FROM_START = re.compile(rb"bytes[ =]*0-(\d{1,19})/(\d{1,19})", re.IGNORECASE)
_OURS = frozenset({b"Host", b"Content-Length", b"Transfer-Encoding", b"Proxy-Authorization"})
_NOT_SECRET = frozenset(
    b"Accept Accept-Encoding Accept-Language Cache-Control Content-Type If-Modified-Since If-None-Match Origin Range "
    b"Referer User-Agent".split()
)
"""Only these are kept in an `Exchange`: any other header may be a key that a middleware or a script has added."""


class HttpClient:
    """An HTTP/1.1 client with a connection pool."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._dialer = Dialer(folder, public_only=is_restricted(PUBLIC_ONLY, environment))
        self._proxies = Proxies(environment)
        self._pool = ConnectionPool()
        self._watchdog = Watchdog()

    async def fetch(self, request: HttpRequest) -> HttpResponse:
        """Raises `FetchError`, or `UsageError` for a proxy or a CA file that can never work."""
        started, clock, http = time.time(), time.monotonic(), request.http
        origin, target = split_url(request.url)
        route = Route(origin, self._proxies.choose(request, origin), http.verify_tls, http.ca_file)
        message, shown = _compose(request, route, target)
        reader = ResponseReader(request.method, http.max_bytes, request.wants_body)
        watch, connecting = self._watchdog.watch(http), 0.0
        try:
            # Only a request that may be repeated takes the risk of a connection that the server has just closed.
            connection = self._pool.take(route) if request.method in ("GET", "HEAD") else None
            if connection is not None:
                failure = await self._send(connection, route, message, reader, watch)
                if _was_stale(failure, reader):
                    connection, reader = None, ResponseReader(request.method, http.max_bytes, request.wants_body)
            if connection is None:
                connection = await self._dialer.dial(route, watch, user_agent(http).encode())
                connecting = time.monotonic() - clock
                failure = await self._send(connection, route, message, reader, watch)
            bodies = _bodies(reader, failure)
        finally:
            self._watchdog.release(watch)
            reader.close()
        head = reader.head
        assert head is not None
        if route.proxy is not None and _is_proxy_refusal(head):
            raise errors.proxy_refusal(route.proxy.origin, head.status)
        if head.status == 206 and bodies and b"Range" not in request.headers and not _is_whole_range(head):
            raise errors.cut_short("the server sent only a part (status 206), though all was asked for")
        payload, body = bodies or (b"", b"")
        seconds = time.monotonic() - clock
        exchange = Exchange(
            request.url,
            started,
            seconds,
            head.status,
            shown,
            head.stored,
            payload,
            connection.ip,
            not bodies,
            connecting,
        )
        return HttpResponse(exchange, head.fields, body)

    def close(self) -> None:
        self._pool.close()

    async def _send(
        self, connection: Connection, route: Route, message: bytes, reader: ResponseReader, watch: DownloadTimer
    ) -> Exception | None:
        try:
            failure = await connection.send(message, reader, watch)
        except BaseException:
            connection.close()
            raise
        if failure is None and reader.reusable and connection.open:
            self._pool.put(route, connection)
        else:
            connection.close()
        return failure


def _was_stale(failure: Exception | None, reader: ResponseReader) -> bool:
    if reader.head is not None:
        return reader.head.status == 408
    return isinstance(failure, FetchError) and failure.code == errors.EMPTY


def _is_proxy_refusal(head: ResponseHead) -> bool:
    """tinyproxy answers a wrong password with a 401 of its own."""
    return head.status == 407 or (head.status == 401 and head.fields.get(b"Server", [b""])[0].startswith(b"tinyproxy"))


def _is_whole_range(head: ResponseHead) -> bool:
    found = _FROM_START.fullmatch(head.fields.get(b"Content-Range", [b""])[0])
    return found is not None and int(found[1]) + 1 >= int(found[2])


def _bodies(reader: ResponseReader, failure: Exception | None) -> tuple[bytes, bytes] | None:
    """None for a body that is not wanted. A redirect or an error holds even if its body is broken."""
    try:
        if failure is not None:
            raise failure
        return None if reader.skipping else reader.bodies()
    except FetchError:
        if reader.head is not None and (reader.skipping or reader.head.status >= 300):
            return None
        raise


def _compose(request: HttpRequest, route: Route, target: str) -> tuple[bytes, bytes]:
    """The request, and its head as it may be stored."""
    if _UNSENDABLE.search(target):
        target = _UNSENDABLE.sub(lambda found: quote(found[0], errors="replace"), target)
    authority = route.origin.authority
    hidden = {name.title().encode() for name in request.http.headers}
    sent, shown = [], []
    for name, values in request.headers.items():
        if name not in _OURS:
            for value in values:
                sent.append(b"%b: %b\r\n" % (name, value))
                if name in _NOT_SECRET and name not in hidden:
                    shown.append(sent[-1])
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        sent.append(b"Content-Length: %d\r\n" % len(request.body))
    start = stored = f"{request.method} {target} HTTP/1.1\r\nHost: {authority}\r\n".encode()
    relayed = route.proxy is not None and not route.origin.tls
    if relayed or request.headers.get(b"Host"):
        host = (request.headers.get(b"Host") or [authority.encode()])[-1]
        sent.insert(0, b"Host: %b\r\n" % host)
        start = f"{request.method} {f'http://{authority}' if relayed else ''}{target} HTTP/1.1\r\n".encode()
    if relayed and route.proxy is not None and route.proxy.header:
        sent.append(route.proxy.header)
    fields = b"".join(sent)
    if fields.count(b"\n") != len(sent) or fields.count(b"\r") != len(sent):
        raise errors.bad_request("a request header holds a line break")
    return b"%b%b\r\n%b" % (start, fields, request.body), b"%b%b\r\n" % (stored, b"".join(shown))
