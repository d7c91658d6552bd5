"""One connection, and the pool in which it waits for its next request."""

import asyncio
import resource
import time
from collections.abc import Hashable
from typing import Protocol, cast

from spongescrapy.net.reader import ResponseReader
from spongescrapy.net.watchdog import DownloadTimer
from spongescrapy.web.exchange import FetchError

MAX_IDLE = 1024
IDLE_SECONDS = 30.0
_DRAIN_SECONDS = 0.3


class Connection(asyncio.Protocol):
    """One TCP or TLS connection, which carries one request at a time."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.ip: str | None = None
        self.open = True
        self.early: bytearray | None = None
        """Where HTTP/2 is offered, what the server sends before any request: its settings."""
        self._asking: tuple[ResponseReader, DownloadTimer, asyncio.Future[Exception | None]] | None = None

    @property
    def speaks_http2(self) -> bool:
        secured = self.transport.get_extra_info("ssl_object") if self.open else None
        return secured is not None and secured.selected_alpn_protocol() == "h2"

    def send(self, request: bytes, reader: ResponseReader, watch: DownloadTimer) -> "asyncio.Future[Exception | None]":
        """Sends a request. The future gives None once `reader` has the whole response, or else what went wrong."""
        done = asyncio.get_running_loop().create_future()
        self._asking, self.early = (reader, watch, done), None
        watch.on_expiry = self._settle
        watch.hear()
        if self.open and not self.transport.is_closing():
            self.transport.write(request)
        else:
            self._ended(clean=False)
        return done

    def close(self) -> None:
        self._asking = None
        if self.open:
            self.open = False
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._asking is None:
            if self.early is not None:
                self.early += data
            else:
                self.close()  # Nobody asked, and it must not be taken for the next answer.
            return
        reader, watch, _ = self._asking
        watch.hear()
        try:
            if reader.feed(data):
                self._settle(None)
            elif reader.skipping:
                watch.hurry(_DRAIN_SECONDS)
        except Exception as error:
            self._settle(error)

    def connection_lost(self, error: Exception | None) -> None:
        self.open = False
        self._ended(clean=error is None)

    def _ended(self, *, clean: bool) -> None:
        if self._asking is not None:
            try:
                self._asking[0].finish(clean=clean)
            except FetchError as failure:
                self._settle(failure)
            else:
                self._settle(None)

    def _settle(self, error: Exception | None) -> None:
        if self._asking is not None:
            done, self._asking = self._asking[2], None
            if not done.done():
                done.set_result(error)


class IdleConnection(Protocol):
    """What the pool needs of a connection."""

    open: bool

    def close(self) -> None: ...


class ConnectionPool:
    """Idle connections, in no more than a quarter of the files that the process may open. The oldest go first."""

    def __init__(self) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._capacity = MAX_IDLE if files == resource.RLIM_INFINITY else min(files // 4, MAX_IDLE)
        self._by_route: dict[Hashable, list[IdleConnection]] = {}
        self._by_age: dict[IdleConnection, tuple[Hashable, float]] = {}

    def take(self, route: Hashable) -> IdleConnection | None:
        while waiting := self._by_route.get(route):
            connection = waiting[-1]
            if self._remove(connection) > time.monotonic() and connection.open:
                return connection
            connection.close()
        return None

    def put(self, route: Hashable, connection: IdleConnection) -> None:
        now = time.monotonic()
        self._by_route.setdefault(route, []).append(connection)
        self._by_age[connection] = route, now + IDLE_SECONDS
        while True:
            oldest, (_, expires) = next(iter(self._by_age.items()))
            if expires > now and len(self._by_age) <= self._capacity:
                return
            self._remove(oldest)
            oldest.close()

    def close(self) -> None:
        for connection in self._by_age:
            connection.close()
        self._by_age.clear()
        self._by_route.clear()

    def _remove(self, connection: IdleConnection) -> float:
        route, expires = self._by_age.pop(connection)
        waiting = self._by_route[route]
        waiting.remove(connection)
        if not waiting:
            del self._by_route[route]
        return expires
