import html
import random

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from spongescrapy.extractors.conversion.html import conversion_of
from spongescrapy.web.document import Document

PROSE = "The tide turns twice a day. " * 30


def convert(body, markdown=True, main=True, **options):
    document = Document("http://h.example/d/p?q", body.encode(), {"content-type": "text/html; charset=utf-8"})
    return conversion_of(document, markdown=markdown, main=main, **options)["records"][0]["text"]


@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        ("<h2>Tides<a href=#t>¶</a></h2><h3><a href=#x><b>C #</b></a></h3>", "## Tides\n\n### C \\#"),
        ("a<br>b<br><br>c <b> d </b>e <i></i>2<sup>32</sup>", "a  \nb\n\nc **d** e 2^32"),
        ("<ul><li>a<ol start=9><li>b<li>c<p>d</ol><li>e</ul>", "- a\n\n  9. b\n  10. c\n\n      d\n- e"),
        ("<ul><li>a</li><ul><li>b</ul></ul><ul>bare</ul>", "- a\n  - b\n\nbare"),
        ("<ol reversed><li>a<li>b</ol><p>c<ol><li>d<li value=7>e<li>f", "2. a\n1. b\n\nc\n\n1. d\n7. e\n8. f"),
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
    "opening",
    [
        "<div>",
        "<b>",
        "<ul><li>",
        "<ul>",
        "<blockquote>",
        "<table><tr><td>",
        "<dl><dt>",
        "<div class=menu>",
        "<div class=memproto>",
        "<div class=admonition>",
        "<div role=tablist><div role=tab>",
        "<math><mrow>",
        "<sup>",
        "<del>",
        "<dl><dt class=sig>",
    ],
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


@pytest.mark.parametrize(
    ("options", "markdown"),
    [
        ({"keep": ["pre", "h2", "nav, nav a", "h2"]}, "[Home](http://h.example/)\n\n## A\n\n```\n$ ls\n```"),
        ({"drop": [".prompt", "p"]}, "## A\n\n```\nls\n```"),
        ({"keep": ["p"], "drop": ["img"], "links": False}, "See this."),
        ({"drop": ["h2, pre"], "links": False}, "See this. Map"),
        ({"drop": ["body"]}, ""),
    ],
)
def test_keep_drop_and_links(options, markdown):
    body = (
        "<nav><a href=/>Home</a></nav><main><h2>A</h2><p>See <a href=/x>this</a>.<img src=m alt=Map></p>"
        "<pre><span class=prompt>$ </span>ls</pre></main>"
    )
    assert convert(body, **options) == markdown


def test_a_page_that_keep_does_not_match_gives_no_record_and_says_so(reader):
    notes = []
    assert reader({"type": "text", "keep": ["#story"]}).read("<p>Elsewhere.", notes=notes).records == []
    assert "`keep`" in notes[0]


def test_what_react_streams_takes_the_place_of_its_fallback():
    body = (
        '<main><h1>Tides</h1><!--$?--><template id="B:0"></template>'
        "<!--$--><p>Wait</p><!--/$-->Soon<!--/$--><p>End.</p></main>"
        '<div hidden id="S:0"><p>One.</p><template id="P:1"></template>'
        '<!--$?--><template id="B:a"></template>…<!--/$--></div>'
        '<div hidden id="S:a"><p>Three.</p></div><div hidden id="S:1"><p>Two.</p></div><div hidden id="S:9">Stray</div>'
    )
    assert convert(body) == "# Tides\n\nOne.\n\nTwo.\n\nThree.\n\nEnd."


@pytest.mark.parametrize(
    ("body", "is_shell"),
    [
        ("<div id=root></div><script src=a.js></script>", True),
        ("<noscript>You need to enable JavaScript to run this app.</noscript><script src=a.js></script>", True),
        ("<script src=a.js></script><h1>Port</h1><app-root>Loading…</app-root>", True),
        (f"<div id=root><p>{PROSE}</p></div><script src=a.js></script>", False),
        ("<div id=root></div>", False),
    ],
)
def test_an_empty_shell_gets_the_hint_to_render(reader, caplog, body, is_shell):
    text, notes = reader("text"), []
    text.read(body, notes=notes)
    text.read(body)
    assert ("render" in "".join(notes), caplog.text.count("http.render")) == (is_shell, is_shell)


def test_a_page_that_was_rendered_is_not_told_to_be(reader, caplog):
    text, body = reader("text"), "<p>Hello</p><script src=/app.js></script>"
    text.read(body, headers={"sponge-rendered": "true"})
    assert "http.render" not in caplog.text
    text.read(body)
    assert "http.render" in caplog.text
