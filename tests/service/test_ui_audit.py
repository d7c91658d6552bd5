"""Broken links, changes and failures: in the API, on the job page, in the report and in `sponge changes`."""

import csv
import io
import subprocess
import sys
import threading

import pytest

from spongescrapy import layout
from tests.service.browser import button, open_job, open_tab, scrolls_sideways, watched_page
from tests.support.programs import wait_for
from tests.support.site import Answer, Site, html, moved

expect = pytest.importorskip("playwright.sync_api").expect

STORY = " ".join(f"The ferry number {number} leaves on time." for number in range(30))
SHOPS = [f"/shop/{number}" for number in range(30)]


def story(first, last):
    return html(title="Story", text=f"<p>It costs {first} euros. {STORY} Boarding is at {last} sharp.</p>")


@pytest.fixture(scope="module")
def audited(service):
    """Two runs with no jsonl writer. Between them the dead links were mended, and pages changed, moved and failed."""
    web = Site({path: html(title=path, text='\n\n<a href="/old">=Offers</a>') for path in SHOPS})
    web.pages |= {
        "/": html(*SHOPS, "/story", "/moving", "/ailing", "/renamed", "/private"),
        "/old": moved("/dead"),
        "/private": Answer(status=403),
        "/renamed": moved("/story", 301),
        "/story": story("19.99", "nine"),
        "/moving": html(title="Moving"),
        "/ailing": html(title="Ailing"),
    }
    keys = {"check_links": {"warnings": True}, "extractors": [{"type": "text"}], "writers": [{"type": "csv"}]}
    job = service.submit(web.url(), **keys)
    service.wait(job)
    web.pages |= {"/old": html(title="Old"), "/private": html(title="Open"), "/story": story("24.99", "ten")}
    web.pages |= {"/moving": moved("/moved", 301), "/moved": html(title="Moving"), "/ailing": moved("/story")}
    service.post(f"{job}/run")
    wait_for(lambda: service.get(job)["status"]["run"] == 2, 120)
    service.wait(job)
    yield job, web
    web.close()


@pytest.fixture(params=["job page", "report"])
def show(request, audited, service, page, browser, tmp_path):
    """Opens a run."""
    job, _ = audited

    def on_job_page(run):
        open_job(page, service, f"{job}?run={run}")
        expect(page.locator(".heading p.note")).to_contain_text(f"Run {run}")
        return page

    with watched_page(browser) as other:

        def as_report(run):
            (path := tmp_path / "report.html").write_bytes(service.ask("GET", f"{job}/runs/{run}/report").content)
            other.goto(path.as_uri())
            return other

        yield on_job_page if request.param == "job page" else as_report


def test_an_earlier_run_has_every_page_to_fix_and_the_causes_of_its_failures(show, audited):
    _, web = audited
    page = show(1)
    links = open_tab(page, "Broken links")
    expect(page.get_by_role("tab", name="Broken links").locator(".tally")).to_have_text("2")
    expect(links.locator("tbody tr")).to_have_count(2)
    dead = links.get_by_role("row").filter(has_text=web.url("/old"))
    expect(dead).to_contain_text(f"302 redirect to {web.url('/dead')}")
    button(page, "Show 25 more pages").click()
    expect(dead.get_by_role("listitem")).to_have_count(30)
    expect(dead.get_by_role("listitem").nth(5)).to_be_focused()
    expect(dead.get_by_role("listitem").last).to_contain_text("line 3 · “=Offers”")

    links.get_by_label("Grouping").select_option("By page")
    expect(links.locator("tbody tr")).to_have_count(31)
    expect(links.locator("tbody tr").first).to_contain_text(web.url("/private"))
    page.set_viewport_size({"width": 360, "height": 700})
    assert not scrolls_sideways(page)
    links.get_by_label("Kind of finding").select_option("link_warning")
    expect(links.locator("tbody tr")).to_contain_text(["moved for good"])

    with page.expect_download() as download:
        links.get_by_text("Download CSV").click()
    assert download.value.suggested_filename == "links-1.csv"
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [row["type"] for row in rows] == ["broken_link"] * 30 + ["unverified_link", "link_warning"]
    assert {(row["page"], row["line"], row["text"]) for row in rows[:30]} == {
        (web.url(path), "3", "'=Offers") for path in SHOPS
    }

    expect(open_tab(page, "Failed URLs")).to_contain_text("the server answered 403 (Forbidden)")


def test_changes_show_each_edit_the_target_of_a_move_and_unknown_pages(show, audited):
    _, web = audited
    page = show(2)
    changes = open_tab(page, "Changes")
    expect(changes.locator("del")).to_have_text(["19.99", "nine"])
    expect(changes.locator("ins")).to_have_text(["24.99", "ten"])
    expect(changes.get_by_role("row").filter(has_text="gone")).to_contain_text(f"moved to {web.url('/moved')}")
    expect(page.get_by_role("tab", name="Changes").locator(".tally")).to_have_text(
        str(changes.locator("tbody tr").count())
    )
    changes.get_by_label("Kind of change").select_option("unknown")
    expect(changes.locator("tbody tr")).to_contain_text([f"{web.url('/ailing')}it redirects (302)"])
    expect(open_tab(page, "Broken links")).to_contain_text("No broken linksThe links of")


def test_the_changes_that_nobody_asks_details_of_are_as_they_were(audited, service):
    job, _ = audited
    plain = service.get(f"{job}/runs/2/changes")
    assert set(plain) == {"items", "next"}
    assert {(row["change"], *row) for row in plain["items"]} == {
        ("new", "url", "change"),
        ("gone", "url", "change"),
        ("changed", "url", "change", "diff"),
    }
    whole = service.get(f"{job}/runs/2/changes", details=True)["items"]
    assert len(whole) == len(plain["items"]) + 1
    assert service.every(f"{job}/runs/2/changes", details=True, limit=1) == whole


def test_the_command_marks_words(audited, service):
    job, web = audited
    command = [sys.executable, "-m", "spongescrapy", "changes", service.folder(job) / "crawl"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    for text in ("costs [-19.99-]{+24.99+} euros", "[-nine-]{+ten+} sharp", f"moved to {web.url('/moved')}"):
        assert text in done.stdout
    assert done.stderr.endswith("1 changed, 1 gone, 1 unknown.\n")


def test_a_run_with_no_details_says_what_it_lacks_or_reads_its_log(audited, service):
    job, _ = audited

    def latest():
        lists = (service.every(f"{job}/runs/2/{name}", details=True, limit=2) for name in ("links", "changes"))
        return [sorted(rows, key=lambda row: row["url"]) for rows in lists]

    files, with_files = list(service.folder(job).rglob(layout.DETAILS)), latest()
    try:
        for path in files:
            path.rename(path.with_name("away"))
        assert "earlier release" in service.ask("GET", f"{job}/runs/1/links").json()["detail"]
        errors = service.get(f"{job}/runs/1/errors", details=True)
        assert {row["detail"] for row in errors["items"]} == {"HTTP 403", "HTTP 404"}
        assert "only the status" in errors["note"]
        assert latest() == with_files
    finally:
        for path in files:
            path.with_name("away").rename(path)


def test_a_check_that_is_not_whole_never_passes_for_a_clean_site(service, site, page):
    gate = threading.Event()
    web = site({"/": html("/slow"), "/slow": lambda _: gate.wait(60) and html("/last"), "/last": html("/dead")})
    job = service.submit(web.url(), check_links=True, max_pages=2)

    def state():
        return service.get(f"{job}/runs/1/links")["check"]["state"]

    wait_for(lambda: web.counts()["/slow"], 120)
    assert state() == "running"
    service.post(f"{job}/stop")
    service.wait(job, "stopped")
    open_job(page, service, job)
    expect(open_tab(page, "Broken links")).to_contain_text("The check was stopped")
    assert service.ask("GET", f"{job}/runs/1/links.csv").status_code == 409
    gate.set()
    service.post(f"{job}/resume")
    service.wait(job, "finished")
    page.reload()
    expect(open_tab(page, "Broken links")).to_contain_text("A limit ended the audit with 1 URL untested.")
    assert "links-1-incomplete.csv" in service.ask("GET", f"{job}/runs/1/links.csv").headers["Content-Disposition"]


@pytest.mark.parametrize(
    ("pages", "keys", "state"),
    [
        ({"/": html("/dead")}, {}, "off"),
        ({}, {"check_links": True}, "failed"),
        (
            {"/": html("/a", headers={"X-Robots-Tag": "nofollow"}), "/a": html("/dead")},
            {"check_links": True},
            "incomplete",
        ),
    ],
)
def test_no_finding_is_explained(service, site, pages, keys, state):
    job = service.submit(site(pages).url(), **keys)
    service.wait(job)
    answer = service.get(f"{job}/runs/1/links")
    assert (answer["items"], answer["check"]["state"]) == ([], state)
