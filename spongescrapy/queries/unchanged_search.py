"""Searches the records that stand from earlier runs, since the latest left out their unchanged pages."""

from collections.abc import Generator, Iterable
from functools import partial

from spongescrapy.crawl.summary import Summary
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import HistoryRow
from spongescrapy.queries.paging import Item, ResultPage, every_item
from spongescrapy.queries.record_search import RecordQuery, search
from spongescrapy.queries.results import stored_job
from spongescrapy.queries.view import CrawlView

_PAGES_A_STEP = 1000


def pages_left_out(crawl: CrawlView, summary: Summary) -> int:
    """How many pages have records that `standing_matches` may find, and that the run itself did not give."""
    job, changes = stored_job(crawl), summary["changes"]
    if summary["run"] != crawl.latest_run().number or job["recrawl"]["emit"] == "all":
        return 0
    # The history has the records as they were before the enhancers.
    if any(enhancer["type"] != "dedup" for enhancer in job["enhancers"]):
        return 0
    partly = changes["changed"] if job["recrawl"]["emit"] == "changed_records" else 0
    return int(changes["unchanged"] + changes["unknown"] + partly + summary.get("not_due", 0))


def standing_matches(crawl: CrawlView, summary: Summary, query: RecordQuery) -> Generator[Item | None, None, None]:
    """Each `record` that fits and that the latest run did not give, with the share of the pages `searched` so far.

    Now and then a step has no record, to tell how far it has got. Every other page is passed over with None.
    """
    given = {record.get("id") for record in every_item(partial(_own_matches, crawl, summary["run"], query))}
    known = sum(summary["changes"].values()) + summary.get("not_due", 0)
    for number, row in enumerate(crawl.frontier.history(), 1):
        searched = min(number / known, 0.99)
        for record in filter(query.fits, _records_of(row)):
            if record["id"] not in given:
                given.add(record["id"])
                yield {"record": record, "searched": searched}
        yield None if number % _PAGES_A_STEP else {"record": None, "searched": searched}


def _own_matches(crawl: CrawlView, run: int, query: RecordQuery, after: str | None, limit: int) -> ResultPage:
    found = search(crawl, run, stored_job(crawl)["writers"], query, after, limit)
    return ResultPage(found.items, found.next)


def _records_of(row: HistoryRow) -> Iterable[Item]:
    if not row.live:
        return ()
    page = PageHistory.from_row(row)
    delivered = set(page.ids)
    standing = {"change": "unchanged", "run": page.run, "fetched_at": page.version.fetched_at}
    return (record | standing for record in page.delivered.records if record["id"] in delivered)
