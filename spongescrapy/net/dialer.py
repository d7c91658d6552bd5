"""Opens connections: DNS, the address guard, TCP, a proxy's tunnel and TLS."""

import asyncio
import socket
import ssl
import time
from pathlib import Path
from typing import Any, cast

from spongescrapy.errors import UsageError
from spongescrapy.net import errors
from spongescrapy.net.addresses import Resolver, is_public
from spongescrapy.net.connection import Connection
from spongescrapy.net.messages import Origin, user_agent
from spongescrapy.net.reader import ResponseReader
from spongescrapy.net.transport import Route, Transfer
from spongescrapy.net.watchdog import DownloadTimer
from spongescrapy.web.exchange import FIRST_TRY_TIMEOUT, FetchError

_NEXT_ADDRESS_AFTER = 0.25
_NEVER = 86_400.0
_OP_LEGACY_SERVER_CONNECT = 4
"""OpenSSL's option, which Python names only from 3.12."""


class Dialer:
    """Opens connections."""

    def __init__(self, folder: Path, local_address: tuple[str, int] | None, *, public_only: bool) -> None:
        self._folder, self._local, self._public_only = folder, local_address, public_only
        self._resolver = Resolver()
        self._contexts: dict[tuple[bool, str | None, bool], ssl.SSLContext] = {}

    async def dial(self, transfer: Transfer) -> Connection:
        """A new connection on the transfer's route, within its time limits."""
        route, watch, began = transfer.route, transfer.watch, asyncio.get_running_loop().time()
        expiries: list[FetchError] = []

        def expire(failure: FetchError) -> None:
            expiries.append(failure)
            limit.reschedule(began)

        try:
            async with asyncio.timeout(None) as limit:
                watch.on_expiry = expire
                if route.proxy is None:
                    connection = await self._reach(route.origin, route, http2=route.http2)
                elif route.proxy.socks:
                    connection = await self._through_socks(route)
                else:
                    connection = await self._relay(route, watch, user_agent(transfer.request.http).encode())
        except TimeoutError:
            if expiries and expiries[0].kind == FIRST_TRY_TIMEOUT:
                raise expiries[0] from None
            where = route.origin if route.proxy is None else f"{route.origin} through the proxy {route.proxy.origin}"
            raise errors.connect_timeout(where, round(asyncio.get_running_loop().time() - began)) from None
        finally:
            watch.on_expiry = None
        transfer.connected = time.monotonic()
        return connection

    async def _through_socks(self, route: Route) -> Connection:
        from spongescrapy.net.socks import open_tunnel

        origin, proxy = route.origin, route.proxy
        assert proxy is not None
        # Under the guard, the proxy is given the address that was checked and cannot look the name up again.
        by_name = proxy.socks == "socks5h" and not self._public_only
        hosts = [origin.host] if by_name else await self._addresses(origin.host)
        try:
            addresses = await self._reachable_addresses(proxy.origin)
        except FetchError as failure:
            raise errors.unusable_proxy(failure) from None
        tunnel = await open_tunnel(proxy, addresses, origin, hosts, self._local)
        _, connection = await asyncio.get_running_loop().create_connection(Connection, sock=tunnel)
        if origin.tls:
            await self._secure(connection, origin, route, http2=route.http2)
        return connection

    async def _relay(self, route: Route, watch: DownloadTimer, agent: bytes) -> Connection:
        origin, proxy = route.origin, route.proxy
        assert proxy is not None
        if self._public_only:
            await self._addresses(origin.host)
        try:
            connection = await self._reach(proxy.origin, route, http2=False)
        except FetchError as failure:
            raise errors.unusable_proxy(failure) from None
        connection.ip = None
        if not origin.tls:
            return connection
        where, reader, on_expiry = str(origin).encode(), ResponseReader("CONNECT", 0), watch.on_expiry
        request = b"CONNECT %b HTTP/1.1\r\nHost: %b\r\nUser-Agent: %b\r\n%b\r\n" % (where, where, agent, proxy.header)
        try:
            fault = await connection.send(request, reader, watch)
            if isinstance(fault, FetchError) and fault.kind == FIRST_TRY_TIMEOUT:
                raise fault
            if reader.head is None:
                raise errors.proxy(f"the proxy {proxy.origin} did not answer the request for a tunnel to {origin}")
            if reader.head.status >= 300:
                raise errors.proxy_refusal(proxy.origin, reader.head.status)
        except BaseException:
            connection.close()
            raise
        watch.on_expiry = on_expiry
        await self._secure(connection, origin, route, http2=route.http2)
        return connection

    async def _reach(self, origin: Origin, route: Route, *, http2: bool) -> Connection:
        loop = asyncio.get_running_loop()
        addresses = await self._reachable_addresses(origin)
        try:
            if len(addresses) == 1:
                transport, connection = await loop.create_connection(
                    Connection, addresses[0], origin.port, local_addr=self._local
                )
            else:
                transport, connection = await loop.create_connection(
                    Connection, sock=await _race(addresses, origin.port, self._local)
                )
        except OSError as error:
            raise errors.no_connection(origin, error) from None
        connection.ip = (transport.get_extra_info("peername") or addresses)[0]
        if origin.tls:
            await self._secure(connection, origin, route, http2=http2)
        return connection

    async def _reachable_addresses(self, origin: Origin) -> list[str]:
        """Those of the local address's family, if one is set."""
        addresses = await self._addresses(origin.host)
        if self._local is not None:
            addresses = [address for address in addresses if (":" in address) == (":" in self._local[0])]
            if not addresses:
                raise errors.no_route(origin, f"it has no address that {self._local[0]} can reach")
        return addresses

    async def _addresses(self, host: str) -> list[str]:
        addresses = await self._resolver.resolve(host)
        if self._public_only and not all(map(is_public, addresses)):
            raise errors.private_address(host)
        return addresses

    async def _secure(self, connection: Connection, origin: Origin, route: Route, *, http2: bool) -> None:
        connection.early = bytearray() if http2 else None
        try:
            if connection.transport.is_closing():
                raise ConnectionResetError
            transport = await asyncio.get_running_loop().start_tls(
                connection.transport,
                connection,
                self._context(route.verify_tls, route.ca_file, http2),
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

    def _context(self, verify: bool, ca_file: str | None, http2: bool) -> ssl.SSLContext:
        if (context := self._contexts.get((verify, ca_file, http2))) is None:
            context = tls_context(verify, self._folder / ca_file if ca_file else None)
            if http2:
                context.set_alpn_protocols(["h2", "http/1.1"])
            self._contexts[verify, ca_file, http2] = context
        return context


def local_address(setting: object) -> tuple[str, int] | None:
    """The address to connect from, given as a host or as a host and a port. Raises `UsageError` if it is not ours."""
    if not setting:
        return None
    try:
        host, port = (setting, 0) if isinstance(setting, str) else cast(tuple[str, int], setting)
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(address)
    except (OSError, TypeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is neither a host nor a host and a port"
        raise UsageError(f"DOWNLOAD_BIND_ADDRESS cannot be {setting!r}: {reason}.") from None
    return str(address[0]), int(address[1])


def tls_context(verify: bool, ca_file: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    context.options |= _OP_LEGACY_SERVER_CONNECT  # Browsers still talk to servers that lack RFC 5746.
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
        errors.check_open_files()  # OpenSSL does not say why it has read none.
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
        if errors.is_out_of_files(error):
            raise
        raise UsageError(f"http.ca_file: cannot read {ca_file}: {error.strerror}") from None
    pem = decode_text(data).encode("ascii", "ignore").decode()
    try:
        context.load_verify_locations(cadata=pem if "-----BEGIN" in pem else data)
    except (ssl.SSLError, ValueError):
        raise UsageError(f"http.ca_file: {ca_file} holds no certificate in PEM or DER form") from None


async def _race(addresses: list[str], port: int, local: tuple[str, int] | None) -> socket.socket:
    """Tries IPv6 and IPv4 by turns, without waiting for an address that is silent (RFC 8305)."""
    from aiohappyeyeballs import start_connection

    def entry(address: str, port: int) -> Any:
        if ":" in address:
            return socket.AF_INET6, socket.SOCK_STREAM, 0, "", (address, port, 0, 0)
        return socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port)

    return await start_connection(
        [entry(address, port) for address in addresses],
        local_addr_infos=[entry(*local)] if local else None,
        happy_eyeballs_delay=_NEXT_ADDRESS_AFTER,
        interleave=1,
    )
