"""The generic spider, as a Scrapy user's components and commands meet it."""

import json
import subprocess

import pytest

from tests.support.project import BIN
from tests.support.site import html, pyramid

COMPONENTS = """
import json
from collections import Counter

import scrapy
from scrapy import signals
from scrapy.logformatter import LogFormatter

class Filter:
    async def process_spider_output(self, response, result):
        async for value in result:
            if isinstance(value, scrapy.Request):
                if not value.url.endswith("/2"):
                    yield value
            else:
                yield value | {"heading": response.css("title::text").get()}

class Watcher:
    def __init__(self, crawler):
        self.crawler, self.heard, self.receivers = crawler, Counter(), []
        for name in ("spider_opened", "request_scheduled", "response_received", "item_scraped", "spider_idle"):
            self.receivers.append(lambda name=name: self.heard.update([name]))
            crawler.signals.connect(self.receivers[-1], getattr(signals, name))
        crawler.signals.connect(self.post, signals.item_scraped)
        crawler.signals.connect(self.report, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def post(self, item, response):
        if response.url.endswith("/1"):
            request = scrapy.Request(response.urljoin("/form"), method="POST", body="a=1", headers={"X-Own": "1"})
            self.crawler.engine.crawl(request)

    def report(self):
        print(json.dumps({"signals": self.heard, "stats": self.crawler.stats.get_stats()}, default=str))

class Tagger:
    async def process_spider_output(self, response, result):
        async for value in result:
            yield value.replace(headers={"X-Own": "1"}) if isinstance(value, scrapy.Request) else value | {"tag": 1}

class EarlyPost:
    @classmethod
    def from_crawler(cls, crawler):
        extension = cls()
        extension.crawler = crawler
        crawler.signals.connect(extension.post, signals.spider_opened)
        return extension

    def post(self, spider):
        self.crawler.engine.crawl(scrapy.Request(spider.job.start_urls[0] + "form", method="POST", body="a=1"))

class Formatter(LogFormatter):
    def crawled(self, request, response, spider):
        if request.url.endswith("/bad"):
            raise KeyError("label")

class Second(scrapy.Spider):
    name = "second"

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        yield {"title": response.css("title::text").get()}
"""
PICKY = """
def extract(page):
    if page.url.endswith("/bad"):
        raise ValueError("no")
    yield {"type": "seen"}
"""


@pytest.fixture
def scrapy(project):
    job = project()
    (job.folder / "mine.py").write_text(COMPONENTS)
    env = job.env | {"PYTHONPATH": str(job.folder), "SCRAPY_SETTINGS_MODULE": "spongescrapy.settings"}

    def run(*args, settings=(), code=0):
        command = [BIN / "scrapy", *args, *(f"-s{setting}" for setting in settings)]
        done = subprocess.run(command, cwd=job.folder, env=env, capture_output=True, text=True, timeout=120)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr[-4000:]
        return done

    run.job = job
    return run


def crawl(scrapy, web, *settings, code=0, **keys):
    job = json.dumps({"start_urls": web.url(), "politeness": {"delay": 0}, "sitemaps": False} | keys)
    return scrapy("crawl", "sponge", "-a", f"job={job}", "-a", f"dir={scrapy.job.dir}", settings=settings, code=code)


def test_spider_middlewares_signals_stats_and_a_post_from_an_extension(site, scrapy):
    web = site(pyramid(5) | {"/form": html(title="Thanks")})
    settings = ['SPIDER_MIDDLEWARES={"mine.Filter": 500}', 'EXTENSIONS={"mine.Watcher": 0}', "LOGSTATS_INTERVAL=0.01"]
    done = crawl(scrapy, web, *settings, "HTTPCACHE_ENABLED=False")
    assert sorted(record["heading"] for record in scrapy.job.records()) == [
        "Page 0",
        "Page 1",
        "Page 3",
        "Page 4",
        "Thanks",
    ]
    assert [(asked.method, asked.body, asked.headers["X-Own"]) for asked in web.log if asked.path == "/form"] == [
        ("POST", b"a=1", "1")
    ]
    report = json.loads(done.stdout)
    expected = {"spider_opened": 1, "request_scheduled": 6, "response_received": 6, "item_scraped": 5, "spider_idle": 1}
    assert report["signals"] == expected
    stats = {"item_scraped_count": 5, "finish_reason": "finished", "downloader/response_status_count/200": 5}
    stats |= {"downloader/request_count": 6, "downloader/request_method_count/POST": 1, "response_received_count": 6}
    assert {name: report["stats"].get(name) for name in stats} == stats
    assert "pages/min" in done.stderr


def test_a_spider_middleware_at_order_0_runs_and_a_request_at_the_opening_is_sent(site, scrapy):
    web = site({"/": html("/a"), "/a": html(), "/form": html()})
    done = crawl(scrapy, web, 'SPIDER_MIDDLEWARES={"mine.Tagger": 0}', 'EXTENSIONS={"mine.EarlyPost": 0}')
    assert [asked.body for asked in web.log if asked.path == "/form"] == [b"a=1"]
    assert [record.get("tag") for record in scrapy.job.records()] == [1, 1, 1]
    assert done.stderr.count("A link is queued as its URL alone") == 1


def test_with_a_spider_middleware_a_page_that_an_extractor_fails_on_still_gives_its_links(site, scrapy):
    web = site({"/": html("/bad"), "/bad": html("/below"), "/below": html()})
    (script := scrapy.job.folder / "picky.py").write_text(PICKY)
    crawl(scrapy, web, 'SPIDER_MIDDLEWARES={"mine.Filter": 500}', extractors=[{"type": "script", "path": str(script)}])
    assert scrapy.job.urls() == [web.url("/"), web.url("/below")]
    assert [error["example"] for error in scrapy.job.summary()["errors"]] == [web.url("/bad")]


def test_a_log_formatter_that_raises_fails_its_page_and_the_crawl_ends(site, scrapy):
    web = site({"/": html("/bad", "/good"), "/bad": html(), "/good": html()})
    crawl(scrapy, web, "LOG_FORMATTER=mine.Formatter")
    assert scrapy.job.urls() == [web.url("/"), web.url("/good")]
    assert [error["example"] for error in scrapy.job.summary()["errors"]] == [web.url("/bad")]


def test_the_memory_limit_stops_a_crawl_that_then_carries_on(site, scrapy):
    web = site(pyramid(20, delay=0.05))
    assert "memusage_exceeded" in crawl(scrapy, web, "MEMUSAGE_LIMIT_MB=10", code=1).stderr
    crawl(scrapy, web)
    assert len(scrapy.job.records()) == 20


def test_scrapys_other_commands_and_a_second_spider_work_in_the_project(site, scrapy):
    web = site(pyramid(6))
    assert "Page 1" in scrapy("fetch", web.url("/1")).stdout
    assert "Page 2" in scrapy("shell", web.url("/2"), "-c", "response.css('title::text').get()").stdout
    parsed = scrapy("parse", "--spider=sponge", "--nocolour", web.url("/1")).stdout
    assert "Page 1" in parsed
    assert web.url("/5") in parsed
    second = ["-a", f"url={web.url('/3')}", "-o", "-:json"]
    assert json.loads(scrapy("runspider", "mine.py", *second).stdout) == [{"title": "Page 3"}]
    assert json.loads(scrapy("crawl", "second", *second, settings=["SPIDER_MODULES=mine"]).stdout) == [
        {"title": "Page 3"}
    ]
