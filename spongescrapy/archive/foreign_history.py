"""Turns what other crawlers' files say of a URL into history: a digest, validators, and a capture to refer to.

Each function gives None for what is no whole, successful answer, and raises `ValueError` for a malformed time.
The pages have no key yet.
"""

import re
from datetime import UTC, datetime

from spongescrapy.archive.bodies import decoded_body, is_chunked
from spongescrapy.formats.cdxj import REVISIT, IndexEntry, bare_media_type
from spongescrapy.formats.crawllog import LogLine
from spongescrapy.formats.warc import EMPTY_DIGEST, POST_QUERY_HEADER, digest_of
from spongescrapy.formats.warc_reading import WarcRecord
from spongescrapy.frontier.history import Capture, PageHistory, Version
from spongescrapy.web.urls import WEB_SCHEMES, normalize

_SHA1 = re.compile("(?:sha-?1:)?([A-Z2-7]{32})", re.IGNORECASE)
_RECORD_ID = re.compile("<[!-~]+>")
_WHOLE = (200, 203)


def from_warc(record: WarcRecord) -> PageHistory | None:
    digest = _sha1(record.digest)
    if record.field(POST_QUERY_HEADER):
        return None
    if record.kind == "response" and record.status in _WHOLE and not _is_partial(record):
        body = decoded_body(record)
        page = _history_entry(record.url, record.date, digest if body is None else digest_of(body))
        # A revisit's headers have no Transfer-Encoding, so a replay would show the chunk framing as text.
        capture = (
            None if is_chunked(record) else _capture(record.url, record.date, digest, record.field("WARC-Record-ID"))
        )
    elif record.kind == "revisit" and record.status in (0, 304, *_WHOLE) and digest not in ("", EMPTY_DIGEST):
        page = _history_entry(record.url, record.date, digest)
        url = record.field("WARC-Refers-To-Target-URI").strip("<>") or record.url
        date = record.field("WARC-Refers-To-Date")
        capture = _capture(url, date, digest, record.field("WARC-Refers-To")) if date else None
    else:
        return None
    if page is not None:
        page.capture = capture
        page.version.media_type = bare_media_type(record.http_field("Content-Type"))
        page.version.etag = record.http_field("ETag") or None
        page.version.last_modified = record.http_field("Last-Modified") or None
    return page


def from_index(entry: IndexEntry) -> PageHistory | None:
    if entry.post_query:
        return None
    digest, is_revisit = _sha1(entry.digest), entry.media_type == REVISIT
    if entry.status not in ((0, 304, *_WHOLE) if is_revisit else _WHOLE) or (is_revisit and digest == EMPTY_DIGEST):
        return None
    date = _spell(datetime.fromisoformat(f"{entry.time[:8]}T{entry.time[8:14]}"))
    page = _history_entry(entry.url, date, digest) if digest else None
    if page is not None and not is_revisit:
        page.version.media_type = bare_media_type(entry.media_type)
        page.capture = _capture(entry.url, date, digest, entry.record_id)
    return page


def from_log(line: LogLine) -> PageHistory | None:
    digest = _sha1(line.digest or "")
    if line.status not in _WHOLE or not digest or any(note.endswith("Trunc") for note in line.annotations):
        return None
    date = _spell(datetime.fromtimestamp(line.started or line.at, UTC))
    page = _history_entry(line.url, date, digest)
    if page is not None:
        page.version.media_type = line.media_type or ""
        # The line of a duplicate does not say which record holds the body.
        if not any(note.startswith(("duplicate:", "unwritten", "warcRevisit")) for note in line.annotations):
            page.capture = _capture(line.url, date, digest, "")
    return page


def moment(date: str) -> datetime:
    try:
        parsed = datetime.fromisoformat(date)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{date[:40]!r} is no date") from None


def _spell(when: datetime) -> str:
    return f"{when.isoformat()[:19]}Z"


def _sha1(digest: str) -> str:
    """Empty for any other algorithm or spelling, which a replay tool could not match with ours."""
    match = _SHA1.fullmatch(digest)
    return f"sha1:{match[1].upper()}" if match else ""


def _is_partial(record: WarcRecord) -> bool:
    return bool(record.field("WARC-Truncated") or record.field("WARC-Segment-Number"))


def _history_entry(url: str, date: str, digest: str) -> PageHistory | None:
    normal = normalize(url.strip("<>"))
    if normal is None or not normal.startswith(WEB_SCHEMES):
        return None
    fetched_at = moment(date).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return PageHistory("", normal, version=Version(fetched_at, digest=digest))


def _capture(url: str, date: str, digest: str, record_id: str) -> Capture | None:
    """Its fields go into the headers of revisits, so none may hold a line break."""
    moment(date)
    if digest in ("", EMPTY_DIGEST) or not (url + date).isprintable():
        return None
    return Capture(url.strip("<>"), date, digest, record_id if _RECORD_ID.fullmatch(record_id) else None)
