"""robots.txt by RFC 9309.

Protego matches a path against a pattern. Its parser is not used, since it departs from the RFC: it ends a group at an
unknown line, takes `User-agent: sponge` to mean us, counts a `?` as three octets, and reads `Allow: /a/index.html` as
opening `/a/` too.
"""

import re
import string
from collections import Counter
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from spongescrapy.web.urls import split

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


class _Rule(NamedTuple):
    """Of the rules that match, the greatest holds: the longest, and `Allow` in a tie."""

    octets: int
    allows: bool
    path: str


class _RuleIndex:
    """Finds the rule that decides a URL. Only those whose rarest piece of text is in the URL are tried."""

    def __init__(self, rules: set[_Rule]) -> None:
        from spongescrapy.web.robots_patterns import PathPattern, comparable_path

        self._comparable_path = comparable_path
        self._rules = [(rule, PathPattern(_plain_query(_bytewise(rule.path)))) for rule in sorted(rules, reverse=True)]
        uses = Counter(literal for _, pattern in self._rules for literal in pattern.literals)
        self._rarest = [
            min(pattern.literals, key=lambda literal: (len(literal) < 2, uses[literal], -len(literal)))
            for _, pattern in self._rules
        ]

    def deciding(self, url: str) -> _Rule | None:
        paths = set(map(self._comparable_path, _spellings(url)))
        return max(filter(None, map(self._first_match, paths)), default=None)

    def _first_match(self, path: str) -> _Rule | None:
        for rule, pattern in compress(self._rules, [literal in path for literal in self._rarest]):
            if pattern.matches(path):
                return rule
        return None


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
        rules = {_Rule(_octets(path), kind == "allow", path) for kind, path in lines if kind != "delay" and path}
        self._index = None if all(rule.allows for rule in rules) else _RuleIndex(rules)

    def allows(self, url: str) -> bool:
        return self._barring(url) is None

    def reason(self, url: str) -> str:
        """Names the line that bars the URL."""
        if (rule := self._barring(url)) is None:
            return "robots.txt allows it"
        return f'robots.txt has "Disallow: {rule.path[:200]}" for "User-agent: {self._agent}"'

    def _barring(self, url: str) -> _Rule | None:
        rule = self._index.deciding(url) if self._index else None
        return None if rule is None or rule.allows or split(url)[2].partition("?")[0] == "/robots.txt" else rule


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
