"""The findings that a run shows, whatever became of their records."""

from spongescrapy.crawl.run.audit import findings
from spongescrapy.errors import PageError
from spongescrapy.queries import link_findings, runs
from spongescrapy.queries.view import CrawlView
from tests.crawl.rig import ORIGIN
from tests.support.site import html

PAGES = {f"/{number}": html(title=number, text="<img src=/lost.png>") for number in range(4)}
SITE = PAGES | {"/": html(*PAGES)}


def places(job):
    (finding,) = link_findings.findings(CrawlView(job.directory, job.frontier), job.summary)
    return [(place["page"].removeprefix(ORIGIN), place["line"]) for place in finding["places"]]


def test_a_continued_run_shows_a_finding_once_with_all_its_pages(crawl):
    job = crawl(SITE, check_links=True, max_pages=3)
    job.run()
    job.run(carry_on=True)
    assert places(job) == [(path, 1) for path in PAGES]


def test_an_enhancer_that_drops_a_finding_does_not_hide_it(crawl):
    job = crawl(SITE, check_links=True)
    job.enhance = lambda record: record if record["type"] == "page" else None
    job.run()
    assert {record["type"] for record in job.records} == {"page"}
    assert len(places(job)) == 4


def test_an_enhancer_that_fails_at_the_end_of_a_run_has_a_row_among_the_failures(crawl):
    def enhance(record):
        if record["type"] != "page":
            raise PageError("enhancer", "no title")
        return record

    job = crawl(SITE, check_links=True)
    job.enhance = enhance
    job.run()
    rows = list(runs.failures(job.frontier, counted=True))
    assert len(rows) == sum(error["count"] for error in job.summary["errors"]) == 2
    assert rows[1] == {"url": f"{ORIGIN}/lost.png", "status": None, "detail": "enhancer: no title", "via": None}
    assert list(runs.failures(job.frontier)) == rows[:1]
    kept = runs.logged_details(CrawlView(job.directory, job.frontier), "failure")
    assert [each["detail"] for each in kept] == [row["detail"] for row in rows]
    job.enhance = lambda record: record
    job.run()
    assert len(list(runs.failures(job.frontier, counted=True))) == 1


def test_a_page_past_the_limit_of_sources_is_listed_with_no_line(crawl, monkeypatch):
    monkeypatch.setattr(findings, "MAX_SOURCES", 3)
    job = crawl(SITE, check_links=True)
    job.run()
    assert places(job) == [("/0", 1), ("/1", 1), ("/2", 1), ("/3", None)]
