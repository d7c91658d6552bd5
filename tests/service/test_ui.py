import html as markup
import json
import re

import pytest

from tests.service.browser import HOSTILE, button, figure, open_job, open_tab, scrolls_sideways, state
from tests.support.site import Answer, html, pyramid

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_job_from_its_url_to_its_changes(page, site):
    web = site({"/": html("/a", "/b", "/dead"), "/a": html("/deep", title="Old price"), "/b": html(), "/deep": html()})
    web.pages["/b"] = html("http://127.0.0.9:1/away", title=markup.escape(HOSTILE))
    page.keyboard.type(web.url())
    page.keyboard.press("Enter")
    expect(state(page)).to_have_text("finished")
    expect(figure(page, "Pages")).to_have_text("4")
    expect(page.get_by_role("tab", name="Records", selected=True)).to_be_visible()
    open_tab(page, "Overview")
    expect(page.get_by_role("img", name="Pages a second")).to_be_visible()
    expect(page.get_by_role("region", name="Errors by kind")).to_contain_text(web.url("/dead"))

    open_tab(page, "Records").locator("summary", has_text="</script><!--<script><img src=x").click()
    expect(page.locator("details[open] pre")).to_contain_text("<b>bold</b>")
    assert page.locator("main img, main b, main script").count() == 0

    web.pages["/a"] = html("/deep", title="New &lt;i>price&lt;/i>")
    del web.pages["/b"]
    button(page, "Run again").click()
    expect(page.get_by_label("Run", exact=True)).to_contain_text(re.compile(r"Run 2 \(latest\).*finished"))
    changes = open_tab(page, "Changes")
    expect(changes.locator("del")).to_have_text("Old")
    expect(changes.locator("ins")).to_contain_text(["New"])
    expect(changes).to_contain_text("<i>price</i>")
    expect(changes.get_by_role("row").filter(has_text="gone")).to_contain_text(web.url("/b"))

    page.get_by_label("URL to ask about").fill(web.url("/deep"))
    button(page, "Why?").click()
    why = page.get_by_role("region", name="Why")
    expect(why).to_contain_text("It answered 200, at depth 2.")
    expect(why.get_by_role("listitem")).to_have_text([web.url(), web.url("/a"), web.url("/deep")])

    page.get_by_label("Run", exact=True).select_option("1")
    page.reload()
    expect(changes.locator("tbody .badge")).to_have_text(["new"] * 4)
    pace = next(url for url in page.asked if url.endswith("/runs/1/pace"))
    assert page.request.get(pace).json()["points"][-1][1] == 4
    files = open_tab(page, "Files")
    for name, wanted in (("records.jsonl", "Old price"), ("report", "Content-Security-Policy")):
        with page.expect_download() as download:
            files.get_by_role("link", name=name).click()
        assert wanted in download.value.path().read_text()


def test_the_editor_marks_mistakes_and_tries_a_page(page, site):
    web = site({"/": html("/in", "/private/x", title="Front page")})
    page.get_by_label("URL to crawl").fill(web.url())
    page.get_by_role("link", name="edit the job").click()
    editor = page.get_by_label("The job, as JSON")
    expect(editor).to_have_value(re.compile(re.escape(web.url())))

    editor.fill(f'{{\n "start_urls": ["{web.url()}"],\n // Be brief.\n "max_page": 3,\n "concurrency": 0\n}}')
    expect(page.locator(".wrong b")).to_have_text(["4", "5"])
    expect(page.locator(".wrong em").first).to_contain_text('Did you mean "max_pages"?')
    button(page, "Line 5").click()
    page.keyboard.type('"exclude": "private"')
    expect(page.locator(".wrong b")).to_have_text(["4"])
    editor.fill(editor.input_value().replace("max_page", "max_pages"))
    expect(page.get_by_text("The job is valid")).to_be_visible()

    button(page, "Try").click()
    expect(page.get_by_role("table", name="Records")).to_contain_text("Front page")
    expect(page.get_by_role("table", name="Links").locator(".badge")).to_have_text(["follow", "excluded"])
    editor.press("Control+Enter")
    expect(state(page)).to_be_visible()


def test_a_running_job_is_steered_by_keyboard(page, service, site):
    web = site(pyramid(2000, delay=0.1))
    job = service.submit(web.url(), name="slow")
    open_job(page, service, job)
    example = page.get_by_role("link", name=web.url())
    example.focus()
    expect(figure(page, "Pages")).to_have_text(re.compile(r"\d\d"))
    expect(example).to_be_focused()

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(state(page)).to_have_text("paused")
    expect(button(page, "Resume")).to_be_focused()
    page.get_by_role("tab", name="Overview").focus()
    for key, name in (("ArrowLeft", "Records"), ("End", "Job"), ("ArrowLeft", "Add URLs")):
        page.keyboard.press(key)
        expect(page.get_by_role("tab", name=name, selected=True)).to_be_focused()

    button(page, "Stop").press("Enter")
    expect(state(page)).to_have_text("stopped")
    expect(button(page, "Resume")).to_be_focused()
    button(page, "Delete").press("Enter")
    page.keyboard.press("Escape")
    expect(button(page, "Delete")).to_be_focused()
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert service.ask("GET", job).status_code == 404
    open_job(page, service, job)
    expect(page.get_by_text("There is no such job")).to_be_visible()


def test_a_list_is_fed_paged_and_dropped_on_a_phone(page, service, site):
    web = site({"*": html()})
    job = service.submit(web.url(), politeness={"delay": 600, "max_wait": 1000})
    page.set_viewport_size({"width": 360, "height": 700})
    open_job(page, service, job)
    expect(figure(page, "Pages")).to_have_text("0")
    feed = open_tab(page, "Add URLs")
    urls = [web.url(f"/fed/{number}/{'x' * 80}") for number in range(120)]
    upload = {"name": "urls.txt", "mimeType": "text/plain", "buffer": "\r\n".join(urls).encode("utf-16")}
    feed.locator("input[type=file]").set_input_files(upload)
    expect(feed).to_contain_text("urls.txt: 120 queued.")
    dropped = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'more.txt')); return data }",
        f"{urls[0]}\n{web.url('/fed/last')}",
    )
    feed.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    expect(feed).to_contain_text("more.txt: 1 queued, 1 already seen.")

    queue = open_tab(page, "Queue")
    button(page, "Next").click()
    expect(queue).to_contain_text("Rows 51 to 100")
    assert not scrolls_sideways(page)
    queue.get_by_label("Regular expression").check()
    queue.get_by_label("Section").fill("(")
    button(page, "Apply").click()
    expect(queue.get_by_role("alert")).to_contain_text("cannot be used")
    queue.get_by_label("Section").fill(r"/fed/11\d/")
    button(page, "Apply").click()
    expect(queue.locator("tbody tr")).to_have_count(10)
    button(page, "Drop…").click()
    button(page, "Drop").click()
    expect(queue).to_contain_text("Dropped 10 URLs.")
    expect(queue).to_contain_text("Nothing matches")
    service.call("DELETE", job)


def test_a_run_that_a_limit_ended_is_continued(page, service, site):
    open_job(page, service, service.submit(site(pyramid(5)).url(), max_pages=3))
    expect(page.locator(".title")).to_contain_text("reached a limit")
    button(page, "Continue").click()
    expect(figure(page, "Pages")).to_have_text("5")
    expect(button(page, "Continue")).to_be_hidden()


def test_a_url_that_cannot_be_crawled_is_explained(page):
    page.get_by_label("URL to crawl").fill("file:///no/such/folder/")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("--allow-files")


def test_the_page_outlives_a_restart_of_the_service(page, service, site):
    job = service.submit(site({"/": html()}).url(), name="phoenix", http={"headers": {"X-Key": "hush-hush"}})
    page.get_by_role("link", name="Jobs").click()
    page.get_by_role("link", name="phoenix").click()
    expect(state(page)).to_have_text("finished")
    stored = open_tab(page, "Job").locator("pre").inner_text()
    assert json.loads(stored)["name"] == "phoenix"
    assert "hush-hush" not in stored

    service.kill()
    try:
        expect(page.get_by_role("alert")).to_contain_text("Reconnecting")
    finally:
        service.start()
    service.post(f"{job}/run")
    expect(page.locator("header.heading p")).to_contain_text("Run 2")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_run_that_left_a_host_says_that_it_is_incomplete(page, service, site):
    web, down = site({"/": html()}), site({"*": Answer(status=500)})
    open_job(page, service, service.submit(web.url(), start_urls=[web.url(), down.url()], http={"retries": 0}))
    expect(state(page)).to_have_text("finished")
    expect(page.locator(".title .badge").first).to_have_text("incomplete")
    expect(page.get_by_text("This run is incomplete: 1 URL of 1 host")).to_contain_text("Run the job again")
    page.goto(f"{service.url}/#/jobs")
    expect(page.get_by_role("row").filter(has_text=web.url())).to_contain_text("incomplete")
