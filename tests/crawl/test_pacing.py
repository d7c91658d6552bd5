"""Delays, slots, retries and back-off, on a real frontier and a made-up clock."""

import random
from collections import Counter, defaultdict
from email.utils import formatdate
from itertools import pairwise

import pytest

from spongescrapy.crawl.fetch import FetchResult
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.politeness.dispatch import Dispatcher
from spongescrapy.crawl.politeness.health import HostHealth
from spongescrapy.crawl.politeness.retries import retry_after
from spongescrapy.errors import SpongeError
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.model import Batch, Run, Task, Verdict
from spongescrapy.job.schema import Job, Politeness
from spongescrapy.net import errors
from tests.crawl.simulation import CLOSED, OK, SILENT, Reply, Simulation

HOME = "http://port.example/"


def pages(folder, count):
    return [f"{HOME}{folder}{number}" for number in range(count)]


def gaps(hits):
    return [later.start - earlier.start for earlier, later in pairwise(hits)]


def wait(status, seconds):
    return Reply(status, {"retry-after": str(seconds), "location": "/"})


def failing(sick, reply):
    return lambda url, now: reply if url in sick else OK


class OpenGate:
    def prepare(self, host, fetch):
        return None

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
            demand = dispatcher.lease_request(now, accepting=True)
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


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("rules", [b"", b"User-agent: *\nCrawl-delay: 0.4"], ids=["delay", "Crawl-delay"])
def test_every_gap_is_at_least_the_delay(tmp_path, rules, workers):
    urls = pages("", 60)
    serve = failing(set(urls[::7]), CLOSED)
    crawl = Simulation(tmp_path, serve, lambda *_: Reply(body=rules), politeness={"delay": 0.01 if rules else 0.4})
    assert min(gaps(crawl.run(urls, workers).hits)) > 0.4 - 1e-6
    assert crawl.served.keys() >= set(urls) - set(urls[::7])


@pytest.mark.parametrize("trouble", [Reply(seconds=2), Reply(500)], ids=["slow", "errors"])
def test_the_delay_grows_in_trouble_and_recovers(tmp_path, trouble):
    urls = pages("", 150)
    numbers = iter(range(1000))
    crawl = Simulation(tmp_path, lambda *_: trouble if 10 <= next(numbers) < 20 else OK).run(urls)
    spacing = gaps(crawl.hits)
    assert (max(spacing[2:10]), spacing[140]) == pytest.approx((0.05, 0.05))
    assert min(spacing[21:24]) > 0.15


def test_host_state_of_the_first_format_loads():
    stored = {"crawl_delay": 2, "extra_delay": 0.4, "holds": 2, "held_for": 3, "throttled_pages": 4}
    stored |= {"failure_points": 20, "server_errors": 1, "slow_answers": 3, "usual_seconds": 0.1}
    health = HostHealth.from_state(stored)
    assert (health.backoffs, health.backoff_seconds, health.slow_responses, health.crawl_delay) == (2, 3, 3, 2)
    assert sorted(health.state().values()) == sorted(stored.values())


@pytest.mark.parametrize(
    ("reply", "tries"),
    [
        (Reply(404), [1, 1, 1]),
        (Reply(error=errors.too_large(1)), [1, 1, 1]),
        (Reply(500), [1, 3, 4]),
        (Reply(408), [1, 3, 4]),
        (Reply(error=errors.no_response()), [1, 3, 4]),
        (CLOSED, [2, 3, 4]),
        (wait(503, 1), [3, 3, 4]),
        (wait(403, 1), [3, 3, 4]),
        (Reply(429), [5, 5, 7]),
    ],
)
def test_the_table_of_retries(tmp_path, reply, tries):
    for retries, expected in zip((0, 2, 3), tries, strict=True):
        crawl = Simulation(tmp_path / str(retries), failing({HOME + "1"}, reply), http={"retries": retries})
        hits = [hit for hit in crawl.run(pages("", 3)).hits if hit.url == HOME + "1"]
        assert len(hits) == expected
        assert all(gap >= 2**number for number, gap in enumerate(gaps(hits)))


@pytest.mark.parametrize("status", [302, 403, 429, 502, 503])
@pytest.mark.parametrize("workers", [1, 2])
def test_retry_after_holds_the_whole_host(tmp_path, status, workers):
    replies = iter([OK, OK, wait(status, 20)])
    crawl = Simulation(tmp_path, lambda *_: next(replies, OK)).run(pages("", 20), workers)
    assert gaps(crawl.hits)[3] >= 20
    assert crawl.errors == {}


@pytest.mark.parametrize(("seconds", "redirects"), [(3600, 1), (1, 3)], ids=["one wait", "their sum"])
def test_redirects_that_ask_for_more_than_max_wait_leave_the_host(tmp_path, seconds, redirects):
    crawl = Simulation(tmp_path, lambda *_: wait(302, seconds), politeness={"max_wait": 2.5}).run(pages("", 6))
    assert crawl.errors == {"host left": 6 - redirects}


@pytest.mark.parametrize(
    ("reply", "max_wait", "tries"), [(wait(503, 1), 4.5, 3), (wait(429, 1), 4.5, 4), (Reply(429), 7, 3)]
)
def test_one_page_that_always_asks_for_a_wait_does_not_cost_its_host(tmp_path, caplog, reply, max_wait, tries):
    crawl = Simulation(tmp_path, lambda *_: reply, politeness={"max_wait": max_wait}).run([HOME])
    assert (crawl.counts[HOME], caplog.text) == (tries, "")


@pytest.mark.parametrize("delay", [0, 0.25])
@pytest.mark.parametrize("reply", [CLOSED, Reply(429), wait(429, 3), Reply(error=errors.refused("it"))])
def test_an_outage_gets_few_requests_and_costs_no_page(tmp_path, reply, delay):
    urls = pages("docs/", 100)
    crawl = Simulation(tmp_path, lambda _, now: reply if 0.1 < now < 14 else OK, politeness={"delay": delay}).run(urls)
    assert crawl.served.keys() == set(urls)
    assert sum(hit.status != 200 for hit in crawl.hits) <= 12


@pytest.mark.parametrize("status", [502, 504, 522])
def test_an_outage_behind_a_proxy_gets_few_requests_and_costs_no_page(tmp_path, status):
    urls = pages("docs/", 100)
    crawl = Simulation(tmp_path, lambda _, now: Reply(status) if 1 < now < 25 else OK).run(urls)
    assert crawl.served.keys() == set(urls)
    assert sum(hit.status == status for hit in crawl.hits) <= 20


def test_a_host_that_dies_behind_a_proxy_is_given_up(tmp_path):
    crawl = Simulation(tmp_path, lambda _, now: Reply(502) if now > 1 else OK).run(pages("docs/", 200))
    assert (len(crawl.hits) < 45, crawl.errors["host left"] > 170) == (True, True)


@pytest.mark.parametrize(("delay", "rate"), [(0, 10), (0.05, 10), (0.05, 2), (0.25, 2), (0.25, 0.5)])
def test_a_host_that_refuses_what_comes_too_fast_is_asked_more_slowly(tmp_path, delay, rate):
    tokens, then = 5, 0

    def limited(url, now):
        nonlocal tokens, then
        tokens, then = min(tokens + (now - then) * rate, 5), now
        if tokens < 1:
            return CLOSED
        tokens -= 1
        return OK

    urls = pages("", 300)
    crawl = Simulation(tmp_path, limited, politeness={"delay": delay}).run(urls)
    assert crawl.served.keys() == set(urls)
    assert len(crawl.hits) < 1.6 * len(urls)
    assert rate > 1 or sum(hit.status == 503 for hit in crawl.hits if hit.start < 30) < 60
    assert crawl.now < 1.5 * len(urls) / rate


@pytest.mark.parametrize("home", [OK, CLOSED], ids=["but for its home page", "whole"])
def test_a_host_that_dies_with_a_long_queue_is_given_up(tmp_path, home):
    replies = iter([OK])
    crawl = Simulation(tmp_path, lambda url, _: next(replies, home if url == HOME else CLOSED))
    crawl.run([HOME, *pages("", 1000)])
    assert len(crawl.hits) < (60 if home is OK else 15)
    assert (sum(crawl.errors.values()), crawl.errors["host left"] > 950) == (1000, True)


@pytest.mark.parametrize("reply", [CLOSED, Reply(500), Reply(502), SILENT], ids=["503", "500", "502", "silent"])
@pytest.mark.parametrize("place", ["scattered", "first", "folder", "two folders"])
def test_a_tenth_of_sick_pages_does_not_hold_up_the_rest(tmp_path, reply, place):
    urls = {"folder": pages("shop/", 40), "two folders": pages("a/", 20) + pages("b/", 20)}.get(place, [])
    urls += pages("docs/", 400 - len(urls))
    sick = set(random.Random(1).sample(urls, 40) if place == "scattered" else urls[:40])
    crawl = Simulation(tmp_path, failing(sick, reply)).run([HOME, *urls], until=set(urls) - sick)
    assert crawl.served.keys() >= set(urls) - sick
    assert crawl.now < 1.5 * 400 * 0.05


def test_a_folder_that_always_answers_429_does_not_cost_the_others(tmp_path):
    search, docs = pages("search/", 12), pages("docs/", 50)
    crawl = Simulation(tmp_path, failing(set(search), Reply(429))).run([HOME, *search, *docs])
    assert crawl.served.keys() == {HOME, *docs}


def test_scattered_pages_that_ask_for_long_waits_do_not_cost_the_others(tmp_path):
    urls = pages("docs/", 100)
    sick = set(urls[5::10])
    crawl = Simulation(tmp_path, failing(sick, wait(503, 120))).run(urls)
    assert crawl.served.keys() == set(urls) - sick
    assert max(crawl.served.values()) < 120 * (len(sick) + 1)


def test_random_refusals_do_not_slow_a_host_down(tmp_path):
    chance = random.Random(1)
    crawl = Simulation(tmp_path, lambda *_: CLOSED if chance.random() < 0.1 else OK).run(pages("", 400))
    assert (len(crawl.served), crawl.now < 1.5 * 400 * 0.05) == (400, True)


@pytest.mark.parametrize("folder", ["shop/", "docs/sick"], ids=["in their own folder", "among the others"])
def test_a_few_sick_pages_at_the_end_fail_as_themselves(tmp_path, folder):
    sick = pages(folder, 12)
    crawl = Simulation(tmp_path, failing(sick, CLOSED)).run(pages("docs/", 20) + sick)
    assert crawl.errors == {"HTTP 503": 12}


def test_a_large_closed_folder_is_left_and_its_host_is_not(tmp_path, caplog):
    shop, docs = pages("shop/", 1500), pages("docs/", 50)
    crawl = Simulation(tmp_path, failing(set(shop), CLOSED)).run(shop + docs)
    assert (crawl.served.keys(), sum(crawl.errors.values())) == (set(docs), 1500)
    assert crawl.errors["host left"] > 1450
    assert [message.split()[0] for message in caplog.messages] == [HOME + "shop/"]


def test_a_folder_that_made_a_run_leave_goes_last_until_it_is_well(tmp_path):
    shop, docs = pages("shop/", 5), pages("docs/", 20)
    sick, urls = set(shop), [HOME, *shop, *docs]
    crawl = Simulation(tmp_path, failing(sick, wait(503, 3600)))
    assert crawl.run(urls).served.keys() == {HOME}
    assert crawl.run(urls).served.keys() == {HOME, *docs}
    sick.clear()
    assert crawl.run(urls).served.keys() == set(urls)
    assert list(crawl.run(urls).served) == urls


@pytest.mark.parametrize("workers", [1, 2])
def test_silent_hosts_do_not_hold_up_live_ones(tmp_path, workers):
    hosts = [f"http://{number}.example/" for number in range(300)]
    urls, silent = [f"{host}{number}" for host in hosts for number in range(3)], tuple(hosts[::10])

    def crawl_with(dead):
        def serve(url, now):
            return SILENT if url.startswith(dead) else Reply(seconds=0.25)

        job = {"concurrency": 16 // workers, "http": {"retries": 0}}
        return Simulation(tmp_path / str(len(dead)), serve, serve, **job).run(urls, workers)

    crawl = crawl_with(silent)
    assert max(crawl.served.values()) < 1.5 * max(crawl_with(()).served.values())
    assert (crawl.errors, crawl.most_at_once()) == ({"robots.txt unreadable": 90}, 16)
    full_tries = Counter(hit.url for hit in crawl.hits if hit.end - hit.start > 29)
    assert full_tries.keys() == {f"{host}robots.txt" for host in silent}
    assert max(full_tries.values()) <= workers  # Each worker that is given the host finds out for itself.


@pytest.mark.parametrize("per_host", [1, 2, 4])
def test_a_short_first_try_spends_no_retry_and_no_further_slot(tmp_path, per_host):
    urls = pages("", 40)
    serve = failing(urls[5::10], Reply(seconds=20))
    crawl = Simulation(tmp_path, serve, http={"retries": 0}, politeness={"delay": 0, "per_host": per_host}).run(urls)
    assert (crawl.served.keys(), crawl.most_at_once()) == (set(urls), per_host)
    assert max(crawl.served[url] for url in urls if url not in urls[5::10]) < 8


def test_a_host_that_is_only_slow_is_soon_given_the_time(tmp_path):
    crawl = Simulation(tmp_path, lambda *_: Reply(seconds=6)).run(pages("", 50))
    assert (len(crawl.served), len(crawl.hits) < 65) == (50, True)


def test_a_lone_request_has_the_full_time_out_at_once(tmp_path):
    crawl = Simulation(tmp_path, lambda *_: OK, lambda *_: Reply(404, seconds=20)).run([HOME])
    assert [hit.status for hit in crawl.hits] == [404, 200]


def test_a_want_of_file_descriptors_blames_no_host_and_spends_no_retry(tmp_path):
    def serve(url, now):
        return Reply(error=errors.open_files()) if now < 20 or 20.5 < now < 70 else OK

    crawl = Simulation(tmp_path, serve, serve, http={"retries": 0}).run(pages("", 50))
    assert (crawl.errors, crawl.now < 75) == ({}, True)


def test_a_lasting_want_of_file_descriptors_stops_the_crawl(tmp_path):
    with pytest.raises(SpongeError, match="ulimit -n"):
        Simulation(tmp_path, lambda *_: Reply(error=errors.open_files())).run([HOME])


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), (" 1.5 ", 1.5), ("5, 5", 5), ("-3", 0), ("soon", None), ("nan", None), ("", None)],
)
def test_retry_after(header, seconds):
    assert retry_after(header, 0) == seconds


def test_retry_after_as_a_date():
    assert retry_after(formatdate(1_000_600, usegmt=True), 1_000_000) == 600


def test_a_recent_cache_keeps_what_is_used():
    cache = LruCache(10)
    for number in range(1000):
        cache.put(number, True)
        assert cache.get(0)
    assert [cache.get(500), cache.get(999)] == [None, True]
