"""Decides whether a response is stored whole, as a revisit, or not at all."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from spongescrapy.formats.post_keys import post_query
from spongescrapy.formats.warc import EMPTY_DIGEST, IDENTICAL_PAYLOAD, NOT_MODIFIED, digest_of, new_record_id, warc_date
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import Capture
from spongescrapy.frontier.model import Notes
from spongescrapy.web.exchange import Exchange

PAYLOADS = "warc:payloads"
"""The space of notes from `ArchivedResponse.payload_key` to the record that holds the payload."""
LAST_ANSWERS = "warc:answers"
"""The space of notes from a URL's hash to what it last answered. Only `duplicates: skip` keeps them."""
IMPORTED = "warc:imported"
"""The space of notes that name, by `import_key`, the captures that lie in another archive."""

_HEADER = re.compile(rb"\n(content-type|content-encoding|location)[ \t]*:[ \t]*([^\r\n]*)", re.IGNORECASE)


def import_key(capture: Capture) -> str:
    return f"{capture.digest} {capture.date}"


def _short_hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _post_query(exchange: Exchange) -> str:
    """Only a rendered page's POST has one. The body of any other may be a password."""
    if not (exchange.from_page and exchange.request_head.startswith(b"POST ")):
        return ""
    headers = {name.lower(): value for name, value in _HEADER.findall(exchange.request_head)}
    return post_query(headers.get(b"content-type", b"").decode("latin-1"), exchange.request_body)


class ArchivedResponse:
    """An exchange, with what is needed to compare it with others."""

    def __init__(self, exchange: Exchange, previous: Capture | None, digest: str | None) -> None:
        self.exchange = exchange
        self.previous = previous
        digest = EMPTY_DIGEST if not exchange.payload else digest or digest_of(exchange.payload)
        self.own = Capture(exchange.url, warc_date(exchange.started), digest, new_record_id())
        headers = {name.lower(): value for name, value in reversed(_HEADER.findall(exchange.response_head))}
        self.content_type: str = headers.get(b"content-type", b"").decode("latin-1")
        self._location = headers.get(b"location", b"")
        self.post_query = _post_query(exchange)
        # A 304 is replayed with its original's status and headers, so those must fit whatever shares the payload.
        reading = f"{exchange.status} {self.content_type.replace(' ', '')} {headers.get(b'content-encoding', b'')!r}"
        self.payload_key = _short_hash(f"{digest} {reading.lower()}")

    @property
    def is_shareable(self) -> bool:
        """Replay tools look up no empty payload, and serve no redirect's. A revisit would save nothing there."""
        return bool(self.exchange.payload) and not 300 <= self.exchange.status < 400

    @property
    def repeats_earlier(self) -> bool:
        return self.exchange.status == 200 and self.previous is not None and self.previous.digest == self.own.digest

    def url_key(self) -> str:
        return _short_hash(self.exchange.url)

    def signature(self) -> str:
        return _short_hash(f"{self.payload_key} {self._location!r}")


class DedupDecision(NamedTuple):
    """Whether a response is written, and which earlier record holds its payload."""

    write: bool
    holder: Capture | None
    """The record that holds the payload, and that a later 304 may refer to."""
    annotation: str | None = None
    profile: str | None = None
    """Set for a revisit."""


class Deduplicator:
    """Decides which responses of one commit are duplicates, by the stored digests and by each other."""

    def __init__(self, policy: str, answers: Sequence[ArchivedResponse], frontier: Frontier) -> None:
        self._policy = policy
        self.notes: Notes = {}

        def recall(space: str, keys: list[str]) -> dict[str, list[str]]:
            return frontier.notes(space, keys) if keys else {}

        self._payloads = recall(PAYLOADS, [response.payload_key for response in answers if response.is_shareable])
        self._imported = recall(IMPORTED, [import_key(response.previous) for response in answers if response.previous])
        self._last = (
            frontier.notes(LAST_ANSWERS, [response.url_key() for response in answers]) if policy == "skip" else {}
        )

    def is_imported(self, capture: Capture) -> bool:
        return import_key(capture) in self._imported

    def decide(self, response: ArchivedResponse) -> DedupDecision:
        exchange = response.exchange
        if not exchange.url.startswith(("http:", "https:")):
            return DedupDecision(False, None, "unwritten:scheme")
        if response.post_query:
            return DedupDecision(True, None)  # A revisit finds its target by URL alone, so none is made or led here.
        if exchange.request_head and not exchange.request_head.startswith(b"GET "):
            # The index goes by URL alone, so replay could serve this response in place of the page.
            return DedupDecision(False, None, "unwritten:method")
        if exchange.status == 304 and response.previous is not None:
            if self._policy == "skip":
                return DedupDecision(False, response.previous, "unwritten:identicalDigest")
            return DedupDecision(True, response.previous, "duplicate:server-not-modified", NOT_MODIFIED)
        if exchange.body_skipped and exchange.status < 300:
            # Headers alone would replay as an empty page, in front of any whole capture of the URL.
            return DedupDecision(False, None, "unwritten:bodySkipped")
        original = self._original(response) if response.is_shareable else None
        if self._policy == "skip" and self._is_repeat(response):
            return DedupDecision(False, original, "unwritten:identicalDigest")
        if original is not None and self._policy != "write":
            return DedupDecision(True, original, "duplicate:digest", IDENTICAL_PAYLOAD)
        if not response.is_shareable:
            return DedupDecision(True, None)
        # The newest copy is the one to refer to, so that one run with `write` replaces files that were lost.
        note = self._payloads[response.payload_key] = [
            response.own.url,
            response.own.date,
            response.own.record_id or "",
        ]
        self.notes.setdefault(PAYLOADS, {})[response.payload_key] = note
        return DedupDecision(True, response.own)

    def _original(self, response: ArchivedResponse) -> Capture | None:
        if note := self._payloads.get(response.payload_key):
            url, date, record_id = note
            return Capture(url, date, response.own.digest, record_id)
        return response.previous if response.repeats_earlier else None

    def _is_repeat(self, response: ArchivedResponse) -> bool:
        """Whether the URL's last response in the archive is this one. Notes this one as the last."""
        key, signature = response.url_key(), response.signature()
        last = self._last.get(key)
        if last != signature:
            self._last[key] = self.notes.setdefault(LAST_ANSWERS, {})[key] = signature
        return response.repeats_earlier if last is None else last == signature
