"""The transport for HTTP/2, by the `h2` library, on connections that our dialer opens."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes

from spongescrapy.net import errors
from spongescrapy.net.connection import Connection, ConnectionPool
from spongescrapy.net.dialer import Dialer
from spongescrapy.net.head import compose_head
from spongescrapy.net.http1 import Http1Transport
from spongescrapy.net.transport import FRAMING_HEADERS, Route, Transfer
from spongescrapy.web.exchange import FetchError

MAX_HTTP1_ROUTES = 10_000
MAX_UNASKED_BYTES = 1 << 16
"""What a server may send on a connection that has no request."""
MAX_UNSENT_BYTES = 1 << 26
"""A server that asks for answers to its pings and reads none must not fill the memory."""

_WINDOW = 1 << 22
_NOT_SENT = FRAMING_HEADERS | {b"Te"}


class _RefusedError(Exception):
    """The server has not acted on the request, so it can be sent again whatever its method."""


class _BrokenError(Exception):
    """The server's HTTP/2 cannot be used."""


class Http2Transport:
    """Sends requests over HTTP/2 where the server offers it and gets it right, and over HTTP/1.1 elsewhere."""

    def __init__(self, dialer: Dialer, pool: ConnectionPool, http1: Http1Transport) -> None:
        self._dialer, self._pool, self._http1 = dialer, pool, http1
        self._busy: dict[Route, Http2Connection] = {}
        self._http1_routes: dict[Route, None] = {}

    async def send(self, transfer: Transfer) -> None:
        route = transfer.route
        if route not in self._http1_routes and await self._tried_http2(transfer):
            return
        transfer.reader.restart()
        transfer.route, transfer.protocol = route._replace(http2=False), "HTTP/1.1"
        await self._http1.send(transfer)

    async def _tried_http2(self, transfer: Transfer) -> bool:
        """False if the request is still to be sent."""
        route = transfer.route
        try:
            if (connection := self._take(transfer)) is not None:
                try:
                    await self._send_on(connection, transfer)
                    return True
                except _RefusedError:
                    pass
                except FetchError as failure:
                    if failure.code != errors.EMPTY or not transfer.is_repeatable:
                        raise
                transfer.reader.restart()
            dialed = await self._dialer.dial(transfer)
            if dialed.speaks_http2:
                await self._send_on(Http2Connection(dialed), transfer)
            else:
                self._give_up(route)
                transfer.route, transfer.protocol = route._replace(http2=False), "HTTP/1.1"
                await self._http1.send_on(dialed, transfer)
        except _RefusedError:
            return False
        except _BrokenError as error:
            self._give_up(route)
            if not transfer.is_repeatable:
                raise errors.bad_response(f"the server's HTTP/2 is faulty: {error}") from None
            return False
        return True

    def _take(self, transfer: Transfer) -> "Http2Connection | None":
        if (busy := self._busy.get(transfer.route)) is not None and busy.has_room:
            return busy
        # Only a request that may be repeated takes the risk of a connection that the server has just closed.
        idle = self._pool.take(transfer.route) if transfer.is_repeatable else None
        if isinstance(idle, Http2Connection) and not idle.has_room:
            idle.close()
            return None
        return idle if isinstance(idle, Http2Connection) else None

    async def _send_on(self, connection: "Http2Connection", transfer: Transfer) -> None:
        route = transfer.route
        self._busy[route] = connection
        try:
            await connection.send(transfer)
        finally:
            connection.users -= 1
            if not connection.users:
                if self._busy.get(route) is connection:
                    del self._busy[route]
                if connection.has_room:
                    self._pool.put(route, connection)
                else:
                    connection.close()

    def _give_up(self, route: Route) -> None:
        self._http1_routes[route] = None
        if len(self._http1_routes) > MAX_HTTP1_ROUTES:
            del self._http1_routes[next(iter(self._http1_routes))]


class _DrainingH2Connection(H2Connection):
    """Reads on after a GOAWAY. `h2` would refuse the answers that the server still owes (RFC 9113, section 6.8)."""

    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[events.Event]]:
        event = events.ConnectionTerminated()
        event.error_code, event.last_stream_id = frame.error_code, frame.last_stream_id
        return [], [event]


@dataclass(slots=True)
class _Stream:
    transfer: Transfer
    done: asyncio.Future[Exception | None]
    unsent: memoryview


class Http2Connection(asyncio.Protocol):
    """One TLS connection, which carries many requests at a time."""

    def __init__(self, dialed: Connection) -> None:
        self.open = dialed.open
        self.users = 0
        self._ip, self._transport = dialed.ip, dialed.transport
        self._streams: dict[int, _Stream] = {}
        self._retired = False
        self._unasked = 0
        self._early = bytes(dialed.early or b"")
        self._h2 = _DrainingH2Connection(H2Configuration(validate_inbound_headers=False))
        self._h2.initiate_connection()
        self._h2.update_settings({SettingCodes.ENABLE_PUSH: 0, SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW})
        self._h2.increment_flow_control_window(4 * _WINDOW)
        if self.open:
            self._transport.set_protocol(self)

    @property
    def has_room(self) -> bool:
        return self.open and not self._retired and self.users < self._h2.remote_settings.max_concurrent_streams

    async def send(self, transfer: Transfer) -> None:
        """Raises `FetchError`, `_RefusedError` and `_BrokenError`. The caller takes itself off `users` afterwards."""
        self.users += 1
        if not self.open:
            raise errors.no_response()
        transfer.ip, transfer.protocol = self._ip, "h2"
        number, body = self._h2.get_next_available_stream_id(), transfer.request.body
        try:
            self._h2.send_headers(number, _headers(transfer), end_stream=not body)
        except H2Error:
            self._retired = True
            raise _RefusedError from None
        stream = self._streams[number] = _Stream(transfer, asyncio.get_running_loop().create_future(), memoryview(body))
        transfer.watch.on_expiry = lambda failure: self._expire(number, failure)
        transfer.watch.hear()
        early, self._early = self._early, b""
        self.data_received(early)
        try:
            failure = await stream.done
        finally:
            self._settle(number, None)
            self._flush()
        if failure is not None:
            raise failure

    def close(self) -> None:
        if self.open:
            self.open = False
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        self._unasked = 0 if self._streams else self._unasked + len(data)
        try:
            for event in self._h2.receive_data(data):
                self._handle(event)
            self._send_bodies()
        except H2Error as error:
            self._break(str(error) or type(error).__name__)
        self._flush()
        if self.open and (
            self._unasked > MAX_UNASKED_BYTES or self._transport.get_write_buffer_size() > MAX_UNSENT_BYTES
        ):
            self._break("it floods the connection")

    def connection_lost(self, error: Exception | None) -> None:
        self.open = False
        for number in list(self._streams):
            self._cut(number)

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.ConnectionTerminated):
            self._retired = True
            for number in [number for number in self._streams if number > (event.last_stream_id or 0)]:
                self._settle(number, _RefusedError())
            if event.error_code != ErrorCodes.NO_ERROR:
                self._break(f"it ended the connection with the error {event.error_code}")
            return
        if isinstance(event, events.DataReceived):
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        if (stream := self._streams.get(number := getattr(event, "stream_id", 0))) is None:
            return
        try:
            if _read(stream.transfer, event):
                self._settle(number, None)
            elif isinstance(event, events.StreamReset):
                self._cut(number)
        except Exception as error:
            self._settle(number, error)

    def _send_bodies(self) -> None:
        for number, stream in self._streams.items():
            while stream.unsent and (
                (room := min(self._h2.local_flow_control_window(number), self._h2.max_outbound_frame_size)) > 0
            ):
                piece, stream.unsent = stream.unsent[:room], stream.unsent[room:]
                self._h2.send_data(number, bytes(piece), end_stream=not stream.unsent)
                stream.transfer.watch.hear()

    def _expire(self, number: int, failure: FetchError) -> None:
        self._retired = True  # The silence may be the connection's.
        self._settle(number, failure)

    def _cut(self, number: int) -> None:
        try:
            self._streams[number].transfer.reader.finish(clean=False)
        except FetchError as failure:
            self._settle(number, failure)

    def _break(self, reason: str) -> None:
        self.close()
        for number in list(self._streams):
            self._settle(number, _BrokenError(reason))

    def _settle(self, number: int, failure: Exception | None) -> None:
        if (stream := self._streams.pop(number, None)) is not None:
            with suppress(H2Error):  # Most have ended by themselves.
                self._h2.reset_stream(number, ErrorCodes.CANCEL)
            if not stream.done.done():
                stream.done.set_result(failure)

    def _flush(self) -> None:
        if self.open and not self._transport.is_closing() and (data := self._h2.data_to_send()):
            self._transport.write(data)


def _read(transfer: Transfer, event: events.Event) -> bool:
    """Gives a stream's event to its reader, and says whether that has all it wants."""
    reader = transfer.reader
    if isinstance(event, events.ResponseReceived):
        transfer.watch.hear()
        status = dict(event.headers).get(b":status", b"")
        if not (status.isdigit() and len(status) == 3):
            raise _BrokenError("an answer has no status")
        return reader.feed(compose_head(int(status), event.headers)) or reader.skipping
    if isinstance(event, events.DataReceived) and event.data:
        transfer.watch.hear()
        return reader.feed(event.data)
    if isinstance(event, events.StreamEnded):
        reader.finish(clean=True, framed=True)
        return True
    if isinstance(event, events.StreamReset):
        if event.error_code == ErrorCodes.REFUSED_STREAM:
            raise _RefusedError
        if event.error_code in (ErrorCodes.HTTP_1_1_REQUIRED, ErrorCodes.PROTOCOL_ERROR):
            raise _BrokenError(f"it reset the stream with the error {event.error_code}")
    return False


def _headers(transfer: Transfer) -> list[tuple[bytes, bytes]]:
    request = transfer.request
    headers = [
        (b":method", request.method.encode()),
        (b":authority", transfer.host_header),
        (b":scheme", b"https"),
        (b":path", transfer.target.encode()),
        *((name, value) for name, values in request.headers.items() if name not in _NOT_SENT for value in values),
    ]
    return [*headers, (b"content-length", b"%d" % len(request.body))] if request.has_body else headers
