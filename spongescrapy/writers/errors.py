"""Says what went wrong in a writer, with none of its secrets."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from spongescrapy.errors import SpongeError
from spongescrapy.job.masks import is_secret_name
from spongescrapy.terminal import one_line

MAX_LENGTH = 600

_URL_PASSWORD = re.compile(r"://(?:[^/:@]*:)?(.+)@")
_QUERY_PAIR = re.compile(r"[?&]([^=&?]+)=([^&]+)")


def describe(error: BaseException, options: dict[str, Any]) -> str:
    if isinstance(error, OSError) and error.strerror:
        text = error.strerror if error.filename is None else f"{error.strerror}: {error.filename}"
    else:
        text = str(error) if isinstance(error, SpongeError) else f"{type(error).__name__}: {error}"
    spellings = {spelling for secret in _secrets(options, False) for spelling in (secret, unquote(secret)) if spelling}
    for secret in sorted(spellings, key=len, reverse=True):
        # A very short one would be found inside ordinary words.
        text = re.sub(re.escape(secret) if len(secret) > 5 else rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return one_line(" ".join(text.split())[:MAX_LENGTH].rstrip(".: "))


def _secrets(value: object, is_secret: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets(item, is_secret or is_secret_name(key))
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, is_secret)
    elif isinstance(value, str) and is_secret:
        yield from (value, value.rpartition(" ")[2])
    elif isinstance(value, str) and "://" in value:
        yield from _URL_PASSWORD.findall(value)
        yield from _secrets(dict(_QUERY_PAIR.findall(value)), False)
