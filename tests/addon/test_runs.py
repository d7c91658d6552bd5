"""Kills, hosts, limits and faults under the add-on."""

import json
import signal
from itertools import pairwise

import pytest
import redis

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import DirectoryBusyError
from tests.addon.shop import SPIDER, expected_names, shop
from tests.support.programs import wait_for
from tests.support.site import html, pyramid

IDLE = """
import scrapy

class Idle(scrapy.Spider):
    name = "own"
    later = ["/1", "/2"]

    @classmethod
    def from_crawler(cls, crawler, **kwargs):
        spider = super().from_crawler(crawler, **kwargs)
        crawler.signals.connect(spider.idle, scrapy.signals.spider_idle)
        return spider

    async def start(self):
        yield scrapy.Request(self.origin + "/")

    def idle(self):
        if self.later:
            self.crawler.engine.crawl(scrapy.Request(self.origin + self.later.pop(0)))

    def parse(self, response):
        yield {"title": response.css("title::text").get(), "id": 7}
        if response.url.endswith("/1"):
            for priority in (1, 3, 2):
                yield scrapy.Request(f"{self.origin}/rank{priority}", priority=priority)
        if response.url.endswith("/2") and hasattr(self, "fault"):
            yield scrapy.Request(self.origin + "/3", self.parse, meta={"seen": [response]})
"""
BLOCKING = """
import time

import scrapy

class Blocking(scrapy.Spider):
    name = "own"

    async def start(self):
        yield scrapy.Request(self.origin + "/")

    def parse(self, response):
        title = response.css("title::text").get()
        if title == "Banned":
            raise scrapy.exceptions.CloseSpider("banned")
        time.sleep(5 * (title == "Slow"))
        yield {"title": title}
        yield from response.follow_all(css="a")

class Database:
    def process_item(self, item):
        pass
"""
FROM_REDIS = """
from scrapy_redis.spiders import RedisSpider

class FromRedis(RedisSpider):
    name = "own"

    def parse(self, response):
        yield {"title": response.css("title::text").get()}
        yield from response.follow_all(css="a")
"""


def names(records):
    return sorted(record["name"] for record in records)


def test_each_item_comes_once_through_kills_and_a_stop(site, own):
    project = own(SPIDER, web := site(shop(120, delay=0.03)))
    for requests in (40, 100):
        project.start()
        wait_for(lambda requests=requests: len(web.log) > requests, 60)
        project.kill()
    process = project.start()
    wait_for(lambda: len(web.log) > 170, 60)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 143
    assert project.summary()["outcome"] == "interrupted"
    project.run()
    assert names(project.records()) == expected_names(120)
    assert web.counts()["/login"] == 1
    assert project.summary()["statuses"].keys() == {"200", "302", "404"}


def test_two_hosts_share_requests_cookies_and_the_delay(site, own, redis_server):
    project = own(SPIDER, web := site(shop(60)), "DOWNLOAD_DELAY = 0.05\nDOWNLOAD_DELAY_JITTER = 0")
    hosts = [
        project.start(f"-sREDIS_URL={redis_server.url}", f"-sSPONGE_DIR={name}", "-sSPONGE_RUN_KEY=a") for name in "ab"
    ]
    assert [host.wait(120) for host in hosts] == [0, 0], project.said()
    (summary,) = project.folder.glob("[ab]/runs/1/summary.json")
    project.dir = summary.parents[2]
    assert names(project.records()) == expected_names(60)
    assert {count for path, count in web.counts().items() if path != "/stock"} == {1}
    shares = json.loads(project.sponge("status", project.dir, "--json").stdout)["workers"]
    assert len([worker for worker in shares if worker["pages"]]) == 2
    times = sorted(asked.at for asked in web.log)
    # A busy server notes a request late, so one gap may seem short. Any four in a row may not.
    assert min(last - first for first, last in zip(times, times[4:], strict=False)) > 0.11
    assert sorted(later - earlier for earlier, later in pairwise(times))[len(times) // 4] > 0.045


def test_a_redis_spider_takes_its_list(site, own, redis_server):
    web = site(pyramid(9))
    settings = f"""
SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
REDIS_URL = "{redis_server.url}"
MAX_IDLE_TIME_BEFORE_CLOSE = 1
"""
    project = own(FROM_REDIS, web, settings)
    project.env.pop("SPONGE_STRICT_WARNINGS")
    redis.Redis.from_url(redis_server.url).rpush("own:start_urls", *[json.dumps({"url": web.url()})] * 2)
    project.run()
    assert sorted(record["title"] for record in project.records()) == ["Page 0", *(f"Page {n}" for n in range(9))]


def test_idle_handlers_and_priorities_hold_and_an_unstorable_request_fails_the_run(site, own):
    project = own(IDLE, web := site({"*": html()}), "CONCURRENT_REQUESTS = 1")
    project.run()
    assert [asked.path for asked in web.log] == ["/", "/1", "/rank3", "/rank2", "/rank1", "/2"]
    assert {record["item_id"] for record in project.records()} == {7}
    said = project.run("-a", "fault=1", code=1).stderr
    assert "callback Idle.parse" in said
    assert "meta['seen'][0]: <200 " in said
    assert (project.summary(2)["outcome"], len(project.records(2))) == ("failed", 6)


def test_a_limit_ends_the_run_and_it_can_be_continued(site, own):
    project = own(SPIDER, site(shop(60)))
    project.run("-sCLOSESPIDER_PAGECOUNT=20")
    assert project.summary()["outcome"] == "limit"
    assert project.summary()["queued"] > 0
    project.run("-sSPONGE_CONTINUE=1")
    assert (project.summary()["outcome"], names(project.records())) == ("finished", expected_names(60))


def test_a_page_whose_callback_closes_the_spider_is_read_on_continue(site, own):
    web = site(pyramid(6) | {"/1": html(title="Banned")})
    project = own(BLOCKING, web, 'ITEM_PIPELINES = {"own.Database": 1}')
    assert "returned None" in project.run().stderr
    web.pages |= pyramid(6)
    project.run("-sSPONGE_CONTINUE=1")
    assert sorted(record["title"] for record in project.records()) == [f"Page {number}" for number in range(6)]


def test_a_callback_that_blocks_costs_no_host_its_leases(site, own, redis_server):
    project = own(BLOCKING, web := site(pyramid(3) | {"/1": html(title="Slow")}))
    project.env["SPONGE_WORKER_TIMEOUT"] = "3"
    settings = (f"-sREDIS_URL={redis_server.url}", "-sSPONGE_RUN_KEY=a")
    hosts = [project.start(*settings, f"-sSPONGE_DIR={name}") for name in "ab"]
    assert [host.wait(90) for host in hosts] == [0, 0], project.said()
    assert set(web.counts().values()) == {1}


def test_two_crawlers_in_one_process_cannot_share_a_directory(tmp_path):
    (first := CrawlDirectory(tmp_path)).create()
    with first.lock(), pytest.raises(DirectoryBusyError), CrawlDirectory(tmp_path / ".." / tmp_path.name).lock():
        pass
    with first.lock():
        pass


def test_a_job_key_that_cannot_apply_is_refused_in_plain_words(site, own):
    project = own(SPIDER, web := site(shop(10)))
    said = project.run(job={"max_pages": 5, "recrawl": {"orphans": "visit"}}, code=2).stderr
    assert "CLOSESPIDER_PAGECOUNT" in said
    assert "recrawl.orphans" in said
    assert "mirror does not apply" in project.run(job={"writers": ["mirror"]}, code=2).stderr
    assert "Traceback" not in said
    assert not web.log
