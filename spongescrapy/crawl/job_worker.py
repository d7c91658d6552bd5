"""The worker of the generic spider, which crawls what a job describes."""

import asyncio
import time
from collections.abc import Callable

from spongescrapy.crawl.failures import FailureHandler
from spongescrapy.crawl.fetch import Fetch, FetchedResponse, FetchResult
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.open_files import fit_concurrency
from spongescrapy.crawl.politeness.backoff import AVOIDED, HostBackoff
from spongescrapy.crawl.politeness.dispatch import Dispatcher
from spongescrapy.crawl.politeness.hosts import HostQueue
from spongescrapy.crawl.politeness.robots_cache import RobotsCache
from spongescrapy.crawl.preconditions import Preconditions
from spongescrapy.crawl.processing.link_filter import LinkFilter
from spongescrapy.crawl.processing.parser import PageParser, error_in_response
from spongescrapy.crawl.processing.redirects import remembered_rules
from spongescrapy.crawl.processor import ResponseProcessor
from spongescrapy.crawl.revisit.tracker import RevisitTracker
from spongescrapy.crawl.run.crashes import CRASH_COUNTER, crashing_keys
from spongescrapy.crawl.run.finalizer import RunFinalizer
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.scanner import Scanner, has_spare_core
from spongescrapy.crawl.seed_limits import OVER_LIMIT, SeedLimits
from spongescrapy.crawl.worker import Engine, Worker
from spongescrapy.errors import PageError, SpongeError, StoreError
from spongescrapy.extractors.extraction import ExtractorChain
from spongescrapy.feeding.scope import COUNTER, SharedScope
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Flag, Kind, LeaseResponse, Run, Task, Verdict
from spongescrapy.web.urls import host_of, normalize


class JobWorker(Worker):
    """Puts a job's rules, robots.txt and retry policy around each request."""

    def __init__(
        self, invocation: Invocation, frontier: Frontier, run: Run, engine: Engine, extraction: ExtractorChain
    ) -> None:
        job = invocation.job
        super().__init__(invocation, frontier, run, engine, Dispatcher(job, fit_concurrency(job.concurrency)))
        buffer, robots, clock = self.run.buffer, RobotsCache(job, frontier, time.time), time.monotonic
        self.link_filter = LinkFilter(job, buffer, self._dispatcher.shorten)
        self._crashing_keys, self._crashes = crashing_keys(frontier), 0
        backoff = HostBackoff(job, run.number, robots, buffer, frontier.notes(AVOIDED), clock)
        failures = FailureHandler(job, backoff, self._dispatcher, self.link_filter, clock)
        self._seed_limits: SeedLimits | None = None
        if any(seed.max_pages for seed in job.seed_rules):
            self._seed_limits = SeedLimits(self.link_filter.rules, buffer, self.run.state.counters_from)
        self._preconditions = Preconditions(
            job, self.link_filter, robots, failures, self._crashing_keys, self.finish, clock, self._seed_limits
        )
        self.parser = PageParser(job, self.link_filter.scope, extraction)
        self._revisits: RevisitTracker | None = None
        if options := job.recrawl.adaptive:
            self._revisits = RevisitTracker(self.run, options, self.link_filter.keys, self.parser, time.time)
            buffer.before_commit = self._revisits.before_commit
        self.processor = ResponseProcessor(self.run, self.parser, self.link_filter, failures, self._revisits)
        self._other_hosts: LruCache[str, HostQueue] = LruCache(1000)
        self._shared_scope = SharedScope(self.link_filter.scope, frontier)
        self._scope_version = 0
        self._scanner = Scanner(job) if has_spare_core(invocation.workers) and not extraction.uses_pool else None
        for rule in remembered_rules(job, self.link_filter.keys, frontier):
            self.link_filter.scope.add(rule)

    @property
    def preconditions(self) -> Preconditions:
        return self._preconditions

    def queue_seeds(self) -> None:
        for url in filter(None, map(normalize, map(str, self.run.job.start_urls))):
            self.run.buffer.queue(Task(self.link_filter.keys.key(url), url, host_of(url), flags=Flag.SEED))
        if self.run.state.counters_from:  # After --continue, the seeds have room again.
            for visit in self.run.frontier.visits([Verdict.DROPPED]):
                if visit.detail == OVER_LIMIT:
                    self.run.buffer.queue(visit.task, force=True)

    def finish(self, result: FetchResult) -> None:
        if self._seed_limits is not None:
            self._seed_limits.finish(result)
        super().finish(result)

    def finalizer(self) -> RunFinalizer:
        return RunFinalizer(self.run, self.link_filter, self._revisits)

    def next_fetch(self) -> Fetch | None:
        fetch = super().next_fetch()
        if fetch is not None and fetch.previous is not None:
            needs_reading = self._revisits is not None and self._revisits.needs_reading(fetch.previous)
            needs_reading = needs_reading or self.processor.lacks_body(fetch.previous)
            fetch.reusable = self.parser.can_reuse(fetch) and not needs_reading
        return fetch

    def scans_ahead(self, fetch: Fetch, response: FetchedResponse) -> Scanner | None:
        scanner = self._scanner
        return scanner if scanner and not self.left and scanner.wants(fetch, response) else None

    def leave(self, *, commit: bool) -> None:
        if self._scanner is not None:
            self._scanner.close()
        super().leave(commit=commit)

    def triage(self, fetch: Fetch, download: FetchedResponse | PageError | SpongeError | None) -> FetchResult | None:
        """Gives the result of a download that is no page for the spider. None for a download is a cancelled one."""
        response = download if isinstance(download, FetchedResponse) else None
        host = self.complete(fetch, response.sent_at if response else None)
        if isinstance(download, StoreError):
            raise download
        if isinstance(download, SpongeError):  # Such as a refused login: no page can be fetched as the job asks.
            RunState(abort=str(download), abort_code=download.exit_code.value).save(self.run.frontier)
            self.accepting = False
        if download is None or isinstance(download, SpongeError):
            is_leased = fetch.task.kind != Kind.ROBOTS and not fetch.is_control
            return FetchResult.requeue(fetch.task) if is_leased else FetchResult(fetch.task)
        error = download if isinstance(download, PageError) else error_in_response(self.run.job, fetch, download)
        if result := self._preconditions.triage(host, fetch, response, error):
            return result
        assert response is not None
        return self.processor.redirect(fetch, response) if response.is_redirect else None

    def turn_for(self, fetch: Fetch) -> Callable[[], float] | None:
        """`HttpRequest.claim_turn` for a host that has a delay."""
        host = self._dispatcher.hosts[fetch.task.host]
        return (lambda: host.claim_turn(time.monotonic())) if host.fixed_delay else None

    async def pace(self, url: str) -> None:
        """Waits until the host may be asked, for a request that is not queued."""
        name = host_of(url)
        host = self._dispatcher.hosts.get(name) or self._other_hosts.get(name)
        if host is None:
            self._other_hosts.put(name, host := HostQueue(name, self.run.job.politeness_for(name), {}, 0))
        while (wait := host.due - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        host.note_start(time.monotonic())

    def _apply(self, lease_response: LeaseResponse) -> None:
        if (version := lease_response.counters.get(COUNTER, 0)) != self._scope_version:
            self._scope_version = version
            self._shared_scope.refresh()
        if (crashes := lease_response.counters.get(CRASH_COUNTER, 0)) != self._crashes:
            self._crashes = crashes
            self._crashing_keys.update(crashing_keys(self.run.frontier))
        if self._seed_limits is not None:
            self._seed_limits.update(lease_response.counters)
        super()._apply(lease_response)
