"""What all workers know of a run, as the frontier keeps it in `Run.details`."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from spongescrapy.frontier.contract import RunStore
from spongescrapy.frontier.model import Run


class RunState(BaseModel):
    """The state of a run. One that is built by hand is an update, and saves only the fields that it was given."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    job: str = ""
    """A hash of the job, which all workers must share."""
    fixed: dict[str, str] = {}
    """A hash for each job key that may not change under the run."""
    spider: str | None = None
    """The name of the user's own spider, if it is one's run."""
    full: bool = False
    emit_all: bool = False
    """Every record goes to the writers, whatever `recrawl.emit` says."""
    rotate: bool = False
    """The history is yet to be queued, and until then nobody leases."""
    relinked: list[int | str] = []
    """The scope's version and the job's hash, when refused links were last offered again."""
    allowance_from: int = 0
    """The milliseconds that were spent before the latest `--continue`."""
    counters_from: dict[str, int] = {}
    """The other counters that have a limit, as they stood then."""

    paused: bool = False
    lagging: bool = False
    """Leasing waits for a writer."""
    stop: float | None = None
    """When `sponge stop` was last asked for."""
    closed: str | None = None
    """The reason that a spider gave for closing with requests left."""
    abort: str | None = None
    """Why the run must fail."""
    abort_code: int | None = None

    guarded: dict[str, int] | None = None
    """The hosts that `recrawl.max_gone` protects, with their pages. None until that is decided."""
    summary: dict[str, Any] = {}
    ended_at: float | None = None

    @classmethod
    def of(cls, run: Run) -> "RunState":
        return cls.model_validate(run.details)

    @property
    def outcome(self) -> str | None:
        """Of a run that has ended."""
        return self.summary.get("outcome")

    def details(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)

    def save(
        self, store: RunStore, *, token: str | None = None, ended: bool | None = None, renew: bool = False
    ) -> None:
        """Takes the arguments of `RunStore.update_run`."""
        store.update_run(self.details(), ended=ended, renew=renew, token=token)
