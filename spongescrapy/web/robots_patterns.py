"""Protego's matching of robots.txt paths, one rule at a time. No other module uses its private names.

Its public `can_fetch` tries every wildcard rule in turn, and does not say which one matched.
"""

from protego._urlpattern import _URLPattern
from protego._utils import _quote_path, _quote_pattern


class PathPattern:
    """The value of an `Allow` or `Disallow` line."""

    __slots__ = ("literals", "matches")

    def __init__(self, written: str) -> None:
        quoted = _quote_pattern(written)
        self.matches = _URLPattern(quoted).match
        """Takes what `comparable_path` gives."""
        self.literals = quoted.removesuffix("$").split("*")
        """A path that matches holds each of these."""


def comparable_path(url: str) -> str:
    """The URL's path and query, with their escapes spelled as those of patterns are."""
    return _quote_path(url)
