import gzip

import pytest

from spongescrapy.errors import PageError
from spongescrapy.extractors.parsers import feed
from spongescrapy.extractors.parsers.wire import ParseRequest
from spongescrapy.web.sitemaps import MAX_SITEMAP_BYTES, is_sitemap, parse_sitemap

URL = "http://port.example/sitemap.xml"
A, B = "http://port.example/a?x=1&copy=2", "http://port.example/%C3%A9"
WRITTEN = A.replace("&", "&amp;")
XML = f"<?xml version='1.0'?><urlset><url><loc>{WRITTEN}</loc></url><url><loc>\n /é \n</loc></url></urlset>"
SITEMAPS = {
    "clean": XML.encode(),
    "mark": XML.encode("utf-8-sig"),
    "UTF-16": XML.encode("utf-16"),
    "UTF-16 with no mark": XML.encode("utf-16-be"),
    "Latin-1": XML.replace("'1.0'", "'1.0' encoding='iso-8859-1'").encode("latin-1"),
    "gzip": gzip.compress(XML.encode()),
    "gzip twice": gzip.compress(gzip.compress(XML.encode())),
    "gzip members": gzip.compress(XML[:50].encode()) + gzip.compress(XML[50:].encode()) + b"junk",
    "gzip cut short": gzip.compress(XML.encode())[:-9],
    "leading junk": f"\n<br /><b>Warning</b>: headers already sent\n{XML}".encode(),
    "bare ampersand": XML.replace("&amp;", "&").encode(),
    "numbered entities": XML.replace("&amp;", "&#38;").replace("é", "&#xE9;").encode(),
    "CDATA": XML.replace(WRITTEN, f" <![CDATA[{A}]]> ").encode(),
    "prefixes": XML.replace("<url", "<s:url").replace("<loc", "<s:loc").replace("</", "</s:").encode(),
    "images": XML.replace("<url>", "<url><image:image><image:loc>/i</image:loc></image:image>").encode(),
    "comments": XML.replace("<url>", "<!-- <loc>/no</loc> --><url>").encode(),
    "bad entries": XML.replace(
        "<url>", "<loc>http://[</loc><loc/><loc>file:///a</loc><loc>&#xD800;</loc><url>"
    ).encode(),
    "cut short": XML.replace("</urlset>", "<url><loc>http://port.example/hal").encode(),
    "text": f"\ufeff# all pages\r\n{A}\r\n\r\n  {B} \r{A}".encode(),
}
FEEDS = {
    "RSS": f"<rss><channel><link>/</link><item><link>{WRITTEN}</link></item><item><link>{B}</link></item>",
    "Atom": f"<feed><link href='/'/><entry><link rel='edit' href='/e'/><link href='{WRITTEN}'/></entry>"
    f"<entry><content><![CDATA[<link href='/no'>]]></content><link href=\"{B}\" rel='alternate'/></entry></feed>",
}


@pytest.mark.parametrize("name", SITEMAPS)
def test_sitemaps_as_served(name):
    assert parse_sitemap(SITEMAPS[name], URL) == ([A, B], [])
    assert is_sitemap(SITEMAPS[name], URL)


@pytest.mark.parametrize("name", FEEDS)
def test_a_feed_serves_as_a_sitemap_but_is_a_page_as_a_seed(name):
    assert parse_sitemap(FEEDS[name].encode(), URL) == ([A, B], [])
    assert not is_sitemap(FEEDS[name].encode(), URL)


def test_an_index():
    assert parse_sitemap(f"<sitemapindex><sitemap><loc>{B}</loc></sitemap></sitemapindex>".encode(), URL) == ([], [B])


@pytest.mark.parametrize(
    "body", [f"<!DOCTYPE html><pre>\n{A}\n{XML}".encode(), b"Not found", b"\x1f\x8bjunk", b"<error/>", b"%PDF-\xff"]
)
def test_what_is_no_sitemap(body):
    assert not is_sitemap(body, URL)
    with pytest.raises(PageError, match="not a sitemap"):
        parse_sitemap(body, URL)


def test_entities_are_not_expanded():
    body = b"<!DOCTYPE urlset [<!ENTITY e 'boom'>]><urlset><url><loc>/&e;</loc></url></urlset>"
    assert parse_sitemap(body, URL).pages == ["http://port.example/&e;"]


def test_a_bomb_is_refused():
    bomb = gzip.compress(b"<urlset>") + gzip.compress(b" " * 2**20) * (20 * MAX_SITEMAP_BYTES // 2**20)
    with pytest.raises(PageError, match="more than 64 MiB"):
        parse_sitemap(bomb, URL)


@pytest.mark.parametrize("name", SITEMAPS)
def test_only_a_sitemap_that_ends_properly_is_whole(name):
    assert parse_sitemap(SITEMAPS[name], URL).whole == ("cut short" not in name)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<urlset></urlset>",
        XML.replace("</urlset>", "<!-- </urlset>").encode(),
        (XML + XML[:-20]).encode(),
        gzip.compress(XML.encode())[:-1],
        gzip.compress(XML.encode()) + gzip.compress(b" ")[:5],
        f"{A}\nFatal error: out of memory".encode(),
        FEEDS["RSS"].encode(),
    ],
)
def test_what_is_not_whole(body):
    assert not parse_sitemap(body, URL).whole


def test_no_cut_gives_a_whole_sitemap_or_a_wrong_url():
    cdata = XML.replace(WRITTEN, f"{A[:25]}<![CDATA[{A[25:]}]]>")
    for body in (cdata.encode(), FEEDS["Atom"].encode(), gzip.compress(f"{A}\n{B}".encode(), 0)):
        assert parse_sitemap(body, URL).whole
        for cut in range(35, len(body)):
            sitemap = parse_sitemap(body[:cut], URL)
            assert not sitemap.whole
            assert set(sitemap.pages) <= {A, B}, body[:cut]


DAY = 1_709_251_200


@pytest.mark.parametrize(
    ("date", "seconds"),
    [
        ("2024-03-01", DAY),
        ("2024-03", DAY),
        ("1970", 0),
        (" 2024-03-01T01:00:05.5+01:00\n", DAY + 5),
        ("2024-03-01T00:01Z", DAY + 60),
        ("<![CDATA[2024-03-01 00:00:07]]>", DAY + 7),
        ("Thu, 29 Feb 2024 19:00:00 EST", DAY),
        ("0000-00-00", None),
        ("yesterday", None),
        ("", None),
    ],
)
def test_lastmod(date, seconds):
    dated, expected = f"<lastmod>{date}</lastmod>", {} if seconds is None else {B: seconds}
    for body in (
        f"<urlset><url><loc>/a</loc></url><url>{dated}<loc>{B}</loc></url><url><loc>/c</loc></url></urlset>",
        f"<sitemapindex><sitemap><loc>{B}</loc>{dated}</sitemap><sitemap><loc>/c</loc></sitemap></sitemapindex>",
        f"<rss><pubDate>2020</pubDate><item><link>{B}</link><pubDate>{date}</pubDate></item></rss>",
    ):
        assert parse_sitemap(body.encode(), URL).lastmod == expected


def test_the_latest_date_of_a_url_counts():
    entry = f"<entry><updated>2024-03-01</updated><published>2001</published><link href='{B}'/>"
    body = (
        f"<feed>{entry}<source><updated>2030</updated></source></entry>{entry.replace('2024', '2002')}</entry></feed>"
    )
    assert parse_sitemap(body.encode(), URL).lastmod == {B: DAY}


ITEMS = [
    ("<guid>http://port.example/1</guid>", "/1"),
    ('<guid isPermaLink="True"> http://port.example/1 </guid>', "/1"),
    ("<link/><guid>http://port.example/1</guid>", "/1"),
    ("<guid>http://port.example/1</guid><link> </link>", "/1"),
    ("<guid>http://port.example/1</guid><link>http://port.example/2</link>", "/2"),
    ('<guid isPermaLink="false">http://port.example/1</guid>', None),
    ("<guid>12345</guid>", None),
    ("<link>http://port.example/<![CDATA[a?b=1&c=2]]>&amp;d=3</link>", "/a?b=1&c=2&d=3"),
    ("<link> <![CDATA[http://port.example/]]><!-- c -->a<![CDATA[b]]> </link>", "/ab"),
]


@pytest.mark.parametrize(("item", "path"), ITEMS)
def test_an_item_s_link_is_the_same_for_sitemaps_and_the_feed_extractor(item, path):
    body, link = f"<rss><channel><item>{item}</item></channel></rss>".encode(), path and f"http://port.example{path}"
    assert parse_sitemap(body, URL).pages == ([link] if link else [])
    assert feed.parse(body, ParseRequest("feed", URL, "", 0, 0))["entries"][0]["link"] == link
