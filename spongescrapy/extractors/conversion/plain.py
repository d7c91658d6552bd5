"""Documents that are text already."""

from spongescrapy.web.document import Document
from spongescrapy.web.media import media_type_of

_CODE_ENDINGS = ("/json", "+json", "/xml", "+xml", "javascript", "/css", "yaml", "/toml", "/sql", "/x-sh", "ndjson")


def plain_text_of(document: Document, *, code: bool) -> str | None:
    """None for a binary document and, without `code`, for JSON, XML, scripts and styles."""
    media_type = document.media_type
    if media_type.endswith("/octet-stream"):
        media_type = media_type_of(None, document.body)
    is_wanted = code if media_type.endswith(_CODE_ENDINGS) else media_type.startswith("text/")
    return document.text if is_wanted else None
