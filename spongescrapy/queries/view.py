"""A crawl directory, opened for questions."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import StoreError, UsageError
from spongescrapy.frontier import contract
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Run, Status

if TYPE_CHECKING:
    from spongescrapy.job.schema import Job

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class CrawlView:
    """A crawl directory and its frontier, opened for queries."""

    directory: CrawlDirectory
    frontier: Frontier

    def latest_run(self) -> Run:
        run = self.frontier.status().run
        if run is None:
            raise UsageError(f"Nothing has been crawled in {self.directory.path} yet.")
        return run

    def job(self) -> "Job":
        """As the latest run stored it, with its secrets masked."""
        from spongescrapy.job.secrets import from_stored

        self.latest_run()
        return from_stored(self.frontier.notes("job").get("job", {}))

    def is_running(self, status: Status) -> bool:
        if self.directory.is_held():
            return True
        alive = (not worker.feeding and worker.silent_for < contract.WORKER_TIMEOUT for worker in status.workers)
        elsewhere = (not worker.name.startswith(f"{self.directory.id}-") for worker in status.workers)
        return self.directory.backend is not None and any(map(all, zip(alive, elsewhere, strict=True)))


@contextmanager
def open_crawl(path: Path | str) -> Iterator[CrawlView]:
    directory = CrawlDirectory(path)
    with closing(directory.open_frontier()) as frontier:
        if (ended := directory.last_ended_run()) and ended.is_lost_in(status := frontier.status()):
            loss = f"The frontier has lost run {ended.number}, whose output is still in {directory.runs}."
            if status.run is None:
                raise StoreError(f"{loss} Restore it, or crawl with --new-run.")
            logger.warning("%s This is an older state.", loss)
        yield CrawlView(directory, frontier)
