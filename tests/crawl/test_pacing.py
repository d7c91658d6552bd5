"""The dispatcher on a real frontier and a made-up clock, and how a host's delay adapts."""

import random
import time
from collections import Counter, defaultdict
from email.utils import formatdate

import pytest

from spongescrapy.crawl.fetch import FetchResult
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.politeness.dispatch import Dispatcher
from spongescrapy.crawl.politeness.health import HostHealth, retry_after
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.model import Batch, Run, Task, Verdict
from spongescrapy.job.schema import Job, Politeness


class OpenGate:
    def prepare(self, host, fetch):
        host.robots_known = True

    def passes(self, host, fetch):
        return True


@pytest.mark.parametrize("seed", range(8))
def test_workers_fetch_all_once_within_the_hosts_slots(tmp_path, seed):
    chance = random.Random(seed)
    per_host, concurrency = chance.randint(1, 6), chance.randint(1, 8)
    job = Job(concurrency=concurrency, politeness=Politeness(delay=0, per_host=per_host))
    frontier = open_backend(None, tmp_path)
    frontier.open_run(Run(1, False, {}), keep_queue=False)
    hosts = [f"h{chance.randrange(4)}" for _ in range(150)]
    tasks = [Task(f"{host}/{n}", f"http://{host}/{n}", host, depth=chance.randrange(5)) for n, host in enumerate(hosts)]
    frontier.commit(None, Batch(found=tasks))
    workers = {frontier.join(f"w{n}"): Dispatcher(job) for n in range(chance.randint(1, 3))}
    in_flight, outcomes, fetched, now = defaultdict(list), defaultdict(list), Counter(), 0.0
    while len(fetched) < len(tasks):
        now += chance.random() / 10
        assert now < 2000, "the crawl has stalled"
        token, dispatcher = chance.choice(list(workers.items()))
        if chance.random() < 0.4:
            frontier.commit(token, Batch(outcomes=outcomes.pop(token, []), releases=dispatcher.releases(now)))
            demand = dispatcher.demand(now, accepting=True)
            demand.overdue = 0  # The frontier's clock is the real one.
            dispatcher.take(frontier.lease(token, demand), now)
        while fetch := dispatcher.next(OpenGate(), now):
            in_flight[token].append(fetch)
        assert len(in_flight[token]) <= concurrency
        assert max(Counter(f.task.host for each in in_flight.values() for f in each).values(), default=0) <= per_host
        for fetch in [each for each in in_flight[token] if chance.random() < 0.5]:
            in_flight[token].remove(fetch)
            host = dispatcher.hosts[fetch.task.host]
            dispatcher.complete(host, fetch)
            dispatcher.finish(fetch.task)
            dispatcher.enlist(host, now)
            outcomes[token].append(FetchResult.of(fetch, None, Verdict.FETCHED).outcome)
            fetched[fetch.task.key] += 1
    assert set(fetched.values()) == {1}


@pytest.mark.parametrize("trouble", [(200, 5.0), (500, 0.1)], ids=["slow", "errors"])
def test_the_delay_grows_in_trouble_and_recovers(trouble):
    health, politeness = HostHealth(), Politeness()
    for answer in [(200, 0.1)] * 5 + [trouble] * 4:
        health.answered(*answer, politeness)
    assert health.extra_delay == 0
    health.answered(*trouble, politeness)
    assert health.extra_delay > politeness.delay
    assert HostHealth(**health.memo()).extra_delay == pytest.approx(health.extra_delay)
    for _ in range(100):
        health.answered(200, 0.1, politeness)
    assert health.extra_delay == 0


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), (" 1.5 ", 1.5), ("5, 5", 5), ("-3", 0), ("soon", None), ("nan", None), ("", None)],
)
def test_retry_after(header, seconds):
    assert retry_after(header) == seconds


def test_retry_after_as_a_date():
    assert retry_after(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, abs=30)


def test_a_recent_cache_keeps_what_is_used():
    cache = LruCache(10)
    for number in range(1000):
        cache.put(number, True)
        assert cache.get(0)
    assert [cache.get(500), cache.get(999)] == [None, True]
