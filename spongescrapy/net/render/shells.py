"""Which pages need a browser."""

import re
from typing import TYPE_CHECKING

from spongescrapy.web.document import Document

if TYPE_CHECKING:  # The parser pool uses `is_shell`, and starts faster without the schema.
    from spongescrapy.job.schema import Http

MIN_TEXT = 200
APP_MOUNTS = "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, app-root, [ng-view], [ui-view], main"
"""The elements that frameworks fill."""

_SCRIPTS = 'script:not([type*="json" i], [type*="template" i])'
_NOSCRIPT = re.compile(r"<noscript\b.*?(?:</noscript>|\Z)", re.IGNORECASE | re.DOTALL)


def needs_browser(http: "Http", document: Document) -> bool:
    if not 200 <= document.status < 300 or not document.is_html:
        return False
    if isinstance(http.render, list):
        return any(re.search(pattern, document.url) for pattern in http.render)
    return is_shell(document) if http.render == "auto" else bool(http.render)


def is_shell(document: Document) -> bool:
    """It has a script, and next to no text or an empty element of the kind that frameworks fill."""
    if document.tree.css_first(_SCRIPTS) is None:
        return False
    if any(not mount.text(strip=True) for mount in document.tree.css(APP_MOUNTS)[:20]):
        return True
    # Not by selector: a parser that runs no scripts moves the text of a noscript in the head into the body.
    markup = _NOSCRIPT.sub("", document.text).encode(errors="replace")
    return len(Document(document.url, markup, {"content-type": "text/html; charset=utf-8"}).visible_text) < MIN_TEXT
