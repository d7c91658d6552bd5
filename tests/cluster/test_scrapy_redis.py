"""scrapy-redis's settings, its start-URL key, and its scheduler's parts."""

import json
import subprocess
from types import SimpleNamespace

import pytest
import redis
from scrapy import Request
from scrapy.settings import Settings

from spongescrapy.engine.redis_scheduler import RedisScheduler, backend_options
from spongescrapy.errors import StoreUnavailableError
from spongescrapy.frontier.model import Batch, LeaseRequest, Run, Task, Verdict
from spongescrapy.frontier.redis import RedisFrontier
from spongescrapy.frontier.redis.start_urls import StartUrlFeed
from spongescrapy.job.schema import Identity, Job
from spongescrapy.web.identity import UrlKeys
from tests.support.programs import wait_for
from tests.support.project import BIN, ROOT
from tests.support.site import html

PUSHES = {
    "list": lambda server, items: server.lpush("job:start_urls", *items),
    "set": lambda server, items: server.sadd("job:start_urls", *items),
    "zset": lambda server, items: server.zadd("job:start_urls", dict.fromkeys(items, 1)),
}


@pytest.fixture
def server(redis_server):
    return redis.Redis.from_url(redis_server.url)


@pytest.fixture
def frontier(redis_server, tmp_path):
    opened = RedisFrontier(RedisFrontier.Options(url=redis_server.url), name="job", state=tmp_path)
    opened.open_run(Run(1, False, {}), keep_queue=False)
    return opened


def feed_for(frontier):
    token = frontier.join("one", may_lead=True)
    frontier.lease(token, LeaseRequest())
    return token, StartUrlFeed(frontier, UrlKeys(Identity()), lambda: token)


def test_settings_become_options():
    assert backend_options(Settings({"REDIS_PARAMS": {"password": "p"}})) is None
    settings = {"REDIS_HOST": "h", "REDIS_DB": "2", "REDIS_PARAMS": {"redis_cls": redis.Redis}}
    assert backend_options(Settings(settings)) == {
        "params": {"host": "h", "db": "2", "redis_cls": "redis.client.Redis"}
    }
    settings = {"REDIS_URL": "redis://a", "REDIS_START_URLS_KEY": "in"}
    assert backend_options(Settings(settings), "redis://b") == {"url": "redis://b", "start_urls_key": "in"}


@pytest.mark.parametrize("kind", PUSHES)
def test_pushed_urls_keep_the_run_open_until_they_are_queued(frontier, server, kind, caplog):
    urls = [f"http://a.test/{number}" for number in range(1200)]
    odd = ['{"url": "http://b.test/", "meta": {}}', "\ufeffc.test/x\r\n", "word", "{", b"\xff", '{"url": 1}']
    PUSHES[kind](server, [*urls, *odd, '{"url": "http://d.test/", "method": "POST"}'])
    token, feed = feed_for(frontier)
    assert not frontier.lease(token, LeaseRequest()).drained
    while feed.move_some():
        pass
    assert {visit.task.url for visit in frontier.visits()} == {*urls, "http://b.test/", "http://c.test/x"}
    assert not server.exists("job:start_urls")
    assert "Skipped 'word'" in caplog.text


def test_a_url_stays_in_the_key_until_its_commit(frontier, server, monkeypatch):
    def cut(*args):
        raise StoreUnavailableError

    server.rpush("job:start_urls", "http://a.test/")
    _, feed = feed_for(frontier)
    monkeypatch.setattr(RedisFrontier, "commit", cut)
    with pytest.raises(StoreUnavailableError):
        feed.move_some()
    assert server.llen("job:start_urls") == 1


def test_a_key_of_another_type_is_reported_and_holds_nothing_up(frontier, server, caplog):
    server.set("job:start_urls", "http://a.test/")
    token, feed = feed_for(frontier)
    assert not feed.move_some()
    assert "Use RPUSH" in caplog.text
    assert frontier.lease(token, LeaseRequest()).drained


def test_the_scheduler_filters_counts_and_flushes_by_the_frontier(frontier):
    fed = []
    crawler = SimpleNamespace(spider=SimpleNamespace(name="sponge"), settings=Settings())
    extension = SimpleNamespace(crawler=crawler, invocation=SimpleNamespace(job=Job()), frontier=frontier)
    extension.enqueue = lambda request: not fed.append((request.url, request.dont_filter))
    crawler.get_extension = lambda _: extension
    scheduler = RedisScheduler(crawler)
    frontier.commit(None, Batch(found=[Task("a.test/", "http://a.test/", "a.test")]))
    assert not scheduler.enqueue_request(Request("https://www.a.test/?utm_source=x"))
    assert scheduler.enqueue_request(Request("http://a.test/", dont_filter=True))
    assert scheduler.enqueue_request(Request("http://a.test/new"))
    assert (fed, len(scheduler)) == ([("http://a.test/", True), ("http://a.test/new", False)], 1)
    scheduler.flush()
    assert (len(scheduler), frontier.lookup(["a.test/"])["a.test/"].verdict) == (0, Verdict.DROPPED)


def test_scrapy_crawl_takes_the_settings_and_urls_pushed_before_and_during_the_run(site, project, redis_server):
    server, elsewhere = redis.Redis(port=redis_server.port, host="127.0.0.1", db=3), site({"*": html()})

    def push_more(asked):
        server.rpush("inbox:test", json.dumps({"url": elsewhere.url("/during")}))
        return html()

    home = site({"/": push_more})
    job = project(start_urls=[home.url()])
    job.file.write_text(json.dumps(job.job))
    server.rpush("inbox:test", elsewhere.url("/before"))
    settings = {"HOST": "127.0.0.1", "PORT": redis_server.port, "DB": 3, "START_URLS_KEY": "inbox:%(name)s"}
    command = [BIN / "scrapy", "crawl", "sponge", "-a", f"job={job.file}", "-a", f"dir={job.dir}"]
    command += [f"--set=REDIS_{name}={value}" for name, value in settings.items()]
    done = subprocess.run(command, cwd=ROOT, env=job.env, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr
    assert job.urls() == sorted([home.url(), elsewhere.url("/before"), elsewhere.url("/during")])
    assert job.why(elsewhere.url("/during"))["verdict"] == "fetched"


def test_a_continuous_crawl_takes_urls_that_are_pushed_between_runs(site, project, redis_server, server):
    pages = site({"*": html()})
    job = project(start_urls=[pages.url()], mode="continuous", interval=1)
    job.start("--redis", redis_server.url)
    wait_for(job.output("summary.json").exists)
    server.sadd("test:start_urls", pages.url("/later"))
    wait_for(lambda: pages.counts()["/later"])
    assert not server.exists("test:start_urls")
