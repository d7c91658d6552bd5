"""Whether a command opens a run, resumes one, joins one or has nothing to do."""

import hashlib
import json
import logging
import shutil

from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.seed_limits import SEED_PAGES
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import StoreError, UsageError
from spongescrapy.feeding.requests import sample_digest
from spongescrapy.frontier import contract
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import LogEntry, log_entries
from spongescrapy.frontier.model import Batch, Run, Status
from spongescrapy.job.schema import Job
from spongescrapy.job.secrets import from_stored, stored_form, stored_urls
from spongescrapy.records import TOMBSTONES
from spongescrapy.web.urls import host_of, normalize

logger = logging.getLogger(__name__)

FIXED_FOR_A_RUN = (
    "accept",
    "skip_noindex",
    "assets",
    "check_links",
    "identity",
    "recrawl",
    "extractors",
    "item_key",
    "enhancers",
    "writers",
)
"""A run's output would be of two kinds if these changed under it."""
EPOCH = 400
"""Ranks count the runs since a multiple of this, so a queue that is carried over starts afresh there."""
EARLIER_JOBS = "earlier jobs"
"""Lasting notes: a run's number to its job, if the next run differs from it in `FIXED_FOR_A_RUN`."""
_RUN_KEYS = "run keys"
_SEEDS_FILES = f"{contract.RUN_SPACE}seeds files"


def _hash(value: object) -> str:
    return hashlib.sha1(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def job_hashes(job: Job) -> RunState:
    """What tells a job from another.

    Defaults are left out, so that a release that adds a key still knows an earlier release's run for its own.
    """
    given = from_stored(stored_form(job)).model_dump(mode="json", exclude_defaults=True)
    return RunState(job=_hash(given), fixed={key: _hash(given.get(key)) for key in FIXED_FOR_A_RUN})


def edited_keys(run: Run, hashes: RunState) -> list[str]:
    """Of those that are fixed for a run, the keys in which the job with these hashes differs from the run's."""
    before = RunState.of(run).fixed
    return [key for key, value in hashes.fixed.items() if before.get(key, _hash(None)) != value]


def has_limits(job: Job) -> bool:
    limits = (job.max_pages, job.max_pages_per_host, job.max_seconds, *(own.max_pages for own in job.hosts.values()))
    return any(limit is not None for limit in (*limits, job.max_total_bytes))


def has_output(frontier: Frontier) -> bool:
    """Whether the run has a response or a record. Until then, its writers may be edited."""
    status = frontier.status()
    if status.pages or any(name.startswith("status:") for name in status.counters):
        return True
    return any(entry.records for entry in log_entries(frontier))


class RunOpener:
    """Opens, resumes or continues the run that a command asks for."""

    def __init__(self, invocation: Invocation, frontier: Frontier) -> None:
        self._invocation = invocation
        self._frontier = frontier
        self._hashes = job_hashes(invocation.job)

    def enter(self) -> Run | None:
        """The run that this command works on, or None if it has nothing to do."""
        invocation, frontier = self._invocation, self._frontier
        if invocation.job.recrawl.adaptive and not frontier.keeps_due_times:
            raise UsageError(f"recrawl.revisit needs an index of due times, and {type(frontier).__name__} keeps none.")
        ended = invocation.directory.last_ended_run()
        status = frontier.status()
        run, key = status.run, invocation.run_key
        if key is not None and self.key_has_ended(run):
            logger.info("The run with the key %s has ended, so there is nothing to crawl.", key)
            return None
        self._check_same_spider(run)
        self._warn_of_another_site()
        if not invocation.new_run:
            self.check_nothing_lost()
        number = max(run.number if run else 0, ended.number if ended else 0)
        goes_on = run is not None and (invocation.carry_on or not (run.ended or invocation.new_run))
        if key is not None:  # Before the run can end, or a late host would open another.
            frontier.claim(_RUN_KEYS, {key: number + (not goes_on)})
        if run is not None and not run.ended and not invocation.new_run:
            self._resume(run, status)
        elif run is not None and invocation.carry_on:
            if RunState.of(run).outcome != "limit":
                logger.info("No limit ended run %d, so there is nothing to continue.", run.number)
                return None
            self._carry_on(run, status)
        else:
            self.open_after(run, full=invocation.full, skip_to=number + 1)
        run = frontier.status().run
        assert run is not None
        self.check_same_job(run)
        return run

    def check_nothing_lost(self) -> None:
        """Refuses a frontier that has forgotten a run which ended in this directory."""
        directory = self._invocation.directory
        ended = directory.last_ended_run()  # Read first, as a run may end meanwhile.
        if ended is not None and ended.is_lost_in(self._frontier.status()):
            flag = "set SPONGE_NEW_RUN=1 once" if self._invocation.spider else "add --new-run"
            raise StoreError(
                f"The frontier has lost run {ended.number}, whose output in {directory.runs} a crawl would overwrite. "
                "It was emptied, or put back to an older state. Restore it, "
                f"or {flag} to go on with run {ended.number + 1} and what history is left."
            )

    def _check_same_spider(self, run: Run | None) -> None:
        if run is not None and (before := RunState.of(run).spider) != self._invocation.spider:
            whose = f"the spider {before!r}" if before else "a job with no spider of its own"
            raise UsageError(f"This crawl belongs to {whose}. Give this one another directory or name.")

    def _warn_of_another_site(self) -> None:
        before, now = (
            {host_of(url).removeprefix("www.") for url in map(normalize, urls) if url}
            for urls in (
                stored_urls(self._frontier.notes("job").get("job", {})),
                self._invocation.job.start_urls,
            )
        )
        if before and now and before.isdisjoint(now):
            logger.warning(
                "This crawl has the history of another site (%s), whose pages will count as gone. "
                "To keep the two apart, stop now and use another --dir or name.",
                min(before) or "a folder",
            )

    def compare_seeds_files(self) -> None:
        """Warns if another host at work has other seeds. Call it after joining, so that one of the two notices."""
        job, own = self._invocation.job, self._invocation.directory.id
        if job.seeds_file is None or not (path := job.folder / job.seeds_file).is_file():
            return
        digest = sample_digest(path)
        self._frontier.commit(None, Batch(notes={_SEEDS_FILES: {own: digest}}))
        hosts = [worker.name.partition("-")[0] for worker in self._frontier.status().workers]
        if set(self._frontier.notes(_SEEDS_FILES, hosts).values()) - {digest}:
            logger.warning(
                "%s differs from another host's, and only the coordinator's copy is read. "
                "Give every host the same file, or add this one with `sponge feed --seeds`.",
                path,
            )

    def key_has_ended(self, run: Run | None) -> bool:
        key = self._invocation.run_key
        number = self._frontier.notes(_RUN_KEYS, [key]).get(key) if key is not None else None
        if run is None or number is None:
            return False
        return bool(number < run.number or (number == run.number and run.ended and not self._invocation.carry_on))

    def check_same_job(self, run: Run) -> None:
        if RunState.of(run).job == self._hashes.job:
            return
        theirs, ours = self._frontier.notes("job").get("job", {}), stored_form(self._invocation.job)
        keys = ", ".join(key for key in ours | theirs if ours.get(key) != theirs.get(key))
        raise UsageError(
            f"Other workers run a different job under the name {self._invocation.job.name!r} (it differs in {keys}). "
            "Give every host the same job, or give this one another name."
        )

    def open_after(self, last: Run | None, *, full: bool = False, skip_to: int = 0) -> None:
        """Opens the next run, or run `skip_to` if that is a later one. Does nothing if another host is first."""
        job, following = self._invocation.job, last.number + 1 if last else 1
        number = max(following, skip_to)
        abandoned = last is not None and not last.ended
        limited = last is not None and last.ended and RunState.of(last).outcome == "limit"
        rotate = limited and has_limits(job) and not job.recrawl.adaptive  # Due times do the same work.
        # What an abandoned run put into the history may never have reached a writer.
        tombstones = self._tombstones() if abandoned else []
        state = RunState(
            job=self._hashes.job,
            fixed=self._hashes.fixed,
            spider=self._invocation.spider,
            full=full,
            emit_all=full or abandoned or number > following,
            rotate=rotate,
            relinked=[0, self._hashes.job],
        )
        if last is not None and edited_keys(last, self._hashes) and (before := self._frontier.notes("job").get("job")):
            self._frontier.claim(EARLIER_JOBS, {str(last.number): before})
        for lost in range(following, number):  # A frontier counts its runs one by one.
            self._frontier.open_run(Run(lost, False, state.details() | {"paused": True}), keep_queue=False)
        if self._frontier.open_run(Run(number, False, state.details()), keep_queue=rotate and number % EPOCH != 0):
            self._frontier.commit(None, Batch(log=tombstones, notes={"job": {"job": stored_form(job)}}))

    def _tombstones(self) -> list[bytes]:
        kept = []
        for entry in log_entries(self._frontier):
            if records := [each for each in entry.records if each.get("type") in TOMBSTONES]:
                kept.append(LogEntry(records=records).encode())
        return kept

    def _resume(self, run: Run, status: Status) -> None:
        own = f"{self._invocation.directory.id}-"
        for worker in status.workers:
            if worker.name.startswith(own):  # This process holds the directory, so they are dead.
                self._frontier.leave(worker.token)
        others = [worker for worker in status.workers if not worker.name.startswith(own) and not worker.feeding]
        if self._invocation.backend and any(worker.silent_for < contract.WORKER_TIMEOUT for worker in others):
            logger.info("Joining run %d.", run.number)
            return
        if self._invocation.full and not RunState.of(run).full:
            raise UsageError(f"Run {run.number} is unfinished and not a full one. Finish it first, or add --new-run.")
        self._take_edits(run)
        logger.info("Resuming run %d: %d pages are done and %d URLs queued.", run.number, status.pages, status.queued)

    def _carry_on(self, run: Run, status: Status) -> None:
        spent = status.counters.get("milliseconds", 0)
        limited = {name: count for name, count in status.counters.items() if name.startswith(("bytes", SEED_PAGES))}
        self._take_edits(run)
        RunState(allowance_from=spent, counters_from=limited, guarded=None, closed=None).save(
            self._frontier, ended=False, renew=True
        )
        logger.info("Continuing run %d with a fresh allowance: %d URLs are queued.", run.number, status.queued)

    def _take_edits(self, run: Run) -> None:
        edited = edited_keys(run, self._hashes)
        if edited == ["writers"] and not has_output(self._frontier):
            # A cursor goes by its writer's position, which may now be another's.
            namespace = f"{contract.RUN_SPACE}cursors"
            stale = [name for name in self._frontier.notes(namespace) if name.startswith("writers.")]
            self._frontier.commit(None, Batch(notes={namespace: dict.fromkeys(stale)}))
        elif edited:
            raise UsageError(
                f"Run {run.number} is not finished, and the job's {', '.join(edited)} changed since it began. "
                "Undo that to carry on, or add --new-run to start again."
            )
        self._frontier.commit(None, Batch(notes={"job": {"job": stored_form(self._invocation.job)}}))
        RunState(job=self._hashes.job, fixed=self._hashes.fixed, paused=False, lagging=False).save(self._frontier)


def prune(directory: CrawlDirectory, frontier: Frontier, run: int, keep_runs: int, *, history: bool) -> None:
    """Deletes older runs' folders, and with `history` that of what is no page and has not been met since."""
    oldest = run - keep_runs + 1
    for number in directory.run_numbers():
        if number < oldest:
            shutil.rmtree(directory.run_folder(number), ignore_errors=True)
    if (latest := frontier.status().run) and RunState.of(latest).spider:
        return  # A spider's items are traced to their start request through those rows.
    stale = [row.key for row in (frontier.history() if history else ()) if not row.live and 0 < row.run < oldest]
    for start in range(0, len(stale), 5000):
        frontier.commit(None, Batch(forgotten=stale[start : start + 5000]))
