"""What the service remembers of a job, and where."""

import json
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from spongescrapy.crawl.run.opening import FIXED_FOR_A_RUN, edited_keys, job_hashes
from spongescrapy.crawl.run.state import RunState
from spongescrapy.frontier.model import Run
from spongescrapy.job.schedule import Schedule
from spongescrapy.job.secrets import from_stored

State = Literal["queued", "running", "paused", "waiting", "stopped", "finished", "failed"]
ACTIVE = ("queued", "running")


@dataclass(frozen=True)
class RunRequest:
    """A request for one run. It is fulfilled once the crawl has ended anew, whoever saw that happen."""

    after_run: int = 0
    after_end: float | None = None
    """When that run had ended, if it had."""
    full: bool = False
    carry_on: bool = False
    abandons: bool = False
    """That run is not to go on, if it is open."""
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    at: float = field(default_factory=time.time)
    accepts_loss: bool = False
    """For this run, `recrawl.max_gone` is 1."""

    @classmethod
    def after(cls, run: Run | None, *, full: bool = False, carry_on: bool = False) -> "RunRequest":
        return cls(run.number if run else 0, _end_of(run), full, carry_on)

    def renewed(self) -> "RunRequest":
        """The same request under another key, so that every service ends its try at it and begins anew."""
        return replace(self, key=uuid.uuid4().hex)

    def is_fulfilled_by(self, run: Run | None) -> bool:
        return run is not None and run.ended and (run.number, _end_of(run)) != (self.after_run, self.after_end)

    def flags(self, run: Run | None) -> list[str]:
        """For the process that opens or resumes the run."""
        is_open = run is not None and not run.ended
        if (self.full or self.abandons) and (run.number if run else 0) == self.after_run:
            return ["--full"] * self.full + ["--new-run"] * (is_open or self.abandons)
        return ["--continue"] if self.carry_on and not is_open else []


def _end_of(run: Run | None) -> float | None:
    return RunState.of(run).ended_at if run is not None and run.ended else None


@dataclass(frozen=True)
class JobEntry:
    """What the service stores of one job."""

    id: str
    raw: dict[str, Any] = field(repr=False)
    """The job as it was written, secrets included."""
    stored: dict[str, Any]
    from_command_line: bool = False
    """Some service trusts it. This only ever narrows what the API may do, so it is safe in a shared store."""
    submitted_at: float = field(default_factory=time.time)
    state: State = "queued"
    message: str | None = None
    order: RunRequest = field(default_factory=RunRequest)
    due: float | None = None
    """When a continuous job's next run starts. None while its run request is open."""
    opener: str | None = None
    """The service that last set out to open or resume the run."""
    opener_since: float = 0
    revision: int = 0
    """How often it was edited."""
    first_name: str | None = None
    """The name that its crawl keeps, if an edit has renamed the job."""
    is_edit_pending: bool = False
    """No service has set out to run the latest edit, so any process at work has the job as it was before."""

    @property
    def name(self) -> str:
        return str(self.stored["name"])

    @property
    def crawl_name(self) -> str:
        return self.first_name or self.name

    @property
    def position(self) -> int:
        """Its place in a list of jobs, as a cursor gives it."""
        return round(self.submitted_at * 1e6)

    def due_after(self, ended_at: float, least_wait: float = 0) -> float | None:
        """When the run after one that ended then starts. None for a job that runs once."""
        if self.stored["mode"] != "continuous":
            return None
        if schedule := self.stored.get("schedule"):
            return Schedule(**schedule).next_after(ended_at)
        return ended_at + max(float(self.stored["interval"]), least_wait)

    def keys_at_odds_with(self, run: Run) -> list[str]:
        """Those of the job that keep it from carrying that run on."""
        recrawl = self.stored["recrawl"] | ({"max_gone": 1} if self.order.accepts_loss else {})
        fixed = {key: self.stored[key] for key in FIXED_FOR_A_RUN if key in self.stored} | {"recrawl": recrawl}
        return edited_keys(run, job_hashes(from_stored(fixed)))

    def next_order(self, run: Run | None, *, carry_on: bool = False) -> RunRequest:
        """A run that goes on still accepts a loss, if it began so."""
        order = RunRequest.after(run, carry_on=carry_on)
        if self.order.accepts_loss and run and (carry_on or not run.ended):
            return replace(order, accepts_loss=not self.keys_at_odds_with(run))
        return order

    def ordered(self, order: RunRequest) -> "JobEntry":
        return replace(self, state="queued", message=None, order=order, due=None, opener=None)

    def encode(self) -> bytes:
        return json.dumps(vars(self) | {"order": vars(self.order)}).encode()

    @classmethod
    def decode(cls, data: bytes) -> "JobEntry":
        fields = json.loads(data)
        return cls(**fields | {"order": RunRequest(**fields["order"])})


Change = Callable[[JobEntry], JobEntry]


class JobRegistry(ABC):
    """The store of the service's jobs. Any thread may call, and faults are `StoreError`s."""

    @abstractmethod
    def entries(self) -> dict[str, JobEntry]:
        """By id. The caller must not change it."""

    @abstractmethod
    def add(self, entry: JobEntry) -> None:
        """Does nothing if the id is taken."""

    @abstractmethod
    def update(self, job_id: str, change: Change) -> JobEntry | None:
        """Atomic, so `change` may be called more than once. None if there is no such job."""

    @abstractmethod
    def remove(self, job_id: str) -> None:
        """From now on `removed` names the job."""

    @abstractmethod
    def removed(self, job_ids: list[str]) -> list[str]:
        """Those that were deleted. A job that is merely unknown keeps its files."""
