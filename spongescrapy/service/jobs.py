"""What can be done with the service's jobs."""

import json
import os
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from spongescrapy.crawl.run.opening import FIXED_FOR_A_RUN
from spongescrapy.crawl.run.state import RunState
from spongescrapy.errors import SpongeError
from spongescrapy.job.loading import load_job
from spongescrapy.job.secrets import stored_form, stored_urls
from spongescrapy.job.sources import JobSource, find_job
from spongescrapy.queries.status import status_of
from spongescrapy.service.crawls import CrawlManager
from spongescrapy.service.entries import ACTIVE, Change, JobEntry, JobRegistry, RunRequest, State
from spongescrapy.service.errors import ConflictError, NotFoundError
from spongescrapy.service.reconciler import Reconciler

MAX_JOBS = 1000


class JobManager:
    """Submits, steers and deletes the jobs of the service."""

    def __init__(self, crawls: CrawlManager, registry: JobRegistry, reconciler: Reconciler) -> None:
        self.crawls = crawls
        self.reconciler = reconciler
        self._registry = registry

    def all(self) -> list[JobEntry]:
        """The newest first."""
        return sorted(self._registry.entries().values(), key=lambda entry: (entry.submitted_at, entry.id), reverse=True)

    def get(self, job_id: str) -> JobEntry:
        return _known(self._registry.entries().get(job_id))

    def submit(self, raw: dict[str, Any]) -> JobEntry:
        if len(self._registry.entries()) >= MAX_JOBS:
            raise ConflictError(f"The service has {MAX_JOBS:,} jobs, which is its limit. Delete some.")
        entry = self.crawls.admit(str(uuid.uuid4()), raw)
        self._registry.add(entry)
        self.reconciler.wake()
        return entry

    def adopt(self, sources: list[str]) -> None:
        """Jobs from the command line. Each is the same job at every start, and takes the edits to its file."""
        loaded = [(find_job(source), stored_form(load_job(source))) for source in sources]
        for found, stored in loaded:
            self.crawls.check_frontier(stored, found.label)
        for found, stored in loaded:
            self._adopt(found, stored)

    def _adopt(self, found: JobSource, stored: dict[str, Any]) -> None:
        is_file = os.path.isfile(found.label)
        identity = os.path.abspath(found.label) if is_file else json.dumps([found.name, found.raw])
        job_id = str(uuid.uuid5(uuid.NAMESPACE_URL, identity))
        self.crawls.vouch_for(job_id, found.raw, found.folder)
        self._registry.add(JobEntry(job_id, found.raw, stored, from_command_line=True))
        before = self.get(job_id)
        is_of_another_kind = any(before.stored.get(key) != stored[key] for key in FIXED_FOR_A_RUN)
        run = self.crawls.latest_run(before) if is_of_another_kind else None

        def edit(entry: JobEntry) -> JobEntry:
            if run and not run.ended:
                order = replace(RunRequest.after(run, full=entry.order.full), abandons=True)
                is_held = entry.state in ("paused", "stopped")
                entry = replace(entry.ordered(order), state=entry.state if is_held else "queued")
            # It keeps its name, which is also that of its keys in Redis.
            return replace(entry, raw=found.raw, stored=stored | {"name": entry.name})

        if self._update(job_id, edit).state in ("finished", "failed") and before.raw != found.raw:
            self.run(job_id, full=False, carry_on=False)

    def pause(self, job_id: str) -> JobEntry:
        return self._halt(job_id, "paused")

    def stop(self, job_id: str) -> JobEntry:
        return self._halt(job_id, "stopped")

    def resume(self, job_id: str) -> JobEntry:
        def resume(entry: JobEntry) -> JobEntry:
            if entry.state in ("finished", "failed"):
                raise ConflictError(f"The job has {entry.state}, so there is nothing to resume. Run it again.")
            if entry.state not in ("paused", "stopped"):
                return entry
            return replace(entry, state="queued" if entry.due is None else "waiting", opener=None)

        return self._update(job_id, resume)

    def run(self, job_id: str, *, full: bool, carry_on: bool) -> JobEntry:
        if full and carry_on:
            raise ConflictError("`continue` carries a run on, and `full` starts another. Give one of them.")
        seen = self.get(job_id)
        if seen.state in ACTIVE:
            raise ConflictError(f"The job is {seen.state} already.")
        run = self.crawls.latest_run(seen)
        if carry_on and not (run and run.ended and RunState.of(run).outcome == "limit"):
            raise ConflictError("No limit ended the latest run, so there is nothing to continue.")
        order = RunRequest.after(run, full=full, carry_on=carry_on)

        def start(entry: JobEntry) -> JobEntry:
            if entry.state in ACTIVE or entry.order != seen.order:
                raise ConflictError("The job has just been started again.")
            return entry.ordered(order)

        return self._update(job_id, start)

    def delete(self, job_id: str) -> None:
        self.get(job_id)
        self._registry.remove(job_id)
        self.reconciler.halt(job_id)
        self.reconciler.wake()

    def info(self, entry: JobEntry) -> dict[str, Any]:
        state, message, status = entry.state, entry.message, None
        is_here = self.reconciler.is_at_work(entry.id)
        if state in ACTIVE and not is_here:
            message = self.reconciler.backoff_of(entry).message
        try:
            with self.crawls.view(entry) as crawl:
                status = status_of(crawl) if crawl else None
        except SpongeError as error:
            message = str(error)
        if status and status["state"] == "stopped" and state in ("paused", *ACTIVE):
            status |= {"state": state, "outcome": None}  # Its process has gone, but the run is to go on.
        elif status and status["state"] == "paused" and state == "running":
            message = "`sponge pause` holds its crawl, and `sponge resume` lets it go on."
        return {
            "id": entry.id,
            "name": entry.name,
            "state": state,
            "submitted_at": _iso(entry.submitted_at),
            "next_run_at": _iso(entry.due) if state == "waiting" and entry.due else None,
            "start_urls": stored_urls(entry.stored),
            "job": entry.stored,
            "status": status,
            "message": message,
        }

    def _halt(self, job_id: str, state: State) -> JobEntry:
        def halt(entry: JobEntry) -> JobEntry:
            if entry.state in ("finished", "failed") or (entry.state, state) == ("stopped", "paused"):
                raise ConflictError(f"The job has {entry.state} already.")
            return replace(entry, state=state)

        entry = self._update(job_id, halt)
        self.reconciler.halt(job_id)
        return entry

    def _update(self, job_id: str, change: Change) -> JobEntry:
        entry = _known(self._registry.update(job_id, change))
        self.reconciler.wake()
        return entry


def _known(entry: JobEntry | None) -> JobEntry:
    if entry is None:
        raise NotFoundError("There is no such job.")
    return entry


def _iso(at: float) -> str:
    latest = time.time() + 100 * 365 * 86_400  # An interval may be any number.
    return datetime.fromtimestamp(min(at, latest), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
