"""A crawl on a made-up clock: the real frontier, dispatcher and policies, with functions for servers."""

import heapq
import itertools
import math
import random
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest import mock

from spongescrapy.crawl.commit_buffer import CommitBuffer
from spongescrapy.crawl.failures import FailureHandler
from spongescrapy.crawl.fetch import FetchedResponse, FetchResult
from spongescrapy.crawl.politeness.backoff import AVOIDED, HostBackoff
from spongescrapy.crawl.politeness.dispatch import Dispatcher
from spongescrapy.crawl.politeness.robots_cache import RobotsCache
from spongescrapy.crawl.preconditions import Preconditions
from spongescrapy.crawl.processing.link_filter import LinkFilter
from spongescrapy.crawl.processing.parser import error_in_response
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.model import Batch, Run, Task, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.net import errors
from spongescrapy.web.exchange import Exchange
from spongescrapy.web.urls import host_of

TICK = 0.1


@dataclass
class Reply:
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    seconds: float = 0.01
    error: Exception | None = None


OK, CLOSED, SILENT = Reply(), Reply(503), Reply(seconds=math.inf)


@dataclass
class Hit:
    url: str
    start: float
    end: float
    status: int
    first_try: float | None


class SimulatedWorker:
    def __init__(self, crawl, name):
        job, frontier = crawl.job, crawl.frontier
        self.crawl, self.token, self.next_sync = crawl, frontier.join(name), 0.0
        self.dispatcher = Dispatcher(job)
        self.buffer = CommitBuffer(frontier, self.token, None, 1, replay=False)
        robots, links = RobotsCache(job, frontier, crawl.clock), LinkFilter(job, self.buffer, lambda _: None)
        backoff = HostBackoff(job, crawl.run_number, robots, self.buffer, frontier.notes(AVOIDED), crawl.clock)
        failures = FailureHandler(job, backoff, self.dispatcher, links, crawl.clock)
        self.preconditions = Preconditions(job, links, robots, failures, set(), self.finish, crawl.clock)

    def sync(self):
        """Says whether the queue is dry."""
        dispatcher, now = self.dispatcher, self.crawl.now
        for fetch in dispatcher.surplus(now, True):
            self.finish(FetchResult.requeue(fetch.task))
        self.buffer.batch.releases += dispatcher.releases(now)
        self.buffer.commit()
        offer = self.crawl.frontier.lease(self.token, dispatcher.lease_request(now, True))
        dispatcher.take(offer, now)
        is_idle = len(dispatcher.leased) <= dispatcher.in_flight and not offer.hosts_waiting
        tick = self.crawl.chance.uniform(TICK / 2, TICK)
        self.next_sync = now + (min(max(offer.next_due or 1, 0.01), 1) if is_idle else tick)
        return offer.drained

    def finish(self, result):
        dispatcher = self.dispatcher
        host = dispatcher.hosts[result.task.host] if result.outcome is None else dispatcher.finish(result.task)
        self.buffer.add(result)
        dispatcher.enlist(host, self.crawl.now)
        self.next_sync = min(self.next_sync, self.crawl.now + TICK)

    def complete(self, fetch, download):
        host = self.dispatcher.hosts[fetch.task.host]
        self.dispatcher.complete(host, fetch)
        response = download if isinstance(download, FetchedResponse) else None
        error = download if response is None else error_in_response(self.crawl.job, fetch, response)
        result = self.preconditions.triage(host, fetch, response, error)
        self.finish(result or FetchResult.of(fetch, response, Verdict.FETCHED))


class Simulation:
    """`serve(url, now)` gives a `Reply`. robots.txt is a 404 unless `robots` is such a function too."""

    def __init__(self, folder, serve, robots=lambda url, now: Reply(404), **job):
        folder.mkdir(exist_ok=True)
        self.job = Job(**{"scope": "any", "sitemaps": False, "politeness": {"delay": 0.05}} | job)
        self.serve, self.robots = serve, robots
        self.chance = random.Random(0)
        self.frontier = open_backend(None, folder)
        self.now, self.run_number, self._epoch = 0.0, 0, 2e9

    def clock(self):
        return self.now

    def run(self, urls, workers=1, until=()):
        """Crawls to the end, or until all of `until` have been served."""
        self._epoch += self.now + 1e5
        self.now, self.hits, self.served, self.run_number = 0.0, [], {}, self.run_number + 1
        self._wanted, self._arrivals, self._downloads = set(until), itertools.count(), []
        store_time = SimpleNamespace(time=lambda: self._epoch + self.now)
        with mock.patch("spongescrapy.frontier.sqlite.header.time", store_time):
            self.frontier.open_run(Run(self.run_number, False, {}), keep_queue=False)
            self.frontier.commit(None, Batch(found=[Task(url, url, host_of(url), depth=1) for url in urls]))
            crew = [SimulatedWorker(self, f"w{number}") for number in range(workers)]
            while not self._step(crew) and (self._wanted or not until):
                assert self.now < 5000, "the crawl does not end"
            counters = self.frontier.status().counters
        self.errors = {name[6:]: count for name, count in counters.items() if name.startswith("error:")}
        self.counts = Counter(hit.url for hit in self.hits)
        return self

    def _step(self, crew):
        while self._downloads and self._downloads[0][0] <= self.now:
            *_, worker, fetch, download = heapq.heappop(self._downloads)
            worker.complete(fetch, download)
        times = []
        for worker in crew:
            if worker.next_sync <= self.now and worker.sync():
                return True
            while fetch := worker.dispatcher.next(worker.preconditions, self.now):
                self._send(worker, fetch)
            if worker.buffer.has_news and worker.dispatcher.needs_sync:
                worker.next_sync = min(worker.next_sync, self.now + 0.002)
            times += [worker.next_sync, worker.dispatcher.next_due or math.inf]
        self.now = min(times + [download[0] for download in self._downloads[:1]])
        return False

    def _send(self, worker, fetch):
        url, timeout = fetch.task.url, self.job.http.timeout
        reply = (self.robots if url.endswith("/robots.txt") else self.serve)(url, self.now)
        seconds, download, status = min(reply.seconds, fetch.first_try or timeout, timeout), reply.error, 0
        if seconds < reply.seconds:
            download = errors.silent_at_first(seconds) if seconds < timeout else errors.silent(seconds)
        elif download is None:
            status = reply.status
            download = FetchedResponse(Exchange(url, 0, seconds, status, b"", b"", b""), reply.headers, reply.body)
        self.hits.append(Hit(url, self.now, self.now + seconds, status, fetch.first_try))
        if status == 200:
            self.served.setdefault(url, self.now + seconds)
            self._wanted.discard(url)
        heapq.heappush(self._downloads, (self.now + seconds, next(self._arrivals), worker, fetch, download))

    def most_at_once(self, start=""):
        hits = [hit for hit in self.hits if hit.url.startswith(start)]
        changes = sorted([(hit.start, 1) for hit in hits] + [(hit.end, -1) for hit in hits])
        return max(itertools.accumulate(change for _, change in changes))
