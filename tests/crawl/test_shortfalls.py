"""A run says what it has left undone."""

import pytest

from spongescrapy.crawl.summary import describe
from spongescrapy.queries.status import status_of
from spongescrapy.queries.view import open_crawl
from tests.crawl.rig import ORIGIN
from tests.support.site import Answer, document, html

OTHER = "http://other.test"


def test_a_run_that_leaves_a_host_says_so_first_and_the_next_fetches_what_was_fed(crawl):
    fed = {f"{OTHER}/{name}": html() for name in "ab"}
    job = crawl(fed | {"/": html("/missing"), f"{OTHER}/robots.txt": Answer(status=500)})
    for feed in (fed, ()):
        job.run(feed=feed)
        assert (job.summary["outcome"], job.summary["incomplete"]) == ("finished", True)
        first, second, *_ = describe(job.summary)
        assert "is incomplete: 2 URLs of 1 host could not be fetched. Run the job again" in first
        assert "other.test: 2 URLs (its robots.txt cannot be read" in second
    with open_crawl(job.directory.path) as view:
        assert status_of(view)["left"]["urls"] == 2
    del job.pages[f"{OTHER}/robots.txt"]
    assert job.run(orphans="skip") == dict.fromkeys(fed, "new") | {"/": "unchanged"}
    assert (job.summary["incomplete"], job.summary["left"]) == (False, None)
    assert job.run(orphans="skip") == {"/": "unchanged"}


@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        ({"/": html("/a", head="<meta name=robots content=nofollow>")}, "says nofollow"),
        ({"/": html("/a"), "/robots.txt": document("User-agent: *\nDisallow: /a")}, "robots.txt bars them (1 link"),
        ({"/": html(OTHER)}, "out of scope"),
    ],
)
def test_a_crawl_that_ends_at_its_first_page_says_why(crawl, pages, cause):
    job = crawl(pages)
    job.run()
    assert cause in job.summary["dead_end"]
    assert job.summary["dead_end"] in "\n".join(describe(job.summary))


@pytest.mark.parametrize("pages", [{"/": html()}, {"/": html("/a", OTHER), "/a": html()}])
def test_a_crawl_that_followed_what_there_was_is_no_dead_end(crawl, pages):
    job = crawl(pages)
    job.run()
    assert job.summary["dead_end"] is None


@pytest.mark.parametrize(
    ("outage", "reason"),
    [(Answer("", 302, {"Location": "/login"}), "/login"), (Answer(status=403), "403"), (Answer(status=502), "502")],
)
def test_a_run_that_cannot_read_many_known_pages_is_incomplete(crawl, outage, reason):
    pages = {f"/{n}": html(title=f"Page {n}") for n in range(22)}
    job = crawl(pages | {"/": html(*pages, OTHER), "/login": html()})
    job.run()
    job.pages["/0"] = outage
    job.run()
    assert not job.summary["incomplete"]
    job.pages |= dict.fromkeys(pages, outage)
    job.run()
    assert (job.summary["incomplete"], job.summary["left"]["urls"], job.summary["dead_end"]) == (True, 22, None)
    assert reason in describe(job.summary)[1]


def test_a_sitemap_that_is_cut_short_or_emptied_gets_a_warning(crawl, caplog):
    whole = f"<urlset><url><loc>{ORIGIN}/a</loc></url><url><loc>{ORIGIN}/b</loc></url></urlset>"
    job = crawl({"/": html(), "/a": html(), "/b": html()})
    for text, words in (("", None), (whole[:-30], "is cut short"), (whole, None), ("", "is empty")):
        caplog.clear()
        job.pages["/sitemap.xml"] = document(text, "application/xml")
        job.run()
        assert (f"sitemap.xml {words}" in caplog.text) if words else ("sitemap" not in caplog.text)
