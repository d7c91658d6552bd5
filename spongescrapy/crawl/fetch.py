"""One URL on its way through a worker, and what comes of it."""

import time
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from spongescrapy.errors import PageError
from spongescrapy.frontier.history import PageHistory, Record, Version
from spongescrapy.frontier.model import Flag, Kind, Outcome, Task, Verdict, Visit
from spongescrapy.web.exchange import Exchange
from spongescrapy.web.urls import normalize

if TYPE_CHECKING:
    from spongescrapy.web.document import Document

REDIRECTS = frozenset({301, 302, 303, 307, 308})
PERMANENT_REDIRECTS = frozenset({301, 308})
_KNOWN_STATUSES = frozenset(HTTPStatus)
BLOCKED = "blocked"
"""The kind of error of a response that matches `http.blocked`."""


def status_error(status: int) -> PageError:
    phrase = HTTPStatus(status).phrase if status in _KNOWN_STATUSES else "an unknown status"
    return PageError(f"HTTP {status}", f"the server answered {status} ({phrase})")


def is_sitemap(task: Task) -> bool:
    return task.kind == Kind.SITEMAP or bool(task.flags & Flag.PROBE)


def is_guess(task: Task) -> bool:
    """Only a string in a script led to it, so its failure is no error of the site's."""
    return task.kind == Kind.ASSET and task.hops.rstrip("R").endswith("X")


def is_prerequisite(task: Task) -> bool:
    """The crawl wants it for its own ends, so its failure is no error of the site's."""
    return task.kind == Kind.ROBOTS or is_sitemap(task)


def failure_of(visit: Visit) -> dict[str, Any]:
    """As the list of failed URLs has it."""
    status = visit.status if visit.status >= 100 else None
    return {"url": visit.task.url, "status": status, "detail": visit.detail, "via": visit.task.via}


@dataclass(slots=True, eq=False)
class Fetch:
    """A leased task, its history, and what the downloader middlewares find out."""

    task: Task
    previous: PageHistory | None = None
    reusable: bool = False
    """What the history holds was read as this job would read it, so an unchanged body needs no reading."""
    conditional: bool = False
    """It was asked for with validators."""
    started: float = 0
    """On the monotonic clock."""
    first_try: float | None = None
    """Seconds of silence after which it gives up its slot, in place of `http.timeout`."""
    is_control: bool = False
    """It asks again for a page that was fine, only to learn whether the host is up. It has no lease."""
    digest: str = ""
    same_bytes: bool = False
    """The body is the one that the history knows."""


@dataclass(slots=True)
class FetchedResponse:
    """A response, apart from Scrapy's classes."""

    exchange: Exchange
    headers: dict[str, str]
    """Names in lower case, and repeats joined by commas."""
    body: bytes
    rendered: bool = False
    loaded: list[Exchange] = field(default_factory=list)
    """What the browser fetched for a rendered page."""
    document: "Document | None" = None
    """Its body, if that was scanned ahead of the parser."""

    @property
    def status(self) -> int:
        return self.exchange.status

    @property
    def size(self) -> int:
        """The bytes of the bodies that came for it."""
        own = len(self.exchange.payload)
        return own + sum(len(each.payload) for each in self.loaded) if self.loaded else own

    @property
    def is_redirect(self) -> bool:
        return self.exchange.status in REDIRECTS

    def location(self, url: str) -> str | None:
        """Where it redirects to, as a response to `url`."""
        location = self.headers.get("location") if self.is_redirect else None
        return normalize(location, url) if location else None

    @property
    def sent_at(self) -> float:
        """On the monotonic clock."""
        exchange = self.exchange
        return time.monotonic() - max(time.time() - exchange.started, exchange.seconds) + exchange.connecting


@dataclass(slots=True)
class FetchResult:
    """All that is committed for one URL."""

    task: Task
    outcome: Outcome | None = None
    """None for a URL that is not on lease."""
    status: int = 0
    """For crawl.log. With 0 there is no line."""
    response: FetchedResponse | None = None
    fetch: Fetch | None = None
    media_type: str | None = None
    annotations: list[str] = field(default_factory=list)
    error: PageError | None = None
    page: PageHistory | None = None
    """The new history."""
    replaces: Version | None = None
    """The version whose records the writers have."""
    forget: bool = False
    change: str | None = None
    diff: str | None = None
    cause: dict[str, Any] | None = None
    """Why the page is gone or unknown."""
    finding: Record | None = None
    """Of a link audit, if the pipelines did not let it through as it is."""
    records: list[Record] | None = None
    """For the enhancers and writers. None if the job's `emit` leaves the page out."""
    withheld: set[str] = field(default_factory=set)
    """The ids of the page's records that `emit` leaves out, since the writers have them as they are."""
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, fetch: Fetch, response: FetchedResponse | None, verdict: Verdict, detail: str = "", status: int = 0
    ) -> "FetchResult":
        status = status or (response.status if response else 0)
        return cls(fetch.task, Outcome(Visit(fetch.task, verdict, detail, status)), status, response, fetch)

    @classmethod
    def requeue(cls, task: Task, retry_in: float = 0) -> "FetchResult":
        return cls(task, Outcome(Visit(task, Verdict.QUEUED), retry_in))
