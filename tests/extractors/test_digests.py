import gzip
import json
import random

import pytest

from tests.extractors.documents import pdf, zipped

HTML, JSON, XML, TEXT = "text/html; charset=utf-8", "application/json", "application/xml", "text/plain; charset=utf-8"


def scrambled(key, address="desk@port.example"):
    return bytes([key, *(byte ^ key for byte in address.encode())]).hex()


def masked_link(key, address="desk@port.example"):
    mask = f'<span class="__cf_email__" data-cfemail="{scrambled(key, address)}">[email&#160;protected]</span>'
    return f'<p>Write to <a href="/cdn-cgi/l/email-protection#{scrambled(key, address)}">{mask}</a>.'


def office(saved, text):
    return zipped({"a.xml": text, "docProps/core.xml": f"<dcterms:modified a='b'>{saved}</dcterms:modified>"})


@pytest.mark.parametrize(
    ("content_type", "first", "respelled", "edited"),
    [
        (HTML, masked_link(1), masked_link(90), masked_link(1, "help@port.example")),
        (HTML, "<p>Caf&eacute; am Hafen", "<P>Cafe\u0301&nbsp;am\r\nHa&shy;fen</P>", "<p>Cafe am Hafen"),
        (HTML, "<p>$5 in Hafen", "<p>$<!-- -->5 in Ha<wbr>fen", "<p>$5 in Ha fen"),
        (HTML, "<a href=/~é?a=1>x</a>", "<a href='/%7e%c3%a9?a=1'>x</a>", "<a href=/~é?a=2>x</a>"),
        (JSON, '{"a":[1,0.5],"b":"é/"}', '\ufeff{\n "b": "\\u00e9\\/", "a": [1.0, 5e-1]}\n', '{"a":[0.5,1],"b":"é/"}'),
        (JSON, "[0.10000000000000000001]", "[0.100000000000000000010]", "[0.1]"),
        (JSON, "[1e999999999]", "[10e999999998]", "[1e999999998]"),
        (JSON, "[1]", "[1E0]", '["1"]'),
        (JSON, "[1]", " [1]", "[true]"),
        (JSON, "{broken\n", "{broken\r\n", "{ broken"),
        (
            XML,
            '<a xmlns="urn:a" x="1" y="2"><b>é&amp;</b><c/></a>',
            "<?xml version='1.0'?>\n<p:a y='2' x='1' xmlns:p='urn:a'>"
            "\n <!-- c --><p:b>&#233;<![CDATA[&]]></p:b><p:c></p:c></p:a>",
            '<a xmlns="urn:a" x="1" y="2"><b>é&amp;<c/></b></a>',
        ),
        (TEXT, "one\ntwo\n", "\ufeffone\r\ntwo", "one\n two\n"),
        ("text/csv", "a,b c\n", '"a","b c"\r\n', '"a,b c"\n'),
        ("application/zip", office(2020, "a"), office(2021, "a"), office(2020, "b")),
        ("application/gzip", gzip.compress(b"a", mtime=1), gzip.compress(b"a", mtime=2), gzip.compress(b"b", mtime=1)),
        (
            "application/pdf",
            pdf("a", trailer="/ID[<01>]"),
            pdf("a", trailer="/ID[<02>]"),
            pdf("b", trailer="/ID[<01>]"),
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_spelling_is_no_change_and_an_edit_is(reader, content_type, first, respelled, edited):
    extractors = ["page"] if content_type.endswith(("pdf", "csv")) else ["page", {"type": "text", "links": False}]
    read = reader(*extractors).read
    digest = read(first, content_type).content_digest
    assert read(respelled, content_type, previous_digest=digest).is_unchanged
    assert not read(edited, content_type, previous_digest=digest).is_unchanged


def test_any_json_is_the_same_in_any_spelling(reader):
    chance, read = random.Random(1), reader({"type": "fields", "fields": {"all": {"json": "@"}}}).read

    def value(depth):
        kinds = [chance.random, lambda: chance.randrange(9), lambda: chance.choice(["é", "\n", "😀", None, True])]
        kinds += [lambda: {key: value(depth - 1) for key in chance.sample("abcé", 3)}] * 3 * depth
        return chance.choice(kinds)()

    for _ in range(50):
        plain = json.dumps([value(2)], ensure_ascii=False)
        other = json.dumps(json.loads(plain, parse_int=float), indent=2, sort_keys=True)
        assert read(plain, JSON).content_digest == read(other, JSON).content_digest


def test_a_masked_address_reads_as_the_address(reader):
    digits = scrambled(7, "<b>zoë@a.example")
    bare = f'<a href="/cdn-cgi/l/email-protection" class=__cf_email__ data-cfemail={digits}>x</a>'
    page, text = reader("page", {"type": "text", "format": "markdown"}).fields(f"{masked_link(33)} {bare}")
    assert page["links"] == []
    assert text["text"] == r"Write to [desk@port.example](mailto:desk@port.example). \<b>zoë@a.example"


@pytest.mark.parametrize(
    ("body", "content_type", "stored"),
    [
        (masked_link(2) + "<i>other ad</i>", HTML, "158570e1c06f7b96089323c90f979c7c9cde5067"),
        (
            "<link rel=next href=/2><p>Ha&shy;fen&nbsp;<a href=/%7ea?utm_x=1>a</a>",
            HTML,
            "fcda8e868d6da53a99c2cf4702fe5ed1e065c731",
        ),
        ('{"b": 1.0, "a": 2}', JSON, "eea9179b9758fbc9b74856b6297b616038c2b948"),
    ],
    ids=["masked", "paged", "json"],
)
def test_a_digest_that_the_first_release_stored_still_tells_a_change(reader, body, content_type, stored):
    read = reader("page", {"type": "fields", "fields": {"a": "h1"}}, recrawl={"ignore": ["i"]}).read
    assert read(body, content_type, previous_digest=stored).is_unchanged
    assert not read(body + "1", content_type, previous_digest=stored).is_unchanged
