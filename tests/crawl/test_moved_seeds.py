"""What a seed's redirect adds to the scope."""

from contextlib import closing
from itertools import pairwise

import pytest

from spongescrapy.crawl.processing.link_filter import follow_seed
from spongescrapy.crawl.processing.redirects import MOVED_SEEDS, remembered_rules
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.model import Batch
from spongescrapy.job.schema import Job
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.scope import Scope
from tests.support.site import Answer, html, moved


def whole(place):
    return f"http://port.example{place}" if place.startswith("/") else f"http://{place}"


@pytest.mark.parametrize(
    ("hops", "inside", "outside"),
    [
        ("/jobs/ /jobs", "/jobs/pilot /jobs?page=2", "/ /shop /jobs-old"),
        ("/jobs/ /careers", "/careers/pilot", "/shop"),
        ("/jobs/ /en/jobs", "/en/jobs/pilot", "/en/shop"),
        ("/jobs/ /careers/index.html", "/careers/pilot", "/shop"),
        ("/docs/1.2/ /docs/1.2", "/docs/1.2?q", "/docs/1.3/"),
        ("/jobs/ /", "/jobs/pilot", "/shop"),
        ("/jobs/ / /en/", "/jobs/pilot", "/en/shop"),
        ("/jobs/ /index.php?page=jobs", "/jobs/pilot", "/index.php?page=shop /shop"),
        ("/en/jobs/ /en/", "/en/jobs/pilot", "/en/shop"),
        ("/jobs/ /jobs new.example/jobs", "new.example/jobs/pilot", "new.example/shop /shop"),
        ("/jobs/ new.example/", "/jobs/pilot", "new.example/shop"),
        ("/jobs/ jobs.port.example/", "jobs.port.example/pilot", "/shop"),
        ("/docs/intro /manual/intro", "/manual/tides", "/shop"),
        ("/docs/intro /login", "/docs/tides", "/shop"),
        ("/docs/a.html new.example/docs/a.html", "new.example/docs/b.html", "new.example/shop"),
        ("/ new.example/index.html", "new.example/shop", "other.example/"),
    ],
)
def test_a_seed_that_names_a_part_never_opens_more_than_a_part(hops, inside, outside):
    urls = list(map(whole, hops.split()))
    scope = Scope(Job(start_urls=urls[:1], scope="prefix"))
    for url, target in pairwise(urls):
        follow_seed(scope, url, 301, target)
    assert [url for url in [*urls, *map(whole, inside.split())] if not scope.covers(url)] == []
    assert [url for url in map(whole, outside.split()) if scope.covers(url)] == []


@pytest.mark.parametrize(
    ("seed", "scope", "note", "holds"),
    [
        ("/jobs/", "prefix", "prefix:port.example/", False),
        ("/", "prefix", "prefix:new.example/", True),
        ("/jobs/", "host", "host:new.example", True),
        ("/", "prefix", "host:new.example", False),
        ("/", "prefix", {"scope": "host", "rule": "host:new.example"}, False),
    ],
)
def test_a_stored_rule_that_may_be_too_wide_is_forgotten(tmp_path, seed, scope, note, holds):
    job = Job(start_urls=[whole(seed)], scope=scope)
    keys = UrlKeys(job.identity)
    with closing(open_backend(None, tmp_path)) as frontier:
        frontier.commit(None, Batch(notes={MOVED_SEEDS: {keys.key(whole(seed)): note}}))
        assert list(remembered_rules(job, keys, frontier)) == [note] * holds


def test_the_section_is_crawled_also_while_its_seed_is_down(site, project):
    web = site({"/jobs/": moved("/careers", 308), "/careers": html("/careers/pilot", "/shop"), "*": html()})
    job = project(start_urls=[web.url("/jobs/")], scope="prefix", sitemaps=False, http={"retries": 0})
    assert "Only that page is added to the scope, with what lies below it" in job.crawl().stderr
    web.pages["/jobs/"] = Answer(status=500)
    job.crawl(code=None)
    assert job.urls(1) == job.urls(2) == [web.url("/careers"), web.url("/careers/pilot")]
    assert {record["change"] for record in job.records(2)} == {"unchanged"}
    assert "/shop" not in web.counts()
