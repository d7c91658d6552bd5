"""Large pages are scanned on another thread, with the same result."""

import asyncio
from types import SimpleNamespace

from spongescrapy.crawl.fetch import Fetch, FetchedResponse
from spongescrapy.crawl.run.crashes import NAMESPACE, CrashMarker, count_crashes
from spongescrapy.crawl.scan_thread import MIN_BYTES, ScanThread
from spongescrapy.frontier.model import Run, Task
from spongescrapy.frontier.sqlite import SqliteFrontier
from spongescrapy.web.document import Document

URL = "http://127.0.0.1/"
HEADERS = {"content-type": "text/html"}


def test_the_scan_is_the_same_while_the_main_thread_scans_too(tmp_path):
    bodies = [f"<title>{n}</title>".encode() + b"<p><a href=/%d>words</a>" % n * MIN_BYTES for n in range(4)]
    responses = [FetchedResponse(SimpleNamespace(status=200), HEADERS, body) for body in bodies]
    thread, fetch = ScanThread(CrashMarker(tmp_path, 0, "scan")), Fetch(Task("key", URL, "127.0.0.1"))

    async def scan_both_ways():
        scans = [asyncio.create_task(thread.scan(fetch, each)) for each in responses if thread.wants(fetch, each)]
        await asyncio.sleep(0)
        here = [(document.title, document.links) for document in (Document(URL, body, HEADERS, 200) for body in bodies)]
        await asyncio.gather(*scans)
        return here

    expected = asyncio.run(scan_both_ways())
    thread.close()
    assert [(each.document.title, each.document.links) for each in responses] == expected
    assert expected[3] == ("3", [f"{URL}3"])


def test_a_crash_in_the_thread_counts_for_its_page_and_its_worker(tmp_path):
    frontier = SqliteFrontier(tmp_path / "frontier.sqlite")
    frontier.open_run(Run(1, False, {}), keep_queue=False)
    CrashMarker(tmp_path, 1, "scan").set("ours")
    CrashMarker(tmp_path, 12).set("another worker's")
    count_crashes(tmp_path, frontier, 1)
    assert frontier.notes(NAMESPACE) == {"ours": 1}
    frontier.close()
