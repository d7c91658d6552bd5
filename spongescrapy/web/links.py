"""Turns the references of a page into absolute URLs. Pages of one folder share most of them, so they are cached."""

import re
from collections.abc import Collection
from functools import lru_cache

from spongescrapy.errors import PageError
from spongescrapy.web.charsets import UTF_8, encode_query
from spongescrapy.web.urls import WEB_SCHEMES, folder_of, normalize

MAX_LINKS = 500_000
MAX_LINK_CHARACTERS = 100_000_000
CACHED_LINKS = 32_768
CACHED_LENGTH = 250

_NEVER_FETCHED = frozenset({"javascript", "vbscript", "mailto", "tel", "sms", "data", "blob", "about"})
_LINE_BREAKS = str.maketrans("", "", "\t\n\r")
# Stands for the page's name. A result that holds it, as that of "?page=2" does, depends on more than the folder.
_ANY_NAME = "%00"
_DEPENDS_ON_PAGE = "?"
# The commonest link needs no parser: it goes down from the folder, and has nothing to escape.
_file_name = re.compile(r"(\w[\w.-]*+(?:/\w[\w.-]*+)*/?)#?", re.ASCII).fullmatch
_other_scheme = re.compile(r"(?!https?:)[a-z][a-z0-9+.-]*+:", re.IGNORECASE).match


def resolve_all(hrefs: Collection[str], base: str, encoding: str) -> list[str]:
    """The fetchable targets in order, each once, with no fragment."""
    # The "#" stays, so that a space before it remains part of the URL.
    distinct = dict.fromkeys([href[: href.find("#") + 1] if "#" in href else href for href in hrefs])
    if len(distinct) > MAX_LINKS or len(distinct) * len(base) > MAX_LINK_CHARACTERS:
        limits = f"{MAX_LINKS:,} links, or {MAX_LINK_CHARACTERS:,} characters of them"
        raise PageError("too many links", f"the page has more than {limits}")
    shared_base = folder_of(base) + _ANY_NAME
    room = CACHED_LENGTH if len(shared_base) < CACHED_LENGTH and base.startswith(WEB_SCHEMES) else 0
    urls: dict[str, None] = {}
    for href in distinct:
        if encoding != UTF_8 and not href.isascii():
            href = encode_query(href, encoding)
        url = _in_folder(href, shared_base) if len(href) < room else _DEPENDS_ON_PAGE
        if url is _DEPENDS_ON_PAGE:
            url = _fetchable(href, base)
        if url:
            urls[url] = None
    return list(urls)


def malformed(hrefs: Collection[str], base: str) -> list[str]:
    """The web links that do not parse, on one line and each once. Only a host or a port can be at fault."""
    suspects = dict.fromkeys(href for href in hrefs if ":" in href or "//" in href)
    faulty = (href.translate(_LINE_BREAKS).strip(" ") for href in suspects if normalize(href, base) is None)
    return list(dict.fromkeys(href for href in faulty if not _other_scheme(href)))


@lru_cache(maxsize=CACHED_LINKS)
def _in_folder(href: str, shared_base: str) -> str | None:
    if name := _file_name(href):
        return shared_base.removesuffix(_ANY_NAME) + name[1]
    url = _fetchable(href, shared_base)
    return _DEPENDS_ON_PAGE if url and url.startswith(shared_base) else url


def _fetchable(href: str, base: str) -> str | None:
    url = normalize(href, base)
    if url is None or url.startswith(WEB_SCHEMES):
        return url
    scheme, _, rest = url.partition(":")
    return url if rest.startswith("//") and scheme not in _NEVER_FETCHED else None
