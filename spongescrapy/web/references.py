"""The small languages that hold URLs inside a page: CSS, `srcset` and refreshes."""

import re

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
_SRCSET_URL = re.compile(r"[\t\n\f\r ,]*+([^\t\n\f\r ]++)")
_SRCSET_DESCRIPTORS = re.compile(r"(?:[^,(]++|\([^)]*+\)?)*")
_REFRESH = re.compile(r"\s*+[0-9.]++(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.+)", re.IGNORECASE | re.DOTALL)


def css_urls(css: str) -> list[str]:
    """The targets of `url()`, `@import` and `image-set()`, as written."""
    if not _has_css_url(css):
        return []
    urls = []
    within: list[str] = []
    for token in _CSS_TOKEN.finditer(css):
        kind = token.lastgroup
        if kind == "opener":
            within.append(token[0].lower())
        elif kind == "closer":
            del within[-1 if token[0] == ")" else 0 :]
        elif kind and within[:1] != ["@namespace"] and (kind == "bare" or (within and within[-1] != "(")):
            urls.append(_CSS_ESCAPE.sub(_unescape, token[kind]).strip())
    return urls


def srcset_urls(srcset: str) -> list[str]:
    """A comma parts candidates only at the end of a URL or after it, so `a,b.png 2x` is one."""
    urls = []
    position = 0
    while candidate := _SRCSET_URL.match(srcset, position):
        urls.append(candidate[1].rstrip(","))
        position = candidate.end()
        if not candidate[1].endswith(",") and (descriptors := _SRCSET_DESCRIPTORS.match(srcset, position)):
            position = descriptors.end()
    return urls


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
