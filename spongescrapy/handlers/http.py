"""Scrapy's download handler for http and https, on our own client."""

from typing import cast

from scrapy import Request, signals
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from spongescrapy.net.messages import Fields, HttpRequest, HttpResponse, split_url
from spongescrapy.net.session import CrawlContext, Session, overlay

ACCESS_HEADERS = "access_headers"
"""The meta key of what `AccessMiddleware` adds. In the request's own headers, a copy could carry secrets elsewhere."""

_SESSION = "sponge_session"


class HttpDownloadHandler(BaseDownloadHandler):
    """Gives the decoded body and sets `meta["exchange"]`. Follows no redirect, and raises `FetchError`."""

    lazy = True

    async def download_request(self, request: Request) -> Response:
        session = session_of(self.crawler)
        outgoing = http_request_for(request, session)
        outgoing.headers = overlay(request.meta.get(ACCESS_HEADERS, {}), outgoing.headers)
        return response_for(request, await session.client.fetch(outgoing))


def session_of(crawler: Crawler) -> Session:
    """The one session that a crawler's handlers and middlewares share. It is made once the spider has its job."""
    session: Session | None = getattr(crawler, _SESSION, None)
    if session is None:
        session = Session(cast(CrawlContext, crawler.spider))
        setattr(crawler, _SESSION, session)
        crawler.signals.connect(session.close, signals.spider_closed)
    return session


def http_request_for(request: Request, session: Session) -> HttpRequest:
    meta = request.meta
    http = meta.get("http") or session.crawl.job.http_for(split_url(request.url)[0].name)
    proxy = (meta["proxy"] or "") if "proxy" in meta else None
    return HttpRequest(
        request.url, http, fields_of(request.headers), request.method, request.body, meta.get("wants_body"), proxy
    )


def response_for(request: Request, received: HttpResponse) -> Response:
    request.meta["exchange"] = received.exchange
    headers = Headers()
    dict.update(headers, received.headers)  # They are in Scrapy's form already, and its own update is slow.
    response = Response(request.url, received.exchange.status, body=received.body, request=request, protocol="HTTP/1.1")
    response.headers = headers
    return response


def fields_of(headers: Headers) -> Fields:
    return dict(dict.items(headers))
