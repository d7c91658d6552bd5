"""Calls to `static/page.js`. The page can tamper with what that gives, so each answer is checked."""

import asyncio
from importlib import resources
from typing import Any, TypeVar

from playwright.async_api import Page
from pydantic import BaseModel, ValidationError

from spongescrapy.job.schema import Http
from spongescrapy.net import errors
from spongescrapy.net.render.shells import APP_MOUNTS

SOURCE = resources.files(__package__).joinpath("static/page.js").read_text(encoding="utf-8")

_CALL = """([name, ...given]) => window[Symbol.for("spongescrapy")][name](given)"""
_Model = TypeVar("_Model", bound=BaseModel)


class PageState(BaseModel):
    """What a page is doing."""

    changes: int
    """A count of the changes to its tree."""
    animating: float
    """The seconds so far in animation frames and intervals."""
    watching: float
    """The seconds so far that it took to find all this out."""
    waiting: bool
    """It is being parsed, or has set a short timer."""
    computing: bool
    """A worker owes it an answer."""
    empty: bool
    found: bool
    """`http.wait_for` matches, or is not set."""


class PageSnapshot(BaseModel):
    """A page as it stands."""

    markup: str | None
    """None past `http.max_bytes`."""
    links: list[str]
    location: str


class PageScript:
    """Each call raises `TimeoutError` if the page is blocked for `http.timeout`."""

    def __init__(self, page: Page, http: Http) -> None:
        self._page, self._http = page, http

    async def state(self) -> PageState:
        return _checked(PageState, await self._call("state", APP_MOUNTS, self._http.wait_for))

    async def step(self) -> bool:
        """Clicks or scrolls once. False if there is nothing left to do."""
        return bool(await self._call("step", self._http.click, self._http.scroll))

    async def read(self) -> PageSnapshot:
        return _checked(PageSnapshot, await self._call("read", self._http.max_bytes))

    async def _call(self, *arguments: object) -> Any:
        async with asyncio.timeout(self._http.timeout):
            return await self._page.evaluate(_CALL, list(arguments))


def _checked(model: type[_Model], answer: Any) -> _Model:
    try:
        return model.model_validate(answer)
    except ValidationError:
        raise errors.render_crash("the page's scripts keep it from being read") from None
