"""Changing a job in Chromium: the form, drafts, edits, copies and the choices of a run."""

import csv
import json
import re
import threading
import zipfile

import pytest

from tests.service.browser import button, figure, open_job, scrolls_sideways, state
from tests.support.site import document, html

expect = pytest.importorskip("playwright.sync_api").expect

SHELF = """<title>Shop</title><h1>Teas</h1>
<div class="product"><h2>Assam</h2><b class="price">4.50</b><a href="/assam">More</a></div>
<div class="product"><h2>Sencha</h2><b class="price">6.00</b><a href="/sencha">More</a></div>"""


def editor(page):
    return page.get_by_label("The job, as JSON")


def field(page, label):
    return page.get_by_label(label, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def downloaded(page, words):
    with page.expect_download() as download:
        button(page, words).click()
    return download.value.path()


def test_fields_are_scraped_from_a_url_to_a_table(page, site):
    web = site({"/": document(SHELF, "text/html"), "*": html()})
    field(page, "URL to crawl").fill(web.url())
    page.get_by_label("Scrape fields").check()
    button(page, "Next").click()
    field(page, "One row for each").fill(".product")
    field(page, "Selector").fill("h2")
    for name, selector in (("price", ".cost"), ("title", "a")):
        button(page, "Add a field").click()
        page.keyboard.type(name)
        page.keyboard.press("Tab")
        page.keyboard.type(selector)
    field(page, "What to take").last.select_option("Link")
    expect(page.locator(".field-rows .mistake").last).to_contain_text("is given 2 times")
    field(page, "Field's name").last.fill("link")
    button(page, "Try").click()
    expect(page.get_by_text("The field price matched nothing inside each: .cost")).to_be_visible()
    expect(page.get_by_role("table", name="Records").locator("td").nth(2)).to_have_text(web.url("/assam"))
    field(page, "Selector").nth(1).fill(".price")

    page.go_back()
    button(page, "Start").click()
    expect(state(page)).to_have_text("finished")
    table = downloaded(page, "Download CSV").read_text("utf-8-sig")
    rows = [(row["title"], row["price"], row["link"]) for row in csv.DictReader(table.splitlines())]
    assert rows == [("Assam", "4.50", web.url("/assam")), ("Sencha", "6.00", web.url("/sencha"))]


@pytest.mark.parametrize(
    ("recipe", "words", "wanted"),
    [
        ("Prepare it for search", "Download Markdown (ZIP)", b"# Teas"),
        ("Archive it", "Download offline copy (ZIP)", b"<h1>Teas</h1>"),
    ],
)
def test_a_recipe_leads_to_its_download_with_no_warning(page, site, recipe, words, wanted):
    field(page, "URL to crawl").fill(site({"/": document(SHELF, "text/html"), "*": html()}).url())
    page.get_by_label(recipe).check()
    button(page, "Start").click()
    expect(state(page)).to_have_text("finished")
    with zipfile.ZipFile(downloaded(page, words)) as files:
        assert any(wanted in files.read(name) for name in files.namelist())
    expect(page.locator(".notice")).to_have_count(0)


def test_the_form_and_the_json_follow_each_other(page):
    link(page, "edit the job").click()
    editor(page).fill(
        '{ // Mine.\n  "start_urls": "https://a.example/#top", "max_depth": 2,\n  "max_seconds": 90 # Short.\n}'
    )
    expect(field(page, "Most minutes")).to_have_value("1.5")
    field(page, "Greatest depth").fill("")
    field(page, "Most pages").fill("many")
    expect(field(page, "Most pages")).to_have_accessible_description(re.compile("whole number.*Most pages in a run"))
    field(page, "Most pages").fill("7")
    field(page, "Leave out").fill("/a\n\n\\?b")
    field(page, "Repeat").select_option("At set times")
    field(page, "Times, as in cron").fill("30 4 1 6 *")
    field(page, "Time zone").fill("Asia/Tokyo")
    field(page, "Later runs ask for").select_option("The pages that are due")
    field(page, "Most revisits").fill("9")
    expect(page.locator(".next-runs li")).to_have_text([re.compile(r"Jun 1, \d+, 4:30\sAM GMT\+9")] * 3)
    text = editor(page).input_value()
    assert json.loads(text.replace("// Mine.", "", 1).replace("# Short.", "", 1)) == {
        "start_urls": "https://a.example/#top",
        "max_seconds": 90,
        "max_pages": 7,
        "exclude": ["/a", "\\?b"],
        "schedule": {"cron": "30 4 1 6 *", "timezone": "Asia/Tokyo"},
        "recrawl": {"revisit": {"budget": 9}},
    }
    assert "// Mine." in text
    assert "90, # Short." in text

    editor(page).fill('{"extractors": [{"type": "fields", "fields": {"constructor": ".team"}, "key": "constructor"}]}')
    field(page, "Selector").fill(".maker")
    [extractor] = json.loads(editor(page).input_value())["extractors"]
    assert extractor == {"type": "fields", "fields": {"constructor": ".maker"}, "key": "constructor"}

    editor(page).fill('{"start_urls": "a.example", "writers": [{"type": "csv", "types": ["item"]}]')
    expect(field(page, "Most pages")).to_be_disabled()
    editor(page).fill(editor(page).input_value() + "}")
    expect(page.locator("#verdict")).to_contain_text(re.compile('1 warning.*no record of type "item"'))
    field(page, "Search the keys").fill("csv delim")
    expect(page.locator(".keys dd")).to_have_text('The character between cells. Takes text. By default ",".')
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.documentElement.style.fontSize = '200%'")
    assert not scrolls_sideways(page)


def test_a_draft_is_never_lost_without_a_question(page):
    link(page, "edit the job").click()
    field(page, "Name").fill("mine")
    page.go_back()
    page.get_by_label("Archive it").click()
    button(page, "Cancel").click()
    expect(page.get_by_label("Map the site")).to_be_checked()
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.evaluate("location.reload()")
    assert asked.value.type == "beforeunload"
    link(page, "Go on editing").click()
    expect(field(page, "Name")).to_have_value("mine")
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    page.go_back()
    page.get_by_label("Archive it").click()
    button(page, "Discard").click()
    link(page, "edit the job").click()
    expect(editor(page)).to_have_value(re.compile("warc"))


def test_a_job_is_edited_by_two_and_its_loss_accepted(page, service, site):
    paths = [f"/{number}" for number in range(25)]
    web = site({"/": html(*paths)} | dict.fromkeys(paths[1:], html()) | {"/0": html(title="Zero")})
    job = service.submit(web.url(), name="shelf", exclude="/0", http={"headers": {"X-Key": "hush"}})
    open_job(page, service, job)
    expect(state(page)).to_have_text("finished")
    link(page, "Edit").click()
    field(page, "Leave out").fill("")
    assert "hush" not in editor(page).input_value()
    page.go_back()
    button(page, "Run again").click()
    expect(page.get_by_role("dialog")).to_contain_text("Run without your edits?")
    button(page, "Cancel").click()
    service.call("PUT", job, service.get(f"{job}/source")["job"] | {"max_pages": 1})
    for path in paths[1:]:
        del web.pages[path]
    link(page, "Edit (unsaved)").click()
    button(page, "Save and run").click()
    button(page, "Replace").click()

    button(page, "Accept the loss…").click()
    expect(page.get_by_role("dialog")).to_contain_text("24 pages")
    changes = service.get(job)["status"]["changes"]
    assert (changes["new"], changes["unknown"], changes["gone"]) == (1, 24, 0)
    button(page, "Accept and run").click()
    expect(button(page, "Accept the loss…")).to_be_hidden()
    info = service.wait(job)
    assert (info["status"]["run"], info["status"]["changes"]["gone"]) == (3, 24)

    page.get_by_text("More", exact=True).click()
    page.get_by_role("link", name="Copy A new job").click()
    button(page, "Start").click()
    expect(page.get_by_role("heading", name="shelf-copy")).to_be_visible()
    expect(figure(page, "Pages")).to_have_text("2")
    assert {asked.headers.get("x-key") for asked in web.log if asked.path == "/0"} == {"hush"}


def test_an_unfinished_run_is_dropped_and_no_second_click_presses_what_the_first_has_put_there(page, service, site):
    may_end = threading.Event()
    web = site({"*": lambda asked: html() if may_end.is_set() else html(f"/{len(web.log)}", delay=0.3)})
    job = service.submit(web.url(), sitemaps=False)
    open_job(page, service, job)
    expect(figure(page, "Pages")).to_have_text(re.compile("[1-9]"))
    button(page, "Stop").click()
    page.get_by_text("More", exact=True).click()
    page.get_by_role("button", name="Start afresh").click()
    button(page, "Drop and run").click()
    expect(page.locator("header.heading p")).to_contain_text("Run 2")

    def second_click_on(control):
        box = control.bounding_box()
        page.mouse.move(box["x"] + 5, box["y"] + 5)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    for first, then in (("Pause", "Resume"), ("Resume", "Pause")):
        button(page, first).click()
        expect(button(page, then)).to_be_visible()
        page.asked.clear()
        for name in (then, "Stop", "Delete"):
            second_click_on(button(page, name))
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert not [url for url in page.asked if url.endswith(("/pause", "/resume", "/stop"))]

    expect(figure(page, "Pages")).to_have_text(re.compile("[1-9]"))
    link(page, "Edit").click()
    editor(page).fill(editor(page).input_value().replace("{", '{"extractors": ["metadata"],', 1))
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("A new run takes its place")
    may_end.set()
    service.wait(job)  # The run ends while the question stands.
    button(page, "Drop and save").click()
    expect(page.locator("header.heading p")).to_contain_text("Run 3")

    link(page, "Edit").click()
    field(page, "Name").fill("unsaved")
    page.go_back()
    button(page, "Delete").click()
    confirm = page.get_by_role("dialog").get_by_role("button", name="Delete")
    second_click_on(confirm)
    confirm.click()
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))"), "Its draft is still guarded."
