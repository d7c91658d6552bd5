"""What the service remembers of a job, and where."""

import json
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from spongescrapy.crawl.run.state import RunState
from spongescrapy.frontier.model import Run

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
    """That run is open, and cannot go on."""
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    at: float = field(default_factory=time.time)

    @classmethod
    def after(cls, run: Run | None, *, full: bool = False, carry_on: bool = False) -> "RunRequest":
        return cls(run.number if run else 0, _end_of(run), full, carry_on)

    def is_fulfilled_by(self, run: Run | None) -> bool:
        return run is not None and run.ended and (run.number, _end_of(run)) != (self.after_run, self.after_end)

    def flags(self, run: Run | None) -> list[str]:
        """For the process that opens or resumes the run."""
        is_open = run is not None and not run.ended
        if (self.full or self.abandons) and (run.number if run else 0) == self.after_run:
            return ["--full"] * self.full + ["--new-run"] * is_open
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

    @property
    def name(self) -> str:
        return str(self.stored["name"])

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
