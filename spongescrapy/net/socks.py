"""Tunnels through a SOCKS5 proxy, by the `python-socks` library."""

import socket

from spongescrapy.errors import UsageError, install_command
from spongescrapy.net import errors
from spongescrapy.net.messages import Origin
from spongescrapy.net.proxies import Proxy
from spongescrapy.web.exchange import FetchError

_NEVER = 86_400.0
_REFUSED = 5
_UNREACHABLE = (3, 4, 6)
"""The proxy's replies that speak of the site, and not of the proxy (RFC 1928, section 6)."""


async def open_tunnel(
    proxy: Proxy, proxy_addresses: list[str], origin: Origin, hosts: list[str], local: tuple[str, int] | None
) -> socket.socket:
    """A socket that leads to the first of `hosts`, the origin's name or addresses, which the proxy reaches."""
    try:
        from python_socks import ProxyError, ProxyType
        from python_socks.async_.asyncio import Proxy as SocksClient
    except ImportError:
        raise UsageError(f"A SOCKS proxy needs python-socks. Run: {install_command('socks')}") from None

    failure = errors.proxy(f"the proxy {proxy.origin} has no address")
    for address in proxy_addresses:
        client = SocksClient(ProxyType.SOCKS5, address, proxy.origin.port, *proxy.user_and_password(), rdns=True)
        for host in hosts:
            try:
                tunnel: socket.socket = await client.connect(host, origin.port, _NEVER, local_addr=local)
            except OSError as error:
                failure = errors.unusable_proxy(errors.no_connection(proxy.origin, error))
                break
            except ValueError:
                raise errors.bad_request("the host, user or password is not one that SOCKS can carry") from None
            except ProxyError as error:
                failure = _failure(proxy, origin, error.error_code, str(error))
                if error.error_code is None:
                    raise failure from None
            else:
                return tunnel
        else:
            break
    raise failure


def _failure(proxy: Proxy, origin: Origin, reply: int | None, reason: str) -> FetchError:
    if "authentication" in reason.lower():
        return errors.proxy(f"the proxy {proxy.origin} wants a valid user:password@ in its URL", retry=False)
    if reply == _REFUSED:
        return errors.refused(origin)
    if reply in _UNREACHABLE:
        return errors.no_route(origin, f"the proxy {proxy.origin} cannot reach it")
    return errors.proxy(f"the SOCKS proxy {proxy.origin} opened no tunnel to {origin}: {reason}")
