"""The query that replay tools add to a POST's URL, to look its answer up in an index."""

import base64
import json
import string
from collections import Counter
from collections.abc import Iterator
from urllib.parse import quote, unquote_plus, urlencode

METHOD_MARK = "__wb_method="
_MAX_LENGTH = 4096
_DROPPED = dict.fromkeys(map(ord, "\t\r\n"))


def post_query(content_type: str, body: bytes) -> str:
    """As pywb makes it, in printable ASCII. A multipart body is left out, so its URL alone must match."""
    fields = _fields(content_type, body)[:_MAX_LENGTH].rstrip().translate(_DROPPED) if body else ""
    return f"{METHOD_MARK}POST{fields and '&'}{quote(fields, string.punctuation)}"


def _fields(content_type: str, body: bytes) -> str:
    if content_type.startswith("multipart/"):
        return ""
    try:
        if content_type.startswith("application/x-www-form-urlencoded"):
            return unquote_plus(body.decode())
        if content_type.startswith(("application/json", "text/plain")):
            return urlencode(_numbered(_leaves(json.loads(body), "")))
    except (ValueError, RecursionError):
        if content_type.startswith("application/json"):
            return ""
    return f"__wb_post_data={base64.b64encode(body[:_MAX_LENGTH]).decode()}"


def _leaves(value: object, name: str) -> Iterator[tuple[str, str]]:
    """Each plain value as JavaScript prints it, under the nearest key."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    elif name:
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        yield name, value if isinstance(value, str) else json.dumps(value)


def _numbered(pairs: Iterator[tuple[str, str]]) -> list[tuple[str, str]]:
    counts: Counter[str] = Counter()
    numbered = []
    for name, value in pairs:
        counts[name] += 1
        numbered.append((name if counts[name] == 1 else f"{name}.{counts[name]}_", value))
    return numbered
