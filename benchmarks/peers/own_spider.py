"""A spider as users write them. It runs unchanged on stock Scrapy, on scrapy-redis and with the add-on."""

import scrapy


class OwnSpider(scrapy.Spider):
    name = "own"
    allowed_domains = ["127.0.0.1"]

    async def start(self):
        yield scrapy.Request(self.seed)

    def parse(self, response):
        if not isinstance(response, scrapy.http.HtmlResponse):
            return
        yield {"page": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(css='a[href]:not([href^="#"]):not([href*=":"])')
