"""Replaces a page's body by what a browser makes of it."""

from typing import TYPE_CHECKING, Self, cast

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import HtmlResponse, Response

from spongescrapy.handlers.http import http_request_for, session_of
from spongescrapy.handlers.responses import fields_of, response_for
from spongescrapy.net.messages import HttpResponse
from spongescrapy.net.session import CrawlContext
from spongescrapy.web.document import RENDERED_HEADER

if TYPE_CHECKING:
    from spongescrapy.net.render.renderer import Renderer


class RenderMiddleware:
    """Sets `meta["rendered"]`, and `meta["loaded"]` to the exchanges of what the page loaded."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._renderer: Renderer | None = None
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        job = cast(CrawlContext, crawler.spider).job
        if not job.http.render and not any(own.http.render for own in job.hosts.values()):
            raise NotConfigured
        return cls(crawler)

    async def process_request(self, request: Request) -> Response | None:
        """Answers for an asset that the browser has fetched already."""
        is_asset = request.meta.get("is_page") is False and request.url.startswith(("http:", "https:"))
        if self._renderer is None or not is_asset or request.method != "GET":
            return None
        cached = self._renderer.cached(request.url)
        return None if cached is None else response_for(request, cached)

    async def process_response(self, request: Request, response: Response) -> Response:
        meta = request.meta
        if not (meta.get("is_page") and "exchange" in meta and request.url.startswith(("http:", "https:"))):
            return response
        session = session_of(self._crawler)
        if self._renderer is None:
            from spongescrapy.net.render.renderer import Renderer

            self._renderer = Renderer(session)
        received = HttpResponse(meta["exchange"], fields_of(response.headers), response.body)
        rendered = await self._renderer.render(http_request_for(request, session), received)
        if rendered is None:
            return response
        meta["rendered"], meta["loaded"] = True, rendered.loaded
        headers = response.headers.copy()
        headers[b"Content-Type"] = b"text/html; charset=utf-8"
        headers[RENDERED_HEADER] = b"true"
        return response.replace(cls=HtmlResponse, body=rendered.html, headers=headers, encoding="utf-8")

    async def _close(self) -> None:
        if self._renderer is not None:
            await self._renderer.close()
