"""Large pages are scanned in another process, with the same result."""

import asyncio
import sys
from types import SimpleNamespace

import pytest

from spongescrapy.crawl.fetch import Fetch, FetchedResponse
from spongescrapy.crawl.scanner import MAX_STARTS, MIN_BYTES, WARM_UP_BYTES, Scanner
from spongescrapy.frontier.model import Task
from spongescrapy.job.schema import Job
from spongescrapy.web.document import Document

URL = "http://127.0.0.1/a/"
FETCH = Fetch(Task("key", URL, "127.0.0.1"))
HEADERS = {"content-type": "text/html; charset=windows-1252", "link": "</next>; rel=next", "x-robots-tag": "noindex"}
BODY = (
    "<title>Café</title><base href=/b/><meta name=robots content=nofollow><meta name=referrer content=origin>"
    "<meta http-equiv=refresh content='9;url=r'><link rel=canonical href=c><img src=i.png data-src=lazy.png>"
    "<p id=top>Some <a href='p?é#part'>words</a> <a href=http://[>here</a><script>load('x.js')</script>"
).encode("windows-1252")
USUAL = ["title", "links", "assets", "text_signature", "noindex", "nofollow", "referrer_policy", "base_url", "text"]
ON_REQUEST = ["deferred", "canonical", "fragment_names", "fragment_links", "malformed_links", "references"]


def response(body=BODY, headers=HEADERS):
    return FetchedResponse(SimpleNamespace(status=200), headers, body)


def scan(job, *responses, meanwhile=lambda scanner: None):
    async def scan_all():
        scanner = Scanner(job)
        scans = asyncio.gather(*(scanner.scan(FETCH, each) for each in responses))
        await asyncio.sleep(0)
        meanwhile(scanner)
        await scans
        scanner.close()
        await asyncio.sleep(0)

    asyncio.run(scan_all())
    return [each.document for each in responses]


@pytest.mark.parametrize("keys", [{}, {"check_links": True, "assets": True}])
def test_every_property_is_as_the_crawls_own_process_finds_it(keys):
    (there,), here = scan(Job(start_urls=[URL], **keys), response()), Document(URL, BODY, HEADERS)
    for name in USUAL + ON_REQUEST * bool(keys):
        assert getattr(there, name) == getattr(here, name) != [], name
    assert there.refreshes() == ["http://127.0.0.1/b/r"]
    assert "_scan" not in vars(there)
    assert [getattr(there, name) for name in ON_REQUEST] == [getattr(here, name) for name in ON_REQUEST]


def test_each_page_gets_its_own_answer_and_one_that_fails_is_left_to_the_crawl():
    bodies = [b"<title>%d</title>" % number + b"<p>words" * 9000 * (number % 3) for number in range(20)]
    bodies[7] = b"<div>" * 100_000
    documents = scan(Job(), *map(response, bodies))
    assert [each and each.title for each in documents] == [None if n == 7 else str(n) for n in range(20)]


def test_the_pages_of_a_process_that_dies_are_left_to_the_crawl():
    assert scan(Job(), response(), response(), meanwhile=lambda each: each._process._process.kill()) == [None, None]


def test_a_process_that_cannot_start_is_given_up(tmp_path, monkeypatch):
    (python := tmp_path / "python").write_text(f"#!/bin/sh\necho >> {tmp_path}/starts\n")
    python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))

    async def scan_in_turn():
        scanner = Scanner(Job())
        for _ in range(10):
            await scanner.scan(FETCH, response())

    asyncio.run(scan_in_turn())
    assert (tmp_path / "starts").read_text() == "\n" * MAX_STARTS


def test_a_short_crawl_starts_no_process():
    scanner, page = Scanner(Job()), response(b" " * (WARM_UP_BYTES // 2))
    assert [scanner.wants(FETCH, page) for _ in range(3)] == [False, False, True]
    assert not scanner.wants(FETCH, response(b" " * MIN_BYTES))
