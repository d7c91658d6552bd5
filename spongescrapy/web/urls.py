"""URLs as browsers parse them (WHATWG). Every other module takes them in the form that `normalize` gives."""

import re

from ada_url import URL, join_url

WEB_SCHEMES = ("http://", "https://")

# Most URLs are in normal form already, and a match costs a fraction of a parse. This leaves to the parser all that
# it might rewrite: default ports, odd IPv4 forms, Punycode, dot segments (escaped too) and characters to escape.
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_is_normal = re.compile(
    rf"https?://(?:(?:(?!xn--)[a-z0-9-]++\.)*(?!xn--)[a-z][a-z0-9-]*+|{_OCTET}(?:\.{_OCTET}){{3}})"
    r"(?::(?!80/|443/)(?:[1-5][0-9]{4}|[1-9][0-9]{0,3}))?"
    r"(?:/(?!\.|%2[eE])[A-Za-z0-9._~!$&'()*+,;=:@%-]*+)+"
    r"(?:\?[A-Za-z0-9._~!$&()*+,;=:@%/?-]*+)?"
).fullmatch
# A dot, or a port after the colon, shows that what looks like a scheme is a host.
_has_scheme = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+://|[A-Za-z][A-Za-z0-9+-]*+:(?![0-9]++(?:[/?#]|$))").match
_TYPED_HOST = re.compile(r"(?:[^/?#@:]*+:[^/?#@]*+@)?(\[[^\]]*+\]|[^/?#:@\\]++)(:[0-9]++)?(?=[/?#]|$)")
_is_dotted_quad = re.compile(r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}").fullmatch
_is_host_name = re.compile(r"[a-z0-9_-]++(?:\.[a-z0-9_-]++)*\.?").fullmatch
_USER_AND_PASSWORD = re.compile(r"[A-Za-z][\w.+-]*+:(?!//)[^/?#@]*+@")


def normalize(url: str, base: str | None = None) -> str | None:
    """The absolute URL with no fragment and no `user:password@`, or None if it does not parse."""
    if _is_normal(url):
        return url
    parsed = absolute(url, base)
    return None if parsed is None else parsed.partition("#")[0]


def absolute(url: str, base: str | None = None) -> str | None:
    """Like `normalize`, but the fragment stays."""
    try:
        # about:blank can be the base of nothing but a fragment.
        parsed = join_url(base or "about:blank", url)
    except ValueError:
        return None
    if base is None and parsed.startswith("about:blank#"):
        return None
    if "@" in parsed:
        parts = URL(parsed)
        if parts.username or parts.password:
            parts.username = parts.password = ""
            return parts.href
    return parsed


def seed_url(text: str) -> str | None:
    """A URL as a person types it. None for what names no host, such as a column's name, a price or an address."""
    text = text.strip()
    if _is_normal(text):
        return text
    if _has_scheme(text) and not (_USER_AND_PASSWORD.match(text) and not text.lower().startswith(("mailto:", "sip:"))):
        url = normalize(text)
        return url if url and url.startswith("//", url.index(":") + 1) else None
    text = text.removeprefix("//")
    typed = _TYPED_HOST.match(text)
    if typed is None or (url := normalize(f"http://{text}" if typed.end() < len(text) else f"http://{text}/")) is None:
        return None
    host = host_of(url)
    if is_address(host):
        # Browsers read "12.5" as an IPv4 address too, but in a list it is a number.
        return url if host[0] == "[" or _is_dotted_quad(typed[1]) else None
    return url if _is_host_name(host) and ("." in host.rstrip(".") or typed[2] or host == "localhost") else None


def split(url: str) -> tuple[str, str, str]:
    """The scheme, `host[:port]`, and the path with its query."""
    scheme, _, rest = url.partition(":")
    if not rest.startswith("//"):
        return scheme, "", rest
    authority, slash, target = rest[2:].partition("/")
    if "?" in authority:  # Only schemes that browsers do not know can lack a path.
        authority, mark, query = rest[2:].partition("?")
        return scheme, authority, mark + query
    return scheme, authority, slash + target


def host_of(url: str) -> str:
    """The host with no port. An IPv6 address keeps its brackets, and `file:` has none."""
    if url.startswith(WEB_SCHEMES):
        authority = url.split("/", 3)[2]
    elif url.startswith("file:"):
        return ""
    else:
        authority = split(url)[1]
    return authority.rpartition(":")[0] if ":" in authority and authority[-1] != "]" else authority


def origin_of(url: str) -> str:
    """`scheme://host[:port]`."""
    scheme, authority, _ = split(url)
    return f"{scheme}://{authority}"


def folder_of(url: str) -> str:
    """The URL up to the last `/` of its path."""
    path = url.partition("?")[0]
    return path[: path.rfind("/") + 1]


def route_of(url: str) -> str:
    """`about` for a fragment such as `#/about` or `#!about`, by which an application names a page. Otherwise empty."""
    fragment = url.partition("#")[2]
    return fragment.lstrip("!/") if fragment.startswith(("/", "!")) else ""


def is_address(host: str) -> bool:
    """Whether a normalized host is an IP address."""
    return host[:1] == "[" or (host[-1:].isdigit() and host.rpartition(".")[2].isdigit())


def without_www(host: str) -> str:
    """`www.port.example` is `port.example`, but `www.example` is a name of its own."""
    return host[4:] if host.startswith("www.") and "." in host[4:-1] else host
