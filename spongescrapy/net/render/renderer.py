"""Renders the pages that the job asks for, a few at a time."""

import asyncio
from typing import TYPE_CHECKING

from spongescrapy.net import errors
from spongescrapy.net.messages import HttpRequest, HttpResponse, split_url, user_agent
from spongescrapy.net.render.chromium import Chromium
from spongescrapy.net.render.loading import AssetCache, cache_key
from spongescrapy.net.render.shells import needs_browser
from spongescrapy.net.session import Session
from spongescrapy.web.document import Document

if TYPE_CHECKING:
    from playwright.async_api import Browser

    from spongescrapy.net.render.tab import Rendered

MAX_TABS = 4
_BROWSER_SECONDS = 30
"""A browser that takes longer than this to open or close a context is replaced."""


class Renderer:
    """Renders pages in a browser."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._chromium = Chromium(session.crawl.job.folder)
        self._cache = AssetCache()
        self._tabs = asyncio.Semaphore(MAX_TABS)

    async def render(self, request: HttpRequest, response: HttpResponse) -> "Rendered | None":
        """None for a response that needs no browser. Raises `FetchError` and `RenderSetupError`."""
        if response.exchange.body_skipped or not needs_browser(request.http, document := response.document()):
            return None
        async with self._tabs:
            # A crash takes the other tabs with it, so each has a second try.
            for _ in range(2):
                browser = await self._chromium.browser(request.http.browser)
                if (rendered := await self._render_in(browser, request, document)) is not None:
                    return rendered
        raise errors.render_crash("the browser crashed on this page")

    def cached(self, url: str) -> HttpResponse | None:
        """A script, style or image that a page has just loaded, with the secrets that the crawl would send."""
        has_secrets = self._session.access.credentials.for_origin(split_url(url)[0]) is not None
        for trusted in (True,) if has_secrets else (True, False):
            if (loaded := self._cache.get(cache_key(url, trusted))) and loaded.response.exchange.url == url:
                return loaded.response
        return None

    async def close(self) -> None:
        await self._chromium.close()

    async def _render_in(self, browser: "Browser", request: HttpRequest, document: Document) -> "Rendered | None":
        """None if the browser is lost."""
        from playwright.async_api import Error

        from spongescrapy.net.render.tab import Tab

        try:
            async with asyncio.timeout(_BROWSER_SECONDS):
                context = await browser.new_context(
                    user_agent=user_agent(request.http), service_workers="block", accept_downloads=False
                )
        except (Error, TimeoutError):
            await self._chromium.discard(browser)
            return None
        try:
            return await Tab(context, self._session, request, self._cache).render(document)
        except TimeoutError:
            failure = errors.render_timeout(request.http.timeout)
        except Error as error:
            failure = errors.render_crash(f"the browser failed on this page: {error.message.splitlines()[0][:200]}")
        finally:
            # On a stop, `close` ends the whole browser at once.
            if not (task := asyncio.current_task()) or not task.cancelling():
                try:
                    async with asyncio.timeout(_BROWSER_SECONDS):
                        await context.close()
                except (Error, TimeoutError):
                    await self._chromium.discard(browser)
        if browser.is_connected():
            raise failure
        return None
