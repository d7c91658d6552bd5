"""The digests, dates and names in WARC headers. Every crawl needs the digests, so warcio is not imported here."""

import hashlib
import string
import uuid
from datetime import UTC, datetime

EMPTY_DIGEST = "sha1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ"
IDENTICAL_PAYLOAD = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
IMPORTED_HEADER = "Sponge-Refers-To-Import"
"""On a revisit whose target came with imported history, and so lies in another archive."""
POST_QUERY_HEADER = "Sponge-Post-Query"
"""On the answer to a POST: what its index key adds to its URL, so that an index can be made from responses alone."""

GZIP_WINDOW = 31
_BASE32 = string.ascii_uppercase + "234567"
_BASE32_PAIRS = [first + second for first in _BASE32 for second in _BASE32]


def digest_of(payload: bytes) -> str:
    return sha1_label(hashlib.sha1(payload).digest())


def sha1_label(sha1: bytes) -> str:
    bits = int.from_bytes(sha1)  # Three times as quick as `base64.b32encode`.
    return "sha1:" + "".join([_BASE32_PAIRS[bits >> shift & 1023] for shift in range(150, -1, -10)])


def warc_date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def new_record_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"
