"""What one `crawl` command was asked to do."""

from dataclasses import dataclass, field
from typing import Any

from spongescrapy.crawl.warnings import WarningCollector
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import UsageError
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.contract import Frontier
from spongescrapy.job.schema import Job

MAX_WORKERS = 256


@dataclass(frozen=True, slots=True)
class Invocation:
    job: Job
    directory: CrawlDirectory
    backend: dict[str, Any] | None = None
    """As `open_backend` takes it, secrets included."""
    carry_on: bool = False
    """`--continue`."""
    new_run: bool = False
    full: bool = False
    workers: int = 1
    join: bool = False
    run_key: str | None = None
    worker_number: int = 0
    """0 holds the directory. The others are its children."""
    spider: str | None = None
    """The name of the user's own spider, under the add-on."""
    warnings: WarningCollector = field(default_factory=WarningCollector, compare=False)

    def __post_init__(self) -> None:
        if not 1 <= self.workers <= MAX_WORKERS:
            raise UsageError(f"--workers must be from 1 to {MAX_WORKERS}, not {self.workers}.")
        if self.carry_on and self.new_run:
            raise UsageError("--continue carries a run on and --new-run drops it. Give one of them.")
        if self.join and self.backend is None:
            raise UsageError("--join waits for a run that another host opens, so it needs --redis.")
        if self.join and (self.carry_on or self.new_run or self.full):
            raise UsageError("--join takes a run as it is. Give --continue, --new-run or --full to the first host.")
        if self.run_key is not None and self.job.mode == "continuous":
            raise UsageError("--run-key names one run, and this job's mode is continuous.")

    @property
    def worker_name(self) -> str:
        return f"{self.directory.id}-{self.worker_number}"

    def open_frontier(self) -> Frontier:
        return open_backend(self.backend, self.directory.state)
