"""One worker's stay in one run: it leases URLs, hands them to the engine, and commits what comes back."""

import asyncio
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from spongescrapy.crawl.fetch import Answer, Fetch, Result
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.ledger import Ledger
from spongescrapy.crawl.pacing.dispatch import Dispatcher
from spongescrapy.crawl.pacing.failures import Failures
from spongescrapy.crawl.pacing.hosts import HostQueue
from spongescrapy.crawl.pacing.manners import Manners
from spongescrapy.crawl.pacing.origins import Origins
from spongescrapy.crawl.pages.admission import Admission
from spongescrapy.crawl.pages.emission import Emitter
from spongescrapy.crawl.pages.judge import Judge
from spongescrapy.crawl.pages.reading import Reader
from spongescrapy.crawl.pages.redirects import MOVED_SEEDS, Redirects
from spongescrapy.crawl.recent import Recent
from spongescrapy.crawl.runs.crashes import CrashMarker, crashers
from spongescrapy.errors import PageError, SpongeError, StoreError
from spongescrapy.extractors.extraction import Extraction
from spongescrapy.feeding.scope import SharedScope
from spongescrapy.frontier import contract
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import Record
from spongescrapy.frontier.model import Demand, Kind, Offer, Run
from spongescrapy.web.urls import host_of, normalize
from spongescrapy.writers.base import Place
from spongescrapy.writers.bodies import BodyWriters

if TYPE_CHECKING:
    from spongescrapy.archive.recorder import Recorder

TICK = 0.1
"""The longest time between two commits."""


class Engine(Protocol):
    """What a worker needs of Scrapy."""

    def wake(self) -> None:
        """Asks for `next_fetch` again."""

    def cancel_downloads(self) -> None: ...

    async def run_pipelines(self, records: list[Record]) -> list[Record]: ...


class Worker:
    def __init__(
        self, invocation: Invocation, frontier: Frontier, run: Run, extraction: Extraction, engine: Engine
    ) -> None:
        job, directory = invocation.job, invocation.directory
        self.job, self.frontier, self.run, self._engine = job, frontier, run, engine
        self.place = Place(run.number, directory.run_folder(run.number), directory.path, job.folder, job.name)
        self.token = frontier.join(invocation.worker_name, may_lead=invocation.worker_number == 0)
        self._recorder = _open_recorder(invocation, frontier)
        self._marker = CrashMarker(directory.state, invocation.worker_number)
        self._dispatcher = Dispatcher(job)
        self._other_hosts: Recent[str, HostQueue] = Recent(1000)
        replay = job.max_depth is not None
        self.ledger = Ledger(frontier, self.token, self._recorder, invocation.worker_number + 1, replay=replay)
        self.admission = Admission(job, self.ledger, self._dispatcher.shorten)
        everything = job.recrawl.emit == "all" or run.details["emit_all"]
        self.emitter = Emitter(engine.run_pipelines, run.number, everything=everything)
        self.reader = Reader(job, frontier, self.admission, extraction, run.number)
        origins, bodies = Origins(job, frontier), BodyWriters(job, self.place)
        failures = Failures(job, self.ledger, self.admission, origins)
        self.manners = Manners(job, self.admission, origins, failures, crashers(frontier), self._finish)
        self._judge = Judge(
            job,
            run.number,
            reader=self.reader,
            redirects=Redirects(self.ledger, self.admission),
            failures=failures,
            manners=self.manners,
            emitter=self.emitter,
            bodies=bodies,
        )
        self._conditional = job.recrawl.conditional and not run.details["full"] and not (bodies and everything)
        self._shared_scope = SharedScope(self.admission.scope, frontier)
        self._scope_version = 0
        self._widen_as_before()
        self.taking = False
        self.out_of_time = False
        self.fault: BaseException | None = None
        """Ends the worker's stay."""
        self._left = False
        self._heard_at = self._synced_at = time.monotonic()
        self._sync_took = 0.0
        self._next_due = TICK
        self._hurry = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None

    def _widen_as_before(self) -> None:
        keys = [self.admission.keys.key(url) for text in self.job.start_urls if (url := normalize(text))]
        for rule in self.frontier.notes(MOVED_SEEDS, keys).values():
            if rule and self.job.scope != "any" and not self.job.allowed_domains:
                self.admission.scope.add(rule)

    def next_fetch(self) -> Fetch | None:
        now = time.monotonic()
        # After a long freeze its hosts may be another worker's, and only the next sync can tell.
        if not self.taking or self.fault or now - self._heard_at > contract.WORKER_TIMEOUT / 2:
            return None
        try:
            fetch = self._dispatcher.next(self.manners, now)
        except Exception as error:
            self.fail(error)
            return None
        if fetch is None:
            self._rest(now)
        elif fetch.earlier is not None:
            fetch.reusable = self.reader.can_reuse(fetch)
            archived = self._recorder is None or fetch.earlier.capture is not None
            fetch.conditional = self._conditional and fetch.reusable and archived
        return fetch

    def _rest(self, now: float) -> None:
        dispatcher = self._dispatcher
        if self.ledger.has_news and dispatcher.flying < self.job.concurrency and dispatcher.needs_sync:
            self._hurry.set()
        if self._alarm is not None:
            self._alarm.cancel()
        if (due := dispatcher.next_due) is not None:
            self._alarm = asyncio.get_running_loop().call_later(max(due - now, 0.001), self._engine.wake)

    async def handle(self, fetch: Fetch, download: Answer | PageError | SpongeError | None) -> None:
        """Takes what came of a download. None is a cancelled one, which goes back into the queue."""
        if self._left:
            return
        host = self._dispatcher.hosts[fetch.task.host]
        self._dispatcher.land(host, fetch)
        if isinstance(download, Answer):  # A handshake or a busy loop sends it later than it was picked.
            host.last_start = max(host.last_start, download.sent_at)
        try:
            if isinstance(download, Answer | PageError):
                self._marker.set(fetch.task.key)
                result = await self._judge.judge(host, fetch, download)
            elif isinstance(download, StoreError):
                raise download
            else:
                if download is not None:  # Such as a refused login: no page can be fetched as the job asks.
                    self.frontier.update_run({"abort": str(download), "abort_code": download.exit_code.value})
                    self.taking = False
                result = Result(fetch.task) if fetch.task.kind == Kind.ROBOTS else Result.requeue(fetch.task)
        except Exception as error:
            self.fail(error)
            return
        finally:
            self._marker.clear()
        self._finish(result)
        self._dispatcher.enlist(host, time.monotonic())

    async def pace(self, url: str) -> None:
        """Waits until the host may be asked, for a request that is not queued."""
        name = host_of(url)
        host = self._dispatcher.hosts.get(name) or self._other_hosts.get(name)
        if host is None:
            self._other_hosts.put(name, host := HostQueue(name, self.job.politeness_for(name), {}, 0))
        while (wait := host.due - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        host.last_start = time.monotonic()

    def _finish(self, result: Result) -> None:
        if result.outcome is not None:
            self._dispatcher.finish(result.task)
        self.ledger.add(result)

    def fail(self, error: BaseException) -> None:
        if not self._left:
            self.fault = self.fault or error
            self.hurry()

    def hurry(self) -> None:
        self._hurry.set()

    async def wait_for_sync(self) -> None:
        """Sooner when the queue would run dry, but never so soon that syncing takes over."""
        timer = asyncio.get_running_loop().call_later(self._next_due, self._hurry.set)
        await self._hurry.wait()
        timer.cancel()
        if (early := self._synced_at + min(3 * self._sync_took, TICK) - time.monotonic()) > 0.001:
            await asyncio.sleep(early)
        self._hurry.clear()

    def sync(self) -> Offer:
        """Commits all that is done, and leases what comes next."""
        if self.fault is not None:
            raise self.fault
        started = time.monotonic()
        self._commit(started)
        offer = self._lease(self._dispatcher.demand(started, self.taking))
        if any(host.told_delay is None and host.delay for host in self._dispatcher.hosts.values()):
            # The store must know a new host's delay before its first request, in case this worker dies right after.
            offer = self._lease(replace(self._dispatcher.demand(time.monotonic(), self.taking), new_hosts=0))
        if (version := offer.counters.get("scope", 0)) != self._scope_version:
            self._scope_version = version
            self._shared_scope.refresh()
        self._heard_at, self._synced_at = started, time.monotonic()
        self._sync_took = self._synced_at - started
        self._next_due = min(max(TICK if offer.next_due is None else offer.next_due, 0.002), TICK)
        self._heed(offer)
        self._engine.wake()
        return offer

    def _lease(self, demand: Demand) -> Offer:
        offer = self.frontier.lease(self.token, demand)
        self._dispatcher.take(offer, time.monotonic())
        return offer

    def _commit(self, now: float) -> None:
        for fetch in self._dispatcher.surplus(now, self.taking):
            self._finish(Result.requeue(fetch.task))
        self.ledger.batch.releases += self._dispatcher.releases(now)
        self.ledger.commit()

    def _heed(self, offer: Offer) -> None:
        details, limit = offer.run.details, self.job.max_seconds
        spent = (offer.counters.get("milliseconds", 0) - details.get("allowance_from", 0)) / 1000
        self.out_of_time = limit is not None and spent >= limit
        halted = self.out_of_time or bool(details.get("abort"))
        taking = not (halted or details.get("paused") or details.get("lagging") or details["rotate"])
        if taking != self.taking:
            self.taking = taking
            self.hurry()
        if halted:
            self._engine.cancel_downloads()

    def leave(self, *, commit: bool) -> None:
        """What is still under way goes back into the queue."""
        self._left, self.taking = True, False
        self._engine.cancel_downloads()
        self._marker.clear()
        try:
            if commit:
                self._commit(time.monotonic())
        finally:
            self.seal_archive()

    def seal_archive(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder is not None:
            recorder.close()


def _open_recorder(invocation: Invocation, frontier: Frontier) -> "Recorder | None":
    if not any(writer.type == "warc" for writer in invocation.job.writers):
        return None
    from spongescrapy.archive.recorder import Recorder

    return Recorder.for_job(invocation.job, invocation.directory.warc, frontier, invocation.worker_name)
