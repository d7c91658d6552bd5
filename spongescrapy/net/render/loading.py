"""Fetches what a page in the browser asks for, under the same rules as the crawl's own requests."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from spongescrapy.net import errors
from spongescrapy.net.messages import Fields, HttpRequest, HttpResponse, split_url
from spongescrapy.net.session import Session
from spongescrapy.web.exchange import Exchange
from spongescrapy.web.referrers import referer
from spongescrapy.web.urls import host_of, normalize

MAX_REQUESTS = 1000
MAX_REDIRECTS = 10
CACHE_BYTES = 32 << 20
CACHE_SECONDS = 300


@dataclass(slots=True)
class Loaded:
    response: HttpResponse
    exchanges: list[Exchange]
    """With its redirects. Emptied once a rendered page has handed them on."""
    expires: float = 0


def cache_key(url: str, trusted: bool) -> str:
    """What was fetched with the job's secrets is kept from pages that have none."""
    return f"{trusted} {url}"


class AssetCache:
    """A site's scripts and styles, so that each page does not ask for them again."""

    def __init__(self) -> None:
        self._entries: dict[str, Loaded] = {}
        self._size = 0
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def lock(self, url: str) -> asyncio.Lock:
        """Whoever fetches the URL holds it, so that pages that are rendered at once wait for one request."""
        return self._locks.setdefault(url, asyncio.Lock())

    def get(self, url: str) -> Loaded | None:
        entry = self._entries.get(url)
        return entry if entry is not None and entry.expires > time.monotonic() else None

    def put(self, url: str, loaded: Loaded) -> None:
        control = b",".join(loaded.response.headers.get(b"Cache-Control", ())).lower()
        if loaded.response.exchange.status != 200 or b"no-store" in control:
            return
        self._drop(url)
        loaded.expires = time.monotonic() + CACHE_SECONDS
        self._entries[url] = loaded
        self._size += self._weight(loaded)
        while self._size > CACHE_BYTES:
            self._drop(next(iter(self._entries)))

    def _drop(self, url: str) -> None:
        if (loaded := self._entries.pop(url, None)) is not None:
            self._size -= self._weight(loaded)

    @staticmethod
    def _weight(loaded: Loaded) -> int:
        return len(loaded.response.body) + 4096


class Loader:
    """The requests of one page. Together they may bring no more than the page's `max_bytes`."""

    def __init__(
        self, session: Session, page: HttpRequest, cache: AssetCache, on_pacing: Callable[[int], None]
    ) -> None:
        self._session, self._page, self._cache, self._on_pacing = session, page, cache, on_pacing
        self._used: list[Loaded] = []
        self._requests = 0
        self._bytes_left = page.http.max_bytes

    async def load(
        self, url: str, method: str, headers: Fields, body: bytes, *, asker: str, static: bool
    ) -> HttpResponse:
        """`asker` is the URL of the frame that asks. Raises `FetchError`."""
        trusted = self._has_secrets(self._page.url) and (not asker.startswith("http") or self._has_secrets(asker))
        request = HttpRequest(url, self._page.http, headers, method, body, None, self._page.proxy)
        if static and method == "GET":
            async with self._cache.lock(key := cache_key(url, trusted)):
                if (loaded := self._cache.get(key)) is None:
                    self._cache.put(key, loaded := await self._follow(request, trusted))
        else:
            loaded = await self._follow(request, trusted)
        self._used.append(loaded)
        return loaded.response

    def hand_over(self) -> list[Exchange]:
        exchanges = []
        for loaded in self._used:
            exchanges += loaded.exchanges
            loaded.exchanges = []
        return exchanges

    async def _follow(self, request: HttpRequest, trusted: bool) -> Loaded:
        """Redirects are followed here, under the job's rules."""
        exchanges = []
        for _ in range(MAX_REDIRECTS):
            request = _with_safe_referer(request)
            response = await self._fetch(request, trusted)
            response.exchange.from_page = True
            exchanges.append(response.exchange)
            target = response.location and normalize(response.location, request.url)
            if not target:
                return Loaded(response, exchanges)
            headers = request.headers
            if split_url(target)[0] != split_url(request.url)[0]:
                headers = {name: values for name, values in headers.items() if name != b"Authorization"}
            request = replace(request, url=target, headers=headers)
            if _turns_into_get(request.method, response.exchange.status):
                headers = {name: values for name, values in headers.items() if not name.startswith(b"Content-")}
                request = replace(request, method="GET", headers=headers, body=b"")
        raise errors.not_loaded("it redirects in a loop")

    async def _fetch(self, request: HttpRequest, trusted: bool) -> HttpResponse:
        crawl = self._session.crawl
        self._requests += 1
        if self._requests > MAX_REQUESTS or self._bytes_left <= 0:
            raise errors.not_loaded("the page has loaded too much")
        if not crawl.allows(request.url):
            raise errors.not_loaded("robots.txt or exclude forbids it", code=errors.BLOCKED)
        self._on_pacing(+1)
        try:
            await crawl.pace(request.url)
        finally:
            self._on_pacing(-1)
        http = crawl.job.http_for(host_of(request.url))
        request = replace(request, http=http.model_copy(update={"max_bytes": min(http.max_bytes, self._bytes_left)}))
        # A stranger's page must not act on a private site in the user's name.
        response = await self._session.fetch(request, anonymous=not trusted and self._has_secrets(request.url))
        self._bytes_left -= len(response.body)
        return response

    def _has_secrets(self, url: str) -> bool:
        return self._session.access.credentials.for_origin(split_url(url)[0]) is not None


def _with_safe_referer(request: HttpRequest) -> HttpRequest:
    """The browser chose it for the first URL, and by the page's policy, which may tell other origins too much."""
    headers = dict(request.headers)
    if not (given := headers.pop(b"Referer", None)):
        return request
    if safe := referer(normalize(given[0].decode(errors="replace")) or "", request.url):
        headers[b"Referer"] = [safe.encode()]
    return replace(request, headers=headers)


def _turns_into_get(method: str, status: int) -> bool:
    """RFC 9110, section 15.4."""
    return method != "HEAD" if status == 303 else method == "POST" and status in (301, 302)
