import html as markup
import json
import re

import pytest

from spongescrapy.formats.crawllog import format_line
from spongescrapy.queries import pace, report
from spongescrapy.queries.view import open_crawl
from spongescrapy.service.report import render
from tests.service.browser import HOSTILE, chromium, figure, open_tab, scrolls_sideways, watched_page
from tests.support.project import Project
from tests.support.site import Site, document, html, pyramid

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """Two runs. Between them one page changed, one went, and a dead link was mended."""
    site = Site(pyramid(60))
    site.pages["/59"] = html("/dead", "/long" + "g" * 300, "http://127.0.0.9:1/")
    site.pages |= {f"/{number}": html(title="Twins", text=str(number)) for number in (55, 56)}
    site.pages["/54"] = html(text="<h2>Tides</h2><p>High water is <b>early</b>.</p>")
    site.pages["/"] = html("/1", "/2", "/3", "/4", title=markup.escape(HOSTILE))
    site.pages["/58"] = html("/mended", title="Before", text="é" * 53_000)
    project = Project(
        tmp_path_factory.mktemp("report"),
        start_urls=[site.url()],
        check_links={"external": False, "warnings": True},
        extractors=[{"type": "page"}, {"type": "text", "urls": ["/5[48]"], "format": "markdown", "main": False}],
    )
    project.crawl()
    site.pages["/58"] = html(title="After")
    del site.pages["/57"]
    project.crawl()
    site.close()
    return project, site


def contents_of(page_text):
    return json.loads(re.search(r'id="contents">(.*?)</script>', page_text, re.DOTALL)[1])


def test_it_opens_from_a_file_and_asks_for_nothing(crawled, browser):
    project, site = crawled
    project.sponge("report", project.dir)
    address = project.output("report.html", run=2).as_uri()
    with watched_page(browser, viewport={"width": 360, "height": 700}) as page:
        page.goto(address)
        expect(figure(page, "Pages")).to_have_text("59")
        expect(page.get_by_role("img", name="Pages a second")).to_be_visible()

        changes = open_tab(page, "Changes")
        expect(changes.locator("del").first).to_have_text("- title: Before")
        expect(changes.get_by_role("row").filter(has_text="gone")).to_contain_text(site.url("/57"))
        expect(open_tab(page, "Broken links").get_by_role("row").filter(has_text="/dead")).to_contain_text("/59")
        page.get_by_label("Kind of finding").select_option("link_warning")
        expect(page.get_by_role("row").filter(has_text='title "Twins"')).to_contain_text("warning")
        assert not scrolls_sideways(page)
        expect(open_tab(page, "Skipped")).to_contain_text("http://127.0.0.9:1/")

        records = open_tab(page, "Records")
        expect(records.locator("summary", has_text="</script><!--<script><img src=x")).to_be_visible()
        assert page.locator("main img, main b, main script").count() == 0
        records.get_by_role("button", name="Next").click()
        expect(records.get_by_role("status")).to_contain_text("Rows 51 to")
        records.get_by_role("searchbox").fill("high WATER")
        records.get_by_role("button", name="Search").click()
        expect(records.locator("tbody tr")).to_have_count(1)
        records.locator("summary").click()
        expect(records.get_by_role("heading")).to_have_text("Tides")
        assert [url for url in page.asked if not url.startswith("data:")] == [address]


def test_an_earlier_run_shows_what_it_found(crawled):
    project, site = crawled
    tables = contents_of(project.sponge("report", project.dir, "--run", 1, "-o", "-").stdout)["tables"]
    assert {row["change"] for row in tables["changes"]["items"]} == {"new"}
    assert site.url("/mended") in [row["url"] for row in tables["links"]["items"]]
    assert site.url("/mended") in [row["url"] for row in tables["errors"]["items"]]
    (text,) = [row["text"] for row in tables["records"]["items"] if row["type"] == "text" and "/58" in row["url"]]
    assert text.startswith("é" * report.MAX_PAGE_TEXT + "… (3,0")


def test_an_earlier_runs_errors_are_those_that_it_showed_when_it_was_the_latest(site, project):
    web = site({"/": html("/docs/robots.txt", "/docs/sitemap.xml"), "/robots.txt": document("Sitemap: /map.xml")})
    job = project(start_urls=[web.url()], sitemaps=True)
    for _ in range(2):
        job.crawl()
        with open_crawl(job.dir) as crawl:
            errors = report.gather(crawl, 1)["tables"]["errors"]["items"]
        assert sorted(row["url"] for row in errors) == [web.url("/docs/robots.txt"), web.url("/docs/sitemap.xml")]
    assert web.counts()["/map.xml"]


@pytest.mark.parametrize(("limit", "value", "rows"), [("MAX_ROWS", 7, 7), ("TABLE_BYTES", 1, 1)])
def test_a_cut_table_says_so(crawled, browser, monkeypatch, limit, value, rows):
    project, _ = crawled
    monkeypatch.setattr(report, limit, value)
    with open_crawl(project.dir) as crawl, watched_page(browser) as page:
        page.set_content(render(report.gather(crawl)))
        records = open_tab(page, "Records")
        expect(records).to_contain_text(
            f"This table is cut: it has the first {rows} of {project.summary(2)['records']}"
        )
        expect(records.locator("tbody tr")).to_have_count(rows)


def test_only_web_addresses_become_links(crawled, browser):
    urls = ["javascript:alert(1)", " javascript:alert(1)//http://a/", "file:///notes.txt", "data:,x", "https://a.test/"]
    with open_crawl(crawled[0].dir) as crawl, watched_page(browser) as page:
        contents = report.gather(crawl) | {"name": HOSTILE}
        contents["summary"] |= {"warnings": ["The csv writer got no record."], "incomplete": True, "unfilled": ["shop"]}
        contents["tables"]["records"]["items"] = [{"url": url, "type": {"onclick": "x"}} for url in urls]
        page.set_content(render(contents))
        records = open_tab(page, "Records")
        expect(records.locator(".url")).to_have_text(urls)
        expect(records.get_by_role("link")).to_have_text(["https://a.test/"])
        expect(page.locator("main > .notice")).to_contain_text(["shop was found empty", "csv writer got no record"])
        assert page.locator("h1").text_content() == HOSTILE
        assert page.title().startswith("</script>")


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--run", 9], "has no run 9. Its runs: 1, 2."), (["-o", "no/such/folder.html"], "Name another file with -o")],
)
def test_a_wrong_argument_is_explained(crawled, flags, message):
    project, _ = crawled
    assert message in project.sponge("report", project.dir, *flags, code=2).stderr


def write_log(path, times_and_statuses):
    rest = dict.fromkeys(["size", "via", "media_type", "started", "seconds", "digest"])
    lines = (
        format_line(at=1.7e9 + at, status=status, url="http://a.test/", hops="L", worker=0, annotations=[], **rest)
        for at, status in times_and_statuses
    )
    path.write_text("\n".join(lines) + "\n")
    return path


def test_the_pace_leaves_out_errors_and_the_time_that_a_crawl_was_stopped(tmp_path):
    log = write_log(tmp_path / "log", [(0, 200), (1, 404), (2, 304), (90_000, 200), (90_001, 200)])
    assert pace.pace_of(log)[-1] == pytest.approx([4, 4], abs=0.01)
    assert pace.pace_of(tmp_path / "missing") == []


def test_a_sampled_log_keeps_its_shape(tmp_path, monkeypatch):
    monkeypatch.setattr(pace, "PACE_WINDOWS", 20)
    monkeypatch.setattr(pace, "WINDOW_BYTES", 1024)
    fast, slow = [(n / 100, 200) for n in range(4000)], [(40 + n / 10, 200) for n in range(1000)]
    points = pace.pace_of(write_log(tmp_path / "log", fast + slow))
    assert len(points) < 25
    assert points[-1] == pytest.approx([140, 5000], rel=0.02)
    assert max(pages for seconds, pages in points if seconds < 41) == pytest.approx(4000, rel=0.02)
