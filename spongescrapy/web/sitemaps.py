"""Sitemaps as sites serve them. No XML parser is used: many are not well-formed, and no entity may be expanded."""

import re
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spongescrapy.errors import PageError
from spongescrapy.web.charsets import decode, sniff_encoding
from spongescrapy.web.urls import WEB_SCHEMES, normalize

MAX_SITEMAP_BYTES = 64 * 2**20
MAX_SITEMAP_URLS = 1_000_000
SNIFFED = 16_384

_GZIP = b"\x1f\x8b"
_PREFIX = r"(?:([\w.-]++):)?"
_COMMENT = r"<!--.*?(?:-->|\Z)"
_CDATA = r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)"
_ROOT = re.compile(rf"{_COMMENT}|<{_PREFIX}(urlset|sitemapindex|rss|feed|rdf|html|!doctype\s++html)[\s>/]", re.I | re.S)
_TAG = re.compile(
    rf"{_COMMENT}|{_CDATA}|<(/?){_PREFIX}(url|sitemap|loc|image|video|item|entry|link|source)(?=[\s/>])([^<>]*+)>",
    re.I | re.S,
)
_VALUE = re.compile(r"\s*+<!\[CDATA\[([^<>]*?)\]\]>|([^<]*+)<")
_ATTRIBUTE = re.compile(r"""\s(href|rel)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_ENTITY = re.compile(r"&(?:(amp|lt|gt|quot|apos)|#([0-9]{1,7})|#[xX]([0-9A-Fa-f]{1,6}));")
_NAMED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_URL_LINE = re.compile(r"(?:^|(?<=\r))[ \t]*+(https?://[^\r\n]++)", re.I | re.M)


class Sitemap(NamedTuple):
    pages: list[str]
    sitemaps: list[str]


def parse_sitemap(body: bytes, url: str) -> Sitemap:
    """Reads XML, an index, RSS, Atom or plain text, gzipped or not. What precedes a cut is kept."""
    data = _unpack(body, MAX_SITEMAP_BYTES + 1)
    if len(data) > MAX_SITEMAP_BYTES:
        raise PageError("sitemap too large", f"the sitemap has more than {MAX_SITEMAP_BYTES // 2**20} MiB, unpacked")
    text = _text(data)
    prefix, root = _root(text[:SNIFFED])
    entries: Iterable[tuple[bool, str]]
    if root in ("urlset", "sitemapindex"):
        entries = _locations(text, prefix, root == "sitemapindex")
    elif root in ("rss", "feed", "rdf"):
        entries = ((False, link) for link in _feed_links(text))
    elif not root and not text.lstrip().startswith("<") and (_URL_LINE.search(text) or not (body and text).strip()):
        entries = ((False, line[1]) for line in _URL_LINE.finditer(text))
    else:
        found = "an HTML page" if "html" in root else "neither sitemap XML, a feed nor a list of URLs"
        raise PageError("not a sitemap", f"the answer is {found}")
    return _collect(entries, url)


def is_sitemap(body: bytes, url: str) -> bool:
    """Whether a seed is a sitemap. A feed is not: as a seed, it is a page for the `feed` extractor."""
    if not url.startswith(WEB_SCHEMES):
        return False
    start = _unpack(body, SNIFFED)[:SNIFFED]
    text = _text(start)
    if root := _root(text)[1]:
        return root in ("urlset", "sitemapindex")
    lines = text.splitlines()[: -1 if len(start) == SNIFFED else None]
    entries = [line for line in lines if line.strip() and not line.startswith("#")]
    return bool(entries) and all(_URL_LINE.match(line) and len(line.split()) == 1 for line in entries)


def _collect(entries: Iterable[tuple[bool, str]], base: str) -> Sitemap:
    pages: dict[str, None] = {}
    sitemaps: dict[str, None] = {}
    size = 0
    for count, (is_child, written) in enumerate(entries, 1):
        url = normalize(written, base) if written else None
        if url and url.startswith(WEB_SCHEMES):
            (sitemaps if is_child else pages)[url] = None
            size += len(url)
        if count > MAX_SITEMAP_URLS or size > 2 * MAX_SITEMAP_BYTES:
            limits = f"{MAX_SITEMAP_URLS:,} URLs or {2 * MAX_SITEMAP_BYTES // 2**20} MiB of them"
            raise PageError("sitemap too large", f"the sitemap lists more than {limits}")
    return Sitemap(list(pages), list(sitemaps))


def _unpack(body: bytes, limit: int) -> bytes:
    """At most `limit` bytes of a gzip body. Servers do compress a .gz file once more."""
    for _ in range(2):
        if body.startswith(_GZIP):
            body = _gunzip(body, limit)
    return body


def _gunzip(packed: bytes, limit: int) -> bytes:
    unpacked = bytearray()
    unpacker = zlib.decompressobj(31)
    # Small steps keep what precedes damage, and keep a file of many tiny members linear.
    for offset in range(0, len(packed), 1024):
        rest = packed[offset : offset + 1024]
        while rest:
            if unpacker.eof:
                unpacker = zlib.decompressobj(31)
            try:
                unpacked += unpacker.decompress(rest, limit - len(unpacked))
            except zlib.error:
                return bytes(unpacked) or b"\0"
            if len(unpacked) >= limit:
                return bytes(unpacked)
            rest = unpacker.unused_data
    return bytes(unpacked)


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


def _locations(text: str, own_prefix: str, is_index: bool) -> Iterator[tuple[bool, str]]:
    """Each `<loc>`, and whether it names a sitemap. Those of images and videos are no pages."""
    is_child, in_media = is_index, False
    for tag in _TAG.finditer(text):
        _, closing, prefix, name, attributes = tag.groups("")
        name = name.lower()
        if name in ("image", "video"):
            in_media = not closing and not attributes.endswith("/")
        elif closing or prefix in ("image", "video") or (prefix and own_prefix and prefix != own_prefix):
            continue
        elif name in ("url", "sitemap"):
            is_child, in_media = is_index or name == "sitemap", False
        elif name == "loc" and not in_media:
            yield is_child, _value(text, tag.end())


def _feed_links(text: str) -> Iterator[str]:
    in_entry = in_source = False
    for tag in _TAG.finditer(text):
        _, closing, _, name, attributes = tag.groups("")
        if name in ("item", "entry"):
            in_entry, in_source = not closing, False
        elif name == "source":
            in_source = not closing and not attributes.endswith("/")
        elif name == "link" and in_entry and not in_source and not closing:
            given = {key: double or single for key, double, single in _ATTRIBUTE.findall(attributes)}
            if given.get("rel", "alternate") == "alternate":
                yield _unescape(given["href"]) if "href" in given else _value(text, tag.end())


def _value(text: str, start: int) -> str:
    """The text of the element that opens before `start`. Empty if the file ends in it."""
    found = _VALUE.match(text, start)
    if found is None:
        return ""
    return (_unescape(found[2]) if found[1] is None else found[1]).strip()


def _unescape(text: str) -> str:
    """XML's entities only: in `?a=1&copy=2`, the `&` was merely left unescaped."""
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    if entity[1]:
        return _NAMED[entity[1]]
    return chr(min(int(entity[2]) if entity[2] else int(entity[3], 16), 0x10FFFF))
