"""What is deleted, what is kept as unknown, and what must not pass for unchanged."""

import pytest

from spongescrapy.crawl.summary import describe
from tests.crawl.rig import ORIGIN
from tests.support.site import Answer, document, html, moved, pyramid

TROUBLES = {
    "500": {"/1": Answer(status=500)},
    "302": {"/1": moved("/2")},
    "robots": {"/robots.txt": document("User-agent: *\nDisallow: /1")},
    "outage": {"/robots.txt": Answer(status=500)},
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_trouble_makes_pages_unknown_and_deletes_none(crawl, trouble):
    job = crawl(pyramid(9), recrawl={"orphans": "gone"})
    job.run()
    job.pages |= TROUBLES[trouble]
    rest = "unknown" if trouble == "outage" else "unchanged"
    assert job.run(code=int(trouble == "outage")) == dict.fromkeys(pyramid(9), rest) | {"/1": "unknown"}


def shop(crawl, count, *others):
    pages = {f"/{n}": html("/", text=f"<p class=product>Item {n}</p>") for n in range(count)}
    extractors = [{"type": "fields", "each": ".product", "fields": {"name": "::text"}}, *others]
    return crawl(pages | {"/": html(*pages)}, extractors=extractors, recrawl={"emit": "changes"})


TITLES = {"type": "fields", "fields": {"title": "title::text"}}


@pytest.mark.parametrize(
    ("cause", "others"), [("redesign", []), ("redesign", [TITLES]), ("typo", []), ("typo", [{"type": "page"}])]
)
def test_max_gone_keeps_the_records_that_a_selector_no_longer_finds(crawl, cause, others):
    job = shop(crawl, 25, *others)
    job.run()
    if cause == "typo":
        job.job["extractors"][0]["each"] = ".prodcut"
    else:
        headers = {"Content-Type": "text/html; charset=latin-1"}
        job.pages |= {f"/{n}": html("/", text=f"<p class=card>Item {n}</p>", headers=headers) for n in range(25)}
    assert (job.run(code=3), job.summary["changes"]["unknown"]) == ({}, 25)
    assert "lost their records" in job.summary["reason"]
    job.run(max_gone=1)
    assert "  Deleted  25 records of earlier runs" in describe(job.summary)
    assert sum(record["type"] == "removed" for record in job.records) == 25


@pytest.mark.parametrize("cause", ["extractor taken out", "urls narrowed", "search"])
def test_records_that_are_meant_to_go_are_no_outage(crawl, cause):
    job = shop(crawl, 25, {"type": "page"})
    if cause == "search":
        job.job["extractors"][0] = {"type": "search", "text": "Item"}
    job.run()
    if cause == "search":
        job.pages |= {f"/{n}": html("/", text=f"Sold {n}") for n in range(25)}
    elif cause == "urls narrowed":
        job.job["extractors"][0]["urls"] = ["/sale/"]
    else:
        del job.job["extractors"][0]
    job.run()
    assert job.summary["deleted"] == 25


def test_a_crawl_with_no_records_says_so(crawl):
    job = shop(crawl, 2)
    job.job["extractors"][0]["each"] = ".prodcut"
    job.run()
    assert "No page gave one" in "".join(describe(job.summary))


def test_a_lost_record_is_removed_and_a_ruled_out_page_is_gone(crawl):
    def listing(*names):
        return html("/other", text="Plenty of words around them " + "".join(f"<b>{name}</b>" for name in names))

    fields = {"type": "fields", "each": "b", "key": "name", "fields": {"name": "::text"}}
    job = crawl({"/": listing("a", "b"), "/other": listing("c")}, extractors=[fields], recrawl={"emit": "changes"})
    job.run()
    ids = {record["name"]: record["id"] for record in job.records}
    job.pages["/"], job.job["exclude"] = listing("b"), ["other"]
    job.run()
    assert [(record["type"], record.get("ids"), record.get("reason")) for record in job.records] == [
        ("item", None, None),
        ("removed", [ids["a"]], None),
        ("gone", [ids["c"]], "excluded"),
    ]


def test_a_redirect_that_fails_hides_nothing(crawl):
    pages = {"/": html("/a"), "/a": moved("/b", 301), "/b": moved("/c"), "/c": html("/d"), "/d": html()}
    job = crawl(pages, recrawl={"orphans": "gone"})
    job.run()
    job.pages["/a"] = Answer(status=500)
    assert job.run() == dict.fromkeys(["/", "/c", "/d"], "unchanged")


def test_an_unreadable_robots_txt_makes_no_orphans_of_what_its_sitemap_lists(crawl):
    other = "http://other.test/"
    pages = {"/": html(), "/listed": html(), "/sitemap.xml": document(f"{ORIGIN}/listed"), other: html()}
    job = crawl(pages, start_urls=[ORIGIN, other], recrawl={"orphans": "gone"})
    job.run()
    job.pages["/robots.txt"] = Answer(status=500)
    assert job.run() == {"/": "unknown", "/listed": "unknown", other: "unchanged"}


def test_pages_that_redirect_to_each_other_have_not_moved(crawl):
    job = crawl({"/": html("/a", "/b"), "/a": html(), "/b": html()})
    job.run()
    job.pages |= {"/a": moved("/b", 301), "/b": moved("/a", 301)}
    assert job.run() == {"/": "unchanged", "/a": "unknown", "/b": "unknown"}
    assert [error["kind"] for error in job.summary["errors"]] == ["redirect loop"]


@pytest.mark.parametrize("menu", [(), ("/",)])
def test_a_wall_that_is_longer_than_the_pages_changes_not_even_the_first(crawl, menu):
    leaves = {f"/{number}": html(*menu, title=f"Page {number}") for number in range(25)}
    job = crawl({"/": html(*leaves), **leaves})
    job.run()
    job.pages |= dict.fromkeys(leaves, html(*menu, title="Just a moment", text="We are checking your browser."))
    assert job.run(code=3) == {"/": "unchanged"} | dict.fromkeys(leaves, "unknown")


def test_the_same_bytes_under_other_headers_are_read_again(crawl):
    body = html("/behind").body
    job = crawl({"/": html("/type", "/tag"), "/type": document(body), "/tag": html(), "/behind": html()})
    job.run()
    job.pages |= {"/type": Answer(body), "/tag": html(headers={"X-Robots-Tag": "noindex"})}
    assert job.run() == {"/": "unchanged", "/type": "changed", "/tag": "changed", "/behind": "new"}


def test_only_an_edit_of_accept_rules_a_document_out(crawl):
    pages = {"/": html("/a", "/b"), "/a": document("Text"), "/b": document("a,b", "text/csv")}
    job = crawl(pages, accept=["text/plain", "text/csv"])
    job.run()
    job.pages["/a"], job.job["accept"] = html(text="Down for maintenance"), ["text/plain"]
    assert job.run() == {"/a": "unknown", "/b": "gone"}
