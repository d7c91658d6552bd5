"""Documents that are JSON, whatever type they are served as."""

import json
import re
from typing import Any

from spongescrapy.web.document import Document

_LINES = ("ndjson", "jsonl", "jsonlines", "json-lines")
_MAY_BE_JSON = ("text/plain", "text/html", "application/octet-stream", "text/javascript", "application/javascript")
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[\[{]")
_GUARD = re.compile(r"\s*+(?:\)\]\}',?\s*+)?")
"""Some APIs begin with )]}' so that no other site can load them as a script."""
_SPACE = re.compile(r"\s*+")


def json_values(document: Document, **hooks: Any) -> list[Any] | None:
    """The one value of a JSON document, or each of JSON Lines. None for any other document.

    Raises `ValueError` if its type says JSON and it is not. `hooks` go to `json.JSONDecoder`.
    """
    is_declared = document.media_type.endswith(("/json", "+json", "/x-json", *_LINES))
    if not is_declared and not (document.media_type in _MAY_BE_JSON and _OPENING.match(document.body)):
        return None
    text, decoder, values = document.text, json.JSONDecoder(strict=False, **hooks), []
    position = _end(_GUARD, text, 0)
    try:
        while position < len(text):
            value, position = decoder.raw_decode(text, position)
            values.append(value)
            position = _end(_SPACE, text, position)
    except (ValueError, RecursionError) as error:
        if is_declared:
            raise ValueError(f"the document is served as JSON, and is not: {error}") from None
        return None
    return values


def is_json_lines(document: Document) -> bool:
    return document.media_type.endswith(_LINES) or document.url.partition("?")[0].endswith((".jsonl", ".ndjson"))


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
