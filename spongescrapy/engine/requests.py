"""A Scrapy request as the payload of a task, and back."""

import logging
from typing import Any

import orjson
from scrapy import Request, Spider
from scrapy.crawler import Crawler

from spongescrapy.crawl.run.context import RunContext
from spongescrapy.engine.values import UnstorableError, ValueCodec, class_name, loaded_class
from spongescrapy.errors import PageError
from spongescrapy.frontier.model import REQUEST_KEY, Task, with_payload

logger = logging.getLogger(__name__)

UNSTORABLE = "request cannot be stored"
_DEFAULTS = {"method": "GET", "encoding": "utf-8"}


class RequestCodec:
    """Writes all of a request but its URL as JSON. A callback is written as the name of the spider's method."""

    def __init__(self, spider: Spider) -> None:
        self.values = ValueCodec(spider)

    def fields(self, request: Request) -> dict[str, Any]:
        """Raises `PageError`, which names the callback and the value."""
        fields: dict[str, Any] = {}
        name = "class"
        try:
            if type(request) is not Request:
                fields["class"] = class_name(type(request))
            for name in request.attributes:
                value = getattr(request, name)
                if name == "url" or _DEFAULTS.get(name, self) == value or (not value and name in Request.attributes):
                    continue
                if name in ("callback", "errback"):
                    fields[name] = self.values.method_name(value)
                elif name == "headers":
                    fields[name] = {_text(key): list(map(_text, each)) for key, each in dict.items(value)}
                else:
                    fields[name] = self.values.encode(value)
            name = "attributes"
            if extras := {
                key: each for key, each in getattr(request, "__dict__", {}).items() if key not in request.attributes
            }:
                fields[name] = self.values.encode(extras)  # A subclass may have more than it lists.
        except (UnstorableError, RecursionError) as error:
            callback = getattr(request.callback, "__qualname__", None) or repr(request.callback or "parse")
            cause = f"{name}{error.path}: {error}" if isinstance(error, UnstorableError) else f"{name} contains itself"
            raise PageError(
                UNSTORABLE, f"the request for {request.url}, with the callback {callback}, cannot be stored: {cause}"
            ) from None
        return fields

    def encode(self, request: Request) -> str:
        return orjson.dumps(self.fields(request)).decode()

    def decode(self, url: str, payload: str) -> Request:
        return self.request(url, orjson.loads(payload or "{}"))

    def request(self, url: str, fields: dict[str, Any]) -> Request:
        """Raises `PageError` if the spider no longer has what the request names."""
        try:
            kind = loaded_class(fields["class"]) if "class" in fields else Request
            if not issubclass(kind, Request):
                raise UnstorableError(f"{fields['class']} is no Request")
            arguments = {
                name: self._argument(name, value)
                for name, value in fields.items()
                if name not in ("class", "attributes")
            }
            request: Request = kind(url=url, **arguments)
            if "attributes" in fields:
                vars(request).update(self.values.decode(fields["attributes"]))
        except (ValueError, TypeError, LookupError) as error:
            raise PageError("request cannot be read", f"its stored request cannot be read: {error}") from error
        return request

    def _argument(self, name: str, value: Any) -> Any:
        if name in ("callback", "errback"):
            return self.values.method(value)
        if name == "headers":
            return {
                key.encode("latin-1"): [text.encode("latin-1") for text in each] or None for key, each in value.items()
            }
        return self.values.decode(value)


def _text(data: bytes) -> str:
    return data.decode("latin-1")


def fed_task(crawler: Crawler, run: RunContext, request: Request, task: Task) -> Task | None:
    """For the generic spider: `task` with the rest of its request. None if that cannot be stored, and is no GET."""
    assert crawler.spider is not None
    try:
        if not run.frontier.keeps_payloads:
            raise PageError(
                UNSTORABLE, f"the request for {request.url} is more than a URL, which is all that this frontier keeps"
            )
        payload = RequestCodec(crawler.spider).encode(request)
    except PageError as error:
        if request.method == "GET" and not request.body:
            logger.warning("Only its URL is queued, since %s.", error.detail)
            return task
        logger.error("It is not sent, since %s.", error.detail)
        run.buffer.add_error(request.url, error)
        return None
    if request.method != "GET" or request.body:
        task.key = f"{REQUEST_KEY}{crawler.request_fingerprinter.fingerprint(request).hex()}"
    return with_payload(task, payload, request.priority or None)
