"""Runs the imports of a crawl: short ones on the calling thread, and long ones in a child process."""

import logging
import threading
from contextlib import closing

from spongescrapy.directory import CrawlDirectory
from spongescrapy.feeding.batches import ListCommitter
from spongescrapy.feeding.child import ChildImport
from spongescrapy.feeding.importing import ListImport
from spongescrapy.feeding.requests import ImportCounts, ImportRequest, ImportResult, stamp_of, unreadable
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


class ImportRunner:
    """Runs imports, on the calling thread or in a child process. Several threads may share it."""

    def __init__(self, job: Job, directory: CrawlDirectory, frontier: Frontier, stop: threading.Event) -> None:
        self._job, self._directory, self._frontier, self._stop = job, directory, frontier, stop
        self._marked: dict[ImportRequest, ImportResult] = {}
        self._children: set[ChildImport] = set()
        self.progress: dict[ImportRequest, str] = {}

    def mark(self, request: ImportRequest) -> None:
        """The first pass, if it is still to do."""
        if request not in self._marked:
            self._marked[request] = self._run(request, marks=True)

    def complete(self, request: ImportRequest) -> None:
        self.mark(request)
        first, second = self._marked.pop(request), self._run(request, marks=False)
        if not (first.was_done and second.was_done):
            logger.info("%s: %s.", request.name, first.counts + second.counts)

    def look_ahead(self, request: ImportRequest) -> None:
        """Shares a seeds file's directives before any of its seeds is fetched, unless that would take long."""
        if _text_size(request) > _WORTH_A_LOOK_AHEAD:
            return
        try:
            with request.path.open("rb") as file:
                prefixes = prefixes_in(Lines(file, request.name, is_growing=request.is_growing))
        except OSError as error:
            raise unreadable(request.path, error) from error
        if prefixes:
            with closing(self._frontier.clone()) as frontier:
                ListCommitter(self._job, frontier, None, request, ImportCounts()).widen(prefixes)

    def kill_children(self) -> None:
        for child in list(self._children):
            child.kill()

    def _run(self, request: ImportRequest, *, marks: bool) -> ImportResult:
        def on_progress(progress: str) -> None:
            if self._stop.is_set():
                raise StoppedError
            self.progress[request] = progress

        work = ListImport(self._job, self._directory, request, marks=marks)
        try:
            on_progress(f"{request.name}: reading")
            with closing(self._frontier.clone()) as frontier:
                if not work.is_needed(frontier):
                    return ImportResult(was_done=True)
                if _text_size(request) <= _SMALL:
                    return work.run(frontier, on_progress)
            self._children.add(child := ChildImport())
            try:
                return child.run(work, opener_of(self._frontier) or self._directory.open_frontier, on_progress)
            finally:
                self._children.discard(child)
        finally:
            self.progress.pop(request, None)


def _text_size(request: ImportRequest) -> int:
    """A guess."""
    size = (stamp_of(request.path) or (0,))[0]
    try:
        with request.path.open("rb") as file:
            return size * _GZIP_RATIO if file.read(2) == b"\x1f\x8b" else size
    except OSError as error:
        raise unreadable(request.path, error) from error
