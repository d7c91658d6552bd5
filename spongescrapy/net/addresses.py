"""From a host's name to its addresses, and which of them are public."""

import asyncio
import socket
import threading
import time
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from spongescrapy.net import errors
from spongescrapy.web.exchange import FetchError

CACHE_SECONDS = 300.0
CACHE_NAMES = 10_000

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = IPv4Address("192.0.0.0")


def is_public(text: str) -> bool:
    """An IPv6 address that only wraps an IPv4 address is judged by that."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        wrapped = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        if wrapped is None:
            return address in _GLOBAL_UNICAST and address.is_global
        address = wrapped
    # Python calls most of 192.0.0.0/24 global before 3.11.10.
    return address.is_global and not address.is_multicast and address.packed[:3] != _PROTOCOL_ASSIGNMENTS.packed[:3]


def _is_literal(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


class Resolver:
    """Asks the system in daemon threads, since a look-up cannot be cancelled and must not hold up the exit."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[float, asyncio.Future[list[str] | FetchError]]] = {}

    async def resolve(self, host: str) -> list[str]:
        if _is_literal(host):
            return [host]
        if host.rstrip(".").rpartition(".")[2] == "localhost":  # RFC 6761
            return ["127.0.0.1", "::1"]
        entry = self._known.pop(host, None)
        if entry is None or entry[0] < time.monotonic():
            entry = time.monotonic() + CACHE_SECONDS, asyncio.get_running_loop().create_future()
            threading.Thread(target=_look_up, args=(host, entry[1]), name="dns", daemon=True).start()
        self._known[host] = entry
        if len(self._known) > CACHE_NAMES:
            del self._known[next(iter(self._known))]
        found = await asyncio.shield(entry[1])
        if isinstance(found, FetchError):
            self._known.pop(host, None)
            raise found
        return found


def _look_up(host: str, result: "asyncio.Future[list[str] | FetchError]") -> None:
    found: list[str] | FetchError
    try:
        found = _addresses_of(host)
    except FetchError as failure:
        found = failure
    with suppress(RuntimeError):  # The loop has closed meanwhile.
        result.get_loop().call_soon_threadsafe(result.set_result, found)


def _addresses_of(host: str) -> list[str]:
    # The C library calls a name unknown when it cannot open its files.
    errors.check_open_files()
    try:
        # As bytes, because Python's IDNA codec refuses names that DNS and browsers take.
        entries = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        errors.check_open_files()
        raise errors.dns(host, error) from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in entries))
