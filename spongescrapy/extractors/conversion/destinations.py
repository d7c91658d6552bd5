"""The absolute URLs of links and images, as Markdown writes them."""

import re
from collections.abc import Callable
from functools import lru_cache

from spongescrapy.web.urls import absolute, folder_of

NOT_ADDRESSES = ("javascript:", "data:", "vbscript:", "blob:", "about:")

_ESCAPES = str.maketrans({" ": "%20", "(": "\\(", ")": "\\)", "\\": "%5C", "<": "%3C", ">": "%3E", "`": "%60"})
_needs_escape = re.compile(r"[ ()\\<>`]").search
_plain_reference = re.compile(r"([\w./-]{0,200}+)(#[\w.:/-]*+)?", re.ASCII).fullmatch


class Destinations:
    def __init__(self, base: str, resolve: Callable[[str], str | None] | None = None) -> None:
        """`resolve` is for a page whose encoding matters to its queries."""
        self._resolve = resolve or (lambda href: absolute(href, base))
        self._page = _escaped(base)
        self._folder = folder_of(base) if len(base) < 250 and base.startswith(("http", "file:")) else None

    def of(self, href: str) -> str | None:
        """None for what leads nowhere."""
        # Parsing every link would be a fifth of the whole conversion, and a folder's pages share most targets.
        if self._folder and (plain := _plain_reference(href)):
            path, fragment = plain.groups("")
            url = _in_folder(path, self._folder) if path else self._page
            return url and url + fragment
        return _escaped(self._resolve(href))


class NoDestinations(Destinations):
    """Leaves every link and image its words alone."""

    def __init__(self) -> None:
        super().__init__("")

    def of(self, href: str) -> None:
        return None


@lru_cache(maxsize=8192)
def _in_folder(path: str, folder: str) -> str | None:
    return _escaped(absolute(path, folder))


def _escaped(url: str | None) -> str | None:
    if url is None or url.startswith(NOT_ADDRESSES):
        return None
    return url.translate(_ESCAPES) if _needs_escape(url) else url
