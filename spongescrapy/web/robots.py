"""robots.txt by RFC 9309.

Protego matches the paths. The groups are chosen here, because Protego takes `User-agent: sponge` to mean us and
`User-agent: SpongeScrapy/1.0` not to, and needs quadratic time for a group with thousands of agents. So is the rule
that wins, because Protego counts a `?` as three octets, and takes `Allow: /a/index.html` to open `/a/` too.
"""

import re
import string
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, unquote_to_bytes

if TYPE_CHECKING:
    from protego import Protego

PRODUCT_TOKEN = "spongescrapy"
MAX_ROBOTS_BYTES = 500 * 1024
MAX_CRAWL_DELAY = 365 * 86400.0

_LINE = re.compile(
    r"^[ \t\ufeff]*+(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?[oa]w|diasllow)"
    r"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?maps?))(?:[ \t]*+:|[ \t])([^#\n]*+)",
    re.IGNORECASE | re.MULTILINE,
)
_TOKEN = re.compile(r"[\w.-]++|\*(?!\S)")
_COMPATIBLE = re.compile(r"compatible;\s*+(?!msie)([\w.-]++)")
_BROWSER_PARTS = frozenset(
    {"mozilla", "applewebkit", "gecko", "chrome", "chromium", "safari", "firefox", "version", "mobile", "edg", "opr"}
)
_SECONDS = re.compile(r"((?:[0-9]++(?:[.,][0-9]*+)?|\.[0-9]++)(?:e[+-]?[0-9]++)?)\s*+(?:s|secs?|seconds?)?", re.I)
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile(r"(?:%[89A-Fa-f][0-9A-Fa-f]|[^\x00-\x7f])++")
_UNRESERVED_ESCAPE = re.compile(r"%(?:2[DE]|3[0-9]|[46][1-9A-F]|[57][0-9A]|5F|7E)", re.IGNORECASE)


@dataclass
class _Group:
    agents: set[str] = field(default_factory=set)
    lines: list[tuple[str, str]] = field(default_factory=list)


class _Paths:
    """The patterns of one kind of rule."""

    def __init__(self, paths: list[str]) -> None:
        self._paths = sorted(dict.fromkeys(paths), key=_octets, reverse=True)
        self._negated_lengths = [-_octets(path) for path in self._paths]
        self._matchers: dict[tuple[int, int], Protego] = {}

    def matches(self, spellings: set[str], least_octets: int = 0) -> bool:
        """Whether a rule of at least that length matches."""
        long_enough = bisect_right(self._negated_lengths, -least_octets)
        low, high = 0, len(self._paths)
        # Only halves get a matcher: one for each length would let a hostile file fill the memory.
        while low < long_enough < high:
            low, high = self._half_with_match(low, high, spellings)
        return low < long_enough and self._any_matches(low, high, spellings)

    def longest_match(self, spellings: set[str]) -> str:
        """For a URL that `matches`. Protego does not say which rule did, so halve the list until one is left."""
        low, high = 0, len(self._paths)
        while high - low > 1:
            low, high = self._half_with_match(low, high, spellings)
        return self._paths[low]

    def _half_with_match(self, low: int, high: int, spellings: set[str]) -> tuple[int, int]:
        middle = (low + high) // 2
        return (low, middle) if self._any_matches(low, middle, spellings) else (middle, high)

    def _any_matches(self, low: int, high: int, spellings: set[str]) -> bool:
        if (matcher := self._matchers.get((low, high))) is None:
            matcher = self._matchers[low, high] = _matcher(self._paths[low:high])
        return not all(matcher.can_fetch(url, "*") for url in spellings)


class Robots:
    """What one robots.txt asks of one user agent."""

    def __init__(self, text: str, user_agent: str | None) -> None:
        groups, self.sitemaps = _read(text)
        token = product_token(user_agent)
        self._agent = token if any(token in group.agents for group in groups) else "*"
        lines = [line for group in groups if self._agent in group.agents for line in group.lines]
        delays = [found[1] for kind, value in lines if kind == "delay" and (found := _SECONDS.fullmatch(value))]
        self.crawl_delay: float | None = max(
            (min(float(delay.replace(",", ".")), MAX_CRAWL_DELAY) for delay in delays), default=None
        )
        self._allowed = _Paths([path for kind, path in lines if kind == "allow" and path])
        self._disallowed = _Paths([path for kind, path in lines if kind == "disallow" and path])

    def allows(self, url: str) -> bool:
        spellings = _spellings(url)
        if not self._disallowed.matches(spellings):
            return True
        if not self._allowed.matches(spellings):
            return False
        return self._allowed.matches(spellings, _octets(self._disallowed.longest_match(spellings)))

    def reason(self, url: str) -> str:
        """Names the line that bars the URL."""
        if self.allows(url):
            return "robots.txt allows it"
        path = self._disallowed.longest_match(_spellings(url))
        return f'robots.txt has "Disallow: {path[:200]}" for "User-agent: {self._agent}"'


def robots_text(body: bytes) -> str:
    """The first 500 KiB as text. Bytes that are not UTF-8 become the escapes that a URL would have for them."""
    start = body[:MAX_ROBOTS_BYTES]
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        text = start.decode("utf-16", "replace")
    elif b"\0" in start[:2]:
        text = start.decode("utf-16-le" if start[0] else "utf-16-be", "replace")
    else:
        text = start.decode("utf-8-sig", "surrogateescape")
        text = _UNDECODED.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)
    if len(body) > MAX_ROBOTS_BYTES:  # Half a rule would say something else than the whole.
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    return text


def product_token(user_agent: str | None) -> str:
    """The name that robots.txt knows a crawler by: `portbot` for `Mozilla/5.0 (compatible; PortBot/2.1)`."""
    agent = (user_agent or "").strip().lower()
    if agent.startswith("mozilla/") and (compatible := _COMPATIBLE.search(agent)):
        return compatible[1]
    for product in re.sub(r"\([^)]*+\)?", " ", agent).split():
        if (token := _TOKEN.match(product)) and token[0] not in _BROWSER_PARTS:
            return token[0]
    return PRODUCT_TOKEN


def _read(text: str) -> tuple[list[_Group], list[str]]:
    groups: list[_Group] = []
    sitemaps: dict[str, None] = {}
    for line in _LINE.finditer(text.replace("\r", "\n")):
        kind = next(name for name, word in line.groupdict().items() if word)
        value = line[6].strip()
        if kind == "sitemap":
            sitemaps[value] = None
        elif kind == "agent":
            if not groups or groups[-1].lines:
                groups.append(_Group())
            if token := _TOKEN.match(value.lower()):
                groups[-1].agents.add(token[0])
        elif groups:
            groups[-1].lines.append((kind, value))
    return groups, list(filter(None, sitemaps))


def _octets(path: str) -> int:
    """A rule's length as a URL would spell it: `%7E` is one octet, and `%2F` three."""
    if path.isascii() and "%" not in path:
        return len(path)
    return len(quote(_UNRESERVED_ESCAPE.sub(lambda escape: unquote(escape[0]), path), safe=string.punctuation))


def _spellings(url: str) -> set[str]:
    """What rules are matched against. `/*%2F` has no `?` to show that it means a query, so it needs the escape."""
    url = _bytewise(url)
    return {url, _plain_query(url)}


def _bytewise(text: str) -> str:
    """Gives each byte past ASCII a letter of its own, since Protego reads all that are not UTF-8 as U+FFFD."""
    if text.isascii() and "%" not in text:
        return text
    return _NOT_ASCII.sub(lambda run: "".join(chr(0x100 + byte) for byte in unquote_to_bytes(run[0])), text)


def _plain_query(text: str) -> str:
    """In a query `%2F` is `/` (RFC 9309, section 2.2.2), but Protego keeps them apart everywhere."""
    path, mark, query = text.partition("?")
    return path + mark + query.replace("%2F", "/").replace("%2f", "/")


def _matcher(paths: list[str]) -> "Protego":
    from protego import Protego

    # Protego would start a new line at a form feed or U+2028 in a path.
    patterns = (_plain_query(_bytewise(path.splitlines()[0])) for path in paths)
    return Protego.parse("\n".join(["user-agent: *", *(f"disallow: {pattern}" for pattern in patterns)]))
