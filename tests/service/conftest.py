"""A service, and a browser that is signed in to it."""

import pytest

from tests.service.browser import chromium, watched_page
from tests.service.serving import TOKEN, Served


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("ui") / "root", "--allow-private") as served:
        yield served


@pytest.fixture
def page(browser, service):
    with watched_page(browser) as opened:
        opened.goto(f"{service.url}/?token={TOKEN}")
        yield opened
        assert all(url.startswith(service.url) for url in opened.asked)
