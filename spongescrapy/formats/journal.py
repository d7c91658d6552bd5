"""Heritrix's recovery journal: a tag, a URL, and perhaps its hop path and via."""

import re

from spongescrapy.formats.crawllog import column

QUEUED = "F+"
ANSWERED = "Fs"
INCLUDED = "Fi"
FAILED = "Ff"
DISREGARDED = "Fd"
TAGS = frozenset({QUEUED, ANSWERED, INCLUDED, FAILED, DISREGARDED, "Fe", "Fr"})

is_remark = re.compile(r"[TE] \d{4}-\d\d-\d\dT").match
"""Matches the lines that give the time or an error, and no URL."""


def format_line(tag: str, url: str, hops: str, via: str | None) -> str:
    """One line, with no line end. A seed's ends in two spaces, as Heritrix writes it."""
    if not hops and not via:
        return f"{tag} {column(url)}  "
    return f"{tag} {column(url)} {hops or '-'} {column(via)}"
