"""A request's way through the frontier, as JSON."""

import dataclasses
import datetime
import enum
import random
import re
import sys
from collections import Counter, OrderedDict, defaultdict, namedtuple
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import orjson
import pydantic
import pytest
import scrapy
from scrapy.http import JsonRequest
from scrapy.link import Link
from scrapy.loader import ItemLoader

from spongescrapy.engine.requests import RequestCodec
from spongescrapy.errors import PageError

URL = "http://127.0.0.1/a"
Point = namedtuple("Point", "x y")


class Colour(enum.Enum):
    RED = "red"


class Product(scrapy.Item):
    name = scrapy.Field()


@dataclasses.dataclass(frozen=True, slots=True)
class Price:
    amount: object


class Model(pydantic.BaseModel):
    value: object


class Shop(scrapy.Spider):
    name = "shop"

    def detail(self, response):
        pass

    def __hidden(self, failure):
        pass

    @staticmethod
    def fixed(response):
        pass


SPIDER = Shop()
LEAVES = [
    *(None, True, 0, -(2**70), 1.5, float("inf"), "", "é", "\ud800", "$", b"\xff", Decimal("1.10"), UUID(int=5)),
    *(datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC), datetime.date(2026, 1, 2), datetime.timedelta(1, 2, 3)),
    *(Path("a/b"), range(3), re.compile("a+", re.I), Colour.RED, Link(URL, "text"), SPIDER.detail, frozenset({1, "a"})),
]


def value_from(chance, depth=0):
    if depth > 3 or chance.random() < 0.4:
        return chance.choice(LEAVES)
    values = [value_from(chance, depth + 1) for _ in range(chance.randint(1, 3))]
    mapping = {chance.choice(["a", "$", "é", 1, (1, 2), None]): each for each in values}
    mappings = [mapping, OrderedDict(mapping), defaultdict(list, mapping), Counter("aab")]
    items = [Product(name=values[0]), Price(values[0]), Model(value=values[0])]
    return chance.choice([values, tuple(values), Point(values[0], 2), *mappings, *items])


def round_trip(request):
    return RequestCodec(SPIDER).decode(request.url, RequestCodec(SPIDER).encode(request))


def test_any_nesting_of_known_values_comes_back_with_its_types():
    chance = random.Random(12)
    for _ in range(500):
        value = value_from(chance)
        back = round_trip(scrapy.Request(URL, meta={"value": value})).meta["value"]
        assert (back, type(back)) == (value, type(value))


@pytest.mark.parametrize(
    "request_",
    [
        scrapy.Request(URL, SPIDER.fixed),
        scrapy.Request(URL, headers={"Referer": None, "X": [b"\xff", "b"]}, cookies=[{"name": "a", "value": 1}]),
        scrapy.Request(URL + "?q=é", SPIDER.detail, "PUT", body="é", encoding="latin-1", priority=-3, dont_filter=True),
        scrapy.Request(URL, errback=SPIDER._Shop__hidden, flags=["a"], cb_kwargs={"n": (1,)}),
        JsonRequest(URL, data={"b": 1, "a": 2}, dumps_kwargs={"sort_keys": False}),
    ],
)
def test_every_attribute_survives(request_):
    back = round_trip(request_)
    assert type(back) is type(request_)
    assert {name: getattr(back, name) for name in back.attributes} == {
        name: getattr(request_, name) for name in back.attributes
    }


class SlowRequest(scrapy.Request):
    def __init__(self, *args, wait=None, **kwargs):
        super().__init__(*args, **kwargs)
        self.wait = wait


def test_a_subclass_keeps_what_it_does_not_list():
    assert round_trip(SlowRequest(URL, wait=5)).wait == 5


def test_a_plain_get_is_next_to_nothing():
    assert RequestCodec(SPIDER).encode(scrapy.Request(URL)) == "{}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"callback": lambda response: None}, r"callback <lambda>.*callback: <function <lambda>.* not a method"),
        ({"callback": Shop().detail}, "not a method of the spider"),
        ({"callback": SPIDER.detail, "meta": {"a": [ItemLoader()]}}, r"Shop.detail.*meta\['a'\]\[0\]: .*ItemLoader"),
        ({"cb_kwargs": {"row": dataclasses.make_dataclass("Local", [])()}}, r"cb_kwargs\['row'\].*Local"),
    ],
)
def test_an_error_names_the_callback_and_the_value(arguments, message):
    with pytest.raises(PageError) as caught:
        RequestCodec(SPIDER).encode(scrapy.Request(URL, **arguments))
    assert re.search(message, caught.value.detail)


@pytest.mark.parametrize(
    "fields",
    [
        {"class": "wave:Wave_write"},
        {"class": "pathlib:Path"},
        {"callback": "__init__"},
        {"callback": "removed"},
        {"meta": {"a": {"$": ["item", [], "pathlib:Path"]}}},
        {"meta": {"a": {"$": ["enum", "x", "pathlib:Path"]}}},
    ],
)
def test_what_is_stored_imports_nothing_and_builds_only_requests_and_items(fields):
    with pytest.raises(PageError):
        RequestCodec(SPIDER).decode(URL, orjson.dumps(fields).decode())
    assert "wave" not in sys.modules
