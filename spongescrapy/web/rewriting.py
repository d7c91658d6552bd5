"""Rewrites the URLs in a page or a style sheet, for a copy that opens from disk."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from spongescrapy.web.document import Document
from spongescrapy.web.references import refresh_url, replace_css_urls, replace_srcset_urls
from spongescrapy.web.scan import LAZY_BACKGROUNDS, LAZY_SOURCES, LAZY_SRCSETS

Relink = Callable[[str], str]
"""Takes a URL as it is written, and gives what is to stand in its place."""

_URLS = frozenset({"href", "xlink:href", "src", "poster", "background", "action", "formaction", "cite", *LAZY_SOURCES})
_SRCSETS = frozenset({"srcset", "imagesrcset", *LAZY_SRCSETS})
_OF_A_SERVER = ("integrity", "crossorigin")
"""With these, a browser refuses a local file."""
_SPENT_HEADERS = ("content-type", "content-security-policy")
_HEAD = re.compile(r"<head(?: [^>]*)?>")
_CHARSET_RULE = re.compile(r'\A@charset "[^"]*";')


def rewritten_css(document: Document, relink: Relink) -> bytes:
    """In UTF-8, as the pages are."""
    return replace_css_urls(_CHARSET_RULE.sub("", document.text), relink).encode(errors="replace")


def rewritten_html(document: Document, relink: Relink) -> bytes:
    """In UTF-8, and it says so. It changes the document's tree. Raises `PageError`."""
    tree = document.tree
    for node in tree.css("*"):
        _rewrite_attributes(node, relink)
    for style in tree.css("style"):
        if (new := replace_css_urls(css := style.text(), relink)) != css and style.child is not None:
            style.child.replace_with(new)
    for meta in tree.css("meta"):
        header, content = (meta.attrs.get("http-equiv") or "").strip().lower(), meta.attrs.get("content") or ""
        if "charset" in meta.attrs or header in _SPENT_HEADERS:
            meta.decompose()
        elif header == "refresh" and (target := refresh_url(content)):
            meta.attrs["content"] = relink(target).join(content.rsplit(target, 1))
    markup = _HEAD.sub(r'\g<0><meta charset="utf-8">', tree.html or "", count=1)
    return markup.encode(errors="replace")


def _rewrite_attributes(node: LexborNode, relink: Relink) -> None:
    for name, value in node.attributes.items():
        if name in _OF_A_SERVER or (name == "href" and node.tag == "base"):
            del node.attrs[name]
        elif value and (new := _rewritten_value(node.tag, name, value, relink)) != value:
            node.attrs[name] = new


def _rewritten_value(tag: str | None, name: str, value: str, relink: Relink) -> str:
    if name == "style" or (name in LAZY_BACKGROUNDS and "url(" in value):
        return replace_css_urls(value, relink)
    if name in _SRCSETS:
        return replace_srcset_urls(value, relink)
    is_url = name in _URLS or name in LAZY_BACKGROUNDS or (tag, name) == ("object", "data")
    return relink(value) if is_url else value
