"""What is remembered of a URL from run to run, and what a run's log holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NotRequired

import orjson
from isal import isal_zlib
from typing_extensions import TypedDict  # Before Python 3.12, pydantic checks an export with no other.

from spongescrapy.errors import StoreError
from spongescrapy.frontier.contract import RunLog
from spongescrapy.frontier.model import HistoryRow, Kind

Record = dict[str, Any]


@dataclass(slots=True)
class Capture:
    """The WARC record that holds a payload."""

    url: str
    date: str
    """Its `WARC-Date`, as written."""
    digest: str
    """Its `WARC-Payload-Digest`: `sha1:` and Base32."""
    record_id: str | None = None


class KeptLinks(TypedDict):
    """What a listing or sitemap led to when it was last read soundly, and no longer shows."""

    links: list[str]
    sitemaps: list[str]
    title: str | None
    """Of the sound version."""
    until: int
    """The last run that follows them."""


class Comparison(TypedDict):
    """The words of a quarantined version, beside a sample of the version before it."""

    lost: list[str]
    kept: list[str]
    loss: float
    """The share of the old version that is missing."""
    pairs: list[int]
    """Hashes of the new version's word pairs, to compare it with other pages."""


class Suspicion(TypedDict, total=False):
    """Why a changed version may be an outage."""

    blank: bool
    emptied: bool
    """It has lost its records."""
    words: Comparison


class AuditNotes(TypedDict):
    """What only a link audit keeps of a document."""

    base: str
    """What its links are relative to."""
    references: list[str]
    """Targets that are neither links nor assets, such as a canonical URL."""
    mentions: str
    """`web.mentions.Mention`s as JSON, which is read only for a page with a finding."""
    title: NotRequired[str]
    canonical: NotRequired[str]
    is_shell: NotRequired[bool]
    """A script may build its content, and so its ids."""


@dataclass(slots=True)
class Version:
    """One reading of a URL's body."""

    fetched_at: str = ""
    status: int = 200
    media_type: str = ""
    etag: str | None = None
    last_modified: str | None = None
    digest: str = ""
    """Of the decoded body: `sha1:` and Base32."""
    content_digest: str = ""
    """Of what a reader would notice. It decides `change`."""
    fingerprint: str = ""
    """Of all in the job that shaped this reading. Empty if the body was never read here."""
    text_size: int = 0
    is_listing: bool = False
    """A sitemap or a folder, which leads to pages and is none."""
    nofollow: bool = False
    links: list[str] = field(default_factory=list)
    assets: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    fragment_links: list[str] = field(default_factory=list)
    """For the link audit: the links that have a fragment and, as written, those that do not parse."""
    fragment_names: list[str] | None = None
    audit: AuditNotes | None = None
    records: list[Record] = field(default_factory=list)
    """As the extractors gave them: with `id`, `type` and `url`, and before any enhancer."""
    yields: dict[str, bool] = field(default_factory=dict)
    """For each extractor that is expected to give records, whether it did."""
    shared_ids: list[str] = field(default_factory=list)
    """The ids among `records` that are the same on any page."""
    title: str | None = None
    sample: str | None = None
    """A few stretches of its text, to tell later whether anything of the page is left. The first format has none."""
    kept: KeptLinks | None = None
    release: str = ""
    """The version of SpongeScrapy that read it."""
    noindex: bool = False
    """`skip_noindex` took its records."""
    canonical: str | None = None
    """With `identity.canonical`, the other page that it names."""
    replay: str | None = None
    """What a spider's own callback gave, for a 304."""
    guesses: list[str] = field(default_factory=list)
    """Assets that its scripts seem to name."""
    referrer_policy: str = ""

    @property
    def reading(self) -> str:
        """The part of `fingerprint` that the job and the release decide, and no header."""
        return self.fingerprint.partition("/")[0]


@dataclass(slots=True)
class Checks:
    """What the checks of a URL have shown, for `recrawl.revisit`."""

    at: float
    """When the last one that read it began, in seconds since the epoch."""
    counts: Sequence[float] = ()
    """The fields of `spongescrapy.crawl.revisit.rates.ChangeCounts`."""
    new_links: float = 0
    """Grows with each new page that it leads to, and fades with each check."""
    failures: int = 0
    """Runs in a row that could not read it."""


@dataclass(slots=True)
class PageHistory:
    """What is remembered of a URL from run to run."""

    key: str
    url: str
    run: int = 0
    """The last run that settled it. 0 for imported history."""
    live: bool = False
    """It is a page, and its consumers have not been told that it is gone."""
    kind: int = Kind.PAGE
    flags: int = 0
    depth: int = 0
    hops: str = ""
    via: str | None = None
    version: Version = field(default_factory=Version)
    ids: list[str] = field(default_factory=list)
    """Of the records that reached the writers."""
    capture: Capture | None = None
    """Holds the payload of `version`."""
    held: Version | None = None
    """A quarantined version, which looks like an outage. The end of the run decides whether it counts."""
    held_in: int = 0
    held_capture: Capture | None = None
    since: int = 0
    """The run in which it was new."""
    shared_ids: list[str] = field(default_factory=list)
    """Those of `ids` that other pages may have too."""
    doubted: int = 0
    """For how many runs in a row it was kept as `unknown`, though it seemed changed or gone."""
    suspicion: Suspicion | None = None
    """Of `held`. None if that is unchanged, and only waits for the page that it names as canonical."""
    is_duplicate: bool = False
    """Its canonical page stands for it, so the writers have none of its records."""
    parent: str | None = None
    """For a spider of the user's own, the key of the request that led here, or of the spider's start."""
    checks: Checks | None = None
    doubted_digest: str = ""
    """The `content_digest` of the wall or blank page that `doubted` counts."""

    @property
    def delivered(self) -> Version:
        """`version`, with the records that are meant for the writers."""
        return replace(self.version, records=[], shared_ids=[]) if self.is_duplicate else self.version

    def to_row(self) -> HistoryRow:
        return HistoryRow(self.key, self.run, self.live, _pack(self))

    @classmethod
    def from_row(cls, row: HistoryRow) -> "PageHistory":
        return cls.from_json(_unpack(row.data))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "PageHistory":
        parts = {"version": Version, "held": Version, "capture": Capture, "held_capture": Capture, "checks": Checks}
        return cls(**fields | {name: part(**fields[name]) for name, part in parts.items() if fields.get(name)})


@dataclass(slots=True)
class LogEntry:
    """All that one URL adds to a run's output."""

    line: str = ""
    """For crawl.log, with no line end."""
    records: list[Record] = field(default_factory=list)
    change: dict[str, Any] | None = None
    """For a new, changed or gone page: `url`, `change` and, for a changed one, `diff`."""
    details: list[dict[str, Any]] | None = None
    """See `spongescrapy.crawl.run.details`. Few entries have any, and the others are stored without the key."""

    def encode(self) -> bytes:
        return _pack(self if self.details else {"line": self.line, "records": self.records, "change": self.change})

    @classmethod
    def decode(cls, data: bytes) -> "LogEntry":
        return cls(**_unpack(data))


def decode_entry(number: int, data: bytes) -> tuple[LogEntry, int]:
    """Gives a stored entry of the log, and the size of its JSON."""
    try:
        text = _inflate(data)
        return LogEntry.decode(text), len(text)
    except (isal_zlib.error, ValueError, TypeError) as error:  # type: ignore[misc]
        raise StoreError(f"Entry {number} of the run's log is damaged: {error}") from error


def log_entries(frontier: RunLog) -> Iterator[LogEntry]:
    """Of the latest run."""
    last = 0
    while entries := frontier.read(last, 200):
        yield from (decode_entry(number, data)[0] for number, data in entries)
        last = entries[-1][0]


_PACK_FROM = 1024


def deflate(text: bytes) -> bytes:
    """The stored form of a row's or an entry's JSON."""
    return text if len(text) < _PACK_FROM else isal_zlib.compress(text, 1)


def inflate(data: bytes) -> bytes | None:
    """Undoes `deflate`. None for bytes that it did not make."""
    if len(data) < _PACK_FROM and data[:1] == b"{":
        return data
    try:
        text = isal_zlib.decompress(data)
    except isal_zlib.error:  # type: ignore[misc]
        return None
    return text if len(text) >= _PACK_FROM else None


def _pack(value: object) -> bytes:
    return deflate(orjson.dumps(value))


def _inflate(data: bytes) -> bytes:
    """Gives the JSON of a stored value, which may be compressed or plain."""
    return data if data[:1] == b"{" else isal_zlib.decompress(data)


def _unpack(data: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = orjson.loads(_inflate(data))
    return fields
