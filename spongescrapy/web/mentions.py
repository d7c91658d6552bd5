"""Where a page or a style sheet writes its URLs, and with which words. Only a link audit asks."""

import html
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from spongescrapy.web.references import refresh_url, srcset_urls

MAX_MENTIONS = 100_000
"""Of elements, and as many of CSS. Later ones have no words and no line."""
MAX_WORDS = 100
"""Characters of a link's words that are kept."""

# The parser gives no positions, so patterns find them. They only describe links: which ones there are is its to say.
# Each alternative also ends at the end of the text, so that a broken one is never scanned twice.
_ELEMENT = re.compile(
    r"""<(?:!--.*?(?:-->|\Z)
    |(a|area|link|img|script|iframe|frame|source|track|video|audio|embed|object|input|image|use|form|meta
      |blockquote|q|ins|del|body|table|td)(?=[\s/>])((?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+)>?)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""", re.ASCII)
_PLAIN_HREF = re.compile(r'(?: (?!href=)[a-z-]++="[^"]*+")*+ href="([^"]*+)"')
_REFERENCE = re.compile(r"&#?\w{1,32}+;")
_END_OF_SCRIPT = re.compile(r"</script|\Z", re.IGNORECASE)
_END_OF_ANCHOR = re.compile(r"</?a[\s>]|\Z", re.IGNORECASE)
_LONGEST_ANCHOR = 2000
_TAG = re.compile(r"<[^>]*+>?")
_ALT = re.compile(r"""\balt=(?:"([^"]++)|'([^']++))""", re.IGNORECASE)
_CSS_URL = re.compile(r"""(?:url\(\s*+(?:["']|&quot;)?|@import\s*+["'])((?:[^"'()\s&]++|&(?!quot;))++)""")
_URL_ATTRIBUTES = ("href", "xlink:href", "src", "poster", "data", "action", "cite", "longdesc", "background")
_SRCSETS = ("srcset", "imagesrcset")


class Mention(NamedTuple):
    """One place where a URL is written."""

    href: str
    text: str
    """A link's words or an image's `alt`. With neither, the element, as in `<link rel=next>`."""
    line: int | None


def mentions(text: str, *, is_html: bool, wanted: Callable[[str], bool] = bool) -> list[Mention]:
    """Those whose `href` is `wanted`."""
    found = list(_with_lines(text, _in_elements(text, wanted))) if is_html else []
    if "url(" in text or "@import" in text:
        found += _with_lines(
            text, ((url.start(), url[1], "url()") for url in _CSS_URL.finditer(text) if wanted(url[1]))
        )
    return found


def _with_lines(text: str, places: Iterator[tuple[int, str, str]]) -> Iterator[Mention]:
    line_end = "\n" if "\n" in text else "\r"
    line, counted = 1, 0
    for position, href, words in islice(places, MAX_MENTIONS):
        line, counted = line + text.count(line_end, counted, position), position
        yield Mention(href, words, line)


def _in_elements(text: str, wanted: Callable[[str], bool]) -> Iterator[tuple[int, str, str]]:
    position = 0
    while element := _ELEMENT.search(text, position):
        position = element.end()
        if element[1] is None:
            continue
        name = element[1].lower()
        if name == "a" and (plain := _PLAIN_HREF.match(element[2])):  # Most elements need no more than this.
            if not wanted(href := _attribute_value(plain[1])):
                continue
            if words := _words_at(text, position):
                yield element.start(), href, words
                continue
        if name == "script" and not element[2].endswith("/") and (end := _END_OF_SCRIPT.search(text, position)):
            position = end.end()
        pairs = reversed(_ATTRIBUTE.findall(element[2]))  # Of two with one name, the first counts.
        attributes = {key.lower(): _attribute_value(double or single or bare) for key, double, single, bare in pairs}
        if hrefs := list(filter(wanted, _hrefs(name, attributes))):
            words = _words_at(text, position) if name == "a" else ""
            words = words or _folded(_label(name, attributes))
            yield from ((element.start(), href, words) for href in hrefs)


def _attribute_value(written: str) -> str:
    """In an attribute, the `&copy` of `?a=1&copy=2` is no character reference."""
    return _REFERENCE.sub(lambda reference: html.unescape(reference[0]), written) if "&" in written else written


def _hrefs(name: str, attributes: dict[str, str]) -> list[str]:
    if name == "meta":
        content = attributes.get("content", "")
        return [refresh_url(content) or content] if "/" in content or "url" in content.lower() else []
    hrefs = [value for key, value in attributes.items() if key in _URL_ATTRIBUTES]
    return hrefs + [url for key in _SRCSETS if key in attributes for url in srcset_urls(attributes[key])]


def _words_at(text: str, start: int) -> str:
    end = _END_OF_ANCHOR.search(text, start, start + _LONGEST_ANCHOR)
    inner = text[start : end.start() if end else start]
    words = _TAG.sub("", inner).strip()
    if not words and (alt := _ALT.search(inner)):
        words = alt[1] or alt[2]
    return _folded(html.unescape(words))


def _folded(words: str) -> str:
    return " ".join(words.split())[:MAX_WORDS]


def _label(name: str, attributes: dict[str, str]) -> str:
    if name == "link":
        return f"<link rel={attributes.get('rel', '')}>"
    return attributes.get("alt") or attributes.get("aria-label") or attributes.get("title") or f"<{name}>"
