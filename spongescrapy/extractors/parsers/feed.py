"""The entries of an RSS or Atom feed, by feedparser."""

import io
import re
import time
from typing import Any

import feedparser
from selectolax.lexbor import LexborHTMLParser

from spongescrapy.extractors.conversion.html import convert_element
from spongescrapy.extractors.parsers.wire import DocumentError, ParseRequest
from spongescrapy.web.urls import absolute

# feedparser takes a guid for the link only if the item has no link element at all, and "true" is in lower case.
_EMPTY_LINK = re.compile(rb"<link\s*+/>|<link>\s*+(?:<!\[CDATA\[\s*+\]\]>\s*+)?</link>")
_IS_PERMALINK = re.compile(rb"""(?<=isPermaLink=["'])T(?:rue|RUE)""")


def parse(body: bytes, order: ParseRequest) -> dict[str, Any]:
    headers = {"content-type": order.content_type or "application/xml"}
    body = _IS_PERMALINK.sub(b"true", _EMPTY_LINK.sub(b"", body))
    # A stream, because feedparser would take bytes for the name of a file.
    feed = feedparser.parse(
        io.BytesIO(body.lstrip()), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
    )
    fault = feed.get("bozo_exception")
    if not feed.entries and hasattr(fault, "getLineNumber"):
        raise DocumentError(f"the feed is damaged ({fault.getMessage()}, line {fault.getLineNumber()})")
    return {"entries": [_entry(entry, order.url) for entry in feed.entries]}


def _entry(entry: Any, feed_url: str) -> dict[str, Any]:
    link, fields = entry.get("link"), dict(entry)
    # A guid stands in for a missing link only if it is one.
    if link and link == entry.get("id") and entry.get("guidislink") and "://" not in link:
        link = None
    moment = fields.get("published_parsed") or fields.get("updated_parsed")
    written = fields.get("published") or fields.get("updated") or None
    return {
        "title": _words(entry.get("title_detail")),
        "link": absolute(link, feed_url) if link else None,
        "published": time.strftime("%Y-%m-%dT%H:%M:%SZ", moment) if moment else written,
        "summary": _words(entry.get("summary_detail") or next(iter(entry.get("content", [])), None)),
        "guid": entry.get("id") or None,
    }


def _words(detail: Any) -> str | None:
    if detail is None:
        return None
    text: str = detail["value"]
    if "html" in detail["type"] and (body := LexborHTMLParser(text).body) is not None:
        text = convert_element(body)
    return " ".join(text.split()) or None
