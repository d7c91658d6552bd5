"""The body of an archived response, as a browser would get it."""

from io import BytesIO

from warcio.bufferedreaders import ChunkedDataReader

from spongescrapy.errors import PageError
from spongescrapy.formats.warc_reading import WarcRecord
from spongescrapy.net.decoding import compressions, decode

BODY_LIMIT = 16 << 20
"""The `opening` with which to read records for `decoded_body`."""


def is_chunked(record: WarcRecord) -> bool:
    """wget stores a body with its chunk framing."""
    return "chunked" in record.http_field("Transfer-Encoding").lower()


def decoded_body(record: WarcRecord) -> bytes | None:
    """None if it is past `BODY_LIMIT`, or cannot be decoded."""
    body = record.opening
    if len(body) >= BODY_LIMIT:
        return None
    if is_chunked(record):
        body = ChunkedDataReader(BytesIO(body)).read()
    names = [name.strip() for name in record.http_field("Content-Encoding").lower().split(",")]
    try:
        return decode(body, compressions(names), BODY_LIMIT, framed=True)
    except PageError:
        return None
