"""Conditional GET, from the history."""

from scrapy import Request

from spongescrapy.crawl.fetch import Fetch


class ConditionalGetMiddleware:
    """Sends a page's validators back as the server gave them, when a 304 could be made good from the history."""

    async def process_request(self, request: Request) -> None:
        fetch: Fetch | None = request.meta.get("fetch")
        if fetch is None or fetch.previous is None or not fetch.conditional:
            return
        version = fetch.previous.version
        fetch.conditional = bool(version.etag or version.last_modified)
        for name, value in ((b"If-None-Match", version.etag), (b"If-Modified-Since", version.last_modified)):
            if value:
                request.headers[name] = value.encode("latin-1", "replace")
