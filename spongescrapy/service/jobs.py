"""What can be done with the service's jobs."""

import json
import os
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from spongescrapy.crawl.run.opening import FIXED_FOR_A_RUN, has_output
from spongescrapy.crawl.run.state import RunState
from spongescrapy.errors import SpongeError
from spongescrapy.frontier.model import Run
from spongescrapy.job.loading import load_job
from spongescrapy.job.secrets import stored_form, stored_urls
from spongescrapy.job.sources import JobSource, find_job
from spongescrapy.queries.status import status_of
from spongescrapy.service.crawls import CrawlManager
from spongescrapy.service.entries import ACTIVE, Change, JobEntry, JobRegistry, RunRequest, State
from spongescrapy.service.errors import ConflictError, EditedMeanwhileError, NotFoundError, UnfinishedRunError
from spongescrapy.service.kept_secrets import editable
from spongescrapy.service.reconciler import Reconciler

MAX_JOBS = 1000
_TIMING = ("mode", "interval", "schedule")


class JobManager:
    """Submits, edits, steers and deletes the jobs of the service."""

    def __init__(self, crawls: CrawlManager, registry: JobRegistry, reconciler: Reconciler) -> None:
        self.crawls = crawls
        self.reconciler = reconciler
        self._registry = registry

    def all(self) -> list[JobEntry]:
        """The newest first."""
        return sorted(self._registry.entries().values(), key=lambda entry: (entry.submitted_at, entry.id), reverse=True)

    def get(self, job_id: str) -> JobEntry:
        return _known(self._registry.entries().get(job_id))

    def submit(self, raw: dict[str, Any], original: JobEntry | None = None) -> JobEntry:
        """A copy keeps those secrets of its `original` that it has masked."""
        if len(self._registry.entries()) >= MAX_JOBS:
            raise ConflictError(f"The service has {MAX_JOBS:,} jobs, which is its limit. Delete some.")
        entry = self.crawls.admit(str(uuid.uuid4()), self.crawls.unmask(raw, original))
        self._registry.add(entry)
        self.reconciler.wake()
        return entry

    def source(self, entry: JobEntry) -> dict[str, Any]:
        """The job as it was written, to be edited or copied. Its secrets are masked."""
        return editable(entry.raw, entry.stored)

    def edit(
        self, job_id: str, job: dict[str, Any], *, revision: int | None = None, new_run: bool = False, run: bool = False
    ) -> JobEntry:
        """Replaces the job, and keeps its history. `revision` is the one that the edit began from.

        An unfinished run takes the edit. If it cannot, `new_run` gives leave to drop it. `run` starts an idle job.
        """
        seen = self.get(job_id)
        if seen.from_command_line:
            raise ConflictError(
                "This job is from the service's command line. Edit its file and restart the service, or copy the job."
            )
        _check_revision(seen, seen.revision if revision is None else revision)
        edit = self.crawls.admit(job_id, self.crawls.unmask(job, seen))
        with self.crawls.view(seen) as crawl:
            latest = crawl.latest_run() if crawl else None
            is_at_stake = crawl is not None and not crawl.latest_run().ended and has_output(crawl.frontier)

        def apply(entry: JobEntry) -> JobEntry:
            _check_revision(entry, seen.revision)
            edited = _edited(entry, edit, latest) if edit.raw != entry.raw else entry
            if latest and is_at_stake and not new_run and (keys := _newly_at_odds(entry, edit, latest)):
                raise UnfinishedRunError(latest.number, keys)
            if run and edited.state not in ACTIVE:
                is_held = edited.state in ("paused", "stopped") and edited.due is None
                return edited.ordered(edited.order if is_held else edited.next_order(latest))
            return edited

        return self._update(job_id, apply)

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

    def run(
        self, job_id: str, *, full: bool, carry_on: bool, new_run: bool = False, accept_loss: bool = False
    ) -> JobEntry:
        if carry_on and (full or new_run or accept_loss):
            other = "full" if full else "new_run" if new_run else "accept_loss"
            raise ConflictError(f"`continue` carries a run on, and `{other}` starts another. Give one of them.")
        seen = self.get(job_id)
        if seen.state in ACTIVE:
            raise ConflictError(f"The job is {seen.state} already.")
        run = self.crawls.latest_run(seen)
        if carry_on and not (run and run.ended and RunState.of(run).outcome == "limit"):
            raise ConflictError("No limit ended the latest run, so there is nothing to continue.")
        if run and carry_on and seen.revision and (keys := seen.keys_at_odds_with(run)):
            raise ConflictError(f"The job's {', '.join(keys)} changed since run {run.number} began. Run it again.")
        if run and accept_loss and not (run.ended or full or new_run):
            raise ConflictError(f"Run {run.number} is unfinished. Finish it first, or drop it with `new_run`.")
        order = seen.next_order(run, carry_on=carry_on)
        if full or new_run or accept_loss:
            order = replace(order, full=full, abandons=new_run, accepts_loss=accept_loss)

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
            "submitted_at": iso_time(entry.submitted_at),
            "next_run_at": iso_time(entry.due) if state == "waiting" and entry.due else None,
            "start_urls": stored_urls(entry.stored),
            "job": entry.stored,
            "status": status,
            "message": message,
            "revision": entry.revision,
            "from_command_line": entry.from_command_line,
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


def _check_revision(entry: JobEntry, revision: int) -> None:
    if entry.revision != revision:
        raise EditedMeanwhileError


def _newly_at_odds(entry: JobEntry, edit: JobEntry, run: Run) -> list[str]:
    """The keys by which the edit keeps the job from carrying that run on. None if the run is to be dropped anyway."""
    is_doomed = "--new-run" in entry.order.flags(run) or entry.keys_at_odds_with(run)
    return [] if is_doomed else replace(entry, stored=edit.stored).keys_at_odds_with(run)


def _edited(entry: JobEntry, edit: JobEntry, run: Run | None) -> JobEntry:
    edited = replace(
        entry,
        raw=edit.raw,
        stored=edit.stored,
        revision=entry.revision + 1,
        first_name=entry.crawl_name if edit.name != entry.crawl_name else None,
        order=entry.order.renewed(),
        opener=None,
        is_edit_pending=True,
    )
    if run and (entry.order.carry_on or not run.ended) and _newly_at_odds(entry, edit, run):
        # Another run takes its place, and nobody has accepted a loss in that one.
        edited = replace(edited, order=replace(edited.order, carry_on=False, accepts_loss=False))
    is_between_runs = entry.due is not None or entry.state in ("finished", "failed")
    if not is_between_runs or all(entry.stored.get(key) == edit.stored[key] for key in _TIMING):
        return edited
    state = RunState.of(run) if run and run.ended else RunState()
    # A schedule's times that have passed are not made up for.
    due = edited.due_after(time.time() if edit.stored["schedule"] else state.ended_at or time.time())
    if due is None:
        return replace(edited, due=None, state="finished" if state.outcome in ("finished", "limit") else "failed")
    return replace(edited, due=due, state=entry.state if entry.state in ("paused", "stopped") else "waiting")


def _known(entry: JobEntry | None) -> JobEntry:
    if entry is None:
        raise NotFoundError("There is no such job.")
    return entry


def iso_time(at: float) -> str:
    latest = time.time() + 100 * 365 * 86_400  # An interval may be any number.
    return datetime.fromtimestamp(min(at, latest), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
