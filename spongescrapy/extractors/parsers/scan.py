"""What a crawl reads from a large page, worked out beside the crawl and not in its way."""

import orjson

from spongescrapy.extractors.parsers.wire import ParseRequest
from spongescrapy.web.document import Document


def parse(body: bytes, order: ParseRequest) -> bytes:
    return orjson.dumps({"contents": Document(order.url, body, order.headers or {}).export(order.properties)})
