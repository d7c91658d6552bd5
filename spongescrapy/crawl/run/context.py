"""What the parts of one worker share."""

from dataclasses import dataclass

from spongescrapy.crawl.commit_buffer import CommitBuffer
from spongescrapy.crawl.emitter import Emitter
from spongescrapy.crawl.run.state import RunState
from spongescrapy.frontier.contract import Frontier
from spongescrapy.job.schema import Job
from spongescrapy.writers.base import WriterContext


@dataclass(frozen=True, slots=True)
class RunContext:
    """One worker's view of a run: where it reads, and where its results go."""

    job: Job
    number: int
    state: RunState
    """As it was when the worker joined."""
    frontier: Frontier
    token: str
    buffer: CommitBuffer
    emitter: Emitter
    output: WriterContext

    @property
    def is_selective(self) -> bool:
        """It asks only for the known pages that are due, so a page that it did not reach may well be linked."""
        return self.job.recrawl.revisit != "always" and not self.state.full
