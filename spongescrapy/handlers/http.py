"""Scrapy's download handler for http and https, on our own client."""

import logging
from typing import cast

from scrapy import Request, signals
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response

from spongescrapy.handlers.listeners import SignalListener
from spongescrapy.handlers.responses import fields_of, response_for
from spongescrapy.net.dialer import local_address
from spongescrapy.net.messages import HttpRequest, split_url
from spongescrapy.net.session import CrawlContext, Session, overlay
from spongescrapy.net.transport import Transport
from spongescrapy.terminal import one_line

logger = logging.getLogger(__name__)

ACCESS_HEADERS = "access_headers"
"""The meta key of what `AccessMiddleware` adds. In the request's own headers, a copy could carry secrets elsewhere."""

_SESSION = "sponge_session"


class HttpDownloadHandler(BaseDownloadHandler):
    """Gives the decoded body and sets `meta["exchange"]`. Follows no redirect, and raises `FetchError`."""

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        # Scrapy's default would warn of each large file that http.max_bytes allows.
        is_set = crawler.settings.getpriority("DOWNLOAD_WARNSIZE")
        self._warn_size = crawler.settings.getint("DOWNLOAD_WARNSIZE") if is_set else 0

    async def download_request(self, request: Request) -> Response:
        return await self.download_over(None, request)

    async def download_over(self, transport: Transport | None, request: Request) -> Response:
        """With no `transport`, the request goes over a connection of our own."""
        session, meta = session_of(self.crawler), request.meta
        outgoing = http_request_for(request, session)
        outgoing.headers = overlay(meta.get(ACCESS_HEADERS, {}), outgoing.headers)
        outgoing.first_try_timeout = meta.get("first_try_timeout")
        outgoing.claim_turn = meta.get("claim_turn")
        if transport is None:  # Another handler sends these signals itself, and has the body in memory already.
            outgoing.budget = session.budget
            outgoing.listener = SignalListener.if_needed(self.crawler, request)
        received = await session.client.fetch(outgoing, transport)
        meta["download_latency"] = received.exchange.seconds
        if 0 < (limit := meta.get("download_warnsize", self._warn_size)) < len(received.body):
            size = len(received.body)
            logger.warning("%s has %d bytes, more than DOWNLOAD_WARNSIZE (%d).", one_line(request.url), size, limit)
        return response_for(request, received)


def session_of(crawler: Crawler) -> Session:
    """The one session that a crawler's handlers and middlewares share. It is made once the spider has its job."""
    session: Session | None = getattr(crawler, _SESSION, None)
    if session is None:
        address = local_address(crawler.settings.get("DOWNLOAD_BIND_ADDRESS"))
        session = Session(cast(CrawlContext, crawler.spider), local_address=address)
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
