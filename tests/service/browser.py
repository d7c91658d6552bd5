"""Headless Chromium for the tests of the web UI and the report."""

import contextlib

import pytest

from tests.support.programs import need

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*",
]
HOSTILE = "</script><!--<script><img src=x onerror=\"document.title='pwned'\"> & \u2028 <b>bold</b>"


@contextlib.contextmanager
def chromium():
    sync_api = pytest.importorskip("playwright.sync_api")
    sync_api.expect.set_options(timeout=60_000)
    path = need("chromium")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@contextlib.contextmanager
def watched_page(browser, **options):
    """A page with the URLs it asked for in `asked`. A script's error or a breach of its policy fails the test."""
    with browser.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.asked = []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        yield page
        assert not faults


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def figure(page, name):
    return page.locator(f".figures dt:text-is('{name}') + dd")


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def open_job(page, service, job):
    page.goto(f"{service.url}/#{job.removeprefix('/api')}")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def state(page):
    return page.locator(".title").get_by_role("status")
