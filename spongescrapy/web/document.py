"""A response, read as a browser reads it."""

import re
from collections.abc import Callable, Iterable, Mapping, Set
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from spongescrapy.errors import PageError
from spongescrapy.web import charsets, masked_mail, media
from spongescrapy.web.link_header import header_links
from spongescrapy.web.links import malformed, resolve_all
from spongescrapy.web.nesting import check_for_scan
from spongescrapy.web.references import css_urls, refresh_url
from spongescrapy.web.referrers import policy_of
from spongescrapy.web.scan import Deferred, Scan, anchor_names, canonical_hrefs, reference_hrefs, scan, scan_deferred
from spongescrapy.web.spacing import folded, plain_spelling
from spongescrapy.web.tags import without_templates
from spongescrapy.web.urls import absolute, normalize, route_of

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

T = TypeVar("T")

PARSER_FAULT = "parser fault"
RENDERED_HEADER = "sponge-rendered"
"""Added to a response whose body a browser has built."""

_OUR_NAMES = ("robots", "spongescrapy")
_DIRECTIVES_WITH_VALUES = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")
_PAGING = frozenset({"next", "prev", "previous"})
_CANONICAL = frozenset({"canonical"})
# Not those that name an origin or an endpoint, such as preconnect and pingback, which need not answer a GET.
_REFERRING = frozenset(
    {"alternate", "amphtml", "author", "canonical", "contents", "copyright", "first", "help", "index", "last"}
    | {"license", "prefetch", "prerender", "privacy-policy", "search", "shortlink", "sitemap", "terms-of-service", "up"}
)
_EXPORTED = ("encoding", "base_url", "title", "links", "assets", "referrer_policy", "_refreshes")
_is_plain_fragment = re.compile(r"[\w.:/-]++", re.ASCII).fullmatch
_TITLE_SPACE = re.compile(r"[\t\n\f\r ]+")


class _lazy(Generic[T]):
    """`functools.cached_property` with no lock, which in Python 3.11 is slow and shared by all instances."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        try:
            value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        except BaseException as error:
            # A fault in a Rust library is no Exception, so it would end the crawl. Its class cannot be imported.
            if type(error).__name__ != "PanicException":
                raise
            raise PageError(PARSER_FAULT, f"the HTML parser failed on this page: {error}") from error
        return value


class Document:
    """Each property is worked out on first use. Past a limit on links or nesting, it raises `PageError`.

    Header names are in lower case, and repeated headers are joined by ", ".
    """

    guards_tree = True
    """False spares the look for markup that would swamp `tree`: for a process with limits on time and memory."""
    _is_literal = False

    def __init__(self, url: str, body: bytes, headers: Mapping[str, str], status: int = 200) -> None:
        self.url = url
        self.body = body
        self.headers = headers
        self.status = status
        self.media_type = media.media_type_of(headers.get("content-type"), body)
        self.is_html = media.is_html(self.media_type)

    @_lazy
    def encoding(self) -> str:
        """Its WHATWG name, such as `UTF-8` or `windows-1252`."""
        label = media.charset_of(self.headers.get("content-type"))
        return charsets.sniff_encoding(self.body, label, self.media_type, self.url)

    @_lazy
    def text(self) -> str:
        return charsets.decode(self.body, self.encoding)

    @_lazy
    def tree(self) -> "LexborHTMLParser":
        """Shared by all readers: never change it."""
        from spongescrapy.web.trees import build_tree

        return build_tree(self._markup, xhtml=self.media_type == "application/xhtml+xml", guarded=self.guards_tree)

    @_lazy
    def base_url(self) -> str:
        bases = self._scan.bases
        base = normalize(bases[0], self.url) if bases else None
        own = self.url.partition("#")[0]
        return own if base is None or base.startswith(("data:", "javascript:", "about:")) else base

    @_lazy
    def title(self) -> str | None:
        title = self._scan.title()
        return (_TITLE_SPACE.sub(" ", title).strip(" ") or None) if title else None

    @_lazy
    def links(self) -> list[str]:
        """Absolute and each once: refreshes, anchors, areas and frames, then `rel=next`, `prev` and routes."""
        paging = self._header_links(_PAGING)
        if self.is_html and (hrefs := self._scan.related_hrefs(_PAGING)):
            paging = resolve_all(hrefs, self.base_url, self._link_encoding) + paging
        more = paging + self._routes() if RENDERED_HEADER in self.headers else paging
        return list(dict.fromkeys(self.body_links + more)) if more else self.body_links

    def _routes(self) -> list[str]:
        """The other pages of an application that routes by fragment, such as `#/about`. These links keep it."""
        own = self.url.partition("#")[0]
        targets = filter(None, map(self.resolve, dict.fromkeys(href for href in self._scan.hrefs if "#" in href)))
        return [url for url in targets if url.startswith(f"{own}#") and route_of(url)]

    @_lazy
    def body_links(self) -> list[str]:
        """`links`, less the routes and those that only `rel=next` and `prev` give. None has a fragment."""
        if not self.is_html:
            return []
        links = resolve_all(self._scan.hrefs, self.base_url, self._link_encoding)
        refreshes = self.refreshes()
        return list(dict.fromkeys(refreshes + links)) if refreshes else links

    @_lazy
    def canonical(self) -> str | None:
        """The URL that `rel=canonical` names, in the head or the `Link` header. None if there are none, or several."""
        urls = set(self._header_links(_CANONICAL))
        if self._scan.related_hrefs(_CANONICAL):
            urls.update(resolve_all(canonical_hrefs(self._markup), self.base_url, self._link_encoding))
        return urls.pop() if len(urls) == 1 else None

    @_lazy
    def assets(self) -> list[str]:
        """What a page or a style sheet embeds, in the form of `links`."""
        hrefs = css_urls(self.text) if self.media_type == media.CSS else self._scan.asset_hrefs()
        # An empty source loads nothing, and "#icon" lies in the document itself.
        hrefs = [href for href in hrefs if href.lstrip()[:1] not in ("", "#")]
        return resolve_all(hrefs, self.base_url, self._link_encoding) if hrefs else []

    @_lazy
    def deferred(self) -> Deferred:
        """Its lazy images and inline scripts, which take a second pass."""
        markup = self._markup if self.is_html else b""
        check_for_scan(markup)
        return scan_deferred(markup)

    @_lazy
    def referrer_policy(self) -> str:
        """As `web.referrers` names it, from the header and the meta tags."""
        declared = [content[0] for name, _, content in self._scan.meta_tags if name and name[0].lower() == "referrer"]
        header = self.headers.get("referrer-policy")
        return policy_of([header or "", *declared]) if header or declared else ""

    @_lazy
    def references(self) -> list[str]:
        """What a page names and neither links to nor embeds, such as its canonical URL, its feed or a form's action."""
        markup = without_templates(self._markup) if b"<template" in self._markup else self._markup
        hrefs = [href for href in self._scan.related_hrefs(_REFERRING) + reference_hrefs(markup) if href.strip()]
        in_header = self._header_links(_CANONICAL)
        return list(dict.fromkeys(resolve_all(hrefs, self.base_url, self._link_encoding) + in_header))

    @property
    def noindex(self) -> bool:
        return "noindex" in self._directives or "none" in self._directives

    @property
    def nofollow(self) -> bool:
        return "nofollow" in self._directives or "none" in self._directives

    @_lazy
    def visible_text(self) -> str:
        """White space folded, blocks apart and inline elements joined. Empty for what is neither HTML nor text."""
        if not self.is_html:
            return " ".join(self.text.split()) if self.media_type.startswith("text/") else ""
        from spongescrapy.web.trees import visible_text

        return visible_text(self.tree)

    @_lazy
    def text_signature(self) -> bytes:
        """A quick stand-in for `visible_text`, where only equality and length matter."""
        if not self.is_html:
            return self.visible_text.encode()
        # The scan cannot tell blocks from inline elements, so every tag parts words, except before punctuation.
        text = " ".join(self._scan.texts)
        return folded((text if self._is_literal else plain_spelling(text)).encode())

    @_lazy
    def fragment_links(self) -> list[str]:
        """The links that have a fragment, absolute and with it, each once."""
        pages, resolve = set(self.links), cache(self.resolve)
        urls: dict[str, None] = {}
        for href in dict.fromkeys(href for href in self._scan.hrefs if "#" in href):
            address, _, fragment = href.partition("#")
            # Most fragments have nothing to escape, and share their page with many others.
            start, end = (f"{address}#", fragment) if _is_plain_fragment(fragment) else (href, "")
            page, _, escaped = (resolve(start) or "").partition("#")
            if page in pages and (escaped or end):
                urls[f"{page}#{escaped}{end}"] = None
        return list(urls)

    @_lazy
    def malformed_links(self) -> list[str]:
        """The links that do not parse, as written, each once."""
        return malformed(self._scan.hrefs, self.base_url)

    @_lazy
    def fragment_names(self) -> list[str]:
        """Each `id`, and each `name` of an anchor, as written."""
        if not self.is_html:
            return []
        check_for_scan(self._markup)
        return list(dict.fromkeys(filter(None, anchor_names(self._markup))))

    def resolve(self, href: str) -> str | None:
        """The absolute URL, with its fragment. None if it does not parse."""
        return absolute(href if href.isascii() else charsets.encode_query(href, self._link_encoding), self.base_url)

    def resolve_all(self, hrefs: list[str]) -> list[str]:
        """In the form of `links`."""
        return resolve_all(hrefs, self.base_url, self._link_encoding) if hrefs else []

    def without(self, selectors: list[str]) -> "Document":
        """The same page, less the elements that the CSS selectors match."""
        if not selectors or not self.is_html:
            return self
        from spongescrapy.web.trees import pruned

        headers = {**self.headers, "content-type": "text/html; charset=utf-8"}
        rest = Document(self.url, (pruned(self.tree, selectors).html or "").encode(), headers, self.status)
        rest.__dict__.update(base_url=self.base_url, _link_encoding=self._link_encoding, _is_literal=self._is_literal)
        return rest

    def at(self, url: str) -> "Document":
        """The same page as if another URL had given it. It is not parsed again."""
        twin = Document(url, self.body, self.headers, self.status)
        twin.__dict__.update(encoding=self.encoding, _markup=self._markup, _scan=self._scan)
        return twin

    def literal(self) -> "Document":
        """The same page with masked mail addresses left so, and a `text_signature` in which every spelling counts."""
        twin = Document(self.url, self.body, self.headers, self.status)
        twin._is_literal = True
        return twin

    @_lazy
    def _link_encoding(self) -> str:
        return self.encoding

    @_lazy
    def _markup(self) -> bytes:
        """The text in UTF-8, which mostly is the body itself."""
        is_utf_8 = self.encoding == charsets.UTF_8
        markup = self.body.removeprefix(b"\xef\xbb\xbf") if is_utf_8 else self.text.encode()
        return masked_mail.unmasked(markup) if not self._is_literal and masked_mail.has_masks(markup) else markup

    def export(self, more: Iterable[str] = ()) -> dict[str, Any]:
        """Works out what every crawl needs of a page, and the properties in `more`, in a form that JSON can hold."""
        values = {name: getattr(self, name) for name in (*_EXPORTED, *more)}
        if "deferred" in values:
            values["deferred"] = list(self.deferred)
        return values | {"text_signature": self.text_signature.decode(), "_directives": list(self._directives)}

    def restore(self, exported: dict[str, Any]) -> None:
        """Takes what `export` gave for the same response. Any other property is still worked out on first use."""
        self.__dict__.update(exported, _directives=set(exported["_directives"]))
        self.text_signature = exported["text_signature"].encode()
        if "deferred" in exported:
            self.deferred = Deferred._make(exported["deferred"])

    @_lazy
    def _scan(self) -> Scan:
        if not self.is_html:
            return scan(b"")
        markup = self._markup
        if not self._is_literal:  # These stand inside words, which they would part. React writes the comment.
            markup = markup.replace(b"<!-- -->", b"")
            if b"<wbr" in markup:
                markup = markup.replace(b"<wbr>", b"").replace(b"<wbr/>", b"")
        check_for_scan(markup)
        found = scan(markup)
        if all(shadow_root for (shadow_root,) in found.template_tags):
            return found
        markup = without_templates(markup)
        check_for_scan(markup)
        return scan(markup)

    def _header_links(self, relations: Set[str]) -> list[str]:
        header = self.headers.get("link")
        return resolve_all(header_links(header, relations), self.url, charsets.UTF_8) if header else []

    def refreshes(self) -> list[str]:
        """Where a `Refresh` header or meta tag sends a visitor."""
        return self._refreshes

    @_lazy
    def _refreshes(self) -> list[str]:
        contents = [
            content[0] for _, equiv, content in self._scan.meta_tags if equiv and equiv[0].strip().lower() == "refresh"
        ]
        hrefs = list(filter(None, map(refresh_url, contents)))
        urls = resolve_all(hrefs, self.base_url, self._link_encoding) if hrefs else []
        # The header is read before the page, so <base> does not apply to it.
        if (header := self.headers.get("refresh")) and (href := refresh_url(header)):
            return resolve_all([href], self.url, self._link_encoding) + urls
        return urls

    @_lazy
    def _directives(self) -> set[str]:
        """The words in robots meta tags and `X-Robots-Tag` that are meant for every crawler, or for this one."""
        words = []
        for name, _, content in self._scan.meta_tags:
            if name and name[0].strip().lower() in _OUR_NAMES:
                # In "max-image-preview: none", the "none" is a value.
                words += re.sub(r":\s+", ":", content[0].lower()).replace(",", " ").replace(";", " ").split()
        if header := self.headers.get("x-robots-tag"):
            words += _header_directives(header)
        return set(words)


def _header_directives(header: str) -> list[str]:
    """In `otherbot: noindex, nofollow`, the name holds for all that follows it."""
    words = []
    for_us = True
    for part in header.lower().split(","):
        name, colon, rest = (piece.strip() for piece in part.partition(":"))
        if colon and (name in _DIRECTIVES_WITH_VALUES or " " in name):
            continue
        if colon:
            for_us = name in (*_OUR_NAMES, "*")
        if for_us:
            words += (rest if colon else name).replace(";", " ").split()
    return words
