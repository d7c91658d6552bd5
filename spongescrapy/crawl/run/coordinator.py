"""What one worker does for all: the seeds, the imports, the writers, the clock and the end of the run."""

import asyncio
import time
from typing import Any

from spongescrapy import layout
from spongescrapy.crawl.processing.link_filter import task_of
from spongescrapy.crawl.run.delivery import Delivery
from spongescrapy.crawl.run.empty_output import warn_of_empty_output
from spongescrapy.crawl.run.opening import EPOCH, prune
from spongescrapy.crawl.run.shortfalls import unfilled_stores
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.crawl.summary import summarize, write_summary
from spongescrapy.crawl.warnings import WarningCollector, save_job_warnings
from spongescrapy.crawl.worker import Worker
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import EvictedError
from spongescrapy.feeding.feeder import Feeder
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import LeaseResponse

MAX_LAG = 5000
"""Log entries by which the writers may fall behind before leasing waits."""


class Coordinator:
    """Leads a run: queues its seeds, delivers its log to the writers, and ends it."""

    def __init__(self, worker: Worker, directory: CrawlDirectory, warnings: WarningCollector) -> None:
        self._worker = worker
        self._directory = directory
        self._warnings = warnings
        self._run = run = worker.run
        self._frontier = run.frontier
        run.output.run_folder.mkdir(parents=True, exist_ok=True)
        self._summary_file = run.output.run_folder / layout.SUMMARY
        self._summary_file.unlink(missing_ok=True)
        job = run.job
        save_job_warnings(self._frontier, job.warnings)
        if run.state.emit_all:
            job = job.model_copy(update={"recrawl": job.recrawl.model_copy(update={"emit": "all"})})
        self._delivery = Delivery(job, run.output, self._frontier, run.token, directory.id)
        self.feeder = Feeder(run.job, directory, self._frontier)
        self._clock = time.monotonic()
        self._quiet = False
        self._closed = False
        self._lease_response: LeaseResponse | None = None
        self._synced = asyncio.Event()
        self._delivery.start()
        self.task = asyncio.create_task(self._lead())
        self.task.add_done_callback(lambda _: worker.sync_now())

    def apply(self, lease_response: LeaseResponse) -> None:
        """Takes the result of each sync. Raises what has gone wrong since the last."""
        if error := self._delivery.error or self.feeder.error:
            raise error
        self._delivery.notify(lease_response.written)
        state, now = RunState.of(lease_response.run), time.monotonic()
        if now - self._clock > 0.2 or lease_response.drained:
            if not state.paused:
                self._run.buffer.count("milliseconds", round(1000 * (now - self._clock)))
            self._clock = now
        lagging = self._delivery.lag > MAX_LAG / (2 if state.lagging else 1)
        if lagging != state.lagging:
            self._update(RunState(lagging=lagging))
        self._lease_response = lease_response
        self._synced.set()

    def _update(self, state: RunState, *, ended: bool | None = None) -> None:
        state.save(self._frontier, ended=ended, token=self._run.token)

    async def _next_sync(self, *, sync_now: bool = False) -> LeaseResponse:
        """The first that comes after all that is in the commit buffer now was committed."""
        self._synced.clear()
        if sync_now:
            self._worker.sync_now()
        await self._synced.wait()
        assert self._lease_response is not None
        return self._lease_response

    async def _lead(self) -> None:
        await self._begin()
        finalizer = self._worker.finalizer()
        while True:
            lease_response = await self._next_sync()
            if not self._is_over(lease_response):
                continue
            if not RunState.of(lease_response.run).abort and await finalizer.queue_more(lease_response):
                self._worker.sync_now()
                continue
            outcome, reason = await finalizer.settle(lease_response)
            lease_response = await self._next_sync(sync_now=True)
            while not self._delivery.idle and not self._delivery.error:
                self._delivery.flush()
                await asyncio.sleep(0.005)
            if self._is_over(last := await self._next_sync(sync_now=True)) and last.written == lease_response.written:
                if outcome != "failed":
                    await warn_of_empty_output(self._run)
                return self._end(last.written, outcome, reason, await finalizer.findings(last))

    async def _begin(self) -> None:
        worker = self._worker
        if self._run.state.rotate:
            await self._queue_history()
        self.feeder.start()
        while not self.feeder.ready:
            await asyncio.sleep(0.005)
        worker.queue_seeds()
        if self._run.state.rotate:  # Nobody leases until the queue is in order and its seeds are marked.
            await self._next_sync(sync_now=True)
            self._update(RunState(rotate=False))
        worker.sync_now()

    async def _queue_history(self) -> None:
        """After a run that a limit ended, the pages that have waited longest go first."""
        number = self._run.number
        first = (number // EPOCH - 1) * EPOCH
        async for rows in in_steps(self._frontier.history(live_before=number), 2000):
            for row in rows:
                self._run.buffer.queue(task_of(PageHistory.from_row(row), rank=max(row.run - first, 1)))

    def _is_over(self, lease_response: LeaseResponse) -> bool:
        state = RunState.of(lease_response.run)
        if self._worker.halted:
            status = self._frontier.status()
            feeding = self.feeder.busy or any(worker.feeding for worker in status.workers)
            return not status.leased and (bool(state.abort) or not feeding)
        if not lease_response.drained or self.feeder.busy or state.paused:
            self._quiet = False
            return False
        # An import may have ended between that sync and now, so the next one decides.
        was_quiet, self._quiet = self._quiet, True
        self._worker.sync_now()
        return was_quiet

    def _end(self, written: int, outcome: str, reason: str | None, findings: dict[str, Any]) -> None:
        self.close(written, 10)
        if self._delivery.error:
            raise self._delivery.error
        unfilled = unfilled_stores(self._run, outcome)
        self._run.buffer.commit()
        job, run = self._run.job, self._run.number
        self._worker.seal_archive()
        self._warnings.save(self._frontier)
        summary = summarize(self._frontier, job, outcome, reason) | findings | unfilled
        # The summary goes first: after a kill between the two, the same command ends this run and not the next.
        write_summary(self._directory, summary)
        try:
            self._update(RunState(summary=summary, ended_at=time.time()), ended=True)
        except EvictedError:
            self._summary_file.unlink()  # This worker was frozen, and another one's directory has the output.
            raise
        if job.keep_runs is not None:
            prune(self._directory, self._frontier, run, job.keep_runs, history=not self._run.is_selective)

    def close(self, written: int, seconds: float) -> None:
        """Gives the writers that long for the log up to `written`."""
        if not self._closed:
            self._closed = True
            self.feeder.close()
            self._delivery.notify(written)
            self._delivery.close(seconds)
