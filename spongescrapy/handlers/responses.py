"""Between our responses and Scrapy's."""

import time
from functools import lru_cache
from ipaddress import ip_address

from scrapy import Request
from scrapy.http import Headers, HtmlResponse, Response, TextResponse

from spongescrapy.job.schema import Http
from spongescrapy.net.client import stored_request_head
from spongescrapy.net.head import compose_head
from spongescrapy.net.messages import Fields, HttpRequest, HttpResponse
from spongescrapy.web.exchange import Exchange

# Scrapy's own table takes 8 ms to load, which a crawl of pages alone need not pay.
_COMMON_CLASSES = {b"text/html": HtmlResponse, b"text/plain": TextResponse}
_ip_address = lru_cache(maxsize=1024)(ip_address)


def response_for(request: Request, received: HttpResponse) -> Response:
    """Makes Scrapy's response, and sets `meta["exchange"]`."""
    exchange = request.meta["exchange"] = received.exchange
    response = response_class(request.url, received.headers, received.body)(
        request.url,
        exchange.status,
        body=received.body,
        request=request,
        ip_address=_ip_address(exchange.ip) if exchange.ip else None,
        protocol=exchange.protocol,
    )
    response.headers = headers_of(received.headers)
    return response


def response_class(url: str, headers: Fields, body: bytes) -> type[Response]:
    """The class that stock Scrapy gives a response, once its body is decoded."""
    types = headers.get(b"Content-Type")
    if types and (common := _COMMON_CLASSES.get(types[-1].partition(b";")[0])):
        return common
    from scrapy.responsetypes import responsetypes

    telling = {name: headers[name][-1] for name in (b"Content-Type", b"Content-Disposition") if headers.get(name)}
    return responsetypes.from_args(headers=telling, url=url, body=body)


def exchange_for(request: Request, response: Response) -> Exchange:
    """The exchange of a response that one of Scrapy's own handlers gave, before any middleware decoded it.

    The request's head holds no secret. The response's `Set-Cookie` headers are as they came.
    """
    latency = request.meta.get("download_latency", 0)
    outgoing = HttpRequest(request.url, Http(), fields_of(request.headers), request.method, request.body)
    return Exchange(
        response.url,
        time.time() - latency,
        latency,
        response.status,
        stored_request_head(outgoing) if request.url.startswith(("http:", "https:")) else b"",
        head_of(response, request.method),
        response.body,
        ip=str(response.ip_address) if response.ip_address else None,
        request_body=request.body,
        protocol=protocol_of(response),
    )


def head_of(response: Response, method: str) -> bytes:
    """A response's head in the form of HTTP/1.1. Its length is that of the body, which a handler may have changed."""
    fields = fields_of(response.headers)
    if method != "HEAD" and response.status not in (204, 304):
        fields[b"Content-Length"] = [b"%d" % len(response.body)]
    return compose_head(response.status, ((name, value) for name, values in fields.items() for value in values))


def protocol_of(response: Response) -> str:
    return "h2" if response.protocol in ("h2", "HTTP/2") else "HTTP/1.1"


def fields_of(headers: Headers) -> Fields:
    return dict(dict.items(headers))


def headers_of(fields: Fields) -> Headers:
    headers = Headers()
    dict.update(headers, fields)  # They are in Scrapy's form already, and its own update is slow.
    return headers
