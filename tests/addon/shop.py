"""A shop behind a login, and a spider for it that uses most of what a request can carry."""

import json

from tests.support.site import Answer, document, html, moved

SPIDER = """
import dataclasses
import decimal

import scrapy

@dataclasses.dataclass
class Rope:
    name: str
    listed_on: str
    price: decimal.Decimal | None = None
    stock: int | None = None

class Shop(scrapy.Spider):
    name = "own"

    async def start(self):
        yield {"name": "the shop itself"}
        url = self.origin + "/login"
        yield scrapy.Request(url, self.listing, method="POST", body="user=ann", cookies={"lang": "de"})

    def listing(self, response):
        for link in response.css("li a"):
            rope = Rope(link.css("::text").get(), response.url)
            yield response.follow(link, self.detail, errback=self.missing, cb_kwargs={"rope": rope})
        yield from response.follow_all(css="a.next", callback=self.listing, priority=1)

    async def detail(self, response, rope):
        rope.price = decimal.Decimal(response.css("b::text").get())
        yield scrapy.http.JsonRequest(
            self.origin + "/stock", data={"name": rope.name}, callback=self.stock, meta={"rope": rope}, dont_filter=True
        )

    def stock(self, response):
        yield dataclasses.replace(response.meta["rope"], **response.json())

    def missing(self, failure):
        if failure.value.response.status == 404:
            yield failure.request.cb_kwargs["rope"]
"""


def private(answer):
    def check(asked):
        cookies = set(asked.headers.get("Cookie", "").split("; "))
        return answer if cookies >= {"session=1", "lang=de"} else Answer("Sign in", 403)

    return check


def listing(numbers, next_path=None):
    rows = "".join(f'<li><a href="/rope/{number}">Rope {number}</a></li>' for number in numbers)
    return private(html(text=rows + (f'<a class=next href="{next_path}">Next</a>' if next_path else "")))


def rope(price, delay=0):
    return private(html(text=f"<b>{price}</b>", delay=delay, headers={"ETag": f'"{price}"'}))


def shop(size, delay=0):
    """Listings of ten. Rope 3 is missing."""
    welcome = moved("/list/0", headers={"Set-Cookie": "session=1; Path=/"})
    pages = {
        "/login": lambda asked: welcome if asked.body == b"user=ann" else Answer(status=400),
        "/stock": lambda asked: document(json.dumps({"stock": len(asked.body)}), "application/json"),
    }
    for first in range(0, size, 10):
        pages[f"/list/{first}"] = listing(
            range(first, first + 10), f"/list/{first + 10}" if first + 10 < size else None
        )
    return pages | {f"/rope/{number}": rope(f"{number}.50", delay) for number in range(size) if number != 3}


def own_fields(items):
    return sorted(json.dumps([item.get(name) for name in ("name", "price", "listed_on", "stock")]) for item in items)


def expected_names(size):
    return sorted(["the shop itself", *(f"Rope {number}" for number in range(size))])
