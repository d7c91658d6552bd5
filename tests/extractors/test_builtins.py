import random

import pytest

from spongescrapy.errors import PageError

TEXT = "A.B is 1, a.b is 2, A.b is not axb"


@pytest.mark.parametrize(
    ("options", "indexes"),
    [({}, [0, 10, 20]), ({"mode": "first"}, [0]), ({"mode": "last"}, [20]), ({"case_sensitive": True}, [10])],
)
def test_search_modes(reader, options, indexes):
    found = reader({"type": "search", "text": "a.b", "context": 2, **options}).fields(TEXT, "text/plain")
    assert found == [{"index": index, "context": TEXT[max(0, index - 2) : index + 5]} for index in indexes]


@pytest.mark.parametrize(
    ("options", "body", "content_type", "indexes"),
    [
        ({"text": "high tide"}, "<script>high tide</script>a hi<b>gh</b>\n tide", "text/html", [2]),
        ({"text": "high tide"}, "HIGH\r\ntide", "application/octet-stream", [0]),
        ({"text": "tide"}, '{"a": "tide"}', "application/json", [7]),
        ({"text": "tide"}, b"\0\1tide", "application/octet-stream", []),
        ({"text": "é"}, "İİ É e\u0301", "text/plain; charset=utf-8", [3, 5]),
        ({"text": "Hafenordnung"}, "&shy;Die Ha&shy;fen<wbr>ord&#x200b;nung, Hafenordnung", "text/html", [5, 21]),
        ({"text": "ha\xadfen"}, "Hafen", "text/plain", [0]),
        ({"text": "\xad"}, "Ha&shy;fen", "text/html", [2]),
        ({"text": "fish"}, "oﬃce ﬁsh ＦＩＳＨ", "text/plain; charset=utf-8", [5, 9]),
        ({"text": "it's e-mail"}, "It’s e‑mail", "text/plain; charset=utf-8", [0]),
        ({"text": "한"}, "\u1112\u1161 \u1112\u1161\u11ab", "text/plain; charset=utf-8", [3]),
        ({"text": "cafe"}, "cafe\u0301 café", "text/plain; charset=utf-8", []),
        ({"text": "102"}, "10&sup2; 10<sup>2</sup> <i>10</i><sub><b>2</b></sub>", "text/html", []),
        ({"text": "aa"}, "aaaa", "text/plain", [0, 2]),
        ({"text": "aa", "overlapping": True}, "aaaa", "text/plain", [0, 1, 2]),
    ],
)
def test_what_search_finds(reader, options, body, content_type, indexes):
    assert [each["index"] for each in reader({"type": "search", **options}).fields(body, content_type)] == indexes


def test_a_match_is_given_as_the_page_spells_it(reader):
    chance, search = random.Random(1), reader({"type": "search", "text": "fié", "context": 0})
    for _ in range(100):
        words = chance.choices(["ﬁé", "f\xadie\u0301", "FI\u200bÉ", "ﬃ ", "\xad", "o\u0308", "\u0958", " "], k=8)
        found = search.fields("".join(words), "text/plain; charset=utf-8")
        places = [
            (len("".join(words[:at])), word) for at, word in enumerate(words) if len(word) > 1 and word[0] in "ﬁfF"
        ]
        assert [(each["index"], each["context"]) for each in found] == places


def test_fulltext_gives_one_record_or_none(reader):
    search = reader({"type": "search", "text": "is", "mode": "fulltext", "context": 0})
    assert search.fields(TEXT, "text/plain") == [{"index": 4, "context": "is", "text": TEXT}]
    assert search.fields("none", "text/plain") == []


def test_anchors(reader):
    body = "<base href=/b/><a href=x#f> one <b>two</b><p>three</a><a href=x><img alt=Logo></a><a href='javascript:f()'>"
    anchors = [
        {"url": "http://port.example/b/x#f", "text": "one two three"},
        {"url": "http://port.example/b/x", "text": "Logo"},
    ]
    assert reader({"type": "links"}).fields(body.replace("<p>three", "<br>three")) == [{"anchors": anchors}]


def test_metadata(reader):
    body = r"""<html lang=en-GB><meta NAME=Description content=" About "><link rel="Canonical" href=/c>
    <meta property=og:image content=1.png><meta property=og:image content=2.png><meta name=og:title content=T>
    <script type=application/ld+json>[{"a": NaN}, {"b": 99999999999999999999999, "c": "\ud800"}]</script>
    <script type=application/ld+json>/*<![CDATA[*/ {"d": ["x,]",],}; /*]]>*/</script>
    <script type=application/ld+json>{broken</script>"""
    assert reader({"type": "metadata"}).fields(body) == [
        {
            "jsonld": [{"a": None}, {"b": "9" * 23, "c": "\ufffd"}, {"d": ["x,]"]}],
            "opengraph": {"og:image": "1.png", "og:title": "T"},
            "description": "About",
            "language": "en-GB",
            "canonical": "http://port.example/c",
        }
    ]


def test_metadata_from_headers(reader):
    headers = {"content-language": "de, en", "link": '</n>; rel=next, </c>; rel="canonical"'}
    [found] = reader({"type": "metadata"}).fields("<p>", headers=headers)
    assert (found["language"], found["canonical"], found["description"]) == ("de", "http://port.example/c", None)


RSS = """
<?xml version="1.0" encoding="utf-8"?><!-- made by hand --><rss version="2.0"><channel>
<item><title>Fish & chips&nbsp;é</title><link>/one#top</link><pubDate>Tue, 10 Jun 2003 04:00:00 +0200</pubDate>
<description><![CDATA[<p>Hot <b>now</b></p><script>x</script>]]></description></item>
<item><title>No link</title><guid>77</guid><pubDate>soon</pubDate></item></channel></rss>"""
ATOM = """<?xml version="1.0" encoding="utf-16"?><feed xmlns="http://www.w3.org/2005/Atom" xml:base="http://b.example/x/">
<entry><id>urn:1</id><title>a &lt;b&gt;</title><link rel="enclosure" href="a.mp3"/><link href="a"/>
<updated>2020-01-02T03:04:05Z</updated><content type="html">&lt;p&gt;Body</content></entry></feed>"""


def test_feeds(reader):
    feeds = reader({"type": "feed"})
    assert feeds.read(RSS, "text/html").links == ["http://port.example/one"]
    assert [list(entry.values()) for entry in feeds.fields(RSS, "application/rss+xml")] == [
        ["Fish & chips é", "http://port.example/one#top", "2003-06-10T02:00:00Z", "Hot now", None],
        ["No link", None, "soon", None, "77"],
    ]
    assert [list(entry.values()) for entry in feeds.fields(ATOM.encode("utf-16"), "application/xml")] == [
        ["a <b>", "http://b.example/x/a", "2020-01-02T03:04:05Z", "Body", "urn:1"]
    ]
    moved = feeds.read(RSS.replace("<item>", "<item><title>New</title></item><item>", 1), "text/xml").records
    assert [entry["id"] for entry in moved[1:]] == [entry["id"] for entry in feeds.read(RSS, "text/xml").records]
    assert feeds.fields("<p>On <rss> feeds") == feeds.fields("<rss><channel/></rss>", "text/xml") == []
    with pytest.raises(PageError, match="the feed is damaged"):
        feeds.read("<rss><channel><ite", "text/xml")


def test_text_of_plain_documents(reader):
    text = reader({"type": "text"})
    assert text.fields("a\n b".encode("utf-16"), "text/plain") == [{"title": None, "text": "a\n b"}]
    assert text.fields("p {}", "text/css") == text.fields(b"\x89PNG", "image/png") == []
