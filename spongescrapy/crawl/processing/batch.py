"""The links, counts and notes of the next commit."""

from spongescrapy.errors import PageError
from spongescrapy.frontier.model import Batch, Notes, Task, Verdict, Visit
from spongescrapy.terminal import one_line

EXAMPLES = "run:examples"
"""Notes: for each kind of error, and for a failed seed, one URL and what happened to it."""


class BatchBuilder:
    """Fills a `Batch`, and needs no store to do so."""

    def __init__(self, *, replay: bool = False) -> None:
        self.batch = Batch(replay=replay)
        self._examples: set[str] = set()

    def count(self, counter: str, amount: int = 1) -> None:
        self.batch.counters[counter] = self.batch.counters.get(counter, 0) + amount

    def queue(self, task: Task, *, force: bool = False) -> None:
        (self.batch.forced if force else self.batch.found).append(task)

    def refuse(self, visit: Visit) -> None:
        self.batch.refused.append(visit)
        if visit.verdict == Verdict.TRAP:
            self.count("traps")

    def note(self, notes: Notes) -> None:
        for namespace, values in notes.items():
            self.batch.notes.setdefault(namespace, {}).update(values)

    def count_error(self, url: str, error: PageError) -> None:
        self.count(f"error:{error.kind}")
        self.keep_example(f"error:{error.kind}", url, error.detail)

    def keep_example(self, name: str, url: str, detail: str) -> None:
        if name not in self._examples:
            self._examples.add(name)
            self.note({EXAMPLES: {name: {"url": url, "detail": one_line(detail)[:500]}}})
