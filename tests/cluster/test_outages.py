"""Whole crawls on a Redis that restarts, hangs, fills up or forgets."""

import json
import signal
import time

import pytest
import redis

from tests.cluster.fleet import all_urls, asked_for
from tests.support.programs import Redis, unused_port, wait_for
from tests.support.site import pyramid


def under_way(site, fleet, size):
    sites = [site(pyramid(40, delay=0.2)) for _ in range(2)]
    crew = fleet(size, start_urls=[each.url() for each in sites], concurrency=4)
    crew.start()
    crew.wait_for_all()
    wait_for(lambda: asked_for(sites) > 15)
    return sites, crew


def test_workers_wait_out_a_restart_and_cut_connections(site, fleet, durable_redis):
    sites, crew = under_way(site, fleet, 2)
    durable_redis.kill()
    wait_for(lambda: "Cannot reach Redis" in crew.said())
    durable_redis.start()
    wait_for(lambda: asked_for(sites) > 35)
    for _ in range(5):
        redis.Redis.from_url(durable_redis.url).client_kill_filter(_type="normal", skipme=True)
        time.sleep(0.1)
    assert crew.wait() == [0, 0], crew.said()
    assert crew.finisher().urls() == all_urls(sites)


def test_a_worker_waits_out_a_redis_that_hangs(site, fleet, durable_redis):
    sites, crew = under_way(site, fleet, 1)
    durable_redis.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: "Timeout" in crew.said())
    finally:
        durable_redis.process.send_signal(signal.SIGCONT)
    assert crew.wait() == [0], crew.said()
    assert crew.finisher().urls() == all_urls(sites)


def test_a_redis_that_has_lost_its_last_writes_costs_no_page(site, project, redis_server):
    pages = site(pyramid(80, delay=0.1))
    job = project(start_urls=[pages.url()])
    process = job.start("--redis", redis_server.url)
    wait_for(lambda: len(pages.requests()) > 5)
    redis.Redis.from_url(redis_server.url).save()
    wait_for(lambda: len(pages.requests()) > 50)
    redis_server.kill()
    redis_server.start()
    assert process.wait(60) == 0, job.said()
    assert job.urls() == all_urls([pages])


def test_a_signal_ends_a_crawl_that_waits_for_redis(site, fleet, durable_redis):
    _, crew = under_way(site, fleet, 1)
    durable_redis.kill()
    wait_for(lambda: "Cannot reach Redis" in crew.said())
    crew.processes[crew.hosts[0]].terminate()
    assert crew.wait(20) == [143]


def test_a_full_redis_fails_the_crawl_and_a_resume_finishes_it(site, fleet, durable_redis):
    sites, crew = under_way(site, fleet, 1)
    admin = redis.Redis.from_url(durable_redis.url)
    admin.config_set("maxmemory", 1)
    assert crew.wait() == [1]
    assert "is full" in crew.said()
    admin.config_set("maxmemory", 0)
    crew.start()
    assert crew.wait() == [0], crew.said()
    assert crew.finisher().urls() == all_urls(sites)


@pytest.mark.parametrize(("pattern", "words"), [("*", "came back empty"), ("*:urls", "missing keys")])
def test_lost_keys_fail_this_crawl_and_the_next(site, fleet, durable_redis, pattern, words):
    _, crew = under_way(site, fleet, 1)
    admin = redis.Redis.from_url(durable_redis.url)
    admin.eval("return redis.call('DEL', unpack(redis.call('KEYS', ARGV[1])))", 0, pattern)
    assert crew.wait() == [1]
    assert words in crew.said()
    assert not crew.hosts[0].output("summary.json").exists()
    assert words in crew.hosts[0].crawl("--redis", crew.url, code=1).stderr


@pytest.mark.parametrize("url", ["redis://:hunter2@127.0.0.1:{}/0", "redis://127.0.0.1:{}/0?password=a@hunter2"])
def test_an_unreachable_redis_fails_the_start(project, url):
    job = project(start_urls=["http://127.0.0.1:9/"])
    said = job.crawl("--redis", url.format(unused_port()), code=1).stderr
    assert "Cannot reach Redis" in said
    assert "hunter2" not in said


def test_later_commands_take_the_password_from_the_environment(site, project, tmp_path):
    pages = site(pyramid(3))
    job = project(start_urls=[pages.url()])
    with Redis(tmp_path, "--requirepass", "hunter2") as server:
        job.crawl("--redis", server.url.replace("//", "//:hunter2@"))
        assert not [path for path in job.dir.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
        assert "SPONGE_REDIS_PASSWORD" in job.sponge("status", job.dir, code=1).stderr
        job.env["SPONGE_REDIS_PASSWORD"] = "hunter2"
        assert json.loads(job.sponge("status", job.dir, "--json").stdout)["pages"] == 3
        assert job.why(pages.url("/1"))["verdict"] == "fetched"
