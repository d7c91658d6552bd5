"""Formulas, and what documentation generators build from plain elements."""

import pytest
from markdown_it import MarkdownIt

from tests.extractors.test_markdown import PROSE, convert

HALF = "<mfrac><mn>1</mn><mn>2</mn></mfrac>"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (f"<math>{HALF}<mo>×</mo><msup><mn>10</mn><mn>6</mn></msup></math>", "(1/2)×10^6"),
        (f"<math><mn>3</mn>{HALF}</math> or 3<math>{HALF}</math>", "3 1/2 or 3 1/2"),
        (
            "<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mrow><mn>2</mn><mi>b</mi></mrow></mfrac>",
            "(a+1)/(2b)",
        ),
        ("<math><msqrt><mn>2</mn></msqrt><mn>5</mn><mo>-</mo><mroot><mn>8</mn><mn>3</mn></mroot>", "√2 5-8^(1/3)"),
        (f"<math><msubsup><mi>x</mi><mn>1</mn>{HALF}</msubsup><mo>&#x2062;</mo><mn>7</mn>", "x_1^(1/2)7"),
        ("<math><mn>2</mn><mo>&#x2062;</mo><mn>3</mn></math>", "2 3"),
        ("<math><mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr><mtr><mtd><mn>3</mn>", "1, 2; 3"),
        ("<math><semantics><mn>1</mn><annotation encoding=application/x-tex>\\frac12</annotation>", "$\\frac12$"),
        ("a <script type=math/tex>2^3</script><script>b</script>", "a $2^3$"),
        ("10<sup>1.5</sup> 2<sup><i>n</i>+1</sup> 10<sup>2</sup>5 10<sup>−3</sup>", "10^1.5 2^(n+1) 10^(2)5 10^−3"),
        ("2<sup>2<sup>3</sup></sup> 2<sup>(3+1)</sup> e<sup>x</sup> 2<sup>a</sup>", "2^2^3 2^(3+1) e^x 2^a"),
        ("101<sub>2</sub> H<sub>2</sub>O log<sub>2</sub>8 a<sub>n+1</sub>", "101_2 H2O log_(2)8 a_(n+1)"),
        ("3<sup>1</sup>⁄<sub>2</sub> on the 1<sup>st</sup>, Rope<sup>®</sup>", "3 1⁄2 on the 1st, Rope®"),
        (
            "1990<sup><a href=#n>1</a></sup> 5<a href=#m><sup>2</sup></a> 7<sup><a href=#o>[3]</a></sup>",
            "1990[1] 5[2] 7[3]",
        ),
        ("<code>2<sup>31</sup>-1</code><pre>2<sup>63</sup></pre>", "2^31-1\n\n2^63"),
        ("<del>10</del><ins>8</ins> <s>7</s>5", "10 8 7 5"),
        (f"<math>{HALF}</math>5 <math><mn>2</mn><mo>&#x2062;</mo>{HALF}</math>", "1/2 5 2(1/2)"),
        ("10<span><sup>6</sup></span>5 10<sup>−</sup><sup>3</sup>", "10^(6)5 10^(−3)"),
        ("10<span style='vertical-align: super'>6</span> 11<span style=vertical-align:sub>2</span>", "10^6 11_2"),
        ("4.5<i class=star></i>120 1<img src=x>2 3<svg></svg><b></b>4 5<select></select>6", "4.5 120 1 2 3 4 5 6"),
        ("<span>12</span><span aria-hidden=true>–</span><span>34</span>", "12–34"),
        ("Ha&shy;fen", "Hafen"),
    ],
)
def test_no_number_changes_its_value(body, text):
    assert convert(body, markdown=False) == text
    shown = MarkdownIt("commonmark").enable("strikethrough").render(convert(body, links=False))
    assert convert(shown, markdown=False) == text


@pytest.mark.parametrize(
    "extractor", [{"type": "search", "text": "a", "mode": "fulltext"}, {"type": "fields", "fields": {"text": "p"}}]
)
def test_a_formula_keeps_its_value_in_other_extractors(reader, extractor):
    formula = f"<math>{HALF}<mo>×</mo><msup><mn>10</mn><mn>6</mn></msup></math>"
    body = f"<p>a 3<span class=katex-mathml>{formula}</span><span class=katex-html>21×106</span>"
    assert reader(extractor).fields(body)[0]["text"] == "a 3 (1/2)×10^6"


def test_tex_cannot_become_markup():
    body = "<span class=math>\\(2*3*4 &lt;img src=x> [a](b)\\)</span><div class=arithmatex>\\[a_1\\]</div>"
    assert convert(body) == "$2\\ast 3\\ast 4 \\lt img src=x> [a] (b)$\n\n$$a_1$$"


@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        (
            "<div class=language-py><table><tr><th colspan=2>a.py<tr><td class=linenos><pre>1\n2</pre>"
            "<td><div><pre>if a:\n  b</pre></div></table></div>",
            "a.py\n\n```py\nif a:\n  b\n```",
        ),
        ("<table><tr><td class=blob-num><td>if a:<tr><td class=blob-num><td>  b</table>", "```\nif a:\n  b\n```"),
        (
            "<table><tr><td class=gutter>Depth<td>4<tr><td>a<td>b</table>",
            "|  |  |\n| --- | --- |\n| Depth | 4 |\n| a | b |",
        ),
        (
            "<div class=fragment><div class=line><span class=lineno> 1</span>a &lt; b;</div>\n<div class=line></div>\n"
            "<div class=line>  c</div><div class=ttc><div class=ttname>Tip</div></div><!-- end --></div>",
            "```\na < b;\n\n  c\n```",
        ),
        ("<table><tr><td><pre>404</pre><td><pre>Not found</pre></table>", "```\n404\n```\n\n```\nNot found\n```"),
        ("<div class=fragment><p>A slide.</p><div class=line>Its line.</div></div>", "A slide.\n\nIts line."),
        ("<pre><span class=line>a</span><span class=line></span><span class=line>b</span></pre>", "```\na\n\nb\n```"),
        (
            "<div class=tabbed-labels><label>A</label><label>B</label></div><div><div>One</div><div>Two</div></div>",
            "**A**\n\nOne\n\n**B**\n\nTwo",
        ),
        (
            "<div><div role=tablist><button role=tab>A</button><button role=tab>B</button></div></div>"
            "<div role=tabpanel>One</div><div role=tabpanel hidden>Two</div>",
            "**A**\n\nOne\n\n**B**\n\nTwo",
        ),
        ("<div class=tabs><label>A</label><label>B</label></div><p>One", "A B\n\nOne"),
        ("<details><summary>More</summary>Folded</details>", "**More**\n\nFolded"),
        ("<div class=accordion-body style=display:none>Folded</div><p>a", "Folded\n\na"),
        (
            "<div class='admonition warning'><p class=admonition-title>Deep</p><p>Swim.</div>",
            "> **Warning: Deep**\n>\n> Swim.",
        ),
        (
            "<div class=tip><h3 class=title>Tip</h3><p>Row.</div><div class=note>Plain</div>",
            "> **Tip**\n>\n> Row.\n\nPlain",
        ),
        ("<div class='admonition note'><p class=admonition-title>Hinweis</p>Ja.</div>", "> **Hinweis**\n>\n> Ja."),
        (
            "<ul><li><label><input type=checkbox disabled checked></label> a<li><input type=checkbox>b",
            "- [x] a\n- [ ] b",
        ),
        (
            "<table><tr><th>A<th>B<th>C<tr><td><svg><title>Yes</title></svg><td><i class='fa fa-times'></i>"
            "<td><span aria-label=Soon></span></table>Go <svg role=img aria-label=left></svg>",
            "| A | B | C |\n| --- | --- | --- |\n| Yes | ✗ | Soon |\n\nGo left",
        ),
        (
            "<ul><li><section><h2>Fields</h2><div class=summary-table><div class=table-header>Type</div>"
            "<div class=table-header>Name</div><div>int</div><div>n</div></div>"
            "<div class=member-signature><span>List&lt;T></span>&nbsp;f()</div></section></ul>",
            "## Fields\n\n| Type | Name |\n| --- | --- |\n| int | n |\n\n`List<T> f()`",
        ),
        (
            "<meta name=generator content='Doxygen 1.9'><div id=top>Search</div><div class=header>"
            "<div class=headertitle><div>Berth</div></div></div><div class=contents><table class=memberdecls>"
            "<tr><td><h2>Members</h2><tr><td>int<td>n</table><h2 class=memtitle><a href=#a>◆ </a>n</h2></div>",
            "# Berth\n\n## Members\n\nint n\n\n### n",
        ),
        (
            "<meta name=generator content=rustdoc><main><h1>Berth<button id=copy-path>Copy</button></h1>"
            "<a class=src href=s>Source</a><pre class='rust item-decl'>fn f()</pre>f<wbr><span class=stab>Old</span>",
            "# Berth\n\n```rust\nfn f()\n```\n\nf Old",
        ),
    ],
)
def test_widgets(body, markdown):
    assert convert(body) == markdown


@pytest.mark.parametrize(
    "body",
    [
        f"<main><h1>a</h1><div class=sidebar-fixed>KEPT {PROSE}<a href=/>b<script>{'x=1;' * 400}</script></a></div>",
        f"<main><p>{PROSE}</p><div id=footer><h2>At the bottom</h2><p>KEPT</p></div></main>",
        f"<p>{PROSE}</p><div id=page-footer><span></span><h2>The page footer</h2><p>KEPT</p></div>",
        f"<p>Please wait for the page.</p><div style='display:none'><h1>Tides</h1><p>KEPT {PROSE}</div>",
        "<p>a<table><tr><td class=gutter><p>KEPT</table>",
        "<p>a<div class=fragment>KEPT<div class=line>b</div></div>",
        "<div class=summary-table><div class=table-header>a</div><div class=table-header>b</div><p>KEPT</div>",
        "<table class=params><caption>KEPT</caption><tr><td>a<td>b</table>",
        "<p>a<h1 aria-label=Kept><span aria-hidden=true><span aria-hidden=true>KE</span>PT</span></h1>",
        f"<p>A forum</p><noscript><p>KEPT {PROSE}</noscript>",
    ],
)
def test_content_that_looks_like_boilerplate_is_kept(body):
    assert "KEPT" in convert(body)
