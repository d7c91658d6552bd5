"""Runs the imports of a crawl: short ones on the calling thread, and long ones in a child process."""

import logging
import threading
from contextlib import closing

from spongescrapy.directory import CrawlDirectory
from spongescrapy.feeding.child import ChildImport
from spongescrapy.feeding.importing import Import
from spongescrapy.feeding.intake import Intake
from spongescrapy.feeding.orders import Order, Report, Tally, stamp_of, unreadable
from spongescrapy.formats.lines import Lines
from spongescrapy.formats.seeds import prefixes_in
from spongescrapy.frontier.backends import opener_of
from spongescrapy.frontier.contract import Frontier
from spongescrapy.job.schema import Job

logger = logging.getLogger(__name__)

_SMALL = 256 << 10
_WORTH_A_LOOK_AHEAD = 32 << 20
_GZIP_RATIO = 8


class StoppedError(Exception):
    pass


class Runner:
    """Several threads may share it."""

    def __init__(self, job: Job, directory: CrawlDirectory, frontier: Frontier, stop: threading.Event) -> None:
        self._job, self._directory, self._frontier, self._stop = job, directory, frontier, stop
        self._marked: dict[Order, Report] = {}
        self._children: set[ChildImport] = set()
        self.progress: dict[Order, str] = {}

    def mark(self, order: Order) -> None:
        """The first pass, if it is still to do."""
        if order not in self._marked:
            self._marked[order] = self._run(order, marks=True)

    def complete(self, order: Order) -> None:
        self.mark(order)
        first, second = self._marked.pop(order), self._run(order, marks=False)
        if not (first.was_done and second.was_done):
            logger.info("%s: %s.", order.name, first.tally + second.tally)

    def look_ahead(self, order: Order) -> None:
        """Shares a seeds file's directives before any of its seeds is fetched, unless that would take long."""
        if _text_size(order) > _WORTH_A_LOOK_AHEAD:
            return
        try:
            with order.path.open("rb") as file:
                prefixes = prefixes_in(Lines(file, order.name, is_growing=order.is_growing))
        except OSError as error:
            raise unreadable(order.path, error) from error
        if prefixes:
            with closing(self._frontier.clone()) as frontier:
                Intake(self._job, frontier, None, order, Tally()).widen(prefixes)

    def kill_children(self) -> None:
        for child in list(self._children):
            child.kill()

    def _run(self, order: Order, *, marks: bool) -> Report:
        def on_progress(progress: str) -> None:
            if self._stop.is_set():
                raise StoppedError
            self.progress[order] = progress

        work = Import(self._job, self._directory, order, marks=marks)
        try:
            on_progress(f"{order.name}: reading")
            with closing(self._frontier.clone()) as frontier:
                if not work.is_needed(frontier):
                    return Report(was_done=True)
                if _text_size(order) <= _SMALL:
                    return work.run(frontier, on_progress)
            self._children.add(child := ChildImport())
            try:
                return child.run(work, opener_of(self._frontier) or self._directory.open_frontier, on_progress)
            finally:
                self._children.discard(child)
        finally:
            self.progress.pop(order, None)


def _text_size(order: Order) -> int:
    """A guess."""
    size = (stamp_of(order.path) or (0,))[0]
    try:
        with order.path.open("rb") as file:
            return size * _GZIP_RATIO if file.read(2) == b"\x1f\x8b" else size
    except OSError as error:
        raise unreadable(order.path, error) from error
