"""Dedup by digest, for servers that give no validators."""

from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from spongescrapy.engine.extension import RunExtension
from spongescrapy.formats.warc import digest_of


class DigestMiddleware:
    """Digests each body, and marks one that the history knows. Such a body is not parsed again."""

    def __init__(self, crawler: Crawler) -> None:
        self._extension: RunExtension[Any, Any] = RunExtension.of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_response(self, request: Request, response: Response) -> Response:
        fetch = self._extension.fetch_for(request)
        skipped = (exchange := request.meta.get("exchange")) and getattr(exchange, "body_skipped", False)
        if fetch is not None and response.status != 304 and not skipped:
            fetch.digest = digest_of(response.body)
            fetch.same_bytes = fetch.previous is not None and fetch.previous.version.digest == fetch.digest
        return response
