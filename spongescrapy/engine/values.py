"""Python values as JSON and back, for what a request carries. Nothing is pickled, and reading imports no code."""

import base64
import datetime
import enum
import math
import re
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from decimal import Decimal
from pathlib import PosixPath, PurePosixPath
from types import MethodType
from typing import Any
from uuid import UUID

from itemadapter import ItemAdapter
from scrapy.link import Link

from spongescrapy.engine.internals import fill_item

_TAG = "$"
_MAX_INTEGER = 2**63
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (list, dict, set, int, float, str)}
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}
_SCALARS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    int: (hex, lambda text: int(text, 16)),
    float: (repr, float),
    str: (
        lambda text: text.encode("utf-8", "surrogatepass").hex(),
        lambda text: bytes.fromhex(text).decode("utf-8", "surrogatepass"),
    ),
    bytes: (lambda data: base64.b64encode(data).decode(), base64.b64decode),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    PosixPath: (str, PosixPath),
    PurePosixPath: (str, PurePosixPath),
    range: (lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts)),
    re.Pattern: (lambda pattern: [pattern.pattern, pattern.flags], lambda parts: re.compile(*parts)),
    Link: (lambda link: [link.url, str(link.text), link.fragment, link.nofollow], lambda parts: Link(*parts)),
    datetime.datetime: (datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    datetime.date: (datetime.date.isoformat, datetime.date.fromisoformat),
    datetime.time: (datetime.time.isoformat, datetime.time.fromisoformat),
    datetime.timedelta: (
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
}
"""Each type's way out and way back. The first three are for the values that JSON cannot hold."""
_READERS = {kind.__name__: read for kind, (_, read) in _SCALARS.items()}
_SURROGATE = re.compile("[\ud800-\udfff]")


class UnstorableError(ValueError):
    """A value has no JSON form, or a stored one names something that this spider does not have."""

    def __init__(self, message: str, path: str = "") -> None:
        super().__init__(message)
        self.path = path
        """Where the value sits, such as `['item'][0]`."""


class ValueCodec:
    """Writes a value that JSON lacks as `{"$": [tag, ...]}`. A method is written as its name on `owner`."""

    def __init__(self, owner: object) -> None:
        self._owner = owner
        self._method_names: dict[object, str] = {}

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind is bool or (kind is str and (value.isascii() or not _SURROGATE.search(value))):
            return value
        if (kind is int and abs(value) < _MAX_INTEGER) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self._encode_at(index, each) for index, each in enumerate(value)]
        if kind is dict and _TAG not in value and all(type(key) is str and key.isascii() for key in value):
            return {key: self._encode_at(key, each) for key, each in value.items()}
        return {_TAG: self._tagged(value, kind)}

    def _encode_at(self, key: object, value: Any) -> Any:
        try:
            return self.encode(value)
        except UnstorableError as error:
            error.path = f"[{key!r}]{error.path}"
            raise

    def _tagged(self, value: Any, kind: type) -> list[Any]:
        if kind in _SCALARS:
            return [kind.__name__, _SCALARS[kind][0](value)]
        if _COLLECTIONS.get(kind.__name__) is kind:
            members = [self._encode_at(index, each) for index, each in enumerate(value)]
            # Sorted, so that the same set is written the same way in every process.
            return [kind.__name__, sorted(members, key=repr) if isinstance(value, set | frozenset) else members]
        if _MAPPINGS.get(kind.__name__) is kind:
            return [kind.__name__, self._pairs(value)]
        if kind is defaultdict and value.default_factory in _FACTORIES.values():
            return ["defaultdict", self._pairs(value), value.default_factory.__name__]
        if isinstance(value, enum.Enum):
            return ["enum", self.encode(value.value), class_name(kind)]
        if isinstance(value, tuple) and hasattr(kind, "_make"):
            return ["namedtuple", self.encode(list(value)), class_name(kind)]
        if isinstance(value, str):  # Such as the results of lxml's XPath.
            return ["str", _SCALARS[str][0](str(value))]
        if kind is MethodType:
            return ["method", self.method_name(value)]
        if ItemAdapter.is_item(value) and not isinstance(value, dict):
            return ["item", self._pairs(ItemAdapter(value)), class_name(kind)]
        raise UnstorableError(f"{repr(value)[:200]}, of the type {kind.__qualname__}, has no JSON form")

    def _pairs(self, mapping: Any) -> list[list[Any]]:
        return [[self.encode(key), self._encode_at(key, each)] for key, each in mapping.items()]

    def method_name(self, method: Callable[..., Any]) -> str:
        function = getattr(method, "__func__", method)
        name = self._method_names.get(function)
        if name is None or getattr(self._owner, name) != method:
            places = (vars(self._owner), *map(vars, type(self._owner).__mro__))
            names = (
                name for place in places for name, each in place.items() if getattr(each, "__func__", each) is function
            )
            if (name := next((name for name in names if getattr(self._owner, name) == method), None)) is None:
                raise UnstorableError(f"{repr(method)[:200]} is not a method of the spider")
            self._method_names[function] = name
        return name

    def method(self, name: str) -> Any:
        if name.endswith("__") or not callable(method := getattr(self._owner, name, None)):
            raise UnstorableError(f"the spider has no method {name!r}")
        return method

    def decode(self, value: Any) -> Any:
        if type(value) is list:
            return [self.decode(each) for each in value]
        if type(value) is not dict:
            return value
        if _TAG not in value:
            return {key: self.decode(each) for key, each in value.items()}
        tag, content, *name = value[_TAG]
        if tag in _READERS:
            return _READERS[tag](content)
        if tag == "method":
            return self.method(content)
        content = self.decode(content)
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](content)
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](dict(content))
        if tag == "defaultdict":
            return defaultdict(_FACTORIES[name[0]], content)
        return _instance(tag, loaded_class(name[0]), content)


def _instance(tag: str, kind: Any, content: Any) -> Any:
    if tag == "enum" and issubclass(kind, enum.Enum):
        return kind(content)
    if tag == "namedtuple" and issubclass(kind, tuple):
        return tuple.__new__(kind, content)
    if tag != "item" or not ItemAdapter.is_item_class(kind):
        raise UnstorableError(f"{class_name(kind)} is no longer an {tag} class")
    if hasattr(kind, "model_construct"):
        return kind.model_construct(**dict(content))
    # No constructor runs, so none sees a field twice and nothing that is stored can call one.
    item = object.__new__(kind)
    if hasattr(kind, "fields") and hasattr(kind, "__setitem__"):
        fill_item(item, dict(content))
    else:
        for field, each in content:
            object.__setattr__(item, field, each)
    return item


def class_name(kind: type) -> str:
    name = f"{kind.__module__}:{kind.__qualname__}"
    if _find_class(name) is not kind:
        raise UnstorableError(f"the class {kind.__qualname__} is not defined at the top of a module")
    return name


def _find_class(name: str) -> Any:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def loaded_class(name: str) -> Any:
    """A class of a module that the spider has imported already."""
    if not isinstance(found := _find_class(name), type):
        raise UnstorableError(f"the class {name} is not imported. Import it at the top of the spider's module")
    return found
