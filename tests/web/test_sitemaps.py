import gzip

import pytest

from spongescrapy.errors import PageError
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
