import random
import re

import pytest

from spongescrapy.errors import PageError
from spongescrapy.web.document import Document
from spongescrapy.web.links import MAX_LINKS
from spongescrapy.web.media import accepts, media_type_of
from spongescrapy.web.scan import Plan
from spongescrapy.web.spacing import folded
from spongescrapy.web.urls import normalize

SITE = "http://port.example"


def page(body, content_type="text/html", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    body = body if isinstance(body, bytes) else body.encode()
    return Document(f"{SITE}/d/p", body, {"content-type": content_type, **headers})


def short(urls):
    return [url.removeprefix(f"{SITE}/d/").removeprefix(SITE) for url in urls]


@pytest.mark.parametrize(
    ("html", "links"),
    [
        ("<A HREF=b>1</A><a href='../a#x'>2</a><a href=?q=1>3</a><a href=b#y><a href=#top>", "b /a p?q=1 p"),
        ('<a href=" \n/a\n/b\t "><a href="/a b/é"><a href="\\c\\d">', "/a/b /a%20b/%C3%A9 /c/d"),
        ('<a href="s?b=2&amp;a=1&copy=3">', "s?b=2&a=1&copy=3"),
        (f"<a href=x><style>{' ' * 9000}</style><base target=t><base href=/one/><base href=/two/>", "/one/x"),
        ("<base href='javascript:1'><a href=x>", "x"),
        ("<base href='http://[bad'><a href=x>", "x"),
        ("<!-- <a href=c> --><script>'<a href=s>'</script><textarea><a href=t></textarea><a href=a>", "a"),
        ("<script><!--<script></script><a href=no></script><a href=a>", "a"),
        ("<template><a href={{url}}></template><a href=a>", "a"),
        ("<TEMPLATE><a href={{url}}></TEMPLATE><a href=a>", "a"),
        ("<p title='<template>'><a href=a><template><template></template><a href=t></template><a href=b>", "a b"),
        ("<div><template shadowrootmode=open><a href=a></a></template></div>", "a"),
        ("<iframe src=i></iframe><map><area href=m></map><noscript><a href=n></noscript>", "i m n"),
        ("<frameset><frame src=f></frameset>", "f"),
        ("<svg><a xlink:href=s /></svg></body></html><a href=b>", "s b"),
        (
            "<a href='http://[bad'><a href=javascript://x><a href=tel:1><a href=mailto:a@b><a href=data:,x><a href=a>",
            "a",
        ),
        ("<a href=ftp://h/f><a href=http://ann:pw@port.example/a>", "ftp://h/f /a"),
        (
            "<meta http-equiv=Refresh content=\"0; URL='/next'\"><meta http-equiv=refresh content=5><a href=a>",
            "/next a",
        ),
        ("<link rel=canonical href=c><link rel=alternate href=l><form action=f>", ""),
        ("<link rel=next href=2><link rel='Prev start' href=0><link rel=next href=a><a href=a>", "a 2 0"),
    ],
)
def test_links(html, links):
    assert short(page(html).links) == links.split()


@pytest.mark.parametrize(
    ("header", "links"),
    [
        ('<2>; rel="next", <0>;rel=prev, <s>; rel=preload', "2 0"),
        ('<a,b>; title="x, <no>; rel=next"; REL="last Next"', "a,b"),
        ('<a>; title="rel=next", <b>; rel=nextdoor, <c>; rel=up; rel=next, <d>; rel=next; anchor="/o"', ""),
        ("<http://[>; rel=next, <javascript:1>; rel=next, <2#x>; rel='next'", "2"),
    ],
)
@pytest.mark.parametrize("content_type", ["text/html", "application/json"])
def test_paging_in_the_link_header(header, links, content_type):
    assert short(page("<base href=/b/>", content_type, link=header).links) == links.split()


@pytest.mark.parametrize(
    ("html", "header", "canonical"),
    [
        ("<link rel=Canonical href='../a#x'>", "", "/a"),
        ("<html><head><base href=/b/><link href=a rel=canonical></head>", "", "/b/a"),
        ("<link rel=canonical href=a><link rel=canonical href=/d/a>", "<a>; rel=canonical", "a"),
        ("<base href=/b/>", '<a>; rel="canonical"', "a"),
        ("<link rel=canonical href=a><link rel=canonical href=b>", "", None),
        ("<link rel=canonical href=a>", "<b>; rel=canonical", None),
        ("<title>T</title><body><p><link rel=canonical href=a>", "", None),
        ("<head><link rel=canonical href=a></head><body><link rel=canonical href=b>", "", "a"),
        ("<head><template><link rel=canonical href=b></template><link rel=canonical href=a>", "", "a"),
        ("<head><noscript><img src=i></noscript><link rel=canonical href=a></head>", "", "a"),
        ("<link rel=canonical href='http://['><link rel=canonical href='javascript:1'>", "", None),
        ("<p>", "", None),
    ],
)
def test_canonical(html, header, canonical):
    found = page(html, link=header).canonical
    assert (found and short([found])[0]) == canonical


def test_a_pdf_has_its_directives_from_its_headers():
    document = page("%PDF-", "application/pdf", link="</a>; rel=canonical", x_robots_tag="SpongeScrapy: none")
    assert (document.canonical, document.noindex) == (f"{SITE}/a", True)


def test_the_refresh_header_ignores_the_base():
    assert short(page("<base href=/b/><a href=a>", refresh="0;url=r").links) == ["r", "/b/a"]


@pytest.mark.parametrize(
    ("html", "assets"),
    [
        ("<script src=s></script><img src=i><link rel='Alternate StyleSheet' href=c><img src=i#x>", "s i c"),
        ("<link rel=canonical href=a><link rel=preconnect href=//x><link href=n><link rel=icon href=a>", "a"),
        ("<link rel=manifest href=m><link rel=preload href=p imagesrcset='q 1x'>", "m p q"),
        (
            "<picture><source srcset='a,b.png 1x,c.png 2x, d.png, data:x,y 3x'><img src=e></picture>",
            "a,b.png c.png d.png e",
        ),
        ("<video src=v poster=o><source src=s><track src=t></video><audio src=a></audio>", "v o s t a"),
        ("<object data=o></object><embed src=e><input type=IMAGE src=i><input src=no><td background=b>", "o e i b"),
        ("<noscript><img src=n></noscript><svg><use href='#i'/><use xlink:href='s.svg#i'/></svg>", "n s.svg"),
        ("<style>@import 'i';</style><p style='color:red'><p style='background:url(&quot;b&quot;)'>", "i b"),
        ("<img src=''><img src=' '><img src='data:image/png;base64,AA'><a href=a><iframe src=f></iframe>", ""),
    ],
)
def test_assets(html, assets):
    assert short(page(html).assets) == assets.split()


@pytest.mark.parametrize(
    ("css", "assets"),
    [
        ("@import 'a'; @import url(b) screen; @IMPORT/**/\"c\"; p { x: URL( 'd' ), url( e ) }", "a b c d e"),
        ("/* url(no) */ p { content: 'url(no)'; x: myurl(no); y: url(a/*b*/c) }", "a/*b*/c"),
        (r"p { x: url(a\)b); y: url('c\'d'); z: url(\65 f) }", "a)b c'd ef"),
        ("@font-face { src: url(f) format('woff2') } p { x: image-set('a' type('image/png'), 'b' 2x) }", "f a b"),
        ("@namespace svg url(http://www.w3.org/2000/svg); p { fill: url(#g); x: url(); y: url(a) }", "a"),
        ("p { content: 'broken\n; x: url(a) }", "a"),
    ],
)
def test_style_sheets(css, assets):
    document = page(css, "text/css")
    assert (short(document.assets), document.links) == (assets.split(), [])


def test_other_types_have_no_links():
    document = page("<title>t</title><a href=a><img src=i>", "text/plain")
    assert (document.links, document.assets, document.title) == ([], [], None)


def test_xhtml_may_close_any_tag_by_itself():
    document = page('<html><head><title/><script src="s"/></head><a href="a"/>Text</html>', "application/xhtml+xml")
    assert (short(document.links), short(document.assets), document.visible_text) == (["a"], ["s"], "Text")


RUSSIAN = "Привет, мир! Это обычная страница на русском языке, и она довольно длинная."


@pytest.mark.parametrize(
    ("head", "codec", "content_type"),
    [
        ("<meta charset=koi8-r>", "utf-8-sig", "text/html; charset=windows-1251"),
        ("", "utf-16", "text/html; charset=utf-8"),
        ("<meta charset=koi8-r>", "cp1251", 'text/html; charset="CP1251"'),
        ("<meta charset=koi8-r>", "koi8-r", "text/html; charset=none"),
        ("<meta http-equiv=content-type content='text/html; charset=koi8-r'>", "koi8-r", "text/html"),
        ("<meta charset=utf-16>", "utf-8", "text/html"),
        ("<?xml version='1.0' encoding='koi8-r'?>", "koi8-r", "application/xhtml+xml"),
        ("", "utf-8", "text/html"),
        ("", "cp1251", "text/html"),
        pytest.param("<!-- padding -->" * 9000, "cp1251", "text/html", id="late text"),
    ],
)
def test_encodings(head, codec, content_type):
    document = page(f"{head}<title>{RUSSIAN}</title><p>{RUSSIAN}".encode(codec), content_type)
    assert document.title == document.visible_text == RUSSIAN


def test_latin_1_means_windows_1252():
    assert page(b"<title>\x80</title>", "text/html; charset=iso-8859-1").title == "€"


def test_a_query_takes_the_encoding_of_the_page():
    document = page('<a href="мир?q=мир&#8721;#мир">'.encode("cp1251"), "text/html; charset=cp1251")
    link = "%D0%BC%D0%B8%D1%80?q=%EC%E8%F0%26%238721%3B"
    assert short(document.links) == short(document.without(["p"]).links) == [link]
    assert short(document.fragment_links) == [f"{link}#%D0%BC%D0%B8%D1%80"]


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title>\n A &amp;\t<b> </title><title>Two</title>", "A & <b>"),
        ("<svg><title>Icon</title></svg><title>Page</title>", "Page"),
        ("<svg><title>Icon</title></svg>", None),
    ],
)
def test_titles(html, title):
    assert page(html).title == title


@pytest.mark.parametrize(
    ("html", "header", "expected"),
    [
        ("<meta name=ROBOTS content='index, NOFOLLOW'>", "", (False, True)),
        ("<meta name=SpongeScrapy content=none>", "", (True, True)),
        ("<meta name=otherbot content=none><meta name=robots content='max-image-preview: none'>", "", (False, False)),
        ("", "unavailable_after: Fri, 25 Jun 2010 15:00:00 PST, noindex", (True, False)),
        ("", "otherbot: noindex, nofollow", (False, False)),
        ("", "otherbot: noindex, spongescrapy: nofollow", (False, True)),
    ],
)
def test_robots_directives(html, header, expected):
    document = page(html, x_robots_tag=header)
    assert (document.noindex, document.nofollow) == expected


def test_visible_text():
    html = "<title>T</title><p>One<b>word</b><br>two</p><script>x</script><template>y</template><ul><li>a<li>b\n c"
    assert page(html).visible_text == "Oneword two a b c"


def test_the_signature_follows_the_text_and_not_the_markup():
    signature = page("<p>Tides, a lot</p><td>1</td><td>23</td><script>1</script>").text_signature
    assert signature == page("<p id=x>\n<b>Tides</b>, a  lot</p>\n<td>1<td>23<script>2</script>").text_signature
    assert signature != page("<p>Tides, alot</p><td>1</td><td>23</td>").text_signature
    assert signature != page("<p>Tides, a lot</p><td>12</td><td>3</td>").text_signature


def test_folding_white_space_gives_what_splitting_does():
    dice = random.Random(5)
    for _ in range(3000):
        text = "".join(dice.choices(" \t\n\v\f\r,.;:!?)(a\0\xa0\xff\U0010ffff", k=dice.randrange(12))).encode()
        assert folded(text) == re.sub(rb" (?=[,.;:!?)])", b"", b" ".join(text.split())), text


def test_the_shortcuts_for_links_give_what_the_url_parser_does():
    dice = random.Random(7)
    for _ in range(3000):
        href = "".join(dice.choices(["a", "B.html", ".", "..", "/", "#", "-", "_", "?", "é"], k=dice.randrange(6)))
        assert page(f"<a href='{href}'>").links == list(filter(None, [normalize(href, f"{SITE}/d/p")])), href


def test_bytes_that_are_not_utf_8_are_replaced():
    assert page(b"<p>a\xe2\x82<b>\xff</b>", "text/html; charset=utf-8").visible_text == "a\ufffd\ufffd"


def test_without_leaves_the_original_whole():
    document = page("<base href=/b/><div class=ad><div class=ad><a href=ad>Buy</a></div></div><a href=a>Stay</a>")
    rest = document.without([".ad, div", "base"])
    assert (rest.visible_text, rest.text_signature, short(rest.links)) == ("Stay", b"Stay", ["/b/a"])
    assert document.visible_text == "Buy Stay"
    assert document.without(["*"]).visible_text == ""


@pytest.mark.parametrize("end", ["<meta", "<meta ", "<meta charset=", "<meta charset='", "<?xml", "<!--", "<a href='b"])
def test_a_page_may_end_anywhere(end):
    assert short(page(f"<a href=a></a>{end}").links) == ["a"]
    assert page(end).links == []


def test_fragments():
    document = page("<h1 id=top></h1><a name=old href='#top'></a><a href='a#b'></a><a href='c#'></a><a href='tel:1#2'>")
    assert (short(document.fragment_links), document.fragment_names) == (["p#top", "a#b"], ["top", "old"])


def test_the_scan_finds_the_links_that_the_tree_has():
    dice = random.Random(3)
    pieces = ["<div>", "</div>", "<p>", "<b>", "</a>", "<!--", "-->", "<script>", "</script>", "<textarea>", "<", ">"]
    pieces += ["</textarea>", "<i title='", "'", '"', "<title>", "</title>", "</body>", "<![CDATA[", "<?", "<li>", " "]
    for _ in range(1500):
        html = "".join(dice.choice([*pieces, *[f"<a href=n{n}>"] * 6]) for n in range(20))
        document = page(html)
        in_tree = dict.fromkeys(node.attrs["href"] for node in document.tree.css("a[href]"))
        assert short(document.links) == list(in_tree), html


@pytest.mark.parametrize(
    "html",
    [
        pytest.param("<div>" * 5000, id="deep"),
        pytest.param("<div class='a>b'><img src=\"i\"><!-- <p> --></div>" * 12_000, id="tidy"),
        pytest.param("<ul>" + "<li><p><b class=x>item</b><br>" * 25_000, id="list with no end tags"),
        pytest.param("<table>" + "<tr><td><font size=1>a<td><span>b" * 12_000 + "</table>", id="old table"),
        pytest.param("<div><span>text</div></i>" * 25_000, id="stray tags"),
    ],
)
def test_big_sloppy_pages_are_read(html):
    document = page(html + "<a href=a>end</a>")
    assert short(document.links) == ["a"]
    assert document.visible_text.endswith("end")


@pytest.mark.parametrize(
    ("html", "reading", "kind"),
    [
        pytest.param("<div>" * 300_000, "links", "nested too deeply", id="nest"),
        pytest.param("".join(f"<body a{n}>" for n in range(30_000)), "tree", "too many attributes", id="names"),
        pytest.param("<span></i>" * 100_000, "links", "nested too deeply", id="stray end tags"),
        pytest.param('<div><br a="</div>">' * 100_000, "links", "nested too deeply", id="end tags in values"),
        pytest.param("<div><br a=</div>" * 100_000, "links", "nested too deeply", id="end tags in bare values"),
        pytest.param("<div><xmp></div></xmp>" * 100_000, "links", "nested too deeply", id="end tags in raw text"),
        pytest.param("<div><!--</div>-->" * 100_000, "tree", "nested too deeply", id="end tags in comments"),
        pytest.param("<span><div></span>" * 100_000, "tree", "nested too deeply", id="ignored end tags"),
        pytest.param("".join(f"<p><b id={n}>x" for n in range(3000)), "tree", "nested too deeply", id="copies"),
        pytest.param(
            "<a " + "".join(f"a{n}='>' " for n in range(9000)), "tree", "too many attributes", id="attributes"
        ),
        pytest.param(
            f"<base href=/{'x' * MAX_LINKS}/>" + "".join(f"<a href={n}>" for n in range(300)),
            "links",
            "too many links",
            id="long base",
        ),
    ],
)
def test_hostile_pages_are_refused(html, reading, kind):
    with pytest.raises(PageError) as caught:
        getattr(page(html), reading)
    assert caught.value.kind == kind


@pytest.mark.parametrize(
    ("header", "body", "media_type"),
    [
        ("Text/HTML; charset=x", None, "text/html"),
        ('text/plain, text/html; a="b,c/d", */*', None, "text/html"),
        ("text/plain", b"<html>", "text/plain"),
        (None, b"\xef\xbb\xbf\n<!DOCTYPE html>", "text/html"),
        ("html", b"%PDF-1.7", "application/pdf"),
        ("", b"words", "text/plain"),
        (None, b"\x00\x01", "application/octet-stream"),
        (None, None, ""),
    ],
)
def test_media_types(header, body, media_type):
    assert media_type_of(header, body) == media_type


def test_accept_patterns():
    assert accepts([], "a/b")
    assert accepts(["Image/*"], "image/png")
    assert not accepts(["image/*", "application/pdf"], "text/html")


def test_frostwork_s_private_class_works_as_it_did():
    plan = Plan(["p::text"], [("a", [("href", "@href"), ("rel", "@rel")])])
    assert plan.extract_grouped(b"<p>a&amp;<a href=x>", "utf-8") == ([["a&"]], [[[["x"], []]]])
