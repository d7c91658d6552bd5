"""The text of a large page, worked out beside the crawl and not in its way."""

import sys
from typing import Any

import orjson
from selectolax.lexbor import SelectolaxError

from spongescrapy.errors import PageError
from spongescrapy.extractors.conversion.html import conversion_of
from spongescrapy.extractors.parsers.wire import DocumentError, ParseRequest
from spongescrapy.web.document import Document


def parse(body: bytes, order: ParseRequest) -> dict[str, Any]:
    document = Document(order.url, body, {"content-type": order.content_type})
    document.base_url = order.base_url  # Known already, and it would cost a scan.
    # The pool limits time everywhere, but memory only on Linux.
    document.guards_tree = sys.platform != "linux"
    try:
        texts = {each: conversion_of(document, title=order.title, **orjson.loads(each)) for each in order.conversions}
    except PageError as error:
        raise DocumentError(error.detail) from None
    except SelectolaxError:  # No markup is too broken for an HTML parser: it fails only for want of memory.
        raise MemoryError from None
    return {"converted": texts}
