"""Searches the records that stand from earlier runs, since the latest left out their unchanged pages."""

from collections.abc import Generator
from functools import partial

from spongescrapy.crawl.summary import Summary
from spongescrapy.frontier.history import PageHistory
from spongescrapy.queries.paging import Item, ResultPage, every_item
from spongescrapy.queries.record_search import RecordQuery, search
from spongescrapy.queries.runs import job_of
from spongescrapy.queries.site_records import history_has_records, records_of_page
from spongescrapy.queries.view import CrawlView

_PAGES_A_STEP = 1000


def pages_left_out(crawl: CrawlView, summary: Summary) -> int:
    """How many pages have records that `standing_matches` may find, and that the run itself did not give."""
    job, changes = job_of(crawl, summary["run"]), summary["changes"]
    if summary["run"] != crawl.latest_run().number or job["recrawl"]["emit"] == "all":
        return 0
    if not history_has_records(job):
        return 0
    partly = changes["changed"] if job["recrawl"]["emit"] == "changed_records" else 0
    return int(changes["unchanged"] + changes["unknown"] + partly + summary.get("not_due", 0))


def standing_matches(crawl: CrawlView, summary: Summary, query: RecordQuery) -> Generator[Item | None, None, None]:
    """Each `record` that fits and that the latest run did not give, with the share of the pages `searched` so far.

    Now and then a step has no record, to tell how far it has got. Every other page is passed over with None.
    """
    given = {record.get("id") for record in every_item(partial(_own_matches, crawl, summary["run"], query))}
    job = job_of(crawl, summary["run"])
    known = sum(summary["changes"].values()) + summary.get("not_due", 0)
    for number, row in enumerate(crawl.frontier.history(), 1):
        searched = min(number / known, 0.99)
        for record in filter(query.fits, records_of_page(PageHistory.from_row(row), job) if row.live else ()):
            if record["id"] not in given:
                given.add(record["id"])
                yield {"record": record, "searched": searched}
        yield None if number % _PAGES_A_STEP else {"record": None, "searched": searched}


def _own_matches(crawl: CrawlView, run: int, query: RecordQuery, after: str | None, limit: int) -> ResultPage:
    found = search(crawl, run, query, after, limit)
    return ResultPage(found.items, found.next)
