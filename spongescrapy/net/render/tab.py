"""One page in a browser context of its own: answers its requests, waits until it has settled, and reads it."""

import asyncio
import html
import time
from contextlib import suppress
from typing import NamedTuple

from playwright.async_api import BrowserContext, Error, Page, Request, Route

from spongescrapy.net import errors
from spongescrapy.net.messages import HttpRequest
from spongescrapy.net.render.loading import AssetCache, Loader
from spongescrapy.net.render.page_cookies import PageCookies
from spongescrapy.net.session import Session
from spongescrapy.web.document import Document
from spongescrapy.web.exchange import Exchange, FetchError
from spongescrapy.web.urls import host_of, normalize

QUIET_SECONDS = 0.3
RESTLESS_SECONDS = 4.0
"""How long a page that loads nothing more may go on changing, as one with a clock does."""
MAX_NAVIGATIONS = 100

_POLL = 0.1
_NEVER = ("eventsource", "websocket", "ping", "media")
_DECORATION = ("image", "font")
_STATIC = ("script", "stylesheet", *_DECORATION)
_CONTENT = ("script", "xhr", "fetch")
_OURS = ("accept-encoding", "connection", "cookie", "host", "user-agent", "sec-ch-")
_SPENT = ("content-encoding", "content-length", "transfer-encoding", "connection", "set-cookie", "link", "alt-svc")

# Gives the milliseconds since the page last changed, or 0 while it loads or a short timer is pending.
# Timers that timers set count only to a depth of three, or one that polls would hold the page for good.
_WATCH = """(() => {
  let changed = performance.now(), depth = 0;
  const pending = new Set(), set = setTimeout, clear = clearTimeout;
  new MutationObserver(() => { changed = performance.now(); })
    .observe(document, {subtree: true, childList: true, characterData: true});
  window.setTimeout = (action, delay, ...rest) => {
    if (typeof action !== "function") return set(action, delay, ...rest);
    const own = depth + 1, id = set(() => {
      pending.delete(id);
      depth = own;
      try { action.apply(window, rest); } finally { depth = 0; }
    }, delay);
    if (own <= 3 && !(delay > 3000)) pending.add(id);
    return id;
  };
  window.clearTimeout = id => { pending.delete(id); clear(id); };
  window[Symbol.for("quiet")] = () =>
    pending.size || document.readyState === "loading" ? 0 : performance.now() - changed;
})()"""
_QUIET = """window[Symbol.for("quiet")]?.() ?? 1e6"""
_READ = """limit => {
  document.querySelectorAll("noscript").forEach(node => node.remove());
  const markup = document.documentElement?.outerHTML ?? "", text = (document.body?.innerText ?? "").trim();
  return [markup.length > limit ? null : (document.doctype ? "<!DOCTYPE html>" : "") + markup, text.length];
}"""
_MIN_TEXT = 30


class Rendered(NamedTuple):
    """A rendered page, and the exchanges of what it loaded."""

    html: bytes
    loaded: list[Exchange]


class Tab:
    """Renders one page."""

    def __init__(self, context: BrowserContext, session: Session, request: HttpRequest, cache: AssetCache) -> None:
        self._context, self._call = context, request
        self._loader = Loader(session, request, cache, self._count_pacing)
        self._cookies = PageCookies(context, session.access, request.url, request.http)
        self._skipped = _NEVER if session.access.archives else _NEVER + _DECORATION
        self._markup: bytes | None = None
        self._navigations: dict[str, None] = {}
        self._requests: set[asyncio.Task[None]] = set()
        self._asked: set[str] = set()
        self._awaited = self._pacing = 0
        self._last_load = time.monotonic()
        self._missing: str | None = None
        self._failure: Exception | None = None

    async def render(self, document: Document) -> Rendered:
        """Raises `FetchError`, `TimeoutError` for a page that hangs, and Playwright's `Error`."""
        http = self._call.http
        self._markup = document.text.encode(errors="replace")
        try:
            async with asyncio.timeout(http.timeout + 30):
                await self._context.add_init_script(_WATCH)
                await self._context.route(lambda url: True, self._on_request)
                await self._cookies.show()
                page = await self._context.new_page()
                await page.goto(self._call.url, wait_until="commit", timeout=0)
            async with asyncio.timeout(http.max_time):
                await self._settle(page)
                markup, text_size = await asyncio.wait_for(page.evaluate(_READ, http.max_bytes), http.timeout)
                await self._cookies.collect()
        finally:
            for task in self._requests:
                task.cancel()
        if self._failure is not None:
            raise self._failure
        if markup is None:
            raise errors.too_large(http.max_bytes)
        if text_size < _MIN_TEXT and (self._missing or self._awaited):
            raise errors.incomplete(self._missing or "what it asked for did not arrive in time")
        links = "".join(f'<a href="{html.escape(url)}"></a>' for url in self._navigations)
        before, end, after = str(markup).rpartition("</body>")
        whole = before + links + end + after if end else after + links
        return Rendered(whole.encode(errors="replace"), self._loader.hand_over())

    async def _settle(self, page: Page) -> None:
        """Takes at most `timeout`, not counting the waits that politeness adds."""
        left = timeout = self._call.http.timeout
        self._last_load = time.monotonic()
        while left > 0 and self._failure is None:
            began = time.monotonic()
            await asyncio.sleep(_POLL)
            unchanged = await asyncio.wait_for(page.evaluate(_QUIET), timeout)
            idle = 0 if self._awaited else time.monotonic() - self._last_load
            is_quiet = isinstance(unchanged, int | float) and unchanged >= 1000 * QUIET_SECONDS
            if idle >= (QUIET_SECONDS if is_quiet else RESTLESS_SECONDS):
                return
            left -= 0 if self._pacing else time.monotonic() - began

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
            elif self._markup is not None:
                markup, self._markup = self._markup, None
                await route.fulfill(body=markup, content_type="text/html; charset=utf-8")
            else:
                if request.method == "GET" and url != self._call.url and len(self._navigations) < MAX_NAVIGATIONS:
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
        self._awaited += awaited
        problem = None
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
            await route.fulfill(status=status, headers=shown, body=response.body)
        except FetchError as failure:
            problem = None if failure.code == errors.BLOCKED else failure.detail
            await route.abort()
        finally:
            self._awaited -= awaited
            if awaited:
                self._last_load = time.monotonic()
            if problem and kind in _CONTENT and host_of(url) == host_of(self._call.url):
                self._missing = f"{url} did not load ({problem})"


def _is_top_navigation(request: Request) -> bool:
    if not request.is_navigation_request():
        return False
    with suppress(Error):  # A new window has no frame yet.
        return request.frame.parent_frame is None
    return True
