"""The `script` extractor."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, ValidationInfo, field_validator

from spongescrapy.extractors.base import ItemExtractor, ItemOptions, Page
from spongescrapy.extractors.conversion.plain import plain_text_of
from spongescrapy.extractors.usercode import checked_script, script_function

if TYPE_CHECKING:
    from scrapy.http import Response


class ScriptExtractorOptions(ItemOptions):
    path: Path = Field(description="A Python file with `extract(response)`, which yields dicts.")

    @field_validator("path")
    @classmethod
    def _has_extract(cls, path: Path, info: ValidationInfo) -> Path:
        return checked_script(path, info, "extract")


class ScriptExtractor(ItemExtractor):
    """Makes records with a function in a Python file, which gets a Scrapy response."""

    Options = ScriptExtractorOptions

    def __init__(self, options: ScriptExtractorOptions) -> None:
        super().__init__(options)
        self.version = hashlib.sha256(options.path.read_bytes()).hexdigest()
        self._extract = script_function(options.path, "extract")

    def extract(self, page: Page) -> Any:
        return self._extract(_response_for(page))


def _response_for(page: Page) -> "Response":
    from scrapy.http import HtmlResponse, Request, Response, TextResponse, XmlResponse

    document = page.document
    request = Request(page.url, meta={"depth": page.depth, "via": page.via, "verbatim_url": True})
    headers = {name: value.encode(errors="replace") for name, value in document.headers.items()}
    common: dict[str, Any] = {"url": document.url, "status": document.status, "headers": headers, "request": request}
    if not document.is_html and plain_text_of(document, code=True) is None:
        return Response(body=document.body, **common)
    kind = HtmlResponse if document.is_html else XmlResponse if document.media_type.endswith("xml") else TextResponse
    response = kind(body=document.body, encoding=document.encoding, **common)
    if response.text == document.text:
        return response
    # Scrapy decodes a few encodings unlike browsers do, and a script must see the text that other extractors see.
    return kind(body=document.text.encode(errors="replace"), encoding="utf-8", **common)
