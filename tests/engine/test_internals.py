"""The private names of Scrapy that `engine/internals.py` and the add-on's commands rely on."""

import inspect
import re
import subprocess
import sys

import pytest
from scrapy import Field, Item
from scrapy.commands import crawl, runspider
from scrapy.core.engine import ExecutionEngine
from scrapy.core.scraper import Scraper
from scrapy.http import HtmlResponse

from spongescrapy.engine.internals import fill_item, release_tree


@pytest.mark.parametrize(
    ("method", "parameters", "caller"),
    [
        (ExecutionEngine._handle_downloader_output, "result request", ExecutionEngine._start_scheduled_request),
        (ExecutionEngine._start_scheduled_request, "", ExecutionEngine._start_scheduled_requests),
        (ExecutionEngine.close_spider_async, "reason", ExecutionEngine._spider_idle),
        (ExecutionEngine.close_spider_async, "reason", ExecutionEngine.stop_async),
        (Scraper._scrape, "result request", Scraper._wait_for_processing),
        (Scraper.handle_spider_output_async, "result request response", Scraper._scrape),
        (Scraper.handle_spider_error, "_failure request response", Scraper._scrape),
        (crawl.Command._create_crawler, "spidercls", crawl.Command.run),
        (runspider.Command._create_crawler, "spidercls", runspider.Command.run),
    ],
)
def test_each_method_that_is_replaced_is_still_called_through_its_object(method, parameters, caller):
    assert list(inspect.signature(method).parameters)[1:] == parameters.split()
    assert f"self.{method.__name__}" in inspect.getsource(caller)


def test_a_responses_tree_can_still_be_released():
    response = HtmlResponse("http://127.0.0.1/", body=b"<p>")
    first = response.selector
    assert response.selector is first
    release_tree(response)
    assert response.selector is not first


def test_an_item_can_still_be_filled_without_its_constructor():
    class Port(Item):
        name = Field()

    fill_item(item := object.__new__(Port), {"name": "Oban"})
    assert item == Port(name="Oban")


def test_the_engine_is_still_woken_through_its_slot():
    assert "self._slot.nextcall.schedule()" in inspect.getsource(ExecutionEngine.crawl)


def test_the_engine_still_sends_only_the_signals_that_one_task_per_request_sends():
    replaced = (ExecutionEngine._start_scheduled_request, ExecutionEngine._download, Scraper.enqueue_scrape)
    source = "".join(map(inspect.getsource, replaced))
    assert set(re.findall(r"(?<!self\.)signals\.(\w+)", source)) == {"scheduler_empty", "response_received"}


def test_a_crawl_loads_no_reactor_until_something_uses_it():
    code = """
import sys
from spongescrapy.engine.imports import defer_unused_imports
defer_unused_imports()
import spongescrapy.engine.launch
print("OpenSSL" in sys.modules, "h2" in sys.modules)
from scrapy.utils.response import response_status_message
from twisted.internet.asyncioreactor import AsyncioSelectorReactor
from scrapy.utils.log import get_versions
print(response_status_message(404), "OpenSSL" in sys.modules, get_versions(["Scrapy"])[0][0])
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert said == "False False\n404 Not Found True Scrapy\n"
