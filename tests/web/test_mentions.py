"""Where a page writes its URLs."""

import random

import pytest

from spongescrapy.web.document import Document
from spongescrapy.web.mentions import mentions


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<A\tHREF = 'a b'>One &amp;\n two</A>", [("a b", "One & two", 1)]),
        ('\r\n\r\n<a title="x > y" href="?a&amp;b&copy=1">Z', [("?a&b&copy=1", "Z", 3)]),
        ('\r\r<a href="x" aria-label="Close"><svg></svg></a>', [("x", "Close", 3)]),
        ("<a href=1>One<a href=2>Two", [("1", "One", 1), ("2", "Two", 1)]),
        ('<!-- <a href=1> -->\n<script src=s>"<a href=2>"</script>', [("s", "<script>", 2)]),
        ('<img srcset="a 1x, b 2x" alt="Map">', [("a", "Map", 1), ("b", "Map", 1)]),
        ('<meta http-equiv=refresh content="0; url=next">', [("next", "<meta>", 1)]),
        ('\n<p style="background: url(&quot;a.png&quot;)">', [("a.png", "url()", 2)]),
    ],
)
def test_mentions(markup, expected):
    assert mentions(markup, is_html=True) == expected


def test_every_link_that_the_parser_finds_is_found_on_its_line():
    rng = random.Random(16)
    forms = ['<a href="{}">x</a>', "<a id=y href={}>", "<A\nclass='a>b' HREF='{}'><b>x</A>", '<area href = "{}"/>']
    noise = ["\n", "a < b", "<p>", "<!-- <a href=no> -->", "<script>'<a href=no>'</script>", "<br/>", "é"]
    for _ in range(100):
        markup, lines = "", {}
        for number in range(20):
            markup += "".join(rng.choices(noise, k=3))
            lines[f"http://site.test/{number}"] = markup.count("\n") + 1
            markup += rng.choice(forms).format(number)
        page = Document("http://site.test/", markup.encode(), {"content-type": "text/html; charset=utf-8"})
        assert page.links == list(lines)
        assert {page.resolve(each.href): each.line for each in mentions(markup, is_html=True)} == lines


@pytest.mark.parametrize("piece", ["<a ", '<a href="', "<!--", "<script>", "<a x=", "url(", "<", "&#1"])
def test_broken_markup_is_read_once(piece):
    assert len(mentions(piece * 100_000, is_html=True)) <= 100_000
