"""What a page's scripts would load: lazy images, and the strings in scripts that look like the names of files."""

import re
from itertools import islice

from spongescrapy.web.document import Document
from spongescrapy.web.links import resolve_all
from spongescrapy.web.references import css_urls, srcset_urls
from spongescrapy.web.scan import Deferred
from spongescrapy.web.urls import WEB_SCHEMES, origin_of

MAX_NAMES = 200
"""Strings that are taken from one document. Each gives three URLs at most."""
MAX_CHARACTERS = 5_000_000
"""Of one document's scripts."""

_EXTENSIONS = "m?js|css|json|wasm|png|jpe?g|gif|svg|webp|avif|ico|woff2?|ttf|otf|mp[34]|webm|ogg|vtt|webmanifest"
_PATH = r"(?:[\w.~%@:+,/-]|\\/)"
_QUERY = r"(?:\?(?:[\w.~%@:+,/=&|;-]|\\/|\\u0026){0,1000}+)?"
# Each string is judged by itself, so a stray quote in a comment or a regular expression hides nothing after it.
_STRING = re.compile(rf"""(["'`])({_PATH}{{2,500}}+{_QUERY})(?=\1)""")
_is_file_name = re.compile(rf"[^?]*[^?/.]\.(?:{_EXTENSIONS})(?:\?|\Z)", re.IGNORECASE).match
# Any other URL may do something when it is asked for, unless the script itself only loads it.
_ends_in_loader = re.compile(
    r"(?:\b(?:fetch|import|importScripts|Worker|getJSON|getScript|loader\.load)\(\s*)\Z"
).search
_is_last_argument = re.compile(r"\s*\)").match
_is_template = re.compile(r"[{}<>]").search
_STYLE_IN_SCRIPT = re.compile(rf"url\(({_PATH}{{2,500}}+)\)")


def lazy_assets(document: Document) -> list[str]:
    """What attributes such as `data-src` and `data-srcset` name on images and media."""
    found = document.deferred
    hrefs = found.sources + [url for srcset in found.srcsets for url in srcset_urls(srcset)]
    return document.resolve_all(
        [href for href in hrefs if href.strip()[:1] not in ("", "#") and not _is_template(href)]
    )


def guessed_assets(document: Document, via: str | None) -> list[str]:
    """For a page, a script or JSON. `via` is what embeds it."""
    if document.is_html:
        urls = document.resolve_all(_names_in_page(document.deferred))
    elif document.media_type.endswith(("javascript", "ecmascript", "json")):
        urls = _resolved(_names_in_script(document.text), document, via)
    else:
        return []
    return [url for url in urls if url.startswith(WEB_SCHEMES) and url != document.url]


def _names_in_page(found: Deferred) -> list[str]:
    values = (name for value in found.others for name in css_urls(value) or [value.strip()])
    names = [name for name in values if _is_file_name(name) and not _is_template(name)]
    return list(islice(dict.fromkeys(names + _names_in_script("\n".join(found.scripts))), MAX_NAMES))


def _names_in_script(code: str) -> list[str]:
    code, names = code[:MAX_CHARACTERS], dict[str, None]()
    for string in _STRING.finditer(code):
        text, start = string[2], string.start()
        if "." not in text and "/" not in text:
            continue
        if _is_file_name(text) or (
            _is_last_argument(code, string.end() + 1) and _ends_in_loader(code, max(start - 30, 0), start)
        ):
            names[text.replace("\\/", "/").replace("\\u0026", "&")] = None
            if len(names) == MAX_NAMES:
                break
    names |= dict.fromkeys(filter(_is_file_name, _STYLE_IN_SCRIPT.findall(code)))
    return list(islice(names, MAX_NAMES))


def _resolved(names: list[str], script: Document, via: str | None) -> list[str]:
    """A module goes by its own URL, a plain script by its page's, and a bundler often by the site's root."""
    urls = script.resolve_all(names)
    if via is not None and via.startswith(WEB_SCHEMES):
        urls += resolve_all(names, via, "UTF-8")
        from_root = [name for name in names if "/" in name and not name.startswith(".")]
        urls += resolve_all(from_root, f"{origin_of(via)}/", "UTF-8")
    return list(dict.fromkeys(urls))
