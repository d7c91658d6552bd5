"""Decides when a 304 may stand for what a callback gave, and keeps that output."""

import hashlib
import sys
from contextlib import suppress
from pprint import pformat
from types import ModuleType
from typing import Any

import orjson
from scrapy import Request, Spider
from scrapy.settings import BaseSettings

from spongescrapy.engine.components import is_given
from spongescrapy.engine.requests import RequestCodec
from spongescrapy.engine.values import UnstorableError, ValueCodec
from spongescrapy.errors import PageError

_OF_THE_DOWNLOAD = ("download_", "redirect_", "retry_times", "proxy", "_")
"""Meta keys that Scrapy sets on the way, and that say nothing of what the callback is asked."""
_OF_THE_RUN = ("LOG", "FEED", "SPONGE_", "CLOSESPIDER_", "REDIS_", "CONCURRENT_", "DOWNLOAD_DELAY", "EDITOR", "JOBDIR")


def arguments_digest(spider: Spider) -> str:
    """Of the plain attributes that the spider has when it opens, which hold its `-a` arguments."""
    return _digest({name: repr(value) for name, value in _attributes(spider).items() if _is_plain(value)})


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int) or (isinstance(value, list | tuple) and all(map(_is_plain, value)))


def spider_digest(spider: Spider, settings: BaseSettings, values: ValueCodec) -> str:
    """Of all that every callback may depend on: the project's code, its settings and the spider's attributes."""
    attributes = {}
    for name, value in _attributes(spider).items():
        with suppress(UnstorableError, RecursionError):
            attributes[name] = values.encode(value)
    return _digest([_code_digest(spider), _settings_digest(settings), attributes])


def _attributes(spider: Spider) -> dict[str, Any]:
    return {name: value for name, value in vars(spider).items() if not name.startswith("_")}


def _settings_digest(settings: BaseSettings) -> str:
    """Of the settings that a callback may read. Those of the log, the feeds and the run's length are left out."""
    given = (name for name in map(str, settings) if is_given(settings, name) and not name.startswith(_OF_THE_RUN))
    return _digest(
        {
            name: pformat(settings[name].copy_to_dict() if isinstance(settings[name], BaseSettings) else settings[name])
            for name in given
        }
    )


def _code_digest(spider: Spider) -> str:
    """Of the project's modules: those in the packages of the spider's classes, and those that are not installed."""
    libraries = {"builtins", "scrapy", "scrapy_redis", "spongescrapy", *sys.stdlib_module_names}
    packages = {kind.__module__.partition(".")[0] for kind in type(spider).__mro__} - libraries
    digest = hashlib.sha1()
    for name, module in sorted(sys.modules.copy().items()):
        path = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        package = name.partition(".")[0]
        is_own = path and not path.startswith((sys.prefix, sys.base_prefix)) and "-packages" not in path
        if path and package not in libraries and (package in packages or is_own):
            with suppress(OSError, AttributeError):
                digest.update(module.__loader__.get_data(path))  # type: ignore[union-attr]
    return digest.hexdigest()


def call_digest(code: str, fields: dict[str, Any]) -> str:
    """Of all that a callback's output depends on, other than the page. `fields` are those of a stored request."""
    meta = {key: value for key, value in fields.get("meta", {}).items() if not key.startswith(_OF_THE_DOWNLOAD)}
    return _digest([code, fields.get("callback"), fields.get("cb_kwargs"), meta])


def _digest(value: Any) -> str:
    return hashlib.sha1(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:20]


class RecordedOutput:
    """What one callback gave, after the spider middlewares and before the item pipelines."""

    def __init__(self, codec: RequestCodec) -> None:
        self._codec = codec
        self._entries: list[Any] | None = []

    def add(self, value: Any) -> None:
        if self._entries is None:
            return
        try:
            is_request = isinstance(value, Request)
            self._entries.append(
                [value.url, self._codec.fields(value)] if is_request else [self._codec.values.encode(value)]
            )
        except (PageError, UnstorableError, RecursionError):
            self._entries = None  # The page is fetched whole next time.

    def dump(self) -> str | None:
        return None if self._entries is None else orjson.dumps(self._entries).decode()


def replayed(codec: RequestCodec, recorded: str) -> list[Any]:
    entries = orjson.loads(recorded)
    return [codec.request(*entry) if len(entry) == 2 else codec.values.decode(entry[0]) for entry in entries]
