"""Stock Scrapy, running the same spider, says what is right."""

import json
from collections import Counter

import pytest

from tests.addon.shop import SPIDER, own_fields, shop
from tests.support.scrapy_project import ADDON
from tests.support.site import Answer, document, html, moved, pyramid

KINDS = """
import scrapy
from scrapy.exceptions import DropItem
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider

class Page(scrapy.Item):
    url = scrapy.Field()
    title = scrapy.Field()
    meta = scrapy.Field()

class Links(CrawlSpider):
    name = "own"
    allowed_domains = ["127.0.0.1"]
    rules = [Rule(LinkExtractor(), "page", follow=True, errback="failed")]

    async def start(self):
        yield scrapy.Request(self.origin + "/", dont_filter=True)
        yield scrapy.Request(self.origin + "/", dont_filter=True)

    def page(self, response):
        kept = {name: response.meta.get(name) for name in ("depth", "link_text", "retry_times", "redirect_urls")}
        yield Page(url=response.url, title=response.css("title::text").get(), meta=kept)

    def failed(self, failure):
        yield Page(url=failure.request.url, title=failure.type.__name__)

class Map(SitemapSpider):
    name = "map"
    sitemap_rules = [("/1", "page")]

    def __init__(self, origin):
        self.sitemap_urls = [origin + "/robots.txt"]
        super().__init__()

    def page(self, response):
        return [{"title": response.css("title::text").get()}, {"title": "second"}]

class Stamp:
    def process_request(self, request):
        request.headers["X-Own"] = "yes"

    def process_item(self, item):
        if item["title"] == "Page 7":
            raise DropItem(log_level="DEBUG")
        item["title"] += "!"
        return item
"""
SETTINGS = """
ROBOTSTXT_OBEY = True
DEPTH_LIMIT = 2
RETRY_GIVE_UP_LOG_LEVEL = "DEBUG"
DOWNLOADER_MIDDLEWARES = ITEM_PIPELINES = {"own.Stamp": 500}
"""


def asked(web):
    names = ("Referer", "Cookie", "X-Own", "User-Agent", "Content-Type")
    return Counter((each.method, each.path, each.body, *map(each.headers.get, names)) for each in web.log)


def in_order(items):
    return sorted(json.dumps(item, sort_keys=True) for item in items)


def test_a_spider_makes_the_same_requests_and_gives_the_same_items(site, own):
    project = own(SPIDER, web := site(shop(20)))
    expected, requests = project.stock(), asked(web)
    web.log.clear()
    project.run("-O", "feed.json", job={"writers": ["jsonl", "warc"]})
    assert asked(web) == requests
    assert in_order(json.loads((project.folder / "feed.json").read_text())) == in_order(expected)
    assert own_fields(project.records()) == own_fields(expected)
    assert len({record["id"] for record in project.records()}) == len(expected) == 21
    assert project.why(web.url("/rope/12"))["path"] == [
        web.url(path) for path in ("/login", "/list/0", "/list/10", "/rope/12")
    ]
    assert (project.why(web.url("/rope/3"))["verdict"], project.why(web.url("/other"))["verdict"]) == (
        "failed",
        "never_seen",
    )
    assert json.loads(project.sponge("status", project.dir, "--json").stdout)["records"] == 21
    project.sponge("verify", project.dir)


@pytest.mark.parametrize("spider", ["own", "map"])
def test_the_generic_kinds_of_spider_with_the_projects_components(site, own, spider):
    web = site(pyramid(30))
    tries = Counter()

    def flaky(request):
        tries[request.path] += 1
        return html(title="Flaky") if tries[request.path] % 2 == 0 else Answer(status=503)

    urls = "".join(f"<url><loc>{web.url(path)}</loc></url>" for path in ("/1", "/12", "/2"))
    web.pages |= {
        "/": html("/1", "/2", "/old", "/flaky", "/down", "/barred", "/missing", "http://127.0.0.2:1/"),
        "/1": html("/5", "/7", "/deep"),
        "/deep": html("/too-deep"),
        "/old": moved("/4", 301),
        "/flaky": flaky,
        "/down": Answer(status=500),
        "/robots.txt": document(f"User-agent: *\nDisallow: /barred\nSitemap: {web.url('/map.xml')}"),
        "/map.xml": document(f"<urlset>{urls}</urlset>", "application/xml"),
    }
    project = own(KINDS, web, SETTINGS)
    expected, requests = project.stock(spider), asked(web)
    web.log.clear()
    project.run("-sSPONGE_DIR=crawls/own", spider=spider)
    assert asked(web) == requests
    given = [
        {"url": each.get("item_url"), "title": each["title"], "meta": each.get("meta")} for each in project.records()
    ]
    assert in_order(given) == in_order({"url": None, "meta": None} | item for item in expected)
    assert len(expected) >= 4


def test_the_commands_that_look_at_one_page_leave_the_frontier_alone(site, own):
    project = own(KINDS, web := site(pyramid(3)))
    assert "Page 1" in project.scrapy("fetch", "-s", ADDON, "--spider=own", web.url("/1")).stdout
    assert "Page 2" in project.scrapy("parse", "-s", ADDON, "--spider=own", "-c", "page", web.url("/2")).stdout
    assert "200" in project.scrapy("shell", "-s", ADDON, web.url("/2"), "-c", "response.status").stdout
    assert not (project.folder / "crawls").exists()
