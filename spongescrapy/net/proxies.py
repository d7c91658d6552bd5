"""Which proxy a request takes."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from spongescrapy.errors import UsageError
from spongescrapy.net.messages import HttpRequest, Origin, split_url
from spongescrapy.web.exchange import FetchError

_SOCKS_PORT = 1080


class Proxy(NamedTuple):
    """An HTTP, HTTPS or SOCKS proxy."""

    origin: Origin
    authorization: bytes | None
    socks: str = ""
    """`socks5`, or `socks5h` for one that looks names up itself."""

    def __repr__(self) -> str:
        return f"Proxy({self.origin})"

    @property
    def header(self) -> bytes:
        return b"Proxy-Authorization: %b\r\n" % self.authorization if self.authorization else b""

    @property
    def url(self) -> str:
        """With no password."""
        return f"{self.socks or ('https' if self.origin.tls else 'http')}://{self.origin}"

    def user_and_password(self) -> tuple[str | None, str | None]:
        if not self.authorization or not self.authorization.startswith(b"Basic "):
            return None, None
        user, _, password = base64.b64decode(self.authorization[6:]).decode(errors="replace").partition(":")
        return user, password


def basic(user: bytes, password: bytes) -> bytes:
    return b"Basic " + base64.b64encode(b"%b:%b" % (user, password))


def basic_from_url(userinfo: str) -> bytes:
    user, _, password = userinfo.partition(":")
    return basic(unquote_to_bytes(user), unquote_to_bytes(password))


class Proxies:
    """A request's own proxy wins, then the job's, then the environment's."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        def setting(name: str) -> str:
            return environment.get(name, environment.get(name.upper(), "")).strip()

        self._variables = {
            tls: next(((setting(name), name) for name in (own, "all_proxy") if setting(name)), None)
            for tls, own in ((False, "http_proxy"), (True, "https_proxy"))
        }
        self._exceptions = setting("no_proxy").lower().replace(",", " ").split()
        self._is_exception = lru_cache(maxsize=4096)(self._matches_no_proxy)
        self._parse = lru_cache(maxsize=1024)(parse_proxy)

    def choose(self, request: HttpRequest, origin: Origin) -> Proxy | None:
        url, source = (request.http.proxy, "http.proxy") if request.proxy is None else (request.proxy, 'meta["proxy"]')
        if url is None and (variable := self._variables[origin.tls]) and not self._is_exception(origin):
            url, source = variable[0], f"The environment variable {variable[1]}"
        if not url:
            return None
        proxy = self._parse(url, source)
        own = request.headers.get(b"Proxy-Authorization")
        return proxy._replace(authorization=own[-1]) if own else proxy

    def _matches_no_proxy(self, origin: Origin) -> bool:
        for entry in self._exceptions:
            name = entry.lstrip("*.")
            if entry == "*" or any(f".{own}".endswith(f".{name}") for own in (origin.name, str(origin))):
                return True
            with suppress(ValueError):
                if ip_address(origin.host) in ip_network(entry, strict=False):
                    return True
        return False


def parse_proxy(url: str, source: str) -> Proxy:
    """Its errors never show the URL, which may hold a password."""
    scheme, _, rest = url.partition("://") if "://" in url else ("http", "", url)
    userinfo, _, address = rest.rpartition("@")
    socks = scheme.lower() if scheme.lower() in ("socks5", "socks5h") else ""
    try:
        origin, _ = split_url(f"{'http' if socks else scheme.lower()}://{address}")
    except FetchError:
        kinds = "an http://, https://, socks5:// or socks5h:// proxy"
        raise UsageError(f"{source} must be {kinds}, such as http://proxy:3128") from None
    if socks and not re.search(r":\d+/?$", address):
        origin = origin._replace(port=_SOCKS_PORT)
    return Proxy(origin, basic_from_url(userinfo) if userinfo else None, socks)
