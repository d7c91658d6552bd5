"""The digest of all in a document, and in its records, that counts as a change."""

import hashlib
from typing import Any

import orjson

from spongescrapy.extractors.values import canonical
from spongescrapy.web.document import Document
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.signatures import data_signature, plain_lines
from spongescrapy.web.spacing import plain_spelling

_FORMAT = "2:"
"""Begins every digest but those of the first format."""


def content_digest(document: Document, fields: dict[str, Any], urls: UrlKeys) -> str:
    """`fields` has what each extractor found, under its label."""
    fields = {label: found if isinstance(found, dict) else canonical(found, _plain) for label, found in fields.items()}
    if not document.is_html:
        return _FORMAT + _digest([fields], data_signature(document))
    links = document.links
    joined = "".join(links)
    if "%" in joined or "?" in joined or ";" in joined:
        links = list(dict.fromkeys(urls.plain(link) for link in links))
    return _FORMAT + _digest([plain_spelling(document.title or ""), links, fields], document.text_signature)


def is_first_format(digest: str) -> bool:
    return bool(digest) and not digest.startswith(_FORMAT)


def first_format_digest(document: Document, fields: dict[str, Any]) -> str:
    """As older histories hold it: every spelling counted, and `rel=next` did not. Give it a `literal` document."""
    if document.is_html:
        return _digest([document.title, document.body_links, fields], document.text_signature)
    return _digest([fields], document.body)


def _plain(text: str) -> str:
    return plain_lines(plain_spelling(text))


def _digest(outline: list[Any], content: bytes) -> str:
    # Sorted, so that the order of the extractors in the job is no change.
    digest = hashlib.sha1(orjson.dumps(outline, option=orjson.OPT_SORT_KEYS), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()
