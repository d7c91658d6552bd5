import json

import pytest

from spongescrapy.errors import JobError, PageError

SHOP = """<div class=item data-sku=1><h2>
    <small>new</small> Axe </h2><a href=axe title="">buy</a><ul><li>red<li>big<script>x</script></ul></div>
<div class=item data-sku=2><h2> </h2></div><table><tr><td>Oban<td>6:10</table>"""


@pytest.mark.parametrize(
    ("selector", "values"),
    [
        ("::attr(data-sku)", ["1", "2"]),
        ("h2::text", ["Axe", ""]),
        ("h2", ["new Axe", ""]),
        ("ul", ["red big", None]),
        ("a::attr(title)", ["", None]),
        ({"css": "li::text", "all": True}, [["red", "big"], []]),
        ({"css": "a::attr(href)", "absolute": True}, ["http://port.example/docs/axe", None]),
        ({"xpath": ".//li[last()]/text()"}, ["big", None]),
        ({"xpath": "count(.//li)"}, [2, 0]),
        ({"xpath": "normalize-space(h2)"}, ["new Axe", ""]),
        ({"xpath": "boolean(a)"}, [True, False]),
        ({"xpath": ".//li[re:test(., '^r[e]')]"}, ["red", None]),
    ],
)
def test_values(reader, selector, values):
    records = reader({"type": "fields", "each": ".item", "fields": {"value": selector}}).fields(SHOP)
    assert [record["value"] for record in records] == values


@pytest.mark.parametrize("selector", ["table > tbody > tr > td", "table > tr > td", {"xpath": "//table/tr/td"}])
def test_a_row_is_found_with_or_without_the_tbody_that_browsers_add(reader, selector):
    assert reader({"type": "fields", "fields": {"port": selector}}).fields(SHOP) == [{"port": "Oban"}]


def test_legacy_encodings_xml_and_other_documents(reader):
    names = reader({"type": "fields", "fields": {"name": "portName::text"}})
    assert names.fields(b"<meta charset=latin1><portName>Zo\xeb") == [{"name": "Zoë"}]
    xml = b"<?xml version='1.0' encoding='latin1'?><a xmlns='urn:a'><portName>Zo\xeb</portName></a>"
    assert names.fields(xml, "application/xml") == [{"name": "Zoë"}]
    assert names.fields("") == [{"name": None}]
    assert names.fields("", "text/xml") == names.fields("no xml", "text/xml") == names.fields("x", "image/png") == []


def test_an_exponent_does_not_run_into_its_number(reader):
    body = "<p><b>10</b><sup>6</sup> H<sub>2</sub>O, 1<sup>st</sup>"
    assert reader({"type": "fields", "fields": {"p": "p"}}).fields(body) == [{"p": "10^6 H2O, 1st"}]


def test_a_deep_page_is_read_whole(reader):
    assert reader({"type": "fields", "fields": {"last": "b"}}).fields("<div>" * 1500 + "<b>x") == [{"last": "x"}]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"fields": {"a": "p["}}, "not a CSS selector"),
        ({"fields": {"a": "p::txt"}}, "::txt"),
        ({"fields": {"a": "//p"}}, "For an XPath"),
        ({"fields": {"a": {"xpath": "//p["}}}, "not an XPath"),
        ({"fields": {"a": {"xpath": "//p[ends-with(., 'x')]"}}}, "not an XPath"),
        ({"fields": {"a": {"xpath": "//p[re:test(., '(')]"}}}, "not an XPath"),
        ({"fields": {"a": {"css": "p", "xpath": "//p"}}}, "either"),
        ({"fields": {"a": 3}}, "CSS selector"),
        ({"fields": {"url": "a"}}, "item_url"),
        ({"fields": {"a": "p"}, "key": ["b"]}, "none of the fields"),
        ({"fields": {"a": "p"}, "each": "p::text"}, "must select elements"),
        ({"fields": {}}, "fields"),
        ({"fields": {"a": {"json": "$.a"}}}, "not a JMESPath"),
        ({"fields": {"a": {"json": ""}}}, "not a JMESPath"),
        ({"fields": {"a": {"json": "b[?lenght(c)]"}}}, "lenght"),
        ({"fields": {"a": {"json": "join(b)"}}}, "argument"),
        ({"fields": {"a": "p"}, "each": {"jsonld": "Product", "css": "p"}}, "either"),
        ({"fields": {"a": "p"}, "key_scope": "crawl"}, "needs a key"),
    ],
)
def test_mistakes_show_when_the_job_is_read(reader, options, said):
    with pytest.raises(JobError, match=said):
        reader({"type": "fields", **options})


def of_json(**fields):
    return {name: {"json": expression} for name, expression in fields.items()}


ROPE = {"sku": "r1", "price": {"eur": 2.5}, "tags": ["hemp", "long"], "sold": False, "photo": "r.png", "n": 2**70}


@pytest.mark.parametrize(
    ("selector", "value"),
    [
        ({"json": "price"}, {"eur": 2.5}),
        ({"json": "sold"}, False),
        ({"json": "tags"}, ["hemp", "long"]),
        ({"json": "n"}, str(2**70)),
        ({"json": "length(missing)"}, None),
        ({"json": "missing", "all": True}, []),
        ({"json": "sku", "all": True}, ["r1"]),
        ({"json": "[photo]", "absolute": True}, ["http://port.example/docs/r.png"]),
        ("h1", None),
    ],
)
def test_json_values(reader, selector, value):
    items = reader({"type": "fields", "each": {"json": "data"}, "fields": {"value": selector}})
    assert items.fields(json.dumps({"data": [ROPE, None]}), "application/json") == [{"value": value}]


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ('\ufeff [{"name": "Zoë"}]', "application/vnd.api+json"),
        ('[{"name": "Zoë"}]', "text/html"),
        ('[{"name": "Zoë"}]', "application/octet-stream"),
        (')]}\',\n[{"name": "Zo\\u00eb"}]', "application/json"),
        ('{"name": "Zoë"}\r\n', "application/x-ndjson"),
        ('{"name": "Zoë"}\nnull\n', "text/plain"),
        ('[{"name": "Zoë"}]'.encode("utf-16"), "application/json"),
    ],
)
def test_json_as_servers_send_it(reader, body, content_type):
    names = reader({"type": "fields", "each": {"json": "@"}, "fields": of_json(name="name")})
    assert names.fields(body, content_type) == [{"name": "Zoë"}]


def test_broken_json_is_an_error_and_other_documents_give_nothing(reader):
    names = reader({"type": "fields", "fields": of_json(name="name")})
    for broken in ('{"name": "Zo', "<h1>Sorry</h1>", "[" * 100_000):
        with pytest.raises(PageError, match="served as JSON"):
            names.read(broken, "application/json")
    assert names.fields("<p>Hello") == names.fields("[1] A note", "text/plain") == []
    assert names.fields("", "application/json") == []


def test_json_ld(reader):
    listing = {
        "@type": "ItemList",
        "itemListElement": [{"item": {"@type": "http://schema.org/Product", "name": "Oar"}}],
    }
    review = {"@type": "Review", "itemReviewed": {"@type": "Product", "@id": "#rope"}}
    graph = {"@context": {}, "@graph": [{"@type": ["Thing", "Product"], "name": "Rope"}, listing, review]}
    page = f"<h1>Shop</h1><script type=application/ld+json>{json.dumps([graph])}</script>"
    products = reader({"type": "fields", "each": {"jsonld": "Product"}, "fields": of_json(name="name") | {"h": "h1"}})
    assert products.fields(page) == [{"name": "Rope", "h": "Shop"}, {"name": "Oar", "h": "Shop"}]
    assert [each["name"] for each in products.fields(json.dumps(graph), "application/ld+json")] == ["Rope", "Oar"]
    assert reader({"type": "fields", "fields": of_json(names="[].name")}).fields(page) == [{"names": ["Rope"]}]


def test_follow(reader):
    follow = [{"json": "next"}, {"json": "cursor && join('', ['?after=', cursor])"}, "b::attr(data-next)", "next"]
    batch = reader({"type": "fields", "each": {"json": "data"}, "fields": of_json(a="a"), "follow": follow})

    def links(body, content_type="application/json"):
        return [link.removeprefix("http://port.example") for link in batch.read(body, content_type).links]

    assert links('{"data": [], "next": "/2", "cursor": "x"}') == ["/2", "/docs/page?after=x"]
    assert links('{"next": null, "cursor": ""}') == links('{"next": false}') == []
    assert links("<base href=/shop/><b data-next=2>", "text/html") == ["/shop/2"]
    assert links("<list><next> /3 </next></list>", "text/xml") == ["/3"]
    with pytest.raises(PageError, match="must select links"):
        links('{"next": 2}')


@pytest.mark.parametrize("scope", ["page", "crawl"])
def test_a_key_of_the_crawl_gives_the_same_id_on_any_page(reader, scope):
    options = {"each": {"json": "@"}, "fields": of_json(sku="sku"), "key": ["sku"], "key_scope": scope}
    listing = reader({"type": "fields", **options}, "page")
    one = listing.read('[{"sku": 1}, {"sku": 2}, {}]', "application/json")
    two = listing.read('[{"sku": 2.0}, {}]', "application/json", url="http://port.example/2")
    ids = [record["id"] for record in one.records]
    common = set(ids) & {record["id"] for record in two.records}
    assert (common, one.shared_ids) == (({ids[1]}, ids[:2]) if scope == "crawl" else (set(), []))


def test_a_page_that_repeats_a_key_of_the_crawl_loses_nothing(reader):
    options = {"each": {"json": "@"}, "fields": of_json(sku="sku", n="n"), "key": ["sku"], "key_scope": "crawl"}
    records = (
        reader({"type": "fields", **options}).read('[{"sku":1}, {"sku":1}, {"sku":1, "n":2}]', "text/json").records
    )
    assert [record["n"] for record in records] == [None, 2]
    assert records[0]["id"] != records[1]["id"]
