"""What goes into a frontier and what comes out."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple


class Kind(IntEnum):
    """What a URL is wanted for. A higher kind does all the work of a lower one."""

    CHECK = 0
    ASSET = 1
    PAGE = 2
    SITEMAP = 3
    ROBOTS = 4
    """Never queued: the worker that holds a host fetches its robots.txt."""


class Flag:
    """The bits of `Task.flags`."""

    SEED = 1
    """A seed, or where a seed redirects to."""
    FED = 2
    """Handed in by the user, so fetched whatever the scope."""
    REPLAY = 4
    """Fetched already. A shorter path to it was found, so its stored links are offered again."""
    PROBE = 8
    """The guess at `/sitemap.xml`. It is queued as an asset, so that it never waits behind a long list of seeds."""
    DEFERRED = 16
    """Sent to the back of its host's queue once, because URLs near it were failing."""
    SLOW = 32
    """A short first try got no response, so it waits for the slow lane and the full time-out."""
    SAME_ORIGIN_REFERER = 64
    """A page that leads to it lets no other origin have a `Referer`."""
    ORIGIN_REFERER = 128
    """A page that leads to it gives only its origin as the `Referer`. With both flags, none is sent."""


class Verdict(StrEnum):
    """What became of a URL in a run."""

    QUEUED = "queued"
    FETCHED = "fetched"
    REDIRECTED = "redirected"
    FAILED = "failed"
    ROBOTS = "robots"
    NOT_ACCEPTED = "not_accepted"
    TOO_LARGE = "too_large"
    MARKED_DONE = "marked_done"
    DROPPED = "dropped"
    NOT_DUE = "not_due"
    NOFOLLOW = "nofollow"
    OUT_OF_SCOPE = "out_of_scope"
    EXCLUDED = "excluded"
    TOO_DEEP = "too_deep"
    TRAP = "trap"
    NEVER_SEEN = "never_seen"


REFUSALS = frozenset({Verdict.NOFOLLOW, Verdict.OUT_OF_SCOPE, Verdict.EXCLUDED, Verdict.TOO_DEEP, Verdict.TRAP})
"""Verdicts of the job's rules. They explain a URL, and do not keep it from being queued later."""

MAX_PRIORITY = 2**21 - 1
MAX_RANK = 1023
CROWD_RANK = 1000
"""Crowds rank from here on, behind the pages that wait for their turn in a limited recrawl."""
SITEMAP_KEY = "sitemap "
"""Stands before a sitemap's key, because a page may link to the same URL as to a document."""
SPELLING_KEY = "spelling "
"""Stands before the key of a link that an audit tests at its own origin, since its page was fetched at another."""
REQUEST_KEY = "request "
"""Stands before the fingerprint of a request that its URL alone cannot repeat, such as a POST."""


@dataclass(slots=True)
class Task:
    """A URL to fetch, and how it was found."""

    key: str
    """The same for every spelling of a page. See `spongescrapy.web.identity`."""
    url: str
    host: str
    kind: Kind = Kind.PAGE
    depth: int = 0
    hops: str = ""
    via: str | None = None
    flags: int = 0
    rank: int = 0
    """From 0 to `MAX_RANK`. A host's lower ranks go first."""
    tries: int = 0
    chain: tuple[str, ...] = ()
    """The keys of the redirects that led here."""
    spellings: tuple[str, ...] = ()
    """Its aliases: one URL for each origin and at most four, `url` included. Empty while there is only `url`."""


@dataclass(slots=True)
class RequestTask(Task):
    """A task whose request is more than a plain GET. Only a frontier that `keeps_payloads` is given one."""

    payload: str = ""
    """The rest of the request. The frontier does not look inside, and drops it when the task is done."""
    priority: int | None = None
    """Orders the host's queue in place of rank and depth, the highest first. It counts up to `MAX_PRIORITY`."""

    @property
    def order(self) -> int | None:
        """The priority as 22 bits, the lowest first."""
        return None if self.priority is None else MAX_PRIORITY - max(-MAX_PRIORITY, min(self.priority, MAX_PRIORITY))


def with_payload(task: Task, payload: str, priority: int | None = None) -> RequestTask:
    path = (task.depth, task.hops, task.via, task.flags, task.rank, task.tries, task.chain, task.spellings)
    return RequestTask(task.key, task.url, task.host, task.kind, *path, payload, priority)


@dataclass(slots=True)
class Visit:
    """What the run knows of one URL."""

    task: Task
    verdict: Verdict
    detail: str = ""
    status: int = 0
    """The HTTP status, a negative Heritrix code, or 0 if nothing was asked."""
    target: str | None = None
    """Where it redirects to."""
    unreachable: bool = False


class HistoryRow(NamedTuple):
    """A URL's history. The frontier does not look inside `data`: see `spongescrapy.frontier.history`."""

    key: str
    run: int
    live: bool
    data: bytes


class DueEntry(NamedTuple):
    """A URL's place in the index of due times."""

    group: "DueGroup"
    at: float
    """In seconds since the epoch."""


class DueGroup(IntEnum):
    """The parts of that index, each ordered and counted by itself. A URL is in one at most."""

    PAGES = 0
    SPARED = 1
    """Live pages too, for which a sitemap's date vouches."""
    LEADS = 2
    """What gives no records and leads to pages: a redirect, or HTML outside `accept`."""
    SITEMAPS = 3


@dataclass(slots=True)
class Outcome:
    """The end of one lease."""

    visit: Visit
    """With the verdict `QUEUED`, `visit.task` goes back into the queue as given, even under another host."""
    retry_in: float = 0
    """Seconds for which a URL that goes back is not leased."""
    is_page: bool = False
    """Counts against `Limits`."""


class Release(NamedTuple):
    """Gives up a host on which the worker has no lease left."""

    host: str
    due_in: float
    memo: dict[str, Any]
    """The host's state, which the next holder gets as `HostLease.memo`."""


Notes = dict[str, dict[str, Any]]
"""Writes to the key-value store: namespace, then key, then a JSON value. `None` deletes the key."""


@dataclass(slots=True)
class Batch:
    """One transaction. Its parts take effect in the order in which they stand here."""

    outcomes: list[Outcome] = field(default_factory=list)
    found: list[Task] = field(default_factory=list)
    forced: list[Task] = field(default_factory=list)
    """As `found`, but queued again even if the run is done with them."""
    marked: list[Task] = field(default_factory=list)
    """Get the verdict `MARKED_DONE`, unless they are queued, leased or done."""
    refused: list[Visit] = field(default_factory=list)
    """Kept if the URL is unknown to the run, or was only refused before, at a greater depth."""
    history: list[HistoryRow] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    """Keys whose history is deleted."""
    log: list[bytes] = field(default_factory=list)
    counters: dict[str, int] = field(default_factory=dict)
    """Added to the run's counters."""
    notes: Notes = field(default_factory=dict)
    holds: dict[str, float] = field(default_factory=dict)
    """Back-offs: host to the seconds for which no worker may ask it anything. Never shortens a wait."""
    releases: list[Release] = field(default_factory=list)
    replay: bool = False
    """Whether a shorter path to a URL that is done queues it again, with `Flag.REPLAY`."""
    due: dict[str, DueEntry | None] = field(default_factory=dict)
    """Writes to the index of due times, for a frontier that `keeps_due_times`. `None` takes a key out."""


class Added(NamedTuple):
    """What became of a batch's `found`, `forced` and `marked` together."""

    new: int
    seen: int


@dataclass(slots=True)
class Limits:
    """How many pages the allowance has, in all and for each host. `None` is no limit."""

    pages: int | None = None
    per_host: int | None = None
    hosts: dict[str, int] = field(default_factory=dict)


class HostRequest(NamedTuple):
    """What a worker wants of a host that it holds."""

    host: str
    urls: int
    slots: int
    """Granted as far as `capacity` has room, and always if it is no more than the worker has."""
    capacity: int
    """How many slots the host has for all workers. 1 keeps other workers off it."""
    delay: float
    """For how long the host rests if this worker is evicted or leaves."""


@dataclass(slots=True)
class LeaseRequest:
    """What a worker asks of the frontier in one sync."""

    asks: list[HostRequest] = field(default_factory=list)
    new_hosts: int = 0
    """How many more hosts the worker takes, the longest due first. Each comes with one slot."""
    urls_each: int = 1
    overdue: float = 0
    """Takes only new hosts that have been due for this many seconds, which leaves others the first pick."""
    limits: Limits = field(default_factory=Limits)


class Lease(NamedTuple):
    """A task that a worker holds, with its history."""

    task: Task
    history: HistoryRow | None


class HostLease(NamedTuple):
    """A worker's slots on one host, and the tasks that come with them."""

    host: str
    slots: int
    wait: float
    """Seconds that are left of a back-off from the host."""
    memo: dict[str, Any]
    leases: list[Lease]


@dataclass(slots=True)
class Run:
    """One pass over a job."""

    number: int
    ended: bool
    details: dict[str, Any]
    """A few small JSON values that the frontier only keeps."""


@dataclass(slots=True)
class LeaseResponse:
    """The leases that a worker gets, and the state of the run."""

    grants: list[HostLease]
    """One for each `HostRequest`, then one for each new host. A new host always comes with a lease."""
    next_due: float | None
    """Seconds until a host or a retry that is not due yet will be."""
    hosts_waiting: bool
    """A host that is due and has URLs to lease is left with no holder."""
    hosts: int
    """Hosts with queued or leased URLs."""
    workers: int
    """Workers that crawl, this one included."""
    drained: bool
    """Nothing is leased, no worker is feeding, and `Limits` allow no queued URL, now or when it is due."""
    coordinator: bool
    """This worker is the coordinator."""
    written: int
    """The number of the log's last entry."""
    run: Run
    counters: dict[str, int]


@dataclass(slots=True)
class WorkerStatus:
    """One worker of the run."""

    token: str
    name: str
    feeding: bool
    coordinator: bool
    pages: int
    leased: int
    silent_for: float


@dataclass(slots=True)
class Status:
    """The counts and the workers of the latest run."""

    run: Run | None
    """The latest run."""
    counters: dict[str, int]
    pages: int
    """Outcomes with `is_page`, over all the run's allowances."""
    queued: int
    """Leased URLs and waiting retries included."""
    leased: int
    written: int
    workers: list[WorkerStatus]
    shares: dict[str, int]
    """Worker name to its pages in this run, for those that have left too."""
    hosts: list[tuple[str, int]]
    """The hosts with the longest queues, with their lengths, if asked for."""


# The first names of these types, which stay public.
Ask, Demand, Grant, Offer, Worker = HostRequest, LeaseRequest, HostLease, LeaseResponse, WorkerStatus
