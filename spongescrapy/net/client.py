"""An HTTP/1.1 client: one request, one answer. It follows no redirect."""

import re
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from spongescrapy.net import faults
from spongescrapy.net.agent import user_agent
from spongescrapy.net.connection import Connection, Pool
from spongescrapy.net.dialer import Dialer, Route
from spongescrapy.net.head import Head
from spongescrapy.net.messages import Answer, Call, split_url
from spongescrapy.net.proxies import Proxies
from spongescrapy.net.reader import AnswerReader
from spongescrapy.net.restrictions import PUBLIC_ONLY, is_restricted
from spongescrapy.net.watchdog import Watch, Watchdog
from spongescrapy.web.exchange import Exchange, FetchError

_UNSENDABLE = re.compile(r"[^!-~]+")
_FROM_START = re.compile(rb"bytes[ =]*0-(\d{1,19})/(\d{1,19})", re.IGNORECASE)
_OURS = frozenset({b"Host", b"Content-Length", b"Transfer-Encoding", b"Proxy-Authorization"})
_NOT_SECRET = frozenset(
    b"Accept Accept-Encoding Accept-Language Cache-Control Content-Type If-Modified-Since If-None-Match Origin Range "
    b"Referer User-Agent".split()
)
"""Only these are kept in an `Exchange`: any other header may be a key that a middleware or a script has added."""


class Client:
    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._dialer = Dialer(folder, public_only=is_restricted(PUBLIC_ONLY, environment))
        self._proxies = Proxies(environment)
        self._pool = Pool()
        self._watchdog = Watchdog()

    async def fetch(self, call: Call) -> Answer:
        """Raises `FetchError`, or `UsageError` for a proxy or a CA file that can never work."""
        started, clock, http = time.time(), time.monotonic(), call.http
        origin, target = split_url(call.url)
        route = Route(origin, self._proxies.choose(call, origin), http.verify_tls, http.ca_file)
        request, shown = _compose(call, route, target)
        reader = AnswerReader(call.method, http.max_bytes, call.wants_body)
        watch, connecting = self._watchdog.watch(http), 0.0
        try:
            # Only a request that may be repeated takes the risk of a connection that the server has just closed.
            connection = self._pool.take(route) if call.method in ("GET", "HEAD") else None
            if connection is not None:
                fault = await self._ask(connection, route, request, reader, watch)
                if _was_stale(fault, reader):
                    connection, reader = None, AnswerReader(call.method, http.max_bytes, call.wants_body)
            if connection is None:
                connection = await self._dialer.dial(route, watch, user_agent(http).encode())
                connecting = time.monotonic() - clock
                fault = await self._ask(connection, route, request, reader, watch)
            bodies = _bodies(reader, fault)
        finally:
            self._watchdog.release(watch)
            reader.close()
        head = reader.head
        assert head is not None
        if route.proxy is not None and _is_proxy_refusal(head):
            raise faults.proxy_refusal(route.proxy.origin, head.status)
        if head.status == 206 and bodies and b"Range" not in call.headers and not _is_whole_range(head):
            raise faults.cut_short("the server sent only a part (status 206), though all was asked for")
        payload, body = bodies or (b"", b"")
        seconds = time.monotonic() - clock
        exchange = Exchange(
            call.url, started, seconds, head.status, shown, head.stored, payload, connection.ip, not bodies, connecting
        )
        return Answer(exchange, head.fields, body)

    def close(self) -> None:
        self._pool.close()

    async def _ask(
        self, connection: Connection, route: Route, request: bytes, reader: AnswerReader, watch: Watch
    ) -> Exception | None:
        try:
            fault = await connection.ask(request, reader, watch)
        except BaseException:
            connection.close()
            raise
        if fault is None and reader.reusable and connection.open:
            self._pool.put(route, connection)
        else:
            connection.close()
        return fault


def _was_stale(fault: Exception | None, reader: AnswerReader) -> bool:
    if reader.head is not None:
        return reader.head.status == 408
    return isinstance(fault, FetchError) and fault.code == faults.EMPTY


def _is_proxy_refusal(head: Head) -> bool:
    """tinyproxy answers a wrong password with a 401 of its own."""
    return head.status == 407 or (head.status == 401 and head.fields.get(b"Server", [b""])[0].startswith(b"tinyproxy"))


def _is_whole_range(head: Head) -> bool:
    found = _FROM_START.fullmatch(head.fields.get(b"Content-Range", [b""])[0])
    return found is not None and int(found[1]) + 1 >= int(found[2])


def _bodies(reader: AnswerReader, fault: Exception | None) -> tuple[bytes, bytes] | None:
    """None for a body that is not wanted. A redirect or an error holds even if its body is broken."""
    try:
        if fault is not None:
            raise fault
        return None if reader.skipping else reader.bodies()
    except FetchError:
        if reader.head is not None and (reader.skipping or reader.head.status >= 300):
            return None
        raise


def _compose(call: Call, route: Route, target: str) -> tuple[bytes, bytes]:
    """The request, and its head as it may be stored."""
    if _UNSENDABLE.search(target):
        target = _UNSENDABLE.sub(lambda found: quote(found[0], errors="replace"), target)
    authority = route.origin.authority
    hidden = {name.title().encode() for name in call.http.headers}
    sent, shown = [], []
    for name, values in call.headers.items():
        if name not in _OURS:
            for value in values:
                sent.append(b"%b: %b\r\n" % (name, value))
                if name in _NOT_SECRET and name not in hidden:
                    shown.append(sent[-1])
    if call.body or call.method in ("POST", "PUT", "PATCH"):
        sent.append(b"Content-Length: %d\r\n" % len(call.body))
    start = stored = f"{call.method} {target} HTTP/1.1\r\nHost: {authority}\r\n".encode()
    relayed = route.proxy is not None and not route.origin.tls
    if relayed or call.headers.get(b"Host"):
        host = (call.headers.get(b"Host") or [authority.encode()])[-1]
        sent.insert(0, b"Host: %b\r\n" % host)
        start = f"{call.method} {f'http://{authority}' if relayed else ''}{target} HTTP/1.1\r\n".encode()
    if relayed and route.proxy is not None and route.proxy.header:
        sent.append(route.proxy.header)
    fields = b"".join(sent)
    if fields.count(b"\n") != len(sent) or fields.count(b"\r") != len(sent):
        raise faults.bad_request("a request header holds a line break")
    return b"%b%b\r\n%b" % (start, fields, call.body), b"%b%b\r\n" % (stored, b"".join(shown))
