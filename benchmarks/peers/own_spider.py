"""A spider as users write them. It runs unchanged on stock Scrapy, on scrapy-redis and with the add-on."""

import scrapy


class OwnSpider(scrapy.Spider):
    name = "own"

    async def start(self):
        yield scrapy.Request(self.seed)

    def parse(self, response):
        yield {"page": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(css="a")
