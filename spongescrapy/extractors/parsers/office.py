"""Word, Excel and PowerPoint files, as plain text and as Markdown."""

import zipfile
import zlib
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborHTMLParser

from spongescrapy.extractors.conversion.destinations import Destinations
from spongescrapy.extractors.conversion.html import convert_element
from spongescrapy.extractors.parsers import docx, pptx, xlsx
from spongescrapy.extractors.parsers.notation import with_scripts
from spongescrapy.extractors.parsers.package import Package
from spongescrapy.extractors.parsers.wire import COMPOUND_FILE, DocumentError, ParseRequest

_USUAL_PARTS = ("word/document.xml", "xl/workbook.xml", "ppt/presentation.xml")


def parse(body: bytes, order: ParseRequest) -> dict[str, Any] | None:
    if body.startswith(COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in body:
            raise DocumentError("the Office file is encrypted, and needs a password")
        raise DocumentError("the Office file is in the format of before 2007: only docx, xlsx and pptx are read")
    try:
        return _contents(Package(body, order.max_bytes), order)
    except etree.XMLSyntaxError as error:
        if error.code == etree.ErrorTypes.ERR_NO_MEMORY:
            raise MemoryError from None
        raise DocumentError(f"the Office file is damaged ({error.msg})") from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DocumentError(f"the Office file is damaged or cut short ({error})") from None


def _contents(package: Package, order: ParseRequest) -> dict[str, Any] | None:
    main = package.related("", "officeDocument") or next((name for name in _USUAL_PARTS if name in package), "")
    title = " ".join(package.root("docProps/core.xml").findtext("{*}title", "").split()) or None
    if main.startswith("xl/"):
        text, markdown = xlsx.read(package, main)
        return {"title": title, "text": text, "markdown": markdown}
    if not main.startswith(("word/", "ppt/")):
        if "officedocument" in order.content_type.lower():
            raise DocumentError("the Office file is damaged (it holds no document)")
        return None  # Some other zip.
    if main not in package:
        raise DocumentError(f"the Office file is damaged (its part {main} is missing)")
    html = (docx if main.startswith("word/") else pptx).html_of(package, main)
    root = LexborHTMLParser(with_scripts(html)).css("body")[0]
    markdown = convert_element(root, Destinations(order.url))
    return {"title": title, "text": convert_element(root), "markdown": markdown}
