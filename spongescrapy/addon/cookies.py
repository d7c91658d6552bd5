"""Keeps the jars of Scrapy's cookie middleware in the frontier, for a resume and for the other hosts."""

from collections.abc import Hashable
from contextlib import suppress
from http.cookiejar import Cookie
from typing import Any

import orjson
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware

from spongescrapy.crawl.run.context import RunContext
from spongescrapy.engine.values import ValueCodec

_COUNTER = "spider cookies"


class SharedJars:
    """Stores one note for each cookie, so that two hosts that set different cookies keep both."""

    def __init__(self, middleware: CookiesMiddleware, values: ValueCodec, run: RunContext) -> None:
        self._jars = middleware.jars
        self._values = values
        self._run = run
        self._stored: dict[Hashable, dict[str, Any]] = {}
        """Each jar as the frontier has it, or will after the next commit."""
        self._changed: set[Hashable] = set()
        self._current: set[Hashable] = set()
        self._version = 0

    def before_request(self, name: Hashable) -> None:
        """Brings a jar up to date with what the frontier has."""
        if name in self._current:
            return
        self._current.add(name)
        jar, before = self._jars[name].jar, self._stored.get(name, {})
        stored = self._stored[name] = self._run.frontier.notes(self._namespace(name))
        for key in before.keys() - stored.keys():
            with suppress(KeyError):
                jar.clear(*orjson.loads(key))
        for key, fields in stored.items():
            if before.get(key) != fields:
                jar.set_cookie(Cookie(**fields))

    def note_change(self, name: Hashable) -> None:
        self._changed.add(name)

    def before_commit(self) -> None:
        while self._changed:
            name = self._changed.pop()
            before = self._stored.get(name, {})
            now = self._stored[name] = {_key(cookie): _fields(cookie) for cookie in self._jars[name].jar}
            if changes := {key: now.get(key) for key in before | now if before.get(key) != now.get(key)}:
                self._run.buffer.note({self._namespace(name): changes})
                self._run.buffer.count(_COUNTER)
                self._version += 1

    def after_lease(self, counters: dict[str, int]) -> None:
        if (version := counters.get(_COUNTER, 0)) != self._version:
            self._version = version
            self._current.clear()

    def _namespace(self, name: Hashable) -> str:
        return f"run:jar:{orjson.dumps(self._values.encode(name)).decode()}"


def _key(cookie: Cookie) -> str:
    return orjson.dumps([cookie.domain, cookie.path, cookie.name]).decode()


def _fields(cookie: Cookie) -> dict[str, Any]:
    return {name.lstrip("_"): value for name, value in vars(cookie).items()}
