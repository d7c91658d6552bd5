"""Makes sound JSON of whatever a plugin gives."""

import dataclasses
import datetime
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Set
from enum import Enum
from itertools import islice
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, TypeGuard

if TYPE_CHECKING:
    from pydantic import BaseModel

COMMON_FIELDS = ("id", "type", "url", "change", "run", "fetched_at")
MAX_NESTING = 100
MAX_ITEMS = 1_000_000


class UnfitError(ValueError):
    """A plugin gave something that no record can hold."""


def plain_record(record: object) -> dict[str, Any]:
    """A deep copy that holds JSON's types alone."""
    if not (isinstance(record, Mapping) or _is_model(record) or dataclasses.is_dataclass(record)):
        raise UnfitError(f"a record must be a dict, not {type(record).__name__}")
    fields: dict[str, Any] = _plain(record, 0, "")
    return fields


def canonical(value: Any, spell: Callable[[str], str] = str) -> Any:
    """One spelling for equal JSON values: keys in order, 2.0 as 2, and strings as `spell` gives them."""
    if isinstance(value, str):
        return spell(value)
    if isinstance(value, dict):
        return {name: canonical(value[name], spell) for name in sorted(value)}
    if isinstance(value, list | tuple):
        return [canonical(item, spell) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def sound_text(text: str) -> str:
    """Joins surrogates that pair up, and puts U+FFFD for those that do not."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _is_model(value: object) -> "TypeGuard[BaseModel]":
    """Importing pydantic would double the time that a process of the pool takes to start."""
    return hasattr(type(value), "model_dump")


def _plain(value: object, depth: int, field: str) -> Any:
    if type(value) is str:
        return sound_text(value)
    if value is None or value is True or value is False:
        return value
    if depth > MAX_NESTING:
        raise UnfitError(f"the field {field!r} holds itself, or is nested more than {MAX_NESTING} deep")
    if isinstance(value, Mapping):
        return _plain_mapping(value, depth, field)
    if _is_model(value):
        return _plain(value.model_dump(), depth + 1, field)
    if dataclasses.is_dataclass(value):
        return _plain({each.name: getattr(value, each.name) for each in dataclasses.fields(value)}, depth, field)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray | Enum):
        items = [_plain(item, depth + 1, field) for item in islice(value, MAX_ITEMS + 1)]
        if len(items) > MAX_ITEMS:
            raise UnfitError(f"the field {field!r} has more than {MAX_ITEMS:,} items")
        # A set's order differs from process to process, which would look like a change.
        return sorted(items, key=_set_order) if isinstance(value, Set) else items
    if isinstance(value, Enum):
        return _plain(value.value, depth + 1, field)
    return _plain_scalar(value, field)


def _plain_mapping(mapping: Mapping[Any, Any], depth: int, field: str) -> dict[str, Any]:
    fields = {}
    for key, value in mapping.items():
        name = sound_text(key) if type(key) is str else str(_plain(key, depth + 1, field))
        if name in fields:
            raise UnfitError(f"two keys both read {name!r} in JSON")
        fields[name] = _plain(value, depth + 1, field or name)
    return fields


def _plain_scalar(value: object, field: str) -> Any:
    if isinstance(value, numbers.Integral):
        whole = int(value)
        return whole if -(2**63) <= whole < 2**64 else str(whole)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise UnfitError(f"the field {field!r} holds bytes that are not UTF-8: use base64") from None
    kind = type(value)
    if isinstance(value, str | PurePath) or kind.__module__ in ("decimal", "uuid"):
        return sound_text("".join(str(value)))
    advice = ": call .get() on it" if kind.__name__ == "Selector" else ""
    raise UnfitError(f"the field {field!r} holds a {kind.__name__}, which JSON cannot{advice}")


def _set_order(item: Any) -> tuple[int, Any]:
    return (0, item) if isinstance(item, int | float) else (1, str(item))
