"""What a writer is. Users' own writers subclass `Writer`."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from spongescrapy.errors import WriterError
from spongescrapy.job.schema import Options

__all__ = ["Place", "ServerOptions", "Writer", "WriterContext", "WriterOptions", "WriterUnavailableError"]


class WriterContext(NamedTuple):
    """Which run a writer serves, and the folders that its paths may be relative to."""

    run: int
    run_folder: Path
    crawl_folder: Path
    job_folder: Path
    job_name: str


Place = WriterContext
"""Its first name, which stays public."""


class WriterUnavailableError(WriterError):
    """The writer's server may come back. The writer is closed, opened, and given the same records again."""

    def __init__(self, *args: object, wait: float = 0) -> None:
        super().__init__(*args)
        self.wait = wait
        """Seconds for which the server has asked to be left alone."""


class WriterOptions(Options):
    types: list[str] | None = Field(default=None, description="The types of record to write. By default, all.")


class ServerOptions(WriterOptions):
    retry_for: float = Field(default=60, ge=0, description="Seconds for which a server that is down is tried again.")
    timeout: float = Field(default=30, gt=0, le=86_400, description="Seconds to wait for the server's answer.")
    batch_size: int = Field(default=500, ge=1, description="The most records that are sent at once.")


class Writer(ABC):
    """Takes each of a run's records at least once, in order. It is built and called on one thread of its own."""

    Options: ClassVar[type[WriterOptions]] = WriterOptions
    mirror: ClassVar[bool] = False
    """Whether it gets `gone` and `removed` records whatever its `types`."""

    def __init__(self, options: Any, place: WriterContext) -> None:
        self.options = options
        self.context = self.place = place

    def open(self) -> None:  # noqa: B027
        """Called before the first `write`, also in a run with no records."""

    @abstractmethod
    def write(self, records: list[dict[str, Any]]) -> None:
        """Returns once the records are safe. Any error but `WriterUnavailableError` stops the run."""

    def close(self) -> None:  # noqa: B027
        """Called after each `open`, even one that failed."""
