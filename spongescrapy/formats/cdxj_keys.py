"""The key under which replay tools look a URL up in an index.

It equals what the `surt` package gives. That package is not used because it is slow to import, and asks the name
service about numeric hosts.
"""

import re
import string
from urllib.parse import quote, unquote_to_bytes

_DEFAULT_PORTS = {"http": 80, "https": 443}
_UNESCAPED = string.punctuation.replace("#", "").replace("%", "")
_WWW = re.compile(r"^www\d*\.")
_PLAIN = re.compile(r"(https?)://([a-z0-9-]+(?:\.[a-z0-9-]+)*)(?::([0-9]+))?((?:/[\w~-][\w~.-]*)*)/?", re.ASCII)
_ASPX_SESSIONS = (r"\((?:[a-z]\([0-9a-z]{24}\))+\)", r"\([0-9a-z]{24}\)")
_QUERY_SESSIONS = (
    ("jsessionid=", r"[0-9a-z]{32}"),
    ("phpsessid=", r"[0-9a-z]{32}"),
    ("sid=", r"[0-9a-z]{32}"),
    ("aspsessionid", r"[a-z]{8}=[a-z]{24}"),
    ("cfid=", r"[^&]+&cftoken=[^&]+"),
)


def index_key(url: str) -> str:
    """`https://www.Port.example/A/?b=2&a=1` gives `example,port)/a?a=1&b=2`."""
    if plain := _PLAIN.fullmatch(url):
        return _host_key(plain[1], plain[2], int(plain[3] or 0)) + (plain[4].lower() or "/")
    # Not `urlsplit`, which refuses some hosts that browsers take.
    address, _, query = url.partition("#")[0].partition("?")
    scheme, _, address = address.partition("://")
    authority, _, path = address.partition("/")
    host, _, port = authority.rpartition("@")[2].rpartition(":")
    if not host or (port and not port.isdecimal()):
        host, port = authority.rpartition("@")[2], ""
    host = _respell(host.strip("[]")).replace("..", ".").strip(".")
    query = _query_key(_respell(query))
    return f"{_host_key(scheme, host, int(port or 0))}{_path_key(_respell(path))}{query and '?'}{query}"


def _host_key(scheme: str, host: str, port: int) -> str:
    labels = ",".join(reversed(_WWW.sub("", host).split(".")))
    return f"{labels})" if port in (0, _DEFAULT_PORTS.get(scheme)) else f"{labels}:{port})"


def _respell(text: str) -> str:
    """Lower case, with only the escapes that are needed."""
    data = text.encode()
    while (decoded := unquote_to_bytes(data)) != data:
        data = decoded
    return quote(data, _UNESCAPED).lower()


def _path_key(path: str) -> str:
    segments: list[str] = []
    for segment in path.split("/"):
        if segment == ".." and segments:
            segments.pop()
        elif segment != ".":
            segments.append(segment)
    path = "/" + "/".join([*filter(None, segments[:-1]), *segments[-1:]])
    if ".aspx" in path:
        for session in _ASPX_SESSIONS:
            path = re.sub(rf"^(.*/){session}/(?=[^?]+\.aspx)", r"\1", path)
    return path.removesuffix("/") or "/"


def _query_key(query: str) -> str:
    for name, value in _QUERY_SESSIONS:
        if name in query:
            query = re.sub(rf"^(.*){name}{value}(?:&|$)", r"\1", query)
    return "&".join(sorted(query.split("&"), key=lambda parameter: parameter.split("=", 1)))
