"""One page in a browser context of its own: answers its requests, waits until it has settled, and reads it."""

import asyncio
import html
import logging
import time
from contextlib import suppress
from typing import NamedTuple

from playwright.async_api import BrowserContext, Error, Page, Request, Route

from spongescrapy.net import errors
from spongescrapy.net.messages import HttpRequest
from spongescrapy.net.render import page_script
from spongescrapy.net.render.devtools import DevTools
from spongescrapy.net.render.loading import AssetCache, Loader
from spongescrapy.net.render.page_cookies import PageCookies
from spongescrapy.net.render.settling import POLL_SECONDS, Activity, Settling
from spongescrapy.net.session import Session
from spongescrapy.terminal import one_line
from spongescrapy.web.document import Document
from spongescrapy.web.exchange import Exchange, FetchError
from spongescrapy.web.urls import host_of, normalize, route_of

logger = logging.getLogger(__name__)

MAX_NAVIGATIONS = 100
MAX_STEPS = 50
"""Clicks and scrolls on one page."""
MAX_PASSING_LINKS = 10_000

_NEVER = ("eventsource", "websocket", "ping", "media")
_DECORATION = ("image", "font")
_STATIC = ("script", "stylesheet", *_DECORATION)
_CONTENT = ("script", "xhr", "fetch")
_OURS = ("accept-encoding", "connection", "cookie", "host", "user-agent", "sec-ch-")
_SPENT = ("content-encoding", "content-length", "transfer-encoding", "connection", "set-cookie", "link", "alt-svc")


class Rendered(NamedTuple):
    """A rendered page, and the exchanges of what it loaded."""

    html: bytes
    loaded: list[Exchange]


class _Look(NamedTuple):
    at: float
    state: page_script.PageState
    script_seconds: float


class Tab:
    """Renders one page."""

    _page: Page
    _script: page_script.PageScript
    _devtools: DevTools

    def __init__(self, context: BrowserContext, session: Session, request: HttpRequest, cache: AssetCache) -> None:
        self._context, self._call = context, request
        self._loader = Loader(session, request, cache, self._count_pacing)
        self._cookies = PageCookies(context, session.access, request.url, request.http)
        self._skipped = _NEVER if session.access.archives else _NEVER + _DECORATION
        self._document: Document | None = None
        self._navigations: dict[str, None] = {}
        self._requests: set[asyncio.Task[None]] = set()
        self._asked: set[str] = set()
        self._awaited: dict[str, str | None] = {}
        """The requests under way. Each has its URL if the page may need it: a script or data from its own host."""
        self._missing: dict[str, str] = {}
        self._failed: dict[str, str] = {}
        """Scripts and data that did not come, from any host and for any cause. They count if the page stays empty."""
        self._pacing = 0
        self._has_loaded = False
        self._failure: Exception | None = None

    async def render(self, document: Document) -> Rendered:
        """Raises `FetchError`, `TimeoutError` for a page that hangs, and Playwright's `Error`."""
        http = self._call.http
        self._document = document
        try:
            async with asyncio.timeout(http.timeout + 30):
                await self._context.add_init_script(page_script.SOURCE)
                await self._context.route(lambda url: True, self._on_request)
                await self._cookies.show()
                self._page = await self._context.new_page()
                self._script = page_script.PageScript(self._page, http)
                self._devtools = DevTools(await self._context.new_cdp_session(self._page))
                await self._devtools.open()
                await self._page.goto(self._call.url, wait_until="commit", timeout=0)
            async with asyncio.timeout(http.max_time):
                snapshot, links = await self._build()
                await self._cookies.collect()
        finally:
            for task in self._requests:
                task.cancel()
        if snapshot.markup is None:
            raise errors.too_large(http.max_bytes)
        shown = set(snapshot.links)
        hidden = [*self._navigations, *[url for url in links if url not in shown][:MAX_PASSING_LINKS]]
        anchors = "".join(f'<a href="{html.escape(url)}"></a>' for url in hidden)
        before, end, after = snapshot.markup.rpartition("</body>")
        whole = before + anchors + end + after if end else after + anchors
        return Rendered(whole.encode(errors="replace"), self._loader.hand_over())

    async def _build(self) -> tuple[page_script.PageSnapshot, dict[str, None]]:
        """The page after the job's clicks and scrolls, and the links that it showed at any step."""
        http = self._call.http
        await self._settle(is_first=True)
        snapshot = await self._script.read()
        links, began_at = dict.fromkeys(snapshot.links), _place(snapshot.location)
        for _ in range(MAX_STEPS):
            if not ((http.click or http.scroll) and snapshot.markup is not None and await self._script.step()):
                return snapshot, links
            await self._settle(is_first=False)
            after = await self._script.read()
            if http.click and _place(after.location) != began_at:  # What it shows now is another page.
                return snapshot, links | {after.location: None}
            snapshot = after
            links |= dict.fromkeys(snapshot.links)
        logger.warning("%s is read as it stands after %d clicks and scrolls.", one_line(self._call.url), MAX_STEPS)
        return snapshot, links

    async def _settle(self, *, is_first: bool) -> None:
        """Takes at most `timeout`, not counting the waits that politeness adds. Raises for a page that is not whole."""
        http, settling = self._call.http, Settling()
        left, earlier = http.timeout, await self._look()
        while True:
            await asyncio.sleep(POLL_SECONDS)
            look = await self._look()
            if self._failure is not None:
                raise self._failure
            activity = self._activity(earlier, look, is_first=is_first)
            left -= 0 if self._pacing else look.at - earlier.at
            earlier = look
            if settling.is_done_after(activity) or left <= 0:
                break
        if not activity.found:
            raise errors.incomplete(f"nothing matched http.wait_for ({http.wait_for}) in {http.timeout:g} s")
        if is_first and http.wait_for:
            self._missing.clear()
            self._awaited.clear()
        elif doubt := self._doubt(settling, activity):
            raise errors.incomplete(doubt)

    def _doubt(self, settling: Settling, activity: Activity) -> str | None:
        if settling.is_busy:
            return f"its scripts were still at work after {self._call.http.timeout:g} s (http.timeout)"
        problems = self._missing | {url: "no answer in time" for url in self._awaited.values() if url}
        for url, problem in (problems | self._failed if activity.empty else problems).items():
            return f"{url} did not load ({problem}). If the page does not need it, exclude it or set http.wait_for"
        return "what it asked for did not arrive in time" if activity.empty and activity.loading else None

    async def _look(self) -> _Look:
        state = await self._script.state()
        async with asyncio.timeout(self._call.http.timeout):
            seconds = await self._devtools.script_seconds()
        return _Look(time.monotonic(), state, seconds - state.watching)

    def _activity(self, earlier: _Look, look: _Look, *, is_first: bool) -> Activity:
        span, state = look.at - earlier.at, look.state
        animating = max(state.animating - earlier.state.animating, 0) / span
        has_loaded, self._has_loaded = self._has_loaded, False
        return Activity(
            loading=self._devtools.was_loading() or has_loaded or bool(self._awaited),
            building=(look.script_seconds - earlier.script_seconds) / span - animating,
            animating=animating,
            stirring=state.waiting or state.changes != earlier.state.changes,
            computing=state.computing,
            empty=state.empty and is_first,
            found=state.found or not is_first,
        )

    def _count_pacing(self, step: int) -> None:
        self._pacing += step

    def _on_request(self, route: Route) -> None:
        task = asyncio.create_task(self._answer(route))
        self._requests.add(task)
        task.add_done_callback(self._requests.discard)

    async def _answer(self, route: Route) -> None:
        request = route.request
        url = normalize(request.url)
        try:
            if url is None or not url.startswith(("http:", "https:")) or request.resource_type in self._skipped:
                await route.abort()
            elif not _is_top_navigation(request):
                await self._load(route, url)
            elif (document := self._document) is not None:
                self._document = None
                # In its own encoding, which is also that of its scripts and styles unless they name another.
                await route.fulfill(body=document.body, content_type=f"text/html; charset={document.encoding}")
            else:
                if (
                    request.method == "GET"
                    and url != normalize(self._call.url)
                    and len(self._navigations) < MAX_NAVIGATIONS
                ):
                    self._navigations[url] = None
                await route.fulfill(status=204)  # The browser stays on the page.
        except Error:
            pass  # The page has closed, or has withdrawn the request.
        except Exception as error:
            self._failure = error

    async def _load(self, route: Route, url: str) -> None:
        request = route.request
        body, kind = request.post_data_buffer or b"", request.resource_type
        headers = {
            name.title().encode(): [value.encode(errors="replace")]
            for name, value in request.headers.items()
            if not name.startswith(_OURS)
        }
        # A request that the page repeats is polling, which is not waited for.
        awaited = (signature := f"{url} {hash(body)}") not in self._asked
        self._asked.add(signature)
        is_needed = kind in _CONTENT and host_of(url) == host_of(self._call.url)
        if awaited:
            self._awaited[signature] = url if is_needed else None
        problem, status = None, 0
        try:
            if kind not in _STATIC:
                await self._cookies.collect()
            asker = request.frame.url
            response = await self._loader.load(url, request.method, headers, body, asker=asker, static=kind in _STATIC)
            status = response.exchange.status
            problem = f"status {status}" if status >= 500 or status == 429 else None
            if b"Set-Cookie" in response.headers:
                await self._cookies.show()
            shown = {name: value for name, value in response.text_headers().items() if name not in _SPENT}
            target, is_ours = response.exchange.url, request.frame is self._page.main_frame
            if target != url and status == 200 and kind in ("script", "stylesheet") and is_ours:
                # The browser must know where it came from, to resolve the URLs in it.
                self._devtools.expect(target, shown, response.body)
                await route.fulfill(status=302, headers={"location": target})
            else:
                await route.fulfill(status=status, headers=shown, body=response.body)
        except FetchError as failure:
            problem = None if failure.code == errors.BLOCKED else failure.detail
            await route.abort()
        finally:
            if awaited:
                self._awaited.pop(signature, None)
                self._has_loaded = True
            if kind in _CONTENT and (problem or status >= 400):
                self._failed[url] = problem or f"status {status}"
            else:
                self._failed.pop(url, None)
            if not problem:
                self._missing.pop(url, None)
            elif is_needed and awaited:
                self._missing[url] = problem


def _place(url: str) -> tuple[str, str]:
    """What tells an application's pages apart. A query does not: a list that grows may count its pages there."""
    return url.partition("#")[0].partition("?")[0], route_of(url).partition("?")[0]


def _is_top_navigation(request: Request) -> bool:
    if not request.is_navigation_request():
        return False
    with suppress(Error):  # A new window has no frame yet.
        return request.frame.parent_frame is None
    return True
