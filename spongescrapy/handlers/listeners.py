"""Scrapy's signals about a download, at no cost while nobody listens."""

from typing import Any

from pydispatch import dispatcher
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from twisted.python.failure import Failure

from spongescrapy.handlers.responses import headers_of
from spongescrapy.net import errors
from spongescrapy.net.messages import Fields

_ANY_SENDER = id(dispatcher.Any)


def has_receivers(crawler: Crawler, signal: object) -> bool:
    """Whether sending the signal would reach anyone. Sending it to nobody takes fifty times as long as asking."""
    connections = dispatcher.connections
    return signal in connections.get(id(crawler), ()) or signal in connections.get(_ANY_SENDER, ())


class SignalListener:
    """Sends `headers_received` and `bytes_received`. A `StopDownload` fails the URL, since a part is no page."""

    def __init__(self, crawler: Crawler, request: Request) -> None:
        self._crawler, self._request = crawler, request

    @classmethod
    def if_needed(cls, crawler: Crawler, request: Request) -> "SignalListener | None":
        is_needed = has_receivers(crawler, signals.headers_received) or has_receivers(crawler, signals.bytes_received)
        return cls(crawler, request) if is_needed else None

    def headers_received(self, headers: Fields, length: int | None) -> None:
        self._send(signals.headers_received, headers=headers_of(headers), body_length=length)

    def bytes_received(self, data: bytes) -> None:
        self._send(signals.bytes_received, data=data)

    def _send(self, signal: object, **details: Any) -> None:
        crawler = self._crawler
        results = crawler.signals.send_catch_log(signal, request=self._request, spider=crawler.spider, **details)
        if any(isinstance(result, Failure) and isinstance(result.value, StopDownload) for _, result in results):
            raise errors.stopped()
