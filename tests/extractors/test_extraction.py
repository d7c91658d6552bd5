import subprocess
import sys

import pytest

from spongescrapy.errors import JobError, PageError, UsageError
from spongescrapy.records import record_id

from .conftest import URL

PAGE = {"type": "page"}
ITEMS = {"type": "fields", "each": "li", "fields": {"name": "::text"}}


def ids(reading, type="item"):
    return [record["id"] for record in reading.records if record["type"] == type]


def test_a_page_record(reader):
    [record] = reader(PAGE).read("<title>T</title><a href=a#x></a><img src=/i.png>", depth=2, via="http://v/").records
    assert record == {
        "id": record_id(URL, "page", 0),
        "type": "page",
        "url": URL,
        "status": 200,
        "content_type": "text/html",
        "title": "T",
        "noindex": False,
        "depth": 2,
        "via": "http://v/",
        "digest": "sha1:X",
        "links": ["http://port.example/docs/a"],
        "assets": ["http://port.example/i.png"],
    }


def test_parts_of_an_id_do_not_run_together():
    assert len({record_id("a", "bc"), record_id("ab", "c"), record_id("a", 1), record_id("a", "1")}) == 4


def test_ids_do_not_shift_when_extractors_are_added_or_edited(reader):
    body = "<li>a<li>b"
    alone = ids(reader(ITEMS).read(body))
    crowded = ids(reader(PAGE, ITEMS | {"name": "other"}, ITEMS | {"fields": {"x": "b"}}, ITEMS).read(body))
    assert crowded[2:4] == alone
    assert len(set(crowded)) == 6


def test_keyed_ids_follow_their_records_and_equal_keys_stay_apart(reader):
    keyed = reader(ITEMS | {"key": "name"})
    a, b, second_a = ids(keyed.read("<li>a<li>b<li>a"))
    assert ids(keyed.read("<li>b<li>a<li>a")) == [b, a, second_a]
    assert a != second_a


def test_urls_name_and_record_type(reader):
    limited = reader(ITEMS | {"urls": "/shop/", "name": "goods", "record_type": "product"})
    assert limited.read("<li>a").records == []
    [record] = limited.read("<li>a", url="http://port.example/shop/1").records
    assert (record["type"], record["extractor"]) == ("product", "goods")


@pytest.mark.parametrize(("option", "said"), [({"urls": ["("]}, "urls"), ({"record_type": "gone"}, "record_type")])
def test_bad_common_options(reader, option, said):
    with pytest.raises(JobError, match=said):
        reader(ITEMS | option)


BASE = (
    "<title>T</title><script nonce=1 src=a.js>x=1</script><p>Words <a href=/a>link</a><i class=ad>1 <a href=/1></a></i>"
)


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("nonce=1", "nonce=2", False),
        ("a.js", "b.js", False),
        ("x=1", "x=2", False),
        ("<p>Words ", "<p class=new>\n Words\n", False),
        ("1 <a href=/1>", "2 <a href=/2>", False),
        ("<i class=ad>", "<i class=ad>more</i><i class=ad>", False),
        (">T<", ">U<", True),
        ("Words", "Wards", True),
        ("href=/a", "href=/b", True),
        ("<p>", "<meta name=robots content=noindex><p>", True),
    ],
)
def test_what_counts_as_a_change(reader, old, new, changed):
    extractors = PAGE, {"type": "text"}, {"type": "links"}, {"type": "fields", "fields": {"all": "p"}}
    ignoring = reader(*extractors, recrawl={"ignore": [".ad"]})
    before, after = ignoring.read(BASE), ignoring.read(BASE.replace(old, new))
    assert (before.content_digest != after.content_digest) == changed
    assert before.records[-1]["all"] == "Words link1"


def test_the_way_to_a_page_and_its_headers_are_no_change(reader):
    plain = reader(PAGE)
    other = plain.read(BASE, "text/html; charset=UTF-8", digest="sha1:Y", depth=3, via="http://v/")
    assert plain.read(BASE).content_digest == other.content_digest


def test_an_extracted_attribute_is_a_change(reader):
    prices = reader({"type": "fields", "fields": {"price": "b::attr(price)"}})
    assert prices.read("<b price=1>").content_digest != prices.read("<b price=2>").content_digest


def test_an_edited_extractor_is_a_change_only_where_its_output_differs(reader):
    first, second = (reader({"type": "fields", "fields": {"x": css}}) for css in ("h1", "h1, h2"))
    assert first.extraction.fingerprint != second.extraction.fingerprint
    assert first.read("<h1>a").content_digest == second.read("<h1>a").content_digest
    assert first.read("<h2>a").content_digest != second.read("<h2>a").content_digest


def test_bytes_decide_for_other_documents(reader):
    digests = [reader(PAGE).read(body, "text/plain").content_digest for body in ("a b", "a b", "a  b")]
    assert digests[0] == digests[1] != digests[2]


def test_a_long_base_cannot_swell_the_records(reader):
    with pytest.raises(PageError, match="base URL"):
        reader({"type": "links"}).read(f"<base href=/{'a' * 100_000}/>" + "<a href=#x>y</a>" * 1000)


def test_a_class_that_is_no_extractor(reader):
    with pytest.raises(UsageError, match=r"must be a subclass of .*base.Extractor"):
        reader({"type": "collections.Counter"})


def test_the_default_extractor_imports_nothing_heavy():
    program = """
import asyncio, sys
from spongescrapy.extractors.extraction import Document, ExtractorChain, Job
document = Document("http://a.example/", b"<a href=b>", {})
asyncio.run(ExtractorChain(Job()).read(document, key="k", url="u", digest="d", depth=0, via=None))
print(*{"lxml", "pdfminer", "feedparser", "parsel", "scrapy"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "\n"
