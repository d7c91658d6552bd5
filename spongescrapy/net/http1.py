"""The transport for HTTP/1.1, on connections of our own."""

import asyncio

from spongescrapy.net import errors
from spongescrapy.net.connection import Connection, ConnectionPool
from spongescrapy.net.dialer import Dialer
from spongescrapy.net.reader import ResponseReader
from spongescrapy.net.transport import Transfer
from spongescrapy.web.exchange import FetchError


class Http1Transport:
    """Sends requests over HTTP/1.1, and keeps connections for the next."""

    def __init__(self, dialer: Dialer, pool: ConnectionPool) -> None:
        self._dialer, self._pool = dialer, pool

    async def send(self, transfer: Transfer) -> None:
        # Only a request that may be repeated takes the risk of a connection that the server has just closed.
        if transfer.is_repeatable and isinstance(connection := self._pool.take(transfer.route), Connection):
            failure = await self._exchange(connection, transfer)
            if not _was_stale(failure, transfer.reader):
                if failure is not None:
                    raise failure
                return
            transfer.reader.restart()
        await self.send_on(await self._dialer.dial(transfer), transfer)

    async def send_on(self, connection: Connection, transfer: Transfer) -> None:
        """Sends the request on a connection that is new."""
        if (failure := await self._exchange(connection, transfer)) is not None:
            raise failure

    async def _exchange(self, connection: Connection, transfer: Transfer) -> Exception | None:
        transfer.ip = connection.ip
        try:
            while transfer.request.claim_turn is not None and (wait := transfer.request.claim_turn()):
                await asyncio.sleep(wait)
                transfer.watch.hear()
            failure = await connection.send(_message(transfer), transfer.reader, transfer.watch)
        except BaseException:
            connection.close()
            raise
        if failure is None and transfer.reader.reusable and connection.open:
            self._pool.put(transfer.route, connection)
        else:
            connection.close()
        return failure


def _was_stale(failure: Exception | None, reader: ResponseReader) -> bool:
    if reader.head is not None:
        return reader.head.status == 408
    return isinstance(failure, FetchError) and failure.code == errors.EMPTY


def _message(transfer: Transfer) -> bytes:
    request, origin, proxy = transfer.request, transfer.route.origin, transfer.route.proxy
    target, for_proxy = transfer.target, b""
    if proxy is not None and not proxy.socks and not origin.tls:
        target, for_proxy = f"http://{origin.authority}{target}", proxy.header
    start = f"{request.method} {target} HTTP/1.1".encode()
    return b"%b\r\nHost: %b\r\n%b%b\r\n%b" % (
        start,
        transfer.host_header,
        transfer.header_lines,
        for_proxy,
        request.body,
    )
