"""All that a plain crawl needs from a page, in one native pass that builds no tree."""

from collections.abc import Set
from functools import cache
from typing import NamedTuple

# The public Page wraps this class, and adds Python work for every row. No other module uses it.
from frostwork._frostwork import Plan

from spongescrapy.web.references import css_urls, srcset_urls

EMBEDDING_RELATIONS = frozenset(
    {
        "stylesheet",
        "icon",
        "apple-touch-icon",
        "apple-touch-icon-precomposed",
        "apple-touch-startup-image",
        "mask-icon",
        "manifest",
        "preload",
        "modulepreload",
    }
)
LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-poster")
LAZY_SRCSETS = ("data-srcset", "data-lazy-srcset", "data-original-set")
LAZY_BACKGROUNDS = ("data-bg", "data-background", "data-background-image")
_PREVIEWS = frozenset({"og:image", "og:url", "og:video", "og:audio", "twitter:image"})

# Each alternative is tried on every element. One :is() costs less than a list, and a leading [name] mostly spares it.
# A selector that frostwork lacks, such as [xlink\:href], empties its whole column.
_SRCSETS = "[srcset]:is(img, source)::attr(srcset), link::attr(imagesrcset)"
_STYLES = "[style]::attr(style), style::text"
_SOURCES = (
    "[src]:is(img, script, source, track, video, audio, embed, image, input[type=image i])::attr(src), "
    "[href]:is(link, image, use)::attr(href), video::attr(poster), object::attr(data), "
    r"[background]::attr(background), :is(image, use)::attr(xlink\:href)"
)
_COLUMNS = {
    "hrefs": r"[href]:is(a, area)::attr(href), [src]:is(iframe, frame)::attr(src), a::attr(xlink\:href)",
    "embedded": f"{_SOURCES}, {_SRCSETS}, {_STYLES}",
    "srcsets": _SRCSETS,
    "styles": _STYLES,
    "bases": "base::attr(href)",
    "titles": "title::text",
    "svg_titles": ":is(svg, g, symbol, defs, use, path, circle, ellipse, rect, line, polygon, text, a) > title::text",
    "texts": "*:not(script):not(style):not(title)::text",
}
_GROUPS = {
    "link[href]": ("href", "rel"),
    "meta[content]": ("name", "http-equiv", "content"),
    "template": ("shadowrootmode",),
}

Rows = list[list[list[str]]]
"""For each element and each attribute, a list that holds the value or is empty."""


class Scan(NamedTuple):
    """Values as written, in page order."""

    hrefs: list[str]
    embedded: list[str]
    """Every value that may name an asset. `srcsets`, `styles` and `link_tags` tell how to read each."""
    srcsets: list[str]
    styles: list[str]
    bases: list[str]
    titles: list[str]
    svg_titles: list[str]
    texts: list[str]
    link_tags: Rows
    meta_tags: Rows
    template_tags: Rows

    def title(self) -> str | None:
        titles = self.titles
        if self.svg_titles:
            titles = _without(titles, self.svg_titles)
        return titles[0] if titles else None

    def related_hrefs(self, relations: Set[str]) -> list[str]:
        """The targets of the `link` elements that have one of these relations."""
        return [href[0] for href, rel in self.link_tags if rel and not relations.isdisjoint(rel[0].lower().split())]

    def asset_hrefs(self) -> list[str]:
        if not self.embedded:
            return []
        not_embedding = [
            href[0] for href, rel in self.link_tags if not rel or EMBEDDING_RELATIONS.isdisjoint(rel[0].lower().split())
        ]
        srcsets, styles = set(self.srcsets), set(self.styles)
        hrefs = []
        for value in dict.fromkeys(_without(self.embedded, not_embedding)):
            if value in styles:
                hrefs += css_urls(value)
            elif value in srcsets:
                hrefs += srcset_urls(value)
            else:
                hrefs.append(value)
        return hrefs


class Deferred(NamedTuple):
    """What a page leaves to its scripts, as written."""

    sources: list[str]
    """Of lazy images and media."""
    srcsets: list[str]
    others: list[str]
    """The same attributes on any element, where they may mean anything."""
    scripts: list[str]


def scan_deferred(markup: bytes) -> Deferred:
    return Deferred._make(_deferred_plan().extract(markup, "utf-8"))


@cache
def _deferred_plan() -> Plan:
    columns = (
        [f"[{name}]:is(img, source, video, audio)::attr({name})" for name in LAZY_SOURCES],
        [f"[{name}]::attr({name})" for name in LAZY_SRCSETS],
        [f"[{name}]::attr({name})" for name in (*LAZY_SOURCES, *LAZY_BACKGROUNDS, "data-main")],
        ["script::text"],
    )
    return Plan([", ".join(column) for column in columns], [])


def scan(markup: bytes) -> Scan:
    """`markup` is UTF-8."""
    columns, groups = _plan().extract_grouped(markup, "utf-8")
    return Scan._make([*columns, *groups])


def anchor_names(markup: bytes) -> list[str]:
    """What a fragment can point at."""
    return Plan(["[id]::attr(id), a::attr(name)"], []).extract(markup, "utf-8")[0]


def reference_hrefs(markup: bytes) -> list[str]:
    """Sources of quotations, long descriptions, the images of previews, and the actions of forms that use GET."""
    columns, (forms, metas) = _reference_plan().extract_grouped(markup, "utf-8")
    actions = [action[0] for action, method in forms if not method or method[0].lower() not in ("post", "dialog")]
    previews = [content[0] for content, *names in metas if any(name and name[0] in _PREVIEWS for name in names)]
    return columns[0] + actions + previews


@cache
def _reference_plan() -> Plan:
    groups = {"form[action]": ("action", "method"), "meta[content]": ("content", "property", "name")}
    return Plan(
        ["[cite]:is(blockquote, q, ins, del)::attr(cite), img::attr(longdesc)"],
        [(selector, [(name, f"@{name}") for name in names]) for selector, names in groups.items()],
    )


def canonical_hrefs(markup: bytes) -> list[str]:
    """Those in the head alone, since visitors can often write into the body."""
    _, (rows,) = Plan([], [("head > link[href]", [("href", "@href"), ("rel", "@rel")])]).extract_grouped(
        markup, "utf-8"
    )
    return [href[0] for href, rel in rows if rel and "canonical" in rel[0].lower().split()]


@cache
def _plan() -> Plan:
    groups = [(selector, [(name, f"@{name}") for name in names]) for selector, names in _GROUPS.items()]
    return Plan(list(_COLUMNS.values()), groups)


def _without(values: list[str], unwanted: list[str]) -> list[str]:
    """Takes out one occurrence for each in `unwanted`, which is a subsequence of `values`."""
    kept = []
    rest = iter(unwanted)
    skipped = next(rest, None)
    for value in values:
        if value == skipped:
            skipped = next(rest, None)
        else:
            kept.append(value)
    return kept
