"""The JSON-LD in a page."""

import json
import logging
import re
from collections.abc import Iterator
from typing import Any

from spongescrapy.extractors.values import plain_record
from spongescrapy.web.document import Document

logger = logging.getLogger(__name__)

_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])', re.DOTALL)
_VOCABULARY = re.compile(r".*[/#:]", re.DOTALL)


def objects_of(document: Document) -> Iterator[dict[str, Any]]:
    """The outermost objects of each block of an HTML page. A block that is not JSON is skipped."""
    for node in document.tree.css("script[type*='ld+json' i]"):
        for attempt in _repairs(node.text()):
            try:
                value = plain_record({"value": json.loads(attempt, strict=False)})["value"]
            except (ValueError, RecursionError):
                continue
            yield from (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict))
            break
        else:
            logger.debug("A JSON-LD block of %s is not JSON.", document.url)


def flattened(value: Any) -> Iterator[dict[str, Any]]:
    """The objects, with the members of each `@graph` among them. One that only wraps a graph is left out."""
    if isinstance(value, list):
        for item in value:
            yield from flattened(item)
    elif isinstance(value, dict):
        if "@graph" not in value or "@type" in value:
            yield {name: item for name, item in value.items() if name != "@graph"}
        yield from flattened(value.get("@graph"))


def of_type(value: Any, wanted: str) -> Iterator[dict[str, Any]]:
    """The objects of a type, at any depth. `Product` is also `schema:Product` and `https://schema.org/Product`."""
    if isinstance(value, dict):
        types = value.get("@type")
        names = (_short(each) for each in (types if isinstance(types, list) else [types]) if isinstance(each, str))
        is_reference = "@id" in value and len(value) == 2
        if _short(wanted) in names and not is_reference:
            yield value
        value = [item for name, item in value.items() if name != "@context"]
    for item in value if isinstance(value, list) else ():
        yield from of_type(item, wanted)


def _short(name: str) -> str:
    vocabulary = _VOCABULARY.match(name)
    return name[vocabulary.end() if vocabulary else 0 :].strip()


def _repairs(source: str) -> Iterator[str]:
    """The block as it is, then with no wrapper (a comment, CDATA, a semicolon) and no last commas."""
    yield source
    source = source.replace("<![CDATA[", "", 1)
    source = "".join(source.rpartition("]]>")[::2])
    if opening := re.search(r"[\[{]", source):
        inner = source[opening.start() : max(source.rfind("}"), source.rfind("]")) + 1]
        yield _STRING_OR_LAST_COMMA.sub(lambda match: match[1] or "", inner)
