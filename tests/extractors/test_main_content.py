import math
import random

import pytest

from spongescrapy.extractors.conversion.content.forest import Forest
from tests.extractors.test_markdown import convert

SENTENCES = [
    "The harbour office keeps a record of every tide, and prints the tables each autumn.",
    "Pilots rely on them, though the wind can add half a metre to what they say.",
    "When the old gauge failed in the spring, the clerk read the level from the steps.",
    "It took the council a year to find the money for a new one.",
]


def paragraphs(count, mark="STORY"):
    return "".join(f"<p>{mark} {n}. {' '.join(SENTENCES[n % 3 :])}</p>" for n in range(count))


def teasers(count=6, tag="div class=card"):
    card = "<{0}><a href=/{1}><h3>Another story {1}</h3></a><p>A short TEASER of number {1}.</p></{2}>"
    return "<div>" + "".join(card.format(tag, n, tag.split()[0]) for n in range(count)) + "</div>"


LINKS = "<div><ul>" + "".join(f"<li><a href=/{n}>LINK to topic {n}</a>" for n in range(12)) + "</ul></div>"
COMMENTS = "<div id=comments>" + "".join(f"<div><b>Reader {n}</b>{paragraphs(1, 'COMMENT')}</div>" for n in range(9))


@pytest.mark.parametrize("main", [True, "article"])
@pytest.mark.parametrize("wrapper", ["main", "div"])
def test_teasers_and_lists_of_links_need_no_telling_name(main, wrapper):
    body = f"<title>Tides</title>{LINKS}<{wrapper}><div><h1>Tides</h1>{paragraphs(6)}</div>{teasers()}</{wrapper}>"
    text = convert(body, main=main)
    assert (text[:7], text.count("STORY"), "TEASER" in text, "LINK" in text) == ("# Tides", 6, False, False)


@pytest.mark.parametrize("count", [1, 2, 8])
def test_an_article_has_no_comments_however_long_they_are(count):
    body = f"<main><article class=comments><h1>Tides</h1>{paragraphs(count)}</article>{teasers(3)}{COMMENTS}"
    text = convert(body, main="article")
    assert (text.count("STORY"), "TEASER" in text, "COMMENT" in text) == (count, False, False)


def test_on_a_forum_the_replies_are_the_content():
    post = "<div class=post><div class=author><a href=/u>Sailor {}</a></div><div class=message>{}</div></div>"
    posts = "".join(post.format(n, paragraphs(1 + n % 2, f"POST{n}")) for n in range(9))
    text = convert(f"<title>Which gauge?</title>{LINKS}<div class=thread><h1>Which gauge?</h1>{posts}</div>")
    assert all(f"POST{n}" in text for n in range(9))


def test_on_a_listing_the_cards_are_the_content():
    assert convert(f"<title>News</title><main><h1>News</h1>{teasers(12)}</main>").count("TEASER") == 12


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("tag", ["main", "div role=main"])
def test_teasers_that_are_marked_as_main_do_not_hide_the_article(tag, count):
    assert convert(f"{teasers(4, tag)}<article><h1>Tides</h1>{paragraphs(count)}</article>").count("STORY") == count


def test_what_an_author_wrote_among_the_paragraphs_stays_whole():
    parts = (
        "<h2>Steps</h2><ol><li>Moor.<li><a href=/pay>Pay</a><li>Leave.</ol><div class=highlight><pre>ls</pre></div>"
        "<p><img src=m.png alt=Map></p><table><tr><th>A<th>B<tr><td>1<td>2</table><ul><li><a href=/a>See this</a></ul>"
        "<div class='admonition note'><p class=admonition-title>Note</p><p>Deep.</p></div>"
        "<div class=tabbed-set><div class=tabbed-labels><label>A</label></div>"
        "<div><div><pre>apt</pre></div></div></div>"
    )
    article = f"<article><h1>Tides</h1>{paragraphs(4)}{parts}{paragraphs(4)}{parts}</article>"
    assert convert(f"<a href=#c>Skip</a><div><img src=l.png alt=Logo></div>{LINKS}{article}{teasers()}") == convert(
        article, main=False
    )


def test_a_plain_page_loses_no_text_however_short_or_repeated():
    sections = "".join(f"<section class=part><h2>Part {n}</h2><div>Same.</div><p>{n}</p></section>" for n in range(30))
    body = f"<main><h1>Tides</h1>{paragraphs(2)}{sections}</main>"
    assert convert(body) == convert(body, main=False)


def test_a_documentation_generator_s_content_is_taken_whole():
    body = f"<meta name=generator content=mkdocs-1.6><main><h1>Tides</h1>{paragraphs(6)}{teasers()}{LINKS}</main>"
    assert convert(body) == convert(body, main=False)


def test_the_forest_agrees_with_a_walk_down_each_tree():
    rng = random.Random(0)

    def grow(depth):
        if depth and rng.random() < 0.2 * depth:
            return rng.randint(-300, 300)
        return [rng.randrange(6), rng.randrange(5), grow(depth + 1), grow(depth + 1)]

    def walk(tree, row):
        return tree if isinstance(tree, int) else walk(tree[2] if row[tree[0]] <= tree[1] else tree[3], row)

    trees = [7, *(grow(0) for _ in range(30))]
    forest = Forest(trees, 0.001)
    for _ in range(200):
        row = [rng.randint(-1, 10) / 2 for _ in range(6)]
        assert forest.chance(row) == pytest.approx(1 / (1 + math.exp(-sum(walk(tree, row) for tree in trees) / 1000)))
