"""Which records reach the writers: `changed_records`, keys across pages, `skip_noindex` and canonical pages."""

import random

import pytest

from spongescrapy.crawl.emitter import DOUBTED_RUNS
from tests.crawl.rig import ORIGIN
from tests.crawl.test_revisit import why
from tests.support.site import Answer, html, moved


def products(scope):
    fields = {"name": "b::text", "price": "i::text"}
    return [{"type": "fields", "each": "li", "key": "name", "key_scope": scope, "fields": fields}]


def shop(prices, size=2):
    rows = [f"<li><b>{name}</b> <i>{price}</i>" for name, price in prices.items()]
    paths = ["/", *(f"/{number}" for number in range(1, (len(rows) + size - 1) // size))]
    return {
        path: html(*paths[at + 1 : at + 2], text="".join(rows[at * size : (at + 1) * size]))
        for at, path in enumerate(paths)
    }


def held(job):
    return {record["name"]: int(record["price"]) for record in job.index.values()}


def given(job):
    return sorted((record["name"], record["change"]) for record in job.records if "name" in record)


def test_only_the_records_that_differ_are_given_but_a_full_run_gives_all(crawl):
    job = crawl(shop({"a": 1, "b": 2, "c": 3}, 9), extractors=products("page"), recrawl={"emit": "changed_records"})
    job.run()
    job.pages = shop(prices := {"d": 4, "a": 1, "b": 5}, 9)
    job.run()
    assert (given(job), held(job)) == ([("b", "changed"), ("d", "new")], prices)
    job.run(full=True)
    assert given(job) == [(name, "unchanged") for name in "abd"]


@pytest.mark.parametrize("emit", ["changes", "changed_records"])
def test_a_new_product_changes_none_of_those_that_it_pushes_on(crawl, emit):
    job = crawl(shop(prices := dict.fromkeys("abcd", 1)), extractors=products("crawl"), recrawl={"emit": emit})
    job.run()
    job.pages = shop({"z": 1} | prices)
    job.run()
    assert (len(job.records), given(job)) == (1, [("z", "new")])


def test_a_record_on_two_pages_is_given_once_and_stays_while_one_has_it(crawl):
    page = shop({"a": 1})["/"]
    job = crawl({"/": html("/x", "/y"), "/x": page, "/y": page}, extractors=products("crawl"))
    job.run(emit="changes")
    assert given(job) == [("a", "new")]
    for path, left in (("/x", {"a": 1}), ("/y", {})):
        del job.pages[path]
        job.run(emit="changes")
        assert held(job) == left


@pytest.mark.parametrize("names", ["ab", "abcd"], ids=["a new page", "a known page"])
def test_a_record_that_may_have_moved_to_a_failing_page_waits(crawl, names):
    job = crawl(shop(prices := dict.fromkeys(names, 1)), extractors=products("crawl"))
    job.run()
    job.pages = shop({"z": 1} | prices) | {"/1": Answer(status=500)}
    for _ in range(DOUBTED_RUNS):
        job.run()
        assert "b" in held(job)
    job.run()
    assert "b" not in held(job)


def test_a_page_that_cannot_be_read_brings_no_old_price_back(crawl):
    job = crawl(shop({"a": 1, "b": 1, "c": 1}), extractors=products("crawl"))
    job.run()
    job.pages = shop({"c": 2, "a": 1, "b": 1}) | {"/1": Answer(status=500)}
    job.run()
    assert held(job) == {"a": 1, "b": 1, "c": 2}


@pytest.mark.parametrize("scope", ["page", "crawl"])
def test_a_record_that_an_enhancer_dropped_is_new_when_it_comes_through(crawl, scope):
    job = crawl(shop({"a": 1, "b": 9}), extractors=products(scope), recrawl={"emit": "changed_records"})
    job.enhance = lambda record: record if record["name"] == "a" else None
    job.run()
    job.enhance, job.pages = lambda record: record if record["name"] == "b" else None, shop({"a": 2, "b": 9})
    job.run()
    assert (given(job), held(job)) == ([("b", "new")], {"b": 9})


@pytest.mark.parametrize("emit", ["all", "changes", "changed_records"])
@pytest.mark.parametrize("scope", ["page", "crawl"])
def test_the_index_follows_a_shop_through_kills_limits_and_full_runs(crawl, scope, emit):
    chance, prices = random.Random(scope + emit), {f"p{number}": 1 for number in range(12)}
    job = crawl(shop(prices), extractors=products(scope), recrawl={"emit": emit})
    job.enhance = lambda record: None if record["price"] == "3" else record
    for run in range(12):
        rows = [row for row in prices.items() if chance.random() > 0.1]
        rows.insert(chance.randrange(len(rows)), (f"n{run}", 1))
        prices = dict(rows) | {chance.choice(rows)[0]: chance.randint(1, 4)}
        before, job.pages = held(job), shop(prices)
        job.job["max_pages"] = limit = chance.choice([None, None, 3])
        job.run(kill_after=chance.sample(range(12), chance.randint(0, 2)), full=chance.random() < 0.2)
        wanted = {name: price for name, price in prices.items() if price != 3}
        if limit is None:
            assert (held(job), len(job.index)) == (wanted, len(wanted))
        elif scope == "crawl":
            assert before.keys() & wanted.keys() <= held(job).keys()


def test_limited_runs_remove_a_record_once_every_page_was_read_again(crawl):
    job = crawl(shop({"a": 1, "b": 1, "c": 1}), extractors=products("crawl"))
    job.run()
    job.pages = shop({"a": 1, "c": 1}, 1) | {"/1": html("/2", text="<li><b>c</b> <i>1</i>"), "/2": html("/3")}
    job.job["max_pages"] = 2
    job.run()
    assert (job.summary["outcome"], "b" in held(job)) == ("limit", True)
    job.run(carry_on=True)
    assert held(job) == {"a": 1, "c": 1}


NOINDEX = [{"head": "<meta name=robots content=noindex>"}, {"headers": {"X-Robots-Tag": "noindex"}}]


@pytest.mark.parametrize("noindex", NOINDEX, ids=["meta", "header"])
@pytest.mark.parametrize("emit", ["all", "changed_records"])
def test_a_noindex_page_loses_its_records_and_keeps_its_links(crawl, noindex, emit):
    pages = {"/": html("/a"), "/a": html("/b"), "/b": html()}
    job = crawl({} | pages, extractors=["text"], skip_noindex=True, recrawl={"emit": emit, "orphans": "gone"})
    job.run()
    job.pages["/a"] = html("/b", **noindex)
    for _ in range(2):
        job.run()
        assert job.indexed("id").keys() == {"/", "/b"}
    job.pages = pages
    job.run()
    assert job.indexed("id").keys() == pages.keys()


@pytest.mark.parametrize("noindex", NOINDEX, ids=["meta", "header"])
def test_a_site_that_turns_noindex_is_guarded_but_the_jobs_own_wish_is_not(crawl, noindex):
    paths = ["/", *(f"/{number}" for number in range(21))]
    job = crawl({path: html(*paths, title=path) for path in paths}, skip_noindex=True)
    job.run()
    job.pages = {path: html(*paths, title=path, **noindex) for path in paths}
    job.run(code=3)
    assert len(job.index) == len(paths)
    for job.job["skip_noindex"] in (False, True):
        job.run()
    assert job.index == {}


def naming(target, *links, text="A story"):
    return html(*links, head=f'<link rel=canonical href="{target}">', text=text)


def test_why_says_that_a_page_gives_no_records(crawl):
    pages = {"/": html("/x", "/z"), "/x": naming("/y"), "/y": naming("/y"), "/z": html(**NOINDEX[0])}
    job = crawl(pages, identity={"canonical": True}, skip_noindex=True)
    job.run()
    assert f"no records: its canonical page {ORIGIN}/y stands for it" in why(job, "/x")["detail"]
    assert "no records: it says noindex" in why(job, "/z")["detail"]
    assert "no records" not in why(job, "/y")["detail"]


CANONICALS = {
    "a print view": ({"/x": naming("/y", text="Print: a story"), "/y": naming("/y")}, "/y"),
    "a chain": ({"/x": naming("/y"), "/y": naming("/z"), "/z": html()}, "/z"),
    "a redirect": ({"/x": naming("/y"), "/y": moved("/z", 301), "/z": html()}, "/z"),
    "a loop": ({"/x": naming("/y"), "/y": naming("/x")}, "/x /y"),
    "a redirect back": ({"/x": naming("/y"), "/y": moved("/x", 301)}, "/x"),
    "out of scope": ({"/x": naming("http://other.test/")}, "/x"),
    "not found": ({"/x": naming("/y")}, "/x"),
    "an error": ({"/x": naming("/y"), "/y": Answer(status=500)}, "/x"),
    "noindex": ({"/x": naming("/y"), "/y": html(**NOINDEX[0])}, "/x"),
    "the home page": ({"/x": naming("/", "/y"), "/y": naming("/", text="Another")}, "/x /y"),
    "the home page by another name": (
        {"/x": naming("/en/index.html"), "/en/index.html": html(text="Welcome")},
        "/x /en/index.html",
    ),
    "a listing's first page": ({"/x": html("/x?page=2"), "/x?page=2": naming("/x")}, "/x /x?page=2"),
    "a copy of the home page": ({"/x": naming("/", "/x", text="")}, ""),
    "a section's page": (
        {"/x": html(*"12345")} | {f"/{n}": naming("/x", text=f"Story {n}") for n in "12345"},
        "/x /1 /2 /3 /4 /5",
    ),
}


@pytest.mark.parametrize("case", CANONICALS)
def test_a_canonical_link_is_believed_only_if_nothing_is_lost(crawl, case):
    pages, indexed = CANONICALS[case]
    job = crawl(pages | {"/": html("/x")}, identity={"canonical": True}, skip_noindex=True)
    expected = ["/", *indexed.split()]
    assert job.run(kill_after=[4, 2]) == dict.fromkeys(expected, "new")
    assert job.run() == dict.fromkeys(expected, "unchanged")


@pytest.mark.parametrize("emit", ["all", "changes", "changed_records"])
def test_a_copy_stands_in_while_its_canonical_page_is_gone(crawl, emit):
    pages = {"/": html("/x", "/y"), "/x": naming("/y"), "/y": html(text="A story")}
    job = crawl(pages, recrawl={"emit": emit})
    for canonical, target, indexed in [
        (False, pages["/y"], "/x /y"),
        (True, pages["/y"], "/y"),
        (True, Answer(status=500), "/y"),
        (True, None, "/x"),
        (True, pages["/y"], "/y"),
        (False, pages["/y"], "/x /y"),
    ]:
        job.job["identity"], job.pages = {"canonical": canonical}, pages | {"/y": target}
        job.run()
        assert job.indexed("id").keys() == {"/", *indexed.split()}


@pytest.mark.parametrize(("price", "warnings"), [(1, 0), (2, 1)])
def test_a_key_that_two_different_records_share_gets_a_warning(crawl, caplog, price, warnings):
    pages = {"/": html("/1", text="<li><b>rope</b> <i>1</i>"), "/1": html(text=f"<li><b>rope</b> <i>{price}</i>")}
    crawl(pages, extractors=products("crawl")).run()
    assert caplog.text.count("must be unique") == warnings
