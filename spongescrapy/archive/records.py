"""The WARC records of one exchange."""

import re

from spongescrapy.archive.duplicates import ArchivedResponse, DedupDecision
from spongescrapy.formats.warc import (
    EMPTY_DIGEST,
    IMPORTED_HEADER,
    NOT_MODIFIED,
    POST_QUERY_HEADER,
    digest_of,
    new_record_id,
)
from spongescrapy.formats.warc_writing import GzipMember, RecordMaker

_BODY_HEADERS = re.compile(rb"\n(?=content-(?:length|encoding)[ \t]*:)", re.IGNORECASE)
_NO_BODY = re.compile(rb"\ncontent-length[ \t]*:[ \t]*0\s", re.IGNORECASE)


def request_record(maker: RecordMaker, response: ArchivedResponse) -> bytes:
    """Nothing if the response came from a handler that does not show its request."""
    if not response.exchange.request_head:
        return b""
    body = response.exchange.request_body if response.post_query else b""
    headers = [
        *_identity(response, new_record_id()),
        ("WARC-Concurrent-To", response.own.record_id or ""),
        ("WARC-Payload-Digest", digest_of(body) if body else EMPTY_DIGEST),
    ]
    return b"".join(maker.http("request", headers, response.exchange.request_head, body).pieces)


def response_record(
    maker: RecordMaker, response: ArchivedResponse, decision: DedupDecision, *, imported: bool
) -> GzipMember:
    """A response, or a revisit. `imported` says that the revisit's target lies in another archive."""
    exchange, original = response.exchange, decision.holder
    head = exchange.response_head
    headers = _identity(response, response.own.record_id or "")
    if exchange.ip:
        headers.append(("WARC-IP-Address", exchange.ip))
    if response.post_query:
        headers.append((POST_QUERY_HEADER, response.post_query))
    if decision.profile is None or original is None:
        headers.append(("WARC-Payload-Digest", response.own.digest))
        if exchange.body_skipped and not _NO_BODY.search(head):
            headers.append(("WARC-Truncated", "unspecified"))
            head = _BODY_HEADERS.sub(b"\nX-Archive-Orig-", head)  # Or a replay would wait for the missing body.
        return maker.http("response", headers, head, exchange.payload)
    headers += [
        ("WARC-Profile", decision.profile),
        ("WARC-Payload-Digest", original.digest),
        ("WARC-Refers-To-Target-URI", original.url),
        ("WARC-Refers-To-Date", original.date),
    ]
    if original.record_id:
        headers.append(("WARC-Refers-To", original.record_id))
    if imported:
        headers.append((IMPORTED_HEADER, "true"))
    if decision.profile == NOT_MODIFIED:
        return maker.http("revisit", headers, b"")  # pywb would replay a stored 304 as an empty page.
    return maker.http("revisit", [*headers, ("WARC-Truncated", "length")], head)


def _identity(response: ArchivedResponse, record_id: str) -> list[tuple[str, str]]:
    return [("WARC-Record-ID", record_id), ("WARC-Date", response.own.date), ("WARC-Target-URI", response.own.url)]
