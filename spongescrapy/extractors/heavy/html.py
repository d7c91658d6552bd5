"""The text of a large page, worked out beside the crawl and not in its way."""

from typing import Any

from spongescrapy.errors import PageError
from spongescrapy.extractors.conversion.html import convert_page
from spongescrapy.extractors.heavy.wire import DocumentError, Order
from spongescrapy.web.document import Document


def parse(body: bytes, order: Order) -> dict[str, Any]:
    document = Document(order.url, body, {"content-type": order.content_type})
    document.base_url = order.base_url  # Known already, and it would cost a scan.
    try:
        texts = [
            convert_page(document, markdown=markdown, main=main, title=order.title) for markdown, main in order.forms
        ]
    except PageError as error:
        raise DocumentError(error.detail) from None
    return {"forms": [[*form, text] for form, text in zip(order.forms, texts, strict=True)]}
