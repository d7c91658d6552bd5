"""Lists that reach a crawl through any of its hosts."""

import threading

import redis

from tests.support.programs import wait_for
from tests.support.site import html


def test_a_host_that_is_not_the_coordinator_brings_its_backlog_and_its_action_files(site, fleet):
    fed = threading.Event()
    home = site({"/": lambda asked: fed.wait(60) and html(), "*": html()})
    crew = fleet(2, start_urls=[home.url()], http={"timeout": 90})
    first, second = crew.hosts
    crew.start(first)
    second.sponge("feed", second.dir, input=home.url("/early"))
    (second.dir / "action" / "1.schedule").write_bytes(b"PK\x03\x04")
    (second.dir / "action" / "2.schedule").write_text(home.url("/dropped"))
    wait_for(lambda: home.counts()["/"])
    crew.start(second)
    wait_for(lambda: len(list(second.dir.glob("action/done/*"))) == 2)
    fed.set()
    assert crew.wait() == [0, 0], crew.said()
    assert crew.finisher().urls() == [home.url(path) for path in ("/", "/dropped", "/early")]
    assert "1.schedule is a ZIP archive" in second.said()
    assert not list(second.dir.glob("state/backlog/*"))


def test_a_job_that_names_redis_needs_no_seed(site, project, redis_server):
    home = site({"/": html("/linked"), "*": html()})
    job = project(allowed_domains=["127.0.0.1"])
    assert '"frontier": "redis"' in job.crawl("--redis", redis_server.url, code=2).stderr
    job.job["frontier"] = "redis"
    assert "no URL to crawl" in job.crawl("--redis", redis_server.url, code=1).stderr
    redis.Redis.from_url(redis_server.url).rpush("test:start_urls", home.url())
    job.crawl("--redis", redis_server.url)
    assert job.urls(2) == [home.url(), home.url("/linked")]


def test_a_host_with_another_seeds_file_gets_a_warning(site, fleet):
    all_joined = threading.Event()
    home = site({"*": lambda asked: all_joined.wait(60) and html()})
    crew = fleet(3, seeds_file="seeds.txt", sitemaps=False, http={"timeout": 90})
    admin = redis.Redis.from_url(crew.url)
    for number, (host, path) in enumerate(zip(crew.hosts, ["/a", "/a", "/b"], strict=True), 1):
        (host.folder / "seeds.txt").write_text(home.url(path))
        crew.start(host)
        wait_for(lambda number=number: admin.hlen("sponge:{test}:run-notes:1:run:seeds files") == number)
    all_joined.set()
    assert crew.wait() == [0, 0, 0], crew.said()
    assert ["seeds.txt differs from another host's" in host.said() for host in crew.hosts] == [False, False, True]
    assert sum("of the host that ended the run" in host.said() for host in crew.hosts) == 2
