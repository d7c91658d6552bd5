"""Opens connections: DNS, the address guard, TCP, a proxy's tunnel and TLS."""

import asyncio
import socket
import ssl
from pathlib import Path
from typing import NamedTuple, cast

from spongescrapy.errors import UsageError
from spongescrapy.net import errors
from spongescrapy.net.addresses import Resolver, is_public
from spongescrapy.net.connection import Connection
from spongescrapy.net.messages import Origin
from spongescrapy.net.proxies import Proxy
from spongescrapy.net.reader import ResponseReader
from spongescrapy.net.watchdog import DownloadTimer
from spongescrapy.web.exchange import FetchError

_NEXT_ADDRESS_AFTER = 0.25
_NEVER = 86_400.0


class Route(NamedTuple):
    """Requests with the same route can share a connection."""

    origin: Origin
    proxy: Proxy | None
    verify_tls: bool
    ca_file: str | None


class Dialer:
    """Opens connections."""

    def __init__(self, folder: Path, *, public_only: bool) -> None:
        self._folder, self._public_only = folder, public_only
        self._resolver = Resolver()
        self._contexts: dict[tuple[bool, str | None], ssl.SSLContext] = {}

    async def dial(self, route: Route, watch: DownloadTimer, agent: bytes) -> Connection:
        began = asyncio.get_running_loop().time()
        try:
            async with asyncio.timeout(None) as limit:
                watch.on_expiry = lambda _: limit.reschedule(began)
                return await (
                    self._reach(route.origin, route) if route.proxy is None else self._relay(route, watch, agent)
                )
        except TimeoutError:
            where = route.origin if route.proxy is None else f"{route.origin} through the proxy {route.proxy.origin}"
            raise errors.connect_timeout(where, round(asyncio.get_running_loop().time() - began)) from None
        finally:
            watch.on_expiry = None

    async def _relay(self, route: Route, watch: DownloadTimer, agent: bytes) -> Connection:
        origin, proxy = route.origin, route.proxy
        assert proxy is not None
        if self._public_only:
            await self._addresses(origin.host)
        try:
            connection = await self._reach(proxy.origin, route)
        except FetchError as failure:
            raise errors.proxy(f"the proxy cannot be used: {failure.detail}", retry=failure.retry) from None
        connection.ip = None
        if not origin.tls:
            return connection
        where, reader, on_expiry = str(origin).encode(), ResponseReader("CONNECT", 0), watch.on_expiry
        request = b"CONNECT %b HTTP/1.1\r\nHost: %b\r\nUser-Agent: %b\r\n%b\r\n" % (where, where, agent, proxy.header)
        try:
            await connection.send(request, reader, watch)
            if reader.head is None:
                raise errors.proxy(f"the proxy {proxy.origin} did not answer the request for a tunnel to {origin}")
            if reader.head.status >= 300:
                raise errors.proxy_refusal(proxy.origin, reader.head.status)
        except BaseException:
            connection.close()
            raise
        watch.on_expiry = on_expiry
        await self._secure(connection, origin, route)
        return connection

    async def _reach(self, origin: Origin, route: Route) -> Connection:
        loop = asyncio.get_running_loop()
        addresses = await self._addresses(origin.host)
        try:
            if len(addresses) == 1:
                transport, connection = await loop.create_connection(Connection, addresses[0], origin.port)
            else:
                transport, connection = await loop.create_connection(
                    Connection, sock=await _race(addresses, origin.port)
                )
        except OSError as error:
            raise errors.no_connection(origin, error) from None
        connection.ip = (transport.get_extra_info("peername") or addresses)[0]
        if origin.tls:
            await self._secure(connection, origin, route)
        return connection

    async def _addresses(self, host: str) -> list[str]:
        addresses = await self._resolver.resolve(host)
        if self._public_only and not all(map(is_public, addresses)):
            raise errors.private_address(host)
        return addresses

    async def _secure(self, connection: Connection, origin: Origin, route: Route) -> None:
        try:
            if connection.transport.is_closing():
                raise ConnectionResetError
            transport = await asyncio.get_running_loop().start_tls(
                connection.transport,
                connection,
                self._context(route.verify_tls, route.ca_file),
                server_hostname=origin.host.rstrip("."),
                ssl_handshake_timeout=_NEVER,
            )
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError):
                raise errors.tls(origin, error) from None
            if isinstance(error, ValueError):
                raise errors.bad_request(f"{origin.host} is no name that TLS can ask for") from None
            raise
        connection.transport = cast(asyncio.Transport, transport)

    def _context(self, verify: bool, ca_file: str | None) -> ssl.SSLContext:
        if (verify, ca_file) not in self._contexts:
            self._contexts[verify, ca_file] = tls_context(verify, self._folder / ca_file if ca_file else None)
        return self._contexts[verify, ca_file]


def tls_context(verify: bool, ca_file: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    if not verify:
        # Whoever turns the check off has an old device or an abandoned site to crawl.
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        return context
    # Python's own list lacks the plain RSA suites that browsers still offer.
    context.set_ciphers("DEFAULT")
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_default_certs()
    if not context.cert_store_stats()["x509_ca"]:
        import certifi

        context.load_verify_locations(certifi.where())
    if ca_file is not None:
        _trust(context, ca_file)
    return context


def _trust(context: ssl.SSLContext, ca_file: Path) -> None:
    from spongescrapy.job.text import decode_text

    try:
        data = ca_file.read_bytes()
    except OSError as error:
        raise UsageError(f"http.ca_file: cannot read {ca_file}: {error.strerror}") from None
    pem = decode_text(data).encode("ascii", "ignore").decode()
    try:
        context.load_verify_locations(cadata=pem if "-----BEGIN" in pem else data)
    except (ssl.SSLError, ValueError):
        raise UsageError(f"http.ca_file: {ca_file} holds no certificate in PEM or DER form") from None


async def _race(addresses: list[str], port: int) -> socket.socket:
    """Tries IPv6 and IPv4 by turns, without waiting for an address that is silent (RFC 8305)."""
    from aiohappyeyeballs import start_connection

    entries = [
        (socket.AF_INET6, socket.SOCK_STREAM, 0, "", (address, port, 0, 0))
        if ":" in address
        else (socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port))
        for address in addresses
    ]
    return await start_connection(entries, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER, interleave=1)
