"""Redirects that meet depth limits, cookie checks and throttles."""

import time
from collections import Counter
from email.utils import formatdate

from spongescrapy.crawl.politeness.retries import retry_after
from tests.support.site import Answer, html, moved


def test_a_shorter_path_to_a_redirect_is_one_to_its_target(site, project):
    web = site({"/": html("/1"), "/1": html("/old"), "/old": moved("/new", 301), "/new": html("/end"), "/end": html()})
    slow = site({"/": html(web.url("/old"), delay=1)})
    job = project(start_urls=[web.url(), slow.url()], max_depth=2)
    job.crawl()
    assert job.urls() == sorted([slow.url(), *map(web.url, ["/", "/1", "/new", "/end"])])


def test_a_cookie_check_that_turns_into_a_page_is_recorded_once(site, project):
    def gate(asked):
        return html(title="Members") if asked.headers["Cookie"] else moved("/", headers={"Set-Cookie": "seen=1"})

    def home(asked):
        return html("/a", "/next") if asked.headers["Cookie"] else moved("/gate")

    web = site({"/": home, "/gate": gate, "/a": moved("/gate"), "/next": html("/b", delay=0.5), "/b": moved("/gate")})
    job = project(start_urls=[web.url()])
    job.crawl()
    assert job.urls() == [web.url(path) for path in ("/", "/gate", "/next")]
    assert job.summary()["pages"] == 3


def test_a_date_in_retry_after_goes_by_the_servers_clock():
    now = time.time() - 3600
    assert retry_after(formatdate(now + 30, usegmt=True), time.time(), formatdate(now, usegmt=True)) == 30


def test_links_to_a_host_that_refuses_the_crawl_are_not_called_broken(site, project):
    odd = site({"/": Answer(status=999)})
    busy = site({"*": Answer(status=429), "/robots.txt": Answer(status=404)})
    web = site({"/": html(odd.url(), *(busy.url(f"/{number}") for number in range(20)))})
    job = project(start_urls=[web.url()], check_links=True, http={"retries": 0}, politeness={"delay": 0, "max_wait": 2})
    job.crawl()
    assert Counter(record["type"] for record in job.records()) == {"page": 1, "unverified_link": 21}


def test_a_ring_of_linked_redirects_is_an_error(site, project):
    ring = {"/x": moved("/y"), "/y": moved("/z", 301), "/z": moved("/x")}
    job = project(start_urls=[site({"/": html(*ring), **ring}).url()])
    job.crawl()
    assert [error["kind"] for error in job.summary()["errors"]] == ["redirect loop"]


def test_a_link_that_was_only_tested_is_crawled_when_a_seed_brings_it_into_scope(site, project):
    new = site({"/": html(), "/linked": html(), "/shunned": html()})
    shy = html(new.url("/shunned"), headers={"X-Robots-Tag": "nofollow"})
    web = site({"/": html(new.url("/linked"), "/shy"), "/shy": shy})
    old = site({"/": Answer(status=301, headers={"Location": new.url()}, delay=1)})
    job = project(start_urls=[web.url(), old.url()], check_links=True)
    job.crawl()
    pages = sorted(record["url"] for record in job.records(type="page"))
    assert pages == [new.url(), new.url("/linked"), web.url(), web.url("/shy")]
