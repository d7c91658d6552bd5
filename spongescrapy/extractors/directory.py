"""The `directory` extractor."""

from collections.abc import Iterator
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import unquote, urlsplit

from spongescrapy.extractors.base import Extractor, Page


class DirectoryExtractor(Extractor):
    """One record for each file below a `file:` seed: its path, size and time of last change."""

    record_type = "file"

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        if not page.url.startswith("file:"):
            return
        headers = page.document.headers
        modified = headers.get("last-modified")
        yield {
            "path": unquote(urlsplit(page.url).path, errors="backslashreplace"),
            "size": int(headers.get("content-length", len(page.document.body))),
            "modified": modified and parsedate_to_datetime(modified).astimezone(UTC).isoformat().replace("+00:00", "Z"),
        }
