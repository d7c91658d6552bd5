"""The job page: its result, its records and its earlier runs."""

import io
import re
import zipfile

import pytest

from tests.service.browser import button, open_job, open_tab, scrolls_sideways, state
from tests.service.test_results import FIELDS, shop
from tests.support.site import Answer, document, html, pyramid

expect = pytest.importorskip("playwright.sync_api").expect

NOTES = """# Notes

Some **bold** and `a*b`, a [link](http://127.0.0.9/x_(y)), [a trap](javascript:alert(1)) and \\*stars\\*.
![A map](http://127.0.0.9/map.png) <img src=x onerror=alert(1)>

1. One
   - Inner
2. Two

| Size | Price |
|---|---|
| a \\| b | 5 |

```
# no heading
```
"""


def download(page, name):
    with page.expect_download() as started:
        button(page, f"Download {name}").click()
    return started.value


def result(page):
    return page.get_by_role("region", name="Result")


def test_a_text_is_found_read_traced_and_taken_home(page, service, site):
    pages = pyramid(60) | {"/59": html("/notes.md", title="Zoë's page"), "/notes.md": document(NOTES, "text/markdown")}
    web = site(pages)
    open_job(page, service, service.submit(web.url(), extractors=[{"type": "text", "format": "markdown"}]))
    expect(state(page)).to_have_text("finished")
    expect(page.get_by_role("tab")).to_have_text(
        ["Records61", "Overview", "Failed URLs", "Queue", "Files", "Add URLs", "Job"]
    )
    records = page.get_by_role("tabpanel")
    page.get_by_label("Search the records").fill("ZOË")
    button(page, "Search").click()
    expect(records.locator("tbody summary")).to_have_text(["Zoë's page"])

    page.get_by_label("URL to ask about").fill(web.url("/notes.md"))
    button(page, "Why?").click()
    button(page, "Show its records").click()
    page.reload()
    text = records.get_by_role("article")
    expect(text.get_by_role("heading")).to_have_text(["Notes"])
    expect(text.locator("strong, code, ol ul li, td")).to_have_text(["bold", "a*b", "Inner", "a | b", "5"])
    expect(text).to_contain_text("a trap and *stars*. [Image: A map] <img src=x onerror=alert(1)>")
    links = [link.get_attribute("href") for link in text.get_by_role("link").all()]
    assert links == ["http://127.0.0.9/x_(y)", "http://127.0.0.9/map.png"]
    button(page, "Why was it crawled?").click()
    expect(page.get_by_role("region", name="Why")).to_contain_text(web.url("/59"))
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.documentElement.style.fontSize = '150%'")
    assert not scrolls_sideways(page)

    saved = download(page, "Markdown (ZIP)")
    assert len(zipfile.ZipFile(io.BytesIO(saved.path().read_bytes())).namelist()) == 61
    expect(result(page)).to_contain_text(f"Downloaded {saved.suggested_filename}: 61 files")
    expect(open_tab(page, "Files").get_by_role("row").filter(has_text="records.jsonl")).to_contain_text("JSON object")
    expect(open_tab(page, "Job").get_by_role("link")).to_have_text(["Edit the job", "Copy it as a new job"])


def test_an_incomplete_table_is_completed_and_its_first_run_looked_up(page, service, site):
    web, down = site({"/": shop(("Chair", "10"))}), site({"*": Answer(status=500)})
    job = service.submit(web.url(), start_urls=[web.url(), down.url()], extractors=[FIELDS], http={"retries": 0})
    open_job(page, service, job)
    expect(result(page)).to_contain_text("1 URL could not be fetched")
    expect(page.get_by_role("columnheader")).to_have_text(["name", "price", "Page", "Change"])
    assert download(page, "CSV").suggested_filename.endswith("-run-1-partial.csv")
    expect(open_tab(page, "Seeds").locator("tbody .badge")).to_have_text(["fetched", "robots.txt"])

    down.pages.clear()
    down.pages["/"] = shop(("Lamp", "7"))
    button(page, "Fetch what is left").click()
    picker = page.get_by_label("Run", exact=True)
    dated = [re.compile(rf"Run {run}.* · .*\d:\d\d.* · {end}") for run, end in ((2, "finished"), (1, "incomplete"))]
    expect(picker.get_by_role("option")).to_have_text(dated)
    expect(result(page)).not_to_contain_text("partial")
    assert "Lamp,7" in download(page, "CSV").path().read_text()

    page.get_by_label("URL to ask about").fill(down.url())
    button(page, "Why?").click()
    why = page.get_by_role("region", name="Why")
    expect(why).to_contain_text("in run 2It answered 200")
    picker.select_option("1")
    expect(why).to_contain_text(re.compile("in run 1.*robots.txt"))
    expect(button(page, "Fetch what is left")).to_have_count(0)
    assert "Lamp" not in download(page, "CSV").path().read_text()


def test_an_audit_opens_on_its_links_and_an_empty_table_says_why(page, service, site):
    web = site({"/": html("/dead")})
    audit = service.submit(web.url(), check_links=True)
    nothing = service.submit(web.url(), writers=[{"type": "csv", "types": ["item"]}])
    open_job(page, service, audit)
    expect(page.get_by_role("tab", name="Broken links", selected=True)).to_be_visible()
    assert web.url("/dead") in download(page, "broken links (CSV)").path().read_text()

    service.wait(nothing)
    open_job(page, service, nothing)
    expect(page.locator(".notice.warn").first).to_contain_text("types")
    button(page, "Download CSV").click()
    expect(result(page).get_by_role("alert")).to_contain_text("The table is empty")


def test_a_search_that_runs_out_of_time_says_how_far_it_got(page):
    page.evaluate(
        """async () => {
          const [{ pagedTable }, { RECORDS }] = await Promise.all([import('./table.js'), import('./records.js')]);
          const answers = {
            null: { items: [], next: 'a', searched: 0.2 },
            a: { items: [{ type: 'page', title: 'Early' }], next: 'b', searched: 0.459 },
            b: { items: [{ type: 'page', title: 'Late' }], next: null, searched: 1 },
          };
          const read = async (cursor) => ({ ...answers[cursor], isFiltered: true });
          document.body.append(pagedTable(RECORDS, read).element);
        }"""
    )
    expect(page.get_by_text("Rows 1 to 1, with 45% of the run searched")).to_be_visible()
    button(page, "Search on").click()
    expect(page.get_by_role("table", name="Records")).to_contain_text("Late")


def test_the_reports_search_finds_markdown_as_it_reads(page):
    records = [{"type": "text", "title": "Fares", "text": "A **[day](http://a.test/)** pass\\[1\\]"}, {"type": "page"}]
    page.evaluate("async all => document.body.append((await import('./records.js')).recordTable(all))", records)
    page.get_by_label("Search the records").fill("a day pass[1]")
    button(page, "Search").click()
    expect(page.locator("tbody summary")).to_have_text(["Fares"])


def test_the_notices_tell_of_walls_rendering_and_pages_that_were_not_due(page):
    summary = {
        "errors": [{"kind": "render incomplete", "count": 2, "example": "http://a.test/", "detail": "still at work"}],
        "unfilled": ["The table pages"],
        "doubted": 3,
        "believed": 1,
        "wall": {"url": "http://a.test/w", "detail": "Just a moment"},
        "not_due": 1200,
        "warnings": [f"http://{host}.test is left for the next run: it is down." for host in "abc"],
    }
    words = page.evaluate(
        "async summary => (await import('./notices.js')).runNotices(summary).map(n => n?.textContent).join()", summary
    )
    for part in (
        "2 pages did not",
        "The table pages was",
        "3 pages came",
        "replaced",
        "“Just a moment”",
        "1,200 known",
        "Several sites could not be crawled",
        "http://c.test is left",
    ):
        assert part in words
