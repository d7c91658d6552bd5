"""HTML's tags as patterns, for the rare pages that need a look before parsing. They are compiled on first use."""

import re

MAX_ATTRIBUTES = 2_000

_NAME = rb"[^\s/>][^\s/>=]*+"
_VALUE = rb"""(?:\s*+=\s*+(?>"[^"]*+"?|'[^']*+'?|[^\s>]*+))?"""
_ATTRIBUTE = rb"[\s/]*+%b%b" % (_NAME, _VALUE)
ATTRIBUTE_NAME = rb"(%b)%b" % (_NAME, _VALUE)
OPAQUE = rb"!--(?:-?>|.*?(?:--!?>|\Z))|(script|style|textarea|title|xmp)(?=[\s>])[^>]{0,999}+(?<!/)>.*?(?:</\1|\Z)"
ATTRIBUTES = rb"(?>(?:%b){0,%d})" % (_ATTRIBUTE, MAX_ATTRIBUTES)
TAG = rb"(?is)<(?:%b|(/?)([a-z][^\s/>]*+)(%b)([\s/]*+(?:>|\Z))?)" % (OPAQUE, ATTRIBUTES)
"""Matches comments and raw text too. Its groups: a raw text element's name, "/", name, attributes, the tag's end."""


def without_templates(markup: bytes) -> bytes:
    """A template's content is inert, unless it declares a shadow root."""
    kept = []
    start = depth = 0
    for tag in re.finditer(TAG, markup):
        if (tag[3] or b"").lower() != b"template" or tag[0].endswith(b"/>"):
            continue
        if not tag[2] and (depth or b"shadowrootmode" not in tag[4].lower()):
            if not depth:
                kept.append(markup[start : tag.start()])
            depth += 1
        elif tag[2] and depth:
            start, depth = tag.end(), depth - 1
    return b"".join(kept if depth else [*kept, markup[start:]])
