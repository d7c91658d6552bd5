"""The queue, Add URLs, the list of jobs, signing in and outages, in a browser."""

import re
import threading
from contextlib import closing

import pytest

from tests.service.browser import HOSTILE, button, open_job, open_tab, scrolls_sideways, state, watched_page
from tests.service.serving import TOKEN
from tests.support.programs import wait_for
from tests.support.site import Answer, Site, html

expect = pytest.importorskip("playwright.sync_api").expect

LONG = "/" + "long" * 30


@pytest.fixture(scope="module")
def web():
    home = html(LONG, "/a", f"{LONG}?q=1", f"{LONG}?q=10", title="Wide" * 30)
    with closing(Site({"/": home, "/a": html(), "/down/": Answer(status=404)})) as started:
        yield started


@pytest.fixture(scope="module")
def limited(service, web):
    """A link check that a limit ended, with a record, an error and a queue, all with long names."""
    limits = {"max_pages": 2, "concurrency": 1, "fail_on": ["limit"]}
    job = service.submit(web.url(), name="port" * 12, sitemaps=False, check_links=True, **limits)
    service.wait(job)
    return job


def test_a_pasted_section_is_counted_dropped_and_kept_out(page, service, site):
    gate = threading.Event()
    known = ["/caf%C3%A9/499", "/caf%C3%A9/old"]  # Only the first is in the queue when it is dropped.
    web = site({"/": html(*known), "*": html()})
    secret = {"headers": {"X-Key": "hush-hush"}}
    job = service.submit(web.url(), concurrency=1, sitemaps=False, exclude="/private", http=secret)
    service.wait(job)

    def endless(asked):
        """Keeps the run going, and leads into the section once that is kept out."""
        if "caf" in asked.path:
            return html(delay=0.5)
        return html("/café/new", "/private") if gate.is_set() else html(f"/step{len(web.log)}", delay=0.5)

    web.pages = {"*": endless}
    fed = [*(f"/caf%c3%a9/{number}" for number in range(500)), "/cafés"]
    service.post(f"{job}/feed", "\n".join(map(web.url, fed)))
    service.post(f"{job}/run")
    wait_for(lambda: any("caf%c3" in path for path in web.counts()), 120)
    assert service.ask("DELETE", f"{job}/queue", host=web.url("/café/")).status_code == 422

    open_job(page, service, job)
    queue, dialog = open_tab(page, "Queue"), page.get_by_role("dialog")
    queue.get_by_label("Section").fill(web.url("/café/").removeprefix("http://"))
    button(page, "Drop…").click()
    expect(dialog).to_contain_text(f"URLs at or below {web.url('/café/').removeprefix('http://')}")
    expect(dialog.get_by_role("status")).to_have_text(re.compile(r"^\d{3} URLs in the queue"))
    dialog.get_by_label("Keep them out").check()
    expect(dialog).to_contain_text(re.compile(r"[1-9]\d* pages? of this section .* will be reported as gone"))
    button(page, "Drop and keep out").click()
    expect(queue).to_contain_text("are kept out from now on")
    gate.set()

    assert service.wait(job)["status"]["run"] == 2
    assert {"/caf%C3%A9s", "/caf%C3%A9/new", "/private"} & set(web.counts()) == {"/caf%C3%A9s"}
    assert len(web.counts()) < 300
    assert web.requests()[-1].headers["X-Key"] == "hush-hush"
    for path in (next(path for path in fed if path not in web.counts()), "/café/new"):
        assert re.search("matches .*caf.* in exclude", service.get(f"{job}/why", url=web.url(path))["detail"])
    gone = service.every(f"{job}/runs/2/records", type="gone")
    assert sorted((each["url"], each["reason"]) for each in gone) == [(web.url(path), "excluded") for path in known]


def test_bad_lines_are_shown_and_kept_urls_can_be_removed(page, service, web, limited):
    open_job(page, service, limited)
    feed = open_tab(page, "Add URLs")
    lines = [web.url("/later"), "/no/host", "http://x.example:port/", HOSTILE.partition("&")[0], *["oops"] * 120]
    feed.get_by_label("URLs, one a line").fill("\n".join(lines))
    button(page, "Add these URLs").click()
    rows = feed.get_by_role("table", name="Unreadable lines").locator("tbody tr")
    expect(rows.nth(0).get_by_role("cell")).to_have_text(["2", "/no/host", "it is a path with no host"])
    expect(rows.nth(1)).to_contain_text("its port is no number")
    expect(rows.nth(2)).to_contain_text("<script>")
    expect(feed).to_contain_text("The first 100 of 123 unreadable lines")
    assert str(service.root) not in feed.inner_text()
    with page.expect_download() as download:
        feed.get_by_role("link", name="Download them").click()
    assert download.value.path().read_text().splitlines()[122:] == ["line 124: it names no host: oops"]
    assert service.get(limited)["status"]["waiting_urls"] == 1

    page.reload()
    kept = page.get_by_role("region", name="Kept for the next run")
    kept.get_by_text("1 URL to fetch").click()
    expect(kept.get_by_role("link")).to_have_text(web.url("/later"))
    button(page, "Remove Pasted list").click()
    button(page, "Remove").click()
    expect(kept).to_be_hidden()
    assert service.get(limited)["status"]["waiting_urls"] == 0

    queue = open_tab(page, "Queue")
    queue.get_by_label("Section").fill("?q=1")
    button(page, "Drop…").click()
    expect(page.get_by_role("dialog").get_by_role("status")).to_have_text("1 URL in the queue")
    button(page, "Drop").click()
    expect(queue).to_contain_text("Dropped 1 URL.")
    assert [each["url"] for each in service.every(f"{limited}/queue")] == [web.url(f"{LONG}?q=10")]


def test_the_list_tells_jobs_and_their_health_apart(page, service, web, limited):
    daily = {"name": "port", "mode": "continuous", "interval": 86400}
    for job in [service.submit(web.url(path), **daily) for path in ("/a", "/down/")]:
        service.wait(job, "waiting")
    page.get_by_role("link", name="Jobs").click()
    page.get_by_label("Filter the jobs").fill(f"PORT {web.origin}")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(3)
    failing, healthy, checked = rows.all()
    expect(healthy.locator(".badge")).to_have_text(["waiting"])
    expect(healthy.locator(".last-run")).to_contain_text(re.compile(r"Run 1, .*\d{4}"))
    expect(healthy.locator(".next-run")).to_contain_text(re.compile(r"\d{4}"))
    expect(failing.locator(".badge")).to_have_text(["waiting", "last run failed"])
    expect(failing).to_contain_text("No seed could be fetched")
    expect(checked.locator(".badge")).to_have_text(["check failed", "reached a limit"])
    expect(checked).to_contain_text("Link check · created")

    page.get_by_label("Only those with problems").check()
    expect(rows).to_have_count(2)
    failing.get_by_role("link").click()
    expect(state(page)).to_have_text("waiting")
    page.go_back()
    expect(rows).to_have_count(2)


def test_a_bookmark_survives_signing_in_with_the_printed_link(browser, service):
    with watched_page(browser) as page:
        page.goto(f"{service.url}/#/jobs?search=nothing")
        for text in ("wrong", f"Serving on {service.url}/?token={TOKEN}"):
            page.get_by_label("Link or token").fill(text)
            with page.expect_navigation():
                button(page, "Sign in").click()
        expect(page.get_by_text("No job matches")).to_be_visible()
        assert page.url == f"{service.url}/#/jobs?search=nothing"
        button(page, "Sign out").click()
        expect(page.get_by_label("Link or token")).to_be_visible()
        assert page.request.get(f"{service.url}/api/jobs").status == 401


def test_the_notice_of_an_outage_ends_with_it(page, service, limited):
    away = page.get_by_text("The service does not answer")

    def outage(step):
        page.context.set_offline(True)
        step()
        expect(away.first).to_be_visible()
        page.context.set_offline(False)
        page.clock.fast_forward(2000)
        expect(away).to_have_count(0)

    page.clock.install()
    page.get_by_label("URL to crawl").fill("http://127.0.0.1:9/")
    outage(button(page, "Start").click)
    expect(page.get_by_text("The service was away, and is back")).to_be_visible()
    outage(page.get_by_role("link", name="Jobs").click)
    outage(lambda: open_job(page, service, f"{limited}/edit"))
    editor = page.get_by_label("The job, as JSON")
    expect(editor).to_be_visible()
    outage(lambda: editor.fill(editor.input_value() + " "))
    expect(page.get_by_text("The job is valid")).to_be_visible()
    open_job(page, service, limited)
    expect(state(page)).to_be_visible()
    outage(lambda: open_tab(page, "Queue"))
    expect(page.get_by_role("table", name="Queue")).to_be_visible()


def test_with_large_text_no_page_is_wider_than_a_phone(browser, service, limited):
    with watched_page(browser, viewport={"width": 360, "height": 700}) as page:
        wide = []

        def look(name):
            expect(page.locator(".spinner")).to_have_count(0)
            page.evaluate("document.documentElement.style.fontSize = '200%'")
            wide.extend([name] * scrolls_sideways(page))

        page.goto(service.url)
        look("signing in")
        page.goto(f"{service.url}/?token={TOKEN}")
        page.get_by_label("Scrape fields").check()
        look("scraping fields")
        for address in ("/", "/edit", "/jobs", f"{limited}/edit", f"{limited}/copy", limited):
            open_job(page, service, address)
            look(address)
        for tab in page.get_by_role("tab").all():
            tab.click()
            look(tab.inner_text())
        open_tab(page, "Queue").get_by_label("Section").fill("long")
        button(page, "Drop…").click()
        page.get_by_label("Keep them out").check()
        expect(page.get_by_role("dialog")).to_contain_text("to the job's exclude")
        assert page.get_by_role("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
        assert wide == []
