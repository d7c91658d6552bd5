"""What a document says, apart from how it was written down: equal signatures mean no change."""

import contextlib
import csv
import decimal
import io
import json
import re
import unicodedata
import zlib
from typing import Any

from spongescrapy.web.document import Document
from spongescrapy.web.json_documents import json_values

MAX_PARSED = 2**23
"""Bytes. A larger document is compared as it is, since parsing it would hold up the crawl."""

_TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "/toml", "/sql", "/x-sh")
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_PDF_STAMPS = re.compile(rb"/(?:(?:Creation|Mod)Date\s*+\([^()]{0,40}+\)|ID\s*+\[[\s<>0-9A-Fa-f]{0,200}+\])")
_XMP_STAMPS = re.compile(
    rb"xmp(?:MM)?:(?:(?:Create|Modify|Metadata)Date|(?:Document|Instance)ID)(?:>|=.)[\w:.+-]{0,80}+"
)
_OFFICE_STAMPS = re.compile(rb"<(?:dcterms:(?:created|modified)|cp:revision)[^<]*+")


def plain_lines(text: str) -> str:
    """With one kind of line ending, and none at the end."""
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")


def data_signature(document: Document) -> bytes:
    """For a document that is not HTML. What does not parse is compared as text, or else as bytes."""
    body, media_type = document.body, document.media_type
    if len(body) > MAX_PARSED:
        return body
    if body.startswith(b"%PDF-"):
        return _XMP_STAMPS.sub(b"", _PDF_STAMPS.sub(b"", body))
    if body.startswith(b"PK\x03\x04"):
        return _zip_signature(body)
    if body.startswith(b"\x1f\x8b"):  # Its header holds the time of packing.
        return body[:4] + body[8:]
    if (text := _json_text(document)) is None:
        if not (media_type.startswith("text/") or media_type.endswith(_TEXT_ENDINGS)) or "\ufffd" in document.text:
            return body
        text = plain_lines(document.text)
        if media_type.endswith(("/xml", "+xml")):
            text = _xml_text(text)
        elif media_type == "text/csv":
            with contextlib.suppress(csv.Error):
                text = json.dumps(list(csv.reader(io.StringIO(text), strict=True)), ensure_ascii=False)
    return unicodedata.normalize("NFC", text).encode(errors="surrogatepass")


def _json_text(document: Document) -> str | None:
    try:
        values = json_values(document, parse_float=_exact_number)
        if values is None or "\ufffd" in document.text:
            return None
        return json.dumps(
            values, sort_keys=True, ensure_ascii=False, default=lambda number: [float("nan"), str(number)]
        )
    except (ValueError, ArithmeticError, RecursionError):
        return None


def _exact_number(spelled: str) -> int | decimal.Decimal:
    """1.0 is 1 and 1.50 is 15e-1, while numbers that round to one float stay apart."""
    number = decimal.Decimal(spelled).normalize(_EXACT)
    return int(number) if number.adjusted() < 100 and number == number.to_integral_value() else number


def _xml_text(text: str) -> str:
    """With no regard to prefixes, the order of attributes, quotes, escapes, comments or indentation."""
    from lxml import etree

    if "<!ENTITY" in text:
        return text
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(text.lstrip().encode(), parser)
    except etree.XMLSyntaxError:
        return text
    nodes: list[Any] = []
    for node in root.iter():
        if not isinstance(node.tag, str):  # An entity of a DTD that is not read.
            return text
        own, tail = node.text or "", node.tail or ""
        own = own if len(node) and not own.isspace() else own.strip()
        nodes += (node.tag, sorted(node.items()), len(node), own, "" if tail.isspace() else tail)
    return json.dumps(nodes, ensure_ascii=False)


def _zip_signature(body: bytes) -> bytes:
    """The members' checksums, whenever and however they were packed. An Office file is such a zip."""
    import zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            members = [(each.filename, each.file_size, each.CRC) for each in archive.infolist()]
            if "docProps/core.xml" in archive.namelist() and archive.getinfo("docProps/core.xml").file_size < 2**16:
                with archive.open("docProps/core.xml") as part:
                    properties = _OFFICE_STAMPS.sub(b"", part.read(2**16))
                members = [each for each in members if each[0] != "docProps/core.xml"]
                members.append(("", len(properties), zlib.crc32(properties)))
    except Exception:  # zipfile has no one error for a damaged archive.
        return body
    # Strong encryption leaves the checksums at zero.
    return body if any(size and not checksum for _, size, checksum in members) else ascii(sorted(members)).encode()
