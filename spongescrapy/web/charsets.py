"""Character encodings, by their WHATWG names, chosen and decoded as browsers do."""

import re
from urllib.parse import quote_from_bytes

from frostwork import encoding as whatwg

from spongescrapy.web.media import CSS

UTF_8 = "UTF-8"
# Guessing costs far more than decoding, and this much text settles it.
GUESSED_BYTES = 65_536
DECLARED_WITHIN = 2**20

_CSS_CHARSET = re.compile(rb'@charset "([\w.:-]{1,40})";')
_NOT_ASCII_BYTE = re.compile(rb"[\x80-\xff]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def sniff_encoding(body: bytes, label: str | None, media_type: str, url: str | None) -> str:
    """A byte order mark wins, then the header's label, then the document's own declaration, then a guess."""
    if marked := whatwg.bom_encoding(body):
        return marked[0]
    if label and (named := whatwg.resolve_label(label)):
        return named
    return _declared(body, media_type) or _guess(body, url)


def decode(body: bytes, encoding: str) -> str:
    marked = whatwg.bom_encoding(body)
    return whatwg.decode(body[marked[1] :] if marked else body, encoding)


def encode_query(href: str, encoding: str) -> str:
    """Escapes a link's query in the page's encoding. Its path and fragment are always UTF-8."""
    if encoding.startswith(("UTF-", "replacement")):
        return href
    address, hash_mark, fragment = href.partition("#")
    path, question_mark, query = address.partition("?")
    codec = whatwg.codec_name(encoding) or "utf-8"
    query = _NOT_ASCII.sub(lambda run: _escape(run[0], codec), query)
    return f"{path}{question_mark}{query}{hash_mark}{fragment}"


def _escape(text: str, codec: str) -> str:
    try:
        return quote_from_bytes(text.encode(codec), safe="@[\\]^`{|}!$()*+,/:;=?%&")
    except UnicodeEncodeError:
        if len(text) == 1:
            return f"%26%23{ord(text)}%3B"
        return "".join(_escape(character, codec) for character in text)


def _declared(body: bytes, media_type: str) -> str | None:
    if media_type == CSS:
        rule = _CSS_CHARSET.match(body)
        named = whatwg.resolve_label(rule[1].decode()) if rule else None
        return UTF_8 if named and named.startswith("UTF-16") else named
    # frostwork 0.2 panics on a body that ends in "<meta", hence the space.
    return whatwg.declared_encoding(body[:DECLARED_WITHIN] + b" ") if media_type.endswith(("html", "xml")) else None


def _guess(body: bytes, url: str | None) -> str:
    if len(body) <= GUESSED_BYTES:
        return whatwg.autodetect_encoding(body, url=url)
    try:
        body.decode()
    except UnicodeDecodeError as error:
        first = _NOT_ASCII_BYTE.search(body, max(error.start - GUESSED_BYTES // 2, 0))
        start = body.rfind(b" ", 0, first.start() if first else 0) + 1
        sample = body[max(start, error.start - GUESSED_BYTES) : error.start + GUESSED_BYTES // 2]
        # Half a character at the end would rule out the right encoding.
        return whatwg.autodetect_encoding(sample[: max(sample.rfind(b" "), sample.rfind(b"<")) + 1] or sample, url=url)
    return UTF_8
