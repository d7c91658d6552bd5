"""Sitemaps as sites serve them. No XML parser is used: many are not well-formed, and no entity may be expanded."""

import re
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from spongescrapy.errors import PageError
from spongescrapy.web.charsets import decode, sniff_encoding
from spongescrapy.web.urls import WEB_SCHEMES, normalize

MAX_SITEMAP_BYTES = 64 * 2**20
MAX_SITEMAP_URLS = 1_000_000
MAX_PIECES = 16
"""Of text, CDATA and comments in one value."""
MAX_DATE_LENGTH = 64
SNIFFED = 16_384

_GZIP = b"\x1f\x8b"
_FEED_ROOTS = ("rss", "feed", "rdf")
_PREFIX = r"(?:([\w.-]++):)?"
_COMMENT = r"<!--.*?(?:-->|\Z)"
_CDATA = r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)"
_ROOT = re.compile(rf"{_COMMENT}|<{_PREFIX}(urlset|sitemapindex|rss|feed|rdf|html|!doctype\s++html)[\s>/]", re.I | re.S)
_TAG = rf"{_COMMENT}|{_CDATA}|<(/?){_PREFIX}(?P<name>%s)(?=[\s/>])([^<>]*+)>"
# One match takes the usual entry, where its six tags would take three times as long.
_USUAL_ENTRY = r"<url>\s*+<loc>([^<]++)</loc>\s*+(?:<lastmod>([^<]*+)</lastmod>)?"
_SITEMAP_TAGS = rf"(?:</url>\s*+)?{_USUAL_ENTRY}|" + _TAG % "urlset|sitemapindex|url|sitemap|loc|lastmod|image|video"
_FEED_TAGS = _TAG % "rss|feed|rdf|item|entry|link|guid|source|pubdate|date|published|updated|modified"
_PLAIN_VALUE = re.compile(r"([^<]*+)<[^!]")
_VALUE_PIECE = re.compile(rf"{_COMMENT}|{_CDATA}|([^<]++)|(<)[^!]", re.S)
_ATTRIBUTE = re.compile(r"""\s(href|rel|ispermalink)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""", re.I)
_ENTITY = re.compile(r"&(?:(amp|lt|gt|quot|apos)|#([0-9]{1,7})|#[xX]([0-9A-Fa-f]{1,6}));")
_NAMED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_URL_LINE = re.compile(r"(?:^|(?<=\r))[ \t]*+(https?://[^\r\n]++)", re.I | re.M)


class _Listed(NamedTuple):
    pages: list[str]
    sitemaps: list[str]


class Sitemap(_Listed):
    """What a sitemap lists. It unpacks into `pages` and `sitemaps`."""

    whole: bool
    """It lists something, and was read to its proper end. Only then does a URL's absence from it mean anything."""
    is_feed: bool
    lastmod: dict[str, int]
    """Seconds since the epoch, for the pages and sitemaps that have a date. A day with no time is its start in UTC."""


_Entry = tuple[str, int | None, bool]
"""A URL as written, its date, and whether it names a sitemap."""


def parse_sitemap(body: bytes, url: str) -> Sitemap:
    """Reads XML, an index, RSS, Atom or plain text, gzipped or not. What precedes a cut is kept."""
    data, unpacked_whole = _unpack(body, MAX_SITEMAP_BYTES + 1)
    if len(data) > MAX_SITEMAP_BYTES:
        raise PageError("sitemap too large", f"the sitemap has more than {MAX_SITEMAP_BYTES // 2**20} MiB, unpacked")
    text = _text(data)
    prefix, root = _root(text[:SNIFFED])
    is_feed = root in _FEED_ROOTS
    if is_feed or root in ("urlset", "sitemapindex"):
        tags = _Tags(text, root, _FEED_TAGS if is_feed else _SITEMAP_TAGS)
        sitemap = _collect(_feed_entries(tags) if is_feed else _locations(tags, prefix, root == "sitemapindex"), url)
        ends_well = tags.root_closed
    elif not root and not text.lstrip().startswith("<") and (_URL_LINE.search(text) or not (body and text).strip()):
        if not unpacked_whole:  # Half a URL is another URL.
            text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
        sitemap = _collect(((line[1], None, False) for line in _URL_LINE.finditer(text)), url)
        ends_well = all(map(_URL_LINE.match, _listed_lines(text)))
    else:
        found = "an HTML page" if "html" in root else "neither sitemap XML, a feed nor a list of URLs"
        raise PageError("not a sitemap", f"the answer is {found}")
    sitemap.whole = unpacked_whole and ends_well and bool(sitemap.pages or sitemap.sitemaps)
    sitemap.is_feed = is_feed
    return sitemap


def is_feed(body: bytes) -> bool:
    """Whether it is RSS or Atom."""
    return _root(_text(body[:SNIFFED]))[1] in _FEED_ROOTS


def is_sitemap(body: bytes, url: str) -> bool:
    """Whether a seed is a sitemap. A feed is not: as a seed, it is a page for the `feed` extractor."""
    if not url.startswith(WEB_SCHEMES):
        return False
    start = _unpack(body, SNIFFED)[0][:SNIFFED]
    text = _text(start)
    if root := _root(text)[1]:
        return root in ("urlset", "sitemapindex")
    entries = _listed_lines(text)[: -1 if len(start) == SNIFFED else None]
    return bool(entries) and all(_URL_LINE.match(line) and len(line.split()) == 1 for line in entries)


def _listed_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip() and not line.startswith("#")]


def _collect(entries: Iterable[_Entry], base: str) -> Sitemap:
    pages: dict[str, None] = {}
    sitemaps: dict[str, None] = {}
    dates: dict[str, int] = {}
    size = 0
    for count, (written, lastmod, is_child) in enumerate(entries, 1):
        url = normalize(written, base) if written else None
        if url and url.startswith(WEB_SCHEMES):
            (sitemaps if is_child else pages)[url] = None
            size += len(url)
            if lastmod is not None and lastmod >= dates.get(url, lastmod):
                dates[url] = lastmod
        if count > MAX_SITEMAP_URLS or size > 2 * MAX_SITEMAP_BYTES:
            limits = f"{MAX_SITEMAP_URLS:,} URLs or {2 * MAX_SITEMAP_BYTES // 2**20} MiB of them"
            raise PageError("sitemap too large", f"the sitemap lists more than {limits}")
    sitemap = Sitemap(list(pages), list(sitemaps))
    sitemap.lastmod = dates
    return sitemap


def _unpack(body: bytes, limit: int) -> tuple[bytes, bool]:
    """At most `limit` bytes of a gzip body, and whether it was whole. Servers do compress a .gz file once more."""
    whole = True
    for _ in range(2):
        if body.startswith(_GZIP):
            body, ended = _gunzip(body, limit)
            whole = whole and ended
    return body, whole


def _gunzip(packed: bytes, limit: int) -> tuple[bytes, bool]:
    unpacked = bytearray()
    unpacker = zlib.decompressobj(31)
    # Small steps keep what precedes damage, and keep a file of many tiny members linear.
    for offset in range(0, len(packed), 1024):
        rest = packed[offset : offset + 1024]
        while rest:
            if unpacker.eof:
                if not _GZIP.startswith(rest[:2]):  # Padding after the last member.
                    return bytes(unpacked), True
                unpacker = zlib.decompressobj(31)
            try:
                unpacked += unpacker.decompress(rest, limit - len(unpacked))
            except zlib.error:
                return bytes(unpacked) or b"\0", False
            if len(unpacked) >= limit:
                return bytes(unpacked), False
            rest = unpacker.unused_data
    return bytes(unpacked), unpacker.eof


def _text(data: bytes) -> str:
    if b"\0" in data[:2] and len(data) > 1:
        return data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    try:
        return data.decode("utf-8-sig")  # Whatever the declaration says: it is often wrong.
    except UnicodeDecodeError:
        return decode(data, sniff_encoding(data, None, "text/xml", None))


def _root(start: str) -> tuple[str, str]:
    """The first telling element's prefix and name. A server's warnings may come before it."""
    for found in _ROOT.finditer(start):
        if found[2]:
            return found[1] or "", found[2].lower()
    return "", ""


class _Tags:
    """The tags of a document that a pattern finds, outside comments and CDATA."""

    def __init__(self, text: str, root: str, pattern: str) -> None:
        self._text, self._root, self._position = text, root, 0
        self._pattern = re.compile(pattern, re.I | re.S)
        self.root_closed = False

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        """The groups of each. The last four are an end tag's "/", the prefix, the name and the attributes."""
        for tag in self._pattern.finditer(self._text):
            self._position = tag.end()
            if (name := tag["name"]) and name.lower() == self._root:
                self.root_closed = tag[0].startswith("</")
            else:
                yield tag.groups("")

    def value(self) -> str:
        """The text and CDATA that follow the current tag. Empty if the file ends in them."""
        if plain := _PLAIN_VALUE.match(self._text, self._position):
            return _unescape(plain[1]).strip()
        pieces: list[str] = []
        for piece in islice(_VALUE_PIECE.finditer(self._text, self._position), MAX_PIECES):
            if piece[3]:
                return "".join(pieces).strip()
            pieces.append(_unescape(piece[2]) if piece[2] else piece[1] or "")
        return ""


def _locations(tags: _Tags, own_prefix: str, is_index: bool) -> Iterator[_Entry]:
    """Each `<loc>`, with the `<lastmod>` before or after it. Those of images and videos are no pages."""
    is_child, in_media = is_index, False
    url, lastmod = "", None
    for usual_url, usual_date, _, closing, prefix, name, attributes in tags:
        name = name.lower()
        if usual_url:
            if url:
                yield url, lastmod, is_child
            url, lastmod = _unescape(usual_url).strip(), _seconds(usual_date.strip()) if usual_date else None
            is_child, in_media = is_index, False
        elif name in ("image", "video"):
            in_media = not closing and not attributes.endswith("/")
        elif prefix and (prefix in ("image", "video") or (own_prefix and prefix != own_prefix)):
            continue
        elif name in ("url", "sitemap"):
            if url:
                yield url, lastmod, is_child
            url, lastmod, in_media = "", None, False
            is_child = is_index or (name == "sitemap" and not closing)
        elif closing or in_media:
            continue
        elif name == "lastmod":
            lastmod = _seconds(tags.value())
        elif name == "loc":
            if url:
                yield url, lastmod, is_child
                lastmod = None
            url = tags.value()
    if url:
        yield url, lastmod, is_child


def _feed_entries(tags: _Tags) -> Iterator[_Entry]:
    """Each entry's links, or else its permalink, with the latest of its dates."""
    in_entry = in_source = False
    links: list[str] = []
    dates: list[int] = []
    permalink = ""
    # The last tag ends the entry of a feed that is cut short.
    for _, closing, _, name, attributes in chain(tags, [("", "/", "", "item", "")]):
        name = name.lower()
        if name in ("item", "entry"):
            yield from ((link, max(dates, default=None), False) for link in links or [permalink] if link)
            in_entry, in_source, links, permalink, dates = not closing, False, [], "", []
        elif name == "source":
            in_source = not closing and not attributes.endswith("/")
        elif name and in_entry and not in_source and not closing:
            given = {key.lower(): double or single for key, double, single in _ATTRIBUTE.findall(attributes)}
            value = _unescape(given["href"]) if "href" in given else "" if attributes.endswith("/") else tags.value()
            if name == "link":
                links += [value] if value and given.get("rel", "alternate") == "alternate" else []
            elif name == "guid":
                # Many feeds have a bare number here, and do not say that it is no permalink.
                is_link = given.get("ispermalink", "true").lower() == "true" and value.lower().startswith(WEB_SCHEMES)
                permalink = value if is_link else ""
            elif (seconds := _seconds(value)) is not None:
                dates.append(seconds)


def _seconds(date: str) -> int | None:
    """A date of ISO 8601 or RFC 822 as seconds since the epoch. With no zone, it is in UTC."""
    return _parse_date(date) if len(date) <= MAX_DATE_LENGTH else None


@lru_cache(maxsize=1024)
def _parse_date(date: str) -> int | None:
    try:
        # Sitemaps may give a year or a month alone.
        moment = datetime.fromisoformat(date.upper() + {4: "-01-01", 7: "-01"}.get(len(date), ""))
    except ValueError:
        from email.utils import parsedate_to_datetime

        try:
            moment = parsedate_to_datetime(date)
        except (ValueError, OverflowError):
            return None
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def _unescape(text: str) -> str:
    """XML's entities only: in `?a=1&copy=2`, the `&` was merely left unescaped."""
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    if entity[1]:
        return _NAMED[entity[1]]
    return chr(min(int(entity[2]) if entity[2] else int(entity[3], 16), 0x10FFFF))
