import html
import random

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from spongescrapy.extractors.conversion.html import convert_page
from spongescrapy.web.document import Document

PROSE = "The tide turns twice a day. " * 30


def convert(body, markdown=True, main=True):
    document = Document("http://h.example/d/p?q", body.encode(), {"content-type": "text/html; charset=utf-8"})
    return convert_page(document, markdown=markdown, main=main)


@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        ("<h2>Tides<a href=#t>¶</a></h2><h3><a href=#x><b>C #</b></a></h3>", "## Tides\n\n### C \\#"),
        ("a<br>b<br><br>c <b> d </b>e <i></i>2<sup>32</sup>", "a  \nb\n\nc **d** e 2^32"),
        ("<ul><li>a<ol start=9><li>b<li>c<p>d</ol><li>e</ul>", "- a\n\n  9. b\n  10. c\n\n      d\n- e"),
        ("<ul><li>a</li><ul><li>b</ul></ul><ul>bare</ul>", "- a\n  - b\n\nbare"),
        ("<ol><li><pre>a\n\n b</pre></ol>", "1. ```\n   a\n\n    b\n   ```"),
        ("<pre><code class=language-sh>a ``` b\n</code></pre>", "````sh\na ``` b\n````"),
        ("<div class=highlight-c><pre><span class=linenos>1</span>a<br> b<button>Copy</button>", "```c\na\n b\n```"),
        (
            "<a href=/><code>a</code></a>!<a href=/><code>b</code></a> <a href=/><code hidden>c</code></a>",
            "[`a`](http://h.example/)\\![`b`](http://h.example/)",
        ),
        ("<code>a`b</code> <code>x</code><code>y</code>", "`` a`b `` `xy`"),
        ("<dl><dt>Ebb<dd>Out<dt class=sig>f(<em>*a</em>)<dd>Calls</dl>", "**Ebb**\n\nOut\n\n`f(*a)`\n\nCalls"),
        ("<blockquote>a<blockquote>b</blockquote></blockquote>", "> a\n>\n> > b"),
        (
            "<a href='../a (1)'>x</a> <a href=#f>y</a>",
            "[x](http://h.example/a%20\\(1\\)) [y](http://h.example/d/p?q#f)",
        ),
        ("<base href=/b/>Go!<a href=a#f>x</a><a href=javascript:f()>y</a>", "Go\\![x](http://h.example/b/a#f)y"),
        ("<a href=/><h2>a</h2><p>b</p></a>", "## [a](http://h.example/)\n\n[b](http://h.example/)"),
        ("<img src=i.png alt=Map><img src=x.png><img src=data:, alt=Dot>", "![Map](http://h.example/d/i.png) Dot"),
        ("<p># 1<p>2. a_b * c _d_ &lt;b> a &lt; b &amp;amp;", "\\# 1\n\n2\\. a_b * c \\_d\\_ \\<b> a < b \\&amp;"),
        ("<table><tr><td><h1>a</h1><td><p>b</table>", "# a\n\nb"),
        ("<table><tr><td>a<td>b<tr><td>c<td>d</table>", "|  |  |\n| --- | --- |\n| a | b |\n| c | d |"),
        (
            "<table><caption>T</caption><tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d|<td><p>e<p>f<tr><td>g<td>h",
            "T\n\n| a |  | b |\n| --- | --- | --- |\n| c | d\\| | e f |\n| c | g | h |",
        ),
        ("a<span hidden>b</span><p style='display: none'>c</p><div hidden role=tabpanel>d</div><svg>e</svg>", "a\n\nd"),
        ("", ""),
        ("<frameset></frameset>", ""),
    ],
)
def test_markdown(body, markdown):
    assert convert(body) == markdown


def test_plain_text_has_no_markup():
    body = (
        "<h1>A_ *b*</h1><ul><li><a href=x>c</a><li>d</ul><pre> e\n f</pre><table><tr><th>g<th>h<tr><td>i<td>j</table>"
    )
    assert convert(body, markdown=False) == "A_ *b*\n\nc\nd\n\n e\n f\n\ng\th\ni\tj"


@pytest.mark.parametrize(
    "frame",
    [
        "<nav>FRAME</nav>",
        "<footer>FRAME</footer>",
        "<header><a href=/>FRAME</a></header>",
        "<aside>FRAME</aside>",
        "<div role=navigation>FRAME</div>",
        "<div id=footer>© FRAME</div>",
        "<div class=navheader><table><tr><th>FRAME<td>x</table></div>",
        "<ul class=main-menu><li><a href=/>FRAME</a></ul>",
        "<div class=sidebar>FRAME</div>",
        "<div class=cookie-banner>FRAME<button>OK</button></div>",
        "<table><tr><td class=nav><a href=/>FRAME</a></table>",
    ],
)
def test_the_frame_is_left_out_of_a_page_with_no_main(frame):
    body = f"{frame}<div><h1>Tides</h1><p>Short.</p></div>{frame}"
    assert convert(body) == "# Tides\n\nShort."
    assert "FRAME" in convert(body, main=False)


@pytest.mark.parametrize(
    "body",
    [
        "<p>x</p><header><h1>KEPT</h1><a href=/>Home</a></header>",
        "<p>x</p><article><header><p>KEPT</p></header></article>",
        "<p>x</p><article><aside>KEPT</aside></article>",
        "<p>x</p><blockquote>y<footer>KEPT</footer></blockquote>",
        "<p>x</p><ul class=menu><li>KEPT soup, 4.50</ul>",
        "<p>x</p><section id=navigation><h2>KEPT</h2></section>",
        "<p>x</p><div class=card-footer>KEPT</div>",
        "<p>x</p><div class=has-sidebar><h1>KEPT</h1></div>",
        f"<p>x</p><nav><a href=/>Home</a><p>KEPT {PROSE}",
        f"<form><p>KEPT {PROSE}</form>",
        f"<title>KEPT | Site</title><div><h1>KEPT</h1></div><main>{PROSE}</main>",
        f"<main>{PROSE}</main><main>KEPT</main>",
        f"<main><h3><button>KEPT</button></h3>{PROSE}</main>",
        "<main></main><p>KEPT",
        "<nav>KEPT</nav>",
        "<div hidden>KEPT</div>",
        "<noscript>KEPT</noscript>",
    ],
)
def test_the_content_never_is(body):
    assert "KEPT" in convert(body)


@pytest.mark.parametrize(
    "opening", ["<div>", "<b>", "<ul><li>", "<ul>", "<blockquote>", "<table><tr><td>", "<dl><dt>", "<div class=menu>"]
)
def test_deep_pages(opening):
    text = convert(f"{opening}x " * 1200 + "end")
    assert (text.count("x"), text.count("end")) == (1200, 1)


def test_spans_cannot_blow_a_table_up():
    assert len(convert("<table><tr><th>a<th>b" + "<tr><td colspan=999 rowspan=999>x<td>y" * 1000)) < 100_000


WORDS = [*"ab1 \n*_`[]<>#-+.!|\\~&=():", "word", "&amp;", "1.", "---", "<b>", "```", "é", " "]
TAGS = ["b", "i", "code", "a href=/x", "p", "h2", "blockquote", "pre", "span", "del", "ul><li", "ol><li", "dl><dt"]


def soup(rng, depth=0):
    parts = []
    for _ in range(rng.randint(1, 4)):
        if depth > 2 or rng.random() < 0.5:
            parts.append(html.escape("".join(rng.choices(WORDS, k=rng.randint(1, 4)))) + rng.choice(["", "", "<br>"]))
        elif rng.random() < 0.1:
            parts.append(f"<table><tr><th>{soup(rng, 2)}<th>{soup(rng, 2)}<tr><td>{soup(rng, 2)}</table>")
        else:
            tag = rng.choice(TAGS)
            parts.append(f"<{tag}>{soup(rng, depth + 1)}</{tag.replace('>', ' ').split()[0]}>")
    return "".join(parts)


@pytest.mark.parametrize("seed", range(4))
def test_rendering_the_markdown_gives_the_page_s_characters_back(seed):
    rng, renderer = random.Random(seed), MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for _ in range(250):
        body = soup(rng)
        markdown = convert(body, main=False)
        shown = LexborHTMLParser(renderer.render(markdown)).body.text()
        assert "".join(shown.split()) == "".join(LexborHTMLParser(body).body.text().split()), (body, markdown)
