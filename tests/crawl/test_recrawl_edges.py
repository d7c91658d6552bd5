"""What must not be deleted, or passed off as unchanged, when a site misbehaves between runs."""

import subprocess

import pytest

from tests.support.project import BIN, ROOT
from tests.support.site import Answer, document, html, moved


def changes(job, web, run=2):
    records = (record for record in job.records(run) if record["url"].startswith(web.origin))
    return {record["url"].removeprefix(web.origin): record["change"] for record in records}


def test_a_redirect_that_fails_hides_nothing(site, project):
    web = site({"/": html("/a"), "/a": moved("/b", 301), "/b": moved("/c"), "/c": html("/d"), "/d": html()})
    job = project(start_urls=[web.url()], http={"retries": 0}, recrawl={"orphans": "gone"})
    job.crawl()
    web.pages["/a"] = Answer(status=500)
    job.crawl()
    assert changes(job, web) == dict.fromkeys(["/", "/c", "/d"], "unchanged")


def test_a_listed_seed_that_has_moved_keeps_its_site_while_it_is_down(site, project):
    new, other = site({"/": html("/a"), "/a": html()}), site({"/": html()})
    old = site({"/": moved(new.url(), 301)})
    job = project(seeds_file="seeds.txt", http={"retries": 0})
    (job.folder / "seeds.txt").write_text(f"{old.url()}\n{other.url()}\n")
    job.crawl()
    old.pages["/"] = Answer(status=500)
    job.crawl()
    assert changes(job, new) == {"/": "unchanged", "/a": "unchanged"}


def test_an_unreadable_robots_txt_makes_no_orphans_of_what_its_sitemap_lists(site, project):
    web, other = site({"/": html(), "/listed": html()}), site({"/": html()})
    web.pages["/sitemap.xml"] = document(web.url("/listed"))
    job = project(start_urls=[web.url(), other.url()], http={"retries": 0}, recrawl={"orphans": "gone"})
    job.crawl()
    web.pages["/robots.txt"] = Answer(status=500)
    job.crawl()
    assert changes(job, web) == {"/": "unknown", "/listed": "unknown"}


def test_pages_that_redirect_to_each_other_have_not_moved(site, project):
    web = site({"/": html("/a", "/b"), "/a": html(), "/b": html()})
    job = project(start_urls=[web.url()])
    job.crawl()
    web.pages |= {"/a": moved("/b", 301), "/b": moved("/a", 301)}
    job.crawl()
    assert changes(job, web) == {"/": "unchanged", "/a": "unknown", "/b": "unknown"}
    assert [error["kind"] for error in job.summary(2)["errors"]] == ["redirect loop"]


@pytest.mark.parametrize("menu", [(), ("/",)])
def test_a_wall_that_is_longer_than_the_pages_changes_not_even_the_first(site, project, menu):
    leaves = {f"/{number}": html(*menu, title=f"Page {number}") for number in range(25)}
    web = site({"/": html(*leaves), **leaves})
    job = project(start_urls=[web.url()])
    job.crawl()
    web.pages |= dict.fromkeys(leaves, html(*menu, title="Just a moment", text="We are checking your browser."))
    job.crawl(code=3)
    assert changes(job, web) == {"/": "unchanged"} | dict.fromkeys(leaves, "unknown")


def test_the_same_bytes_under_other_headers_are_read_again(site, project):
    body = html("/behind").body
    web = site({"/": html("/type", "/tag"), "/type": document(body), "/tag": html(), "/behind": html()})
    job = project(start_urls=[web.url()])
    job.crawl()
    web.pages |= {"/type": Answer(body), "/tag": html(headers={"X-Robots-Tag": "noindex"})}
    job.crawl()
    assert changes(job, web) == {"/": "unchanged", "/type": "changed", "/tag": "changed", "/behind": "new"}


def test_a_pipeline_that_fails_on_a_tombstone_loses_no_deletion(site, project):
    web = site({"/": html("/a"), "/a": html()})
    job = project(start_urls=[web.url()])
    job.crawl()
    del web.pages["/a"]
    (job.folder / "mine.py").write_text(
        "class Mine:\n    def process_item(self, item):\n        return item | {'t': item['title']}"
    )
    command = [BIN / "scrapy", "crawl", "sponge", "-a", f"job={job.file}", "-a", f"dir={job.dir}"]
    command += ["-s", 'ITEM_PIPELINES={"mine.Mine": 500}']
    done = subprocess.run(command, cwd=ROOT, env=job.env | {"PYTHONPATH": str(job.folder)}, capture_output=True)
    assert done.returncode == 0, done.stderr[-600:]
    assert changes(job, web) == {"/": "unchanged", "/a": "gone"}


def test_only_an_edit_of_accept_rules_a_document_out(site, project):
    web = site({"/": html("/a", "/b"), "/a": document("Text"), "/b": document("a,b", "text/csv")})
    job = project(start_urls=[web.url()], accept=["text/plain", "text/csv"])
    job.crawl()
    web.pages["/a"] = html(text="Down for maintenance")
    job.job["accept"] = ["text/plain"]
    job.crawl()
    assert changes(job, web) == {"/a": "unknown", "/b": "gone"}
