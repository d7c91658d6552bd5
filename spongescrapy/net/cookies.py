"""A cookie jar by RFC 6265."""

import re
import time
from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

from spongescrapy.net.messages import Origin
from spongescrapy.web.urls import is_address

MAX_COOKIE = 4096
MAX_PER_DOMAIN = 180
MAX_DOMAIN_BYTES = 32_768
MAX_DOMAINS = 10_000
MAX_JAR_BYTES = 16 << 20

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(r"-?[0-9]{1,30}")
_DATE_DELIMITERS = re.compile(r"[\t -/;-@\[-`{-~]+")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE_PARTS = {
    "time": re.compile(r"([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2})(?![0-9])"),
    "day": re.compile(r"[0-9]{1,2}(?![0-9])"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"[0-9]{2,4}(?![0-9])"),
}


class Cookie(NamedTuple):
    """Its texts are the wire's bytes, read as Latin-1."""

    domain: str
    path: str
    name: str
    value: str
    host_only: bool = True
    secure: bool = False
    http_only: bool = False
    expires: float | None = None
    imported: bool = False
    """From `cookies_file`, and so only for the hosts that get the job's secrets."""
    changed: float = 0

    def __repr__(self) -> str:
        return f"Cookie({self.name} for {self.domain}{self.path})"

    @property
    def key(self) -> tuple[str, str, bool]:
        return self.name, self.path, self.host_only

    @property
    def size(self) -> int:
        return len(self.name) + len(self.value) + len(self.path)

    @property
    def pair(self) -> str:
        return f"{self.name}={self.value}" if self.name else self.value

    def is_live(self, now: float) -> bool:
        return self.expires is None or self.expires > now


class CookieJar:
    """The cookies of a crawl, by domain."""

    def __init__(self, pinned: Collection[str] = ()) -> None:
        """Other domains never push the `pinned` ones out."""
        self._pinned = pinned
        self.domains: dict[str, dict[tuple[str, str, bool], Cookie]] = {}
        """The domain that changed longest ago comes first. A deleted cookie stays as an expired one."""
        self._size = 0

    def put(self, cookie: Cookie) -> bool:
        """Says whether that changed what is sent."""
        cookies = self.domains.pop(cookie.domain, {})
        self.domains[cookie.domain] = cookies
        old = cookies.get(cookie.key)
        cookies[cookie.key] = cookie
        self._size += cookie.size - (old.size if old else 0)
        now = time.time()
        if old is None or cookie.size > old.size:
            while len(cookies) > MAX_PER_DOMAIN or sum(each.size for each in cookies.values()) > MAX_DOMAIN_BYTES:
                # A cookie that has HttpOnly is most likely the session.
                spare = min(cookies.values(), key=lambda each: (each.is_live(now), each.http_only, each.changed))
                self._size -= cookies.pop(spare.key).size
        while len(self.domains) > MAX_DOMAINS or self._size > MAX_JAR_BYTES:
            oldest = next((domain for domain in self.domains if domain not in self._pinned), None)
            if oldest is None:
                break
            self._size -= sum(each.size for each in self.domains.pop(oldest).values())
        return old is None or old.value != cookie.value or old.is_live(now) != cookie.is_live(now)

    def matching(self, origin: Origin, target: str, *, imported: bool) -> list[Cookie]:
        """What a request carries, in the order of the header."""
        found: list[Cookie] = []
        for domain in domains_of(origin.host):
            if cookies := self.domains.get(domain):
                path, now = target.partition("?")[0], time.time()
                found += (
                    cookie
                    for cookie in cookies.values()
                    if (domain == origin.host or not cookie.host_only)
                    and (origin.tls or not cookie.secure)
                    and (imported or not cookie.imported)
                    and cookie.is_live(now)
                    and _is_below(path, cookie.path)
                )
        found.sort(key=lambda cookie: -len(cookie.path))
        return found


def domains_of(host: str) -> list[str]:
    """The host, and each domain above it."""
    domains = [host]
    if not is_address(host):
        while host := host.partition(".")[2]:
            domains.append(host)
    return domains


def parse_set_cookie(header: bytes, origin: Origin, target: str, now: float) -> Cookie | None:
    """None for one that a browser would ignore."""
    text = header.decode("latin-1")
    pair, *parts = text.split(";")
    name, _, value = (part.strip(" \t") for part in (pair.partition("=") if "=" in pair else ("", "", pair)))
    if not 0 < len(name) + len(value) <= MAX_COOKIE or _CONTROL.search(text):
        return None
    named = (part.partition("=") for part in parts)
    attributes = {key.strip().lower(): given.strip() for key, _, given in named if len(given) <= 1024}
    domain = attributes.get("domain", "").removeprefix(".").lower()
    if domain and domain != origin.host and (domain not in domains_of(origin.host) or _is_public_suffix(domain)):
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = target.partition("?")[0].rpartition("/")[0] or "/"
    max_age = attributes.get("max-age", "")
    expires = now + int(max_age) if _MAX_AGE.fullmatch(max_age) else parse_date(attributes.get("expires", ""))
    host_only = not domain or is_address(domain)
    secure, http_only = "secure" in attributes, "httponly" in attributes
    return Cookie(domain or origin.host, path, name, value, host_only, secure, http_only, expires, changed=now)


def parse_date(text: str) -> float | None:
    """RFC 6265, section 5.1.1."""
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_DELIMITERS.split(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year = int(found["year"][0])
    year += 2000 if year < 70 else 1900 if year < 100 else 0
    hour, minute, second = map(int, found["time"].groups())
    try:
        month = _MONTHS.index(found["month"][0]) + 1
        return datetime(year, month, int(found["day"][0]), hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None


def _is_below(path: str, folder: str) -> bool:
    return path.startswith(folder) and (folder[-1] == "/" or path[len(folder) : len(folder) + 1] in ("", "/"))


def _is_public_suffix(domain: str) -> bool:
    from spongescrapy.web.scope import same_domain

    return "." not in domain or not same_domain(f"http://a.{domain}/", f"http://b.{domain}/")
