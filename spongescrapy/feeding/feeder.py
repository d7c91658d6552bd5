"""Feeds a running crawl from its seeds file, its recovery log, the backlog and the action directory."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import SpongeError, UsageError
from spongescrapy.feeding.actions import ActionFolder
from spongescrapy.feeding.requests import ImportAction, ImportRequest, sample_digest, stamp_of
from spongescrapy.feeding.watching import FileWatcher
from spongescrapy.frontier.contract import Frontier
from spongescrapy.job.schema import Job

if TYPE_CHECKING:
    from spongescrapy.feeding.runner import ImportRunner

logger = logging.getLogger(__name__)

POLL_EVERY = 0.25
MAX_WAIT_FOR_SEEDS = 6.0

_RECOVERED = "recovered"
"""Notes: each recovery log, to the run that it counts for."""
_ABANDONED_AFTER = 7 * 24 * 3600


class Feeder:
    """Each source has a thread, so that ten million seeds do not hold up a file in `action/`."""

    def __init__(self, job: Job, directory: CrawlDirectory, frontier: Frontier) -> None:
        self.ready = False
        """Marks and directives are in, so the crawl may begin."""
        self.error: SpongeError | None = None
        self._job, self._directory, self._frontier = job, directory, frontier
        self._actions = ActionFolder(directory.action)
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._at_work: set[str] = set()
        self._runner: ImportRunner | None = None

    @property
    def busy(self) -> bool:
        """An import is running or waiting, so the run must not end."""
        return bool(self._at_work)

    @property
    def progress(self) -> str | None:
        return "; ".join(list(self._runner.progress.values())) or None if self._runner else None

    def start(self) -> None:
        self._spawn("folders", self._begin)

    def close(self) -> None:
        self._stop.set()
        if self._runner:
            self._runner.kill_children()
        give_up = time.monotonic() + 0.9
        for thread in self._threads:
            thread.join(max(0, give_up - time.monotonic()))

    def _imports(self) -> "ImportRunner":
        if self._runner is None:
            from spongescrapy.feeding.runner import ImportRunner  # Most crawls have no list to read.

            self._runner = ImportRunner(self._job, self._directory, self._frontier, self._stop)
        return self._runner

    def _spawn(self, source: str, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                if not self._stop.is_set():
                    logger.debug("Feeding failed.", exc_info=True)
                    self.error = error if isinstance(error, SpongeError) else SpongeError(f"Feeding failed: {error!r}")
            if self.error is None:  # After an error the run must fail, and never look finished.
                self._at_work.discard(source)

        self._at_work.add(source)
        thread = threading.Thread(target=guarded, name=f"feeder-{source}", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _begin(self) -> None:
        self._remove_abandoned_files()
        recovery, seeds = self._recovery_request(), self._seeds_request()
        for request in filter(None, [recovery, *self._backlog()]):
            self._imports().mark(request)
        self._actions.scan()
        while self._actions.expects_marks():
            if self._stop.wait(POLL_EVERY):
                return
        for request in self._actions.scan():
            with contextlib.suppress(UsageError):  # It is reported when its turn comes.
                self._imports().mark(request)
        if seeds:
            self._imports().look_ahead(seeds)
            self._spawn("seeds", lambda: self._follow_seeds(seeds))
        if recovery:
            self._spawn("recovery", lambda: self._imports().complete(recovery))
        self.ready = True
        self._follow_folders()

    def _follow_folders(self) -> None:
        while True:
            backlog, actions = self._backlog(), self._actions.scan()
            self._set_at_work("folders", bool(backlog or actions or self._actions.expects_more))
            for request in backlog:
                self._imports().complete(request)
                request.path.unlink(missing_ok=True)
            for request in actions:
                self._try(request)
                self._actions.file_away(request)
            if self._stop.wait(0 if backlog or actions else POLL_EVERY):
                return

    def _follow_seeds(self, request: ImportRequest) -> None:
        self._imports().complete(request)
        watch, current_at = FileWatcher(request.path), time.monotonic()
        while True:
            stamp = stamp_of(request.path)
            is_edited = stamp is not None and repr(stamp) != request.version
            self._set_at_work("seeds", is_edited)
            if not is_edited:
                current_at = time.monotonic()
            is_complete = (is_edited or request.is_growing) and watch.is_complete()
            # A program that adds seeds as it finds them may never rest, or never close the file.
            if is_complete or time.monotonic() - current_at >= MAX_WAIT_FOR_SEEDS:
                self._set_at_work("seeds", True)
                request = replace(request, version=repr(stamp), is_growing=not is_complete)
                self._try(request)
                current_at = time.monotonic()
            elif self._stop.wait(POLL_EVERY):
                return

    def _try(self, request: ImportRequest) -> None:
        """A bad file that comes during the crawl does not end it."""
        try:
            if request.seeds:
                self._imports().look_ahead(request)
            self._imports().complete(request)
        except UsageError as error:
            logger.warning("%s", error)

    def _set_at_work(self, source: str, at_work: bool) -> None:
        (self._at_work.add if at_work else self._at_work.discard)(source)

    def _backlog(self) -> list[ImportRequest]:
        if not (self._directory.state / "backlog").is_dir():
            return []
        from spongescrapy.feeding.backlog import waiting

        return waiting(self._directory)

    def _seeds_request(self) -> ImportRequest | None:
        if (name := self._job.seeds_file) is None:
            return None
        path = self._job.folder / name
        return ImportRequest(path, path.name, repr(stamp_of(path)), ImportAction.SCHEDULE, seeds=True, of_job=True)

    def _recovery_request(self) -> ImportRequest | None:
        if (name := self._job.recovery_log) is None:
            return None
        path = self._job.folder / name
        version = sample_digest(path)
        with contextlib.closing(self._frontier.clone()) as frontier:
            run = frontier.status().run
            number = run.number if run else 0
            used_in = frontier.claim(_RECOVERED, {version: number})[version]
        if used_in != number:
            logger.info("%s counted for run %s, and is not read again.", path.name, used_in)
            return None
        return ImportRequest(path, path.name, version, ImportAction.RECOVER)

    def _remove_abandoned_files(self) -> None:
        """What a feed that was killed and never repeated left behind."""
        state = self._directory.state
        for path in [*state.glob("sorting/*"), *state.glob("backlog/.*.draft")]:
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                    path.unlink()
