import pytest

from spongescrapy.errors import JobError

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
    ],
)
def test_mistakes_show_when_the_job_is_read(reader, options, said):
    with pytest.raises(JobError, match=said):
        reader({"type": "fields", **options})
