"""The life of one crawling process: it enters runs, works on them, rides out a lost store, and stops."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from spongescrapy import layout
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.processing.parser import timestamp
from spongescrapy.crawl.run.coordinator import Coordinator
from spongescrapy.crawl.run.crashes import count_crashes
from spongescrapy.crawl.run.held_bodies import HeldBodies
from spongescrapy.crawl.run.opening import RunOpener, has_output
from spongescrapy.crawl.run.processes import WorkerProcesses
from spongescrapy.crawl.run.progress import Progress
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.summary import Summary, describe, summarize, write_summary
from spongescrapy.crawl.worker import Worker
from spongescrapy.errors import EvictedError, ExitCode, SpongeError, StoreError, StoreUnavailableError, WriterError
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Run
from spongescrapy.writers.base import WriterContext

if TYPE_CHECKING:
    from spongescrapy.feeding.forwarder import Forwarder

logger = logging.getLogger(__name__)

MAX_OUTAGE = 300.0
MAX_WAIT_FOR_CHILDREN = 30.0
POLL = 0.1

WorkerT = TypeVar("WorkerT", bound=Worker)


class Supervisor(Generic[WorkerT]):
    """Keeps one worker of this process in the latest run, until the command is done."""

    def __init__(
        self,
        invocation: Invocation,
        frontier: Frontier,
        make_worker: Callable[[Run], WorkerT],
        processes: WorkerProcesses,
    ) -> None:
        self._invocation = invocation
        self._frontier = frontier
        self._make_worker = make_worker
        self._processes = processes
        self._runs = RunOpener(invocation, frontier)
        self._leads = invocation.worker_number == 0
        self._progress = Progress(frontier, shown=self._leads)
        self._stop_code: int | None = None
        self._stop_seen: object = None
        self._recovered = False
        self._forwarder: Forwarder | None = None
        self.worker: WorkerT | None = None
        self.summary: Summary | None = None

    def stop(self, code: int) -> None:
        self._stop_code = self._stop_code or code
        self._processes.stop_children()
        if self.worker is not None:
            self.worker.sync_now()

    async def run(self) -> int:
        """Gives the exit code."""
        self._invocation.warnings.start()
        try:
            return await self._run()
        except SpongeError as error:
            logger.error("%s", error)
            return error.exit_code
        finally:
            self._invocation.warnings.stop()
            self._processes.wait_for_children()

    async def _run(self) -> int:
        invocation = self._invocation
        for risk in self._frontier.risks() if self._leads else ():
            logger.warning("%s", risk)
        run = await self._wait_for_run() if invocation.join or not self._leads else self._runs.enter()
        if run is not None:
            self._stop_seen = RunState.of(run).stop
        code: int = ExitCode.OK
        while run is not None:
            code = await self._work_through_outages(run)
            again = invocation.job.mode == "continuous" or not self._leads
            run = await self._next_run() if again and self._stop_code is None else None
        await self._wait_for_children()
        return self._stop_code or code

    async def _wait_for_children(self) -> None:
        """Sealing a large archive takes longer than the grace that a signal leaves them."""
        self._processes.stop_children()
        self._processes.start_children()
        give_up = time.monotonic() + MAX_WAIT_FOR_CHILDREN
        while self._stop_code is None and self._processes.has_children() and time.monotonic() < give_up:
            await asyncio.sleep(0.005)

    def _recover(self) -> None:
        """Cleans up after the workers that died in this directory, once."""
        if self._recovered:
            return
        directory = self._invocation.directory
        count_crashes(directory.state, self._frontier, None if self._leads else self._invocation.worker_number)
        if self._leads and any(directory.warc.glob("*.open")):
            from spongescrapy.archive.recorder import recover

            recover(directory.warc, self._frontier)
        self._recovered = True
        self._processes.start_children()

    async def _wait_for_run(self) -> Run | None:
        told = not self._leads
        while self._stop_code is None:
            with contextlib.suppress(StoreUnavailableError):
                run = self._frontier.status().run
                if self._runs.key_has_ended(run):
                    return None
                if run is not None and not run.ended:
                    self._runs.check_same_job(run)
                    return run
            if not told:
                told = True
                logger.info("Waiting for another host to open a run.")
            await asyncio.sleep(POLL)
        return None

    async def _next_run(self) -> Run | None:
        invocation, opens = self._invocation, self._leads and not self._invocation.join
        # A schedule goes by the wall clock, which also runs while the machine sleeps.
        schedule = invocation.job.schedule
        clock = time.time if schedule else time.monotonic
        due = schedule.next_after(clock()) if schedule else clock() + invocation.job.interval
        if opens:
            logger.info(
                "The next run starts %s.", f"at {timestamp(due)}" if schedule else f"in {invocation.job.interval:g} s"
            )
        while self._stop_code is None:
            with contextlib.suppress(StoreUnavailableError):
                run = self._frontier.status().run
                if run is None:
                    raise StoreError("The store has lost its runs. Run the job again to see how to go on.")
                self._apply_stop_request(run)
                if not run.ended and self._stop_code is None:
                    self._runs.check_same_job(run)
                    return run
                if opens and self._stop_code is None and clock() >= due and not RunState.of(run).paused:
                    self._runs.check_nothing_lost()
                    self._runs.open_after(run)
                    continue
            await asyncio.sleep(POLL)
        return None

    def _apply_stop_request(self, run: Run) -> None:
        if (asked := RunState.of(run).stop) is not None and asked != self._stop_seen:
            self.stop(ExitCode.SIGINT)

    async def _work_through_outages(self, run: Run) -> int:
        lost_at: float | None = None
        while self._stop_code is None:
            try:
                latest = self._frontier.status().run
                if latest is None or latest.number < run.number:
                    raise StoreError(f"The store has lost run {run.number}. Run the job again to go on.")
                self._runs.check_nothing_lost()
                if lost_at is not None:
                    lost_at = None
                    logger.info("The store is back.")
                if latest.ended:
                    await self._release_bodies(latest)
                    return self._report(RunState.of(latest).summary)
                self._runs.check_same_job(latest)
                self._recover()
                await self._work(latest)
            except EvictedError:
                logger.debug("Taken for dead, so joining again.")
            except StoreUnavailableError as error:
                if lost_at is None:
                    lost_at = time.monotonic()
                    logger.warning("%s Waiting up to %g s for it.", error, MAX_OUTAGE)
                if time.monotonic() - lost_at > MAX_OUTAGE:
                    raise
                await asyncio.sleep(0.5)
        return self._stop_code

    async def _release_bodies(self, run: Run) -> None:
        """The coordinator has done so for its own directory, and cannot reach another host's."""
        job, directory = self._invocation.job, self._invocation.directory
        if self._leads and self._invocation.backend:
            context = WriterContext(run.number, directory.run_folder(run.number), directory.path, job.folder, job.name)
            await HeldBodies(job, context, self._frontier).release()

    async def _work(self, run: Run) -> None:
        """Until the run ends or this process is told to stop."""
        worker = self.worker = self._make_worker(run)
        coordinator: Coordinator | None = None
        try:
            if self._leads and self._invocation.backend:
                self._runs.compare_seeds_files()
            while self._stop_code is None:
                if coordinator is not None and coordinator.task.done():
                    coordinator.task.result()
                    break
                self._invocation.warnings.save(self._frontier)  # First, as the sync may let the run end.
                lease_response = worker.sync()
                self._apply_stop_request(lease_response.run)
                if lease_response.run.ended:
                    break
                self._keep_forwarder(wanted=self._leads and not lease_response.coordinator)
                if lease_response.coordinator:
                    coordinator = coordinator or Coordinator(
                        worker, self._invocation.directory, self._invocation.warnings
                    )
                    coordinator.apply(lease_response)
                self._progress.show(lease_response, coordinator.feeder.progress if coordinator else None)
                await worker.wait_for_sync()
        except BaseException as error:
            with contextlib.suppress(SpongeError, OSError):
                self._leave(worker, coordinator, error)
            if isinstance(error, OSError):
                raise SpongeError(
                    f"Cannot write to {error.filename or worker.run.output.crawl_folder}: {error.strerror}."
                ) from error
            raise
        self._leave(worker, coordinator, None)

    def _keep_forwarder(self, *, wanted: bool) -> None:
        if wanted and self._forwarder is None:
            from spongescrapy.feeding.forwarder import Forwarder  # A crawl on one host never needs it.

            self._forwarder = Forwarder(self._invocation.directory, self._frontier)
            self._forwarder.start()
        elif not wanted and self._forwarder is not None:
            self._forwarder.close()
            self._forwarder = None

    def _leave(self, worker: Worker, coordinator: Coordinator | None, error: BaseException | None) -> None:
        self._progress.clear()
        self._keep_forwarder(wanted=False)
        passing = isinstance(error, EvictedError | StoreUnavailableError)
        ended = coordinator is not None and coordinator.task.done() and error is None
        written = 0
        try:
            # After a fault the commit buffer may hold half of something, and fetching it again is safe.
            worker.leave(commit=error is None and self._stop_code is not None and not ended)
            if not passing and (error is not None or self._stop_code is not None):
                self._processes.wait_for_children()
                written = self._frontier.status().written
        finally:
            self.worker = None
            if coordinator is not None:
                coordinator.task.cancel()
                coordinator.close(written, 0 if passing else 1)
        if not isinstance(error, StoreUnavailableError):
            self._frontier.leave(worker.run.token)
        if coordinator is not None and not passing and not ended:
            self._report_unfinished(error)

    def _report_unfinished(self, error: BaseException | None) -> None:
        job = self._invocation.job
        with contextlib.suppress(StoreError):  # A full disk must not cost the summary.
            self._invocation.warnings.save(self._frontier)
        if error is None or isinstance(error, asyncio.CancelledError):
            summary = summarize(self._frontier, job, "interrupted", None, self._stop_code or ExitCode.SIGINT)
        else:
            summary = summarize(self._frontier, job, "failed", str(error))
        # Another host may finish the run, and only one directory may have its summary.
        if self._invocation.backend is None:
            write_summary(self._invocation.directory, summary, ended=False)
        self._report(summary | {"reason": None})
        logger.info("The same command carries on from here.")
        if isinstance(error, WriterError) and has_output(self._frontier):
            logger.info("If you edit the job's writers, other than a secret, add --new-run to start again.")

    def _report(self, summary: Summary) -> int:
        self.summary = summary
        if self._leads:
            for line in describe(summary | {"reason": None}):
                logger.info("%s", line)
            folder = self._invocation.directory.run_folder(summary["run"])
            if (folder / layout.SUMMARY).exists():
                logger.info("  %-9s%s", "Output", folder)
            elif self._invocation.backend and summary["outcome"] in ("finished", "limit"):
                logger.info("  %-9s%s", "Output", "in the crawl directory of the host that ended the run")
            if summary["outcome"] == "limit":
                logger.info(
                    "%s to carry this run on.", "Set SPONGE_CONTINUE=1" if self._invocation.spider else "Add --continue"
                )
            if summary["reason"]:
                logger.error("%s", summary["reason"])
        return int(summary["exit_code"])
