"""A `CrawlSpider` that writes what our `page` extractor does. Run it with `scrapy runspider`."""

import base64
import hashlib

from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule
from w3lib.url import parse_url

ASSETS = "script::attr(src), img::attr(src), object::attr(data), link[rel~=stylesheet]::attr(href)"


class StockSpider(CrawlSpider):
    name = "stock"
    rules = [Rule(LinkExtractor(deny_extensions=[]), callback="parse_page", follow=True)]

    async def start(self):
        self.start_urls = [self.seed]
        self.allowed_domains = [parse_url(self.seed).hostname]
        async for request in super().start():
            yield request.replace(dont_filter=False)

    def parse_start_url(self, response):
        return self.parse_page(response)

    def parse_page(self, response):
        is_html = isinstance(response, HtmlResponse)
        yield {
            "url": response.url.partition("#")[0],
            "status": response.status,
            "content_type": response.headers["Content-Type"].decode(),
            "title": response.css("title::text").get() if is_html else None,
            "depth": response.meta.get("depth", 0),
            "via": response.request.headers.get("Referer", b"").decode(),
            "digest": "sha1:" + base64.b32encode(hashlib.sha1(response.body).digest()).decode(),
            "links": self.absolute(response, "a::attr(href), area::attr(href)") if is_html else [],
            "assets": self.absolute(response, ASSETS) if is_html else [],
        }

    def absolute(self, response, selector):
        references = dict.fromkeys(reference.partition("#")[0] for reference in response.css(selector).getall())
        return list(dict.fromkeys(map(response.urljoin, references)))
