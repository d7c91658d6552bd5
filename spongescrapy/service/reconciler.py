"""Makes this service's processes match the entries: it starts, stops, repeats and erases."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace

from spongescrapy.errors import SpongeError
from spongescrapy.service.crawls import CrawlManager
from spongescrapy.service.entries import ACTIVE, JobEntry, JobRegistry
from spongescrapy.service.job_runner import GRACE, Backoff, JobRunner

logger = logging.getLogger(__name__)

TICK = 0.25


class Reconciler:
    """Starts and stops crawl processes until they match the jobs' entries."""

    def __init__(self, crawls: CrawlManager, registry: JobRegistry, most_at_once: int) -> None:
        self.most_at_once = most_at_once
        self._crawls = crawls
        self._registry = registry
        self._attempts: dict[str, JobRunner] = {}
        self._backoffs: dict[str, Backoff] = {}
        self._turn = threading.Lock()
        self._woken = threading.Event()
        self._is_closing = False
        self._complaint = ""
        self._thread = threading.Thread(target=self._live, name="keeper", daemon=True)

    def start(self) -> None:
        if self._crawls.ensemble is None:
            for entry in self._registry.entries().values():
                if entry.state == "running":
                    self._registry.update(entry.id, lambda entry: replace(entry, state="queued"))
        self._thread.start()

    def close(self) -> None:
        """The entries stay as they are, so the next start carries on."""
        with self._turn:
            self._is_closing = True
        for attempt in self._attempts.values():
            attempt.cancel()
        for attempt in self._attempts.values():
            attempt.ended.wait(GRACE + 1)

    @property
    def processes(self) -> int:
        return len(self._attempts)

    def wake(self) -> None:
        self._woken.set()

    def halt(self, job_id: str) -> None:
        """For a job that is no longer active. Returns when its process here has ended."""
        with self._turn:
            attempt = self._attempts.get(job_id)
        if attempt is not None:
            attempt.cancel()
            attempt.ended.wait(GRACE + 1)

    def is_at_work(self, job_id: str) -> bool:
        return job_id in self._attempts

    def backoff_of(self, entry: JobEntry) -> Backoff:
        backoff = self._backoffs.get(entry.id)
        return backoff if backoff and backoff.key == entry.order.key else Backoff(entry.order.key)

    def _live(self) -> None:
        while not self._is_closing:
            try:
                self._reconcile()
                self._complaint = ""
            except Exception as error:
                if str(error) != self._complaint:
                    self._complaint = str(error)
                    logger.warning("%s", error, exc_info=not isinstance(error, SpongeError))
            self._woken.wait(TICK)
            self._woken.clear()

    def _reconcile(self) -> None:
        with self._turn:
            if self._is_closing:
                return
            ended = [job_id for job_id, attempt in self._attempts.items() if attempt.ended.is_set()]
            for job_id in ended:
                self._backoffs[job_id] = self._attempts.pop(job_id).backoff
            entries = self._registry.entries()
            for job_id, attempt in self._attempts.items():
                entry = entries.get(job_id)
                if entry is None or entry.state not in ACTIVE or entry.order.key != attempt.entry.order.key:
                    attempt.cancel()
            self._start_some(entries)
        for entry in entries.values():
            if entry.state == "waiting" and (entry.due or 0) <= time.time():
                self._repeat(entry)
        strays = [job_id for job_id in self._crawls.root.job_ids() if job_id not in entries]
        for job_id in self._registry.removed([job_id for job_id in strays if job_id not in self._attempts]):
            self._backoffs.pop(job_id, None)
            self._crawls.erase(job_id)

    def _start_some(self, entries: dict[str, JobEntry]) -> None:
        wanted = [entry for entry in entries.values() if entry.state in ACTIVE and entry.id not in self._attempts]
        for entry in sorted(wanted, key=lambda entry: entry.order.at):
            backoff = self.backoff_of(entry)
            if len(self._attempts) < self.most_at_once and backoff.until <= time.monotonic():
                self._attempts[entry.id] = JobRunner(entry, self._crawls, self._registry, backoff, self.wake)

    def _repeat(self, due: JobEntry) -> None:
        # If the store cannot be read, the same order is tried again, and that attempt says what is wrong.
        order = replace(due.order, at=time.time())
        with suppress(SpongeError):
            order = due.next_order(self._crawls.latest_run(due))
        self._registry.update(due.id, lambda entry: entry.ordered(order) if entry == due else entry)
        self.wake()
