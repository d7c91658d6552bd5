"""Dedup by digest, for servers that give no validators."""

from scrapy import Request
from scrapy.http import Response

from spongescrapy.crawl.fetch import Fetch
from spongescrapy.formats.warc import digest_of


class DigestMiddleware:
    """Marks a body that the history knows, which then is not parsed."""

    async def process_response(self, request: Request, response: Response) -> Response:
        fetch: Fetch | None = request.meta.get("fetch")
        skipped = (exchange := request.meta.get("exchange")) and exchange.body_skipped
        if fetch is not None and response.status != 304 and not skipped:
            fetch.digest = digest_of(response.body)
            fetch.same_bytes = fetch.previous is not None and fetch.previous.version.digest == fetch.digest
        return response
