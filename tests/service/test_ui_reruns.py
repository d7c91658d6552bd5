"""What the job page tells of a later run: edits, unchanged pages, and errors at its end."""

import pytest

from spongescrapy.crawl.processing.diff import describe_change
from spongescrapy.frontier.history import Version
from tests.service.browser import button, open_job, open_tab, state
from tests.support.site import Answer, html

expect = pytest.importorskip("playwright.sync_api").expect

FILLER = " ".join(f"word{number}" for number in range(200))


def priced(price):
    return html(text=f"<p>{FILLER}</p><p>It costs {price} euros today.</p>")


def await_run(page, number):
    expect(page.get_by_label("Run", exact=True)).to_contain_text(f"Run {number} (latest)")
    expect(state(page)).to_have_text("finished")


def test_one_click_keeps_the_text_and_a_search_finds_the_unchanged_pages(page, service, site):
    web = site({"/": html("/tea", "/mug", title="Shop"), "/tea": priced(5), "/mug": priced(9)})
    service.wait(job := service.submit(web.url(), recrawl={"emit": "changes"}))
    web.pages["/tea"] = priced(6)
    open_job(page, service, job)
    button(page, "Run again").click()
    await_run(page, 2)
    panel = open_tab(page, "Changes")
    expect(panel).to_contain_text("The job keeps no text of this page")
    button(page, "Keep the text and run").click()
    await_run(page, 3)
    web.pages["/tea"] = priced(7)
    button(page, "Run again").click()
    await_run(page, 4)
    expect(panel.locator("del, ins")).to_have_text(["6", "7"])
    expect(button(page, "Keep the text and run")).to_have_count(0)

    found = service.every(f"{job}/runs/4/records", q="it costs", limit=1)
    assert [(each["url"], each["change"]) for each in found] == [
        (web.url("/tea"), "changed"),
        (web.url("/mug"), "unchanged"),
    ]
    assert service.every(f"{job}/runs/4/records", q="costs 6") == []
    page.get_by_label("URL to ask about").fill("/mug")
    button(page, "Why?").click()
    button(page, "Show its records").click()
    expect(panel.get_by_role("article")).to_contain_text("It costs 9 euros")


def test_a_scheduled_job_says_that_its_run_failed(page, service, site):
    web = site({"/": Answer(status=404)})
    open_job(page, service, service.submit(web.url(), schedule={"cron": "0 3 * * *"}))
    expect(state(page)).to_have_text("waiting")
    expect(page.locator(".title .badge.bad")).to_contain_text("failed")


def test_an_edit_that_a_chunk_repeats_is_shown_once():
    old, new = (
        Version(records=[{"id": kind, "type": kind, "text": f"{price}\nand\n{price}"} for kind in ("text", "chunk")])
        for price in (5, 6)
    )
    assert describe_change(old, new).splitlines() == ["- text: 5", "+ text: 6"] * 2


def test_a_loss_that_is_held_back_names_its_button_and_no_flag(page, service, site):
    section = {f"/{number}": html(title=f"Page {number}") for number in range(25)}
    web = site(section | {"/": html(*section)})
    service.wait(job := service.submit(web.url(), name="shrinking"))
    for path in section:
        del web.pages[path]
    open_job(page, service, job)
    button(page, "Run again").click()
    expect(page.locator(".notice.warn")).to_contain_text("If that is right, press “Accept the loss…”.")
    expect(button(page, "Accept the loss…")).to_be_visible()
    page.goto(f"{service.url}/#/jobs?search=shrinking")
    expect(page.locator(".job-list .badge")).to_have_text(["loss held back"])


def test_a_try_says_when_the_job_has_changed_since(page, site):
    page.get_by_label("URL to crawl").fill(site({"/": html(title="Shop")}).url())
    page.get_by_role("link", name="edit the job").click()
    button(page, "Try").click()
    expect(page.get_by_text("It would follow")).to_be_visible()
    outdated = page.get_by_text("edited since this try")
    expect(outdated).to_be_hidden()
    page.get_by_label("Leave out").fill("/old/")
    expect(outdated).to_be_visible()
    button(page, "Try").click()
    expect(outdated).to_be_hidden()
