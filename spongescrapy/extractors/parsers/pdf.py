"""The text of a PDF, by pdfminer."""

import io
from typing import Any

from pdfminer.converter import TextConverter
from pdfminer.layout import LAParams
from pdfminer.pdfdocument import PDFDocument, PDFEncryptionError
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.pdfparser import PDFParser
from pdfminer.pdftypes import resolve1
from pdfminer.psexceptions import PSException
from pdfminer.utils import decode_text

from spongescrapy.extractors.conversion.escaping import escape_lines, escape_text
from spongescrapy.extractors.parsers.wire import DocumentError, ParseRequest

# Nobody searches for a ligature.
_PLAIN = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\f": "\n\n", "\0": ""})


def parse(body: bytes, order: ParseRequest) -> dict[str, Any]:
    if (start := body.find(b"%PDF-", 0, 1024)) < 0:
        raise DocumentError("the document is not a PDF, though it is served as one")
    output, resources, pages = io.StringIO(), PDFResourceManager(), 0
    converter = TextConverter(resources, output, laparams=LAParams(all_texts=True))
    try:
        document = PDFDocument(PDFParser(io.BytesIO(body[start:])))
        for page in PDFPage.create_pages(document):
            PDFPageInterpreter(resources, converter).process_page(page)
            pages += 1
    except PDFEncryptionError:
        raise DocumentError("the PDF is encrypted, and needs a password") from None
    except PSException as error:
        raise DocumentError(f"the PDF is damaged or cut short ({str(error)[:200] or type(error).__name__})") from None
    if not pages:
        raise DocumentError("the PDF is damaged or cut short (it has no pages)")
    lines = "\n".join(" ".join(line.split()) for line in output.getvalue().translate(_PLAIN).split("\n"))
    text = "\n\n".join(filter(None, (paragraph.strip() for paragraph in lines.split("\n\n"))))
    return {"title": _title(document), "text": text, "markdown": escape_lines(escape_text(text)), "pages": pages}


def _title(document: PDFDocument) -> str | None:
    for info in document.info:
        if isinstance(title := resolve1(info.get("Title")), bytes):
            text = title[3:].decode(errors="replace") if title.startswith(b"\xef\xbb\xbf") else decode_text(title)
            return " ".join(text.replace("\0", "").split()) or None
    return None
