"""The small languages that hold URLs inside a page: CSS, `srcset` and refreshes."""

import re
from collections.abc import Callable, Iterator

_ESCAPE = r"\\(?:[0-9a-f]{1,6}\s?|.|\Z)"
# Every token also ends at the end of the text, so a broken one is never scanned twice.
_CSS_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z)
    |"(?P<double>(?:[^"\\\n]++|{_ESCAPE})*)"?
    |'(?P<single>(?:[^'\\\n]++|{_ESCAPE})*)'?
    |(?<![\w-])url\(\s*+(?!["'])(?P<bare>(?:[^)\\]++|{_ESCAPE})*)\)?
    |(?P<opener>@import|@namespace|(?<![\w-])url\(|image-set\(|\()
    |(?P<closer>[);{{}}])
    |\\.""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_has_css_url = re.compile(r"url\(|@import|image-set\(", re.IGNORECASE).search
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\r?\n|(.)|\Z)", re.DOTALL)
_UNSAFE_IN_CSS = re.compile(r"""[\s"'()\\<]""")
_SRCSET_URL = re.compile(r"[\t\n\f\r ,]*+([^\t\n\f\r ]++)")
_SRCSET_DESCRIPTORS = re.compile(r"(?:[^,(]++|\([^)]*+\)?)*")
_REFRESH = re.compile(r"\s*+[0-9.]++(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.+)", re.IGNORECASE | re.DOTALL)


def css_urls(css: str) -> list[str]:
    """The targets of `url()`, `@import` and `image-set()`, as written."""
    return [url for url, _ in _css_urls(css)] if _has_css_url(css) else []


def replace_css_urls(css: str, replacement: Callable[[str], str]) -> str:
    return _replaced(css, _css_urls(css), replacement, _escaped_for_css) if _has_css_url(css) else css


def _escaped_for_css(url: str) -> str:
    return _UNSAFE_IN_CSS.sub(lambda found: f"\\{ord(found[0]):06x}", url)


def _css_urls(css: str) -> Iterator[tuple[str, tuple[int, int]]]:
    within: list[str] = []
    for token in _CSS_TOKEN.finditer(css):
        kind = token.lastgroup
        if kind == "opener":
            within.append(token[0].lower())
        elif kind == "closer":
            del within[-1 if token[0] == ")" else 0 :]
        elif kind and within[:1] != ["@namespace"] and (kind == "bare" or (within and within[-1] != "(")):
            yield _CSS_ESCAPE.sub(_unescape, token[kind]).strip(), token.span(kind)


def srcset_urls(srcset: str) -> list[str]:
    """A comma parts candidates only at the end of a URL or after it, so `a,b.png 2x` is one."""
    return [url for url, _ in _srcset_urls(srcset)]


def replace_srcset_urls(srcset: str, replacement: Callable[[str], str]) -> str:
    return _replaced(srcset, _srcset_urls(srcset), replacement, str)


def _srcset_urls(srcset: str) -> Iterator[tuple[str, tuple[int, int]]]:
    position = 0
    while candidate := _SRCSET_URL.match(srcset, position):
        url, start = candidate[1].rstrip(","), candidate.start(1)
        yield url, (start, start + len(url))
        position = candidate.end()
        if not candidate[1].endswith(",") and (descriptors := _SRCSET_DESCRIPTORS.match(srcset, position)):
            position = descriptors.end()


def _replaced(
    text: str,
    urls: Iterator[tuple[str, tuple[int, int]]],
    replacement: Callable[[str], str],
    escaped: Callable[[str], str],
) -> str:
    pieces, position = [], 0
    for url, (start, end) in urls:
        if (new := replacement(url)) != url:
            pieces += [text[position:start], escaped(new)]
            position = end
    return "".join(pieces) + text[position:]


def refresh_url(content: str) -> str | None:
    """The target in `5; url='/next'`. None if the page only reloads itself."""
    found = _REFRESH.match(content)
    if found is None:
        return None
    target = found[1]
    return (target[1:].partition(target[0])[0] if target[0] in "'\"" else target) or None


def _unescape(escape: re.Match[str]) -> str:
    if escape[1] is None:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"
