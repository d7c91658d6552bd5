"""A run's link findings by target, by page and as CSV, and how much of the site they cover."""

import codecs
import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from spongescrapy.crawl.summary import Summary, count_of
from spongescrapy.queries import runs
from spongescrapy.queries.audit_report import gap_in, places_of
from spongescrapy.queries.paging import Item, ResultPage, number_in
from spongescrapy.queries.view import CrawlView
from spongescrapy.records import LINK_FINDINGS, REMOVED
from spongescrapy.writers.csv import cell_text

MAX_PLACES = 20_000
"""A page of the list ends with the row that takes it past this many."""
CSV_COLUMNS = ("type", "url", "status", "error", "page", "line", "text", "href", "redirects", "warning")
_OF_THE_TARGET = ("type", "url", "status", "error", "warning", "redirects")


def findings(crawl: CrawlView, summary: Summary) -> list[Item]:
    """Those of the summary's run, each with its `places`, the broken first. Raises `MissingOutputError`."""
    run = summary["run"]
    if not any(summary.get(f"{kind}s") for kind in LINK_FINDINGS):
        return []
    if run == crawl.latest_run().number and not summary["outcome"]:  # Its files may lag behind its figures.
        return _standing(runs.logged_details(crawl, "finding"))
    if path := runs.details_file(crawl, run):
        stat = path.stat()
        return _in_file(path, stat.st_mtime_ns, stat.st_size)
    if run == crawl.latest_run().number:
        return _standing(runs.logged_details(crawl, "finding"))
    if path := runs.records_file(crawl, run):
        return _standing(runs.records_in(path, (*LINK_FINDINGS, REMOVED)))
    if runs.is_here(crawl, run):
        raise runs.MissingOutputError(
            f"Run {run} was made by an earlier release, which kept a run's broken links only in its writers' output."
        )
    raise runs.missing_output(run)


@lru_cache(maxsize=1)
def _in_file(path: Path, *_version: int) -> list[Item]:
    return _standing(runs.details_in(path, "finding"))


def _standing(records: Iterable[Item]) -> list[Item]:
    """After `--continue`, a later record replaces or withdraws an earlier one."""
    latest: dict[str, Item] = {}
    for record in records:
        if record["type"] == REMOVED:
            for each in record.get("ids", ()):
                latest.pop(each, None)
        else:
            target = {name: record.get(name) for name in _OF_THE_TARGET} | {"redirects": record.get("redirects", [])}
            latest[record["id"]] = target | {"places": places_of(record)}
    return sorted(latest.values(), key=lambda each: (LINK_FINDINGS.index(each["type"]), each["url"]))


def by_page(found: list[Item]) -> list[Item]:
    """Each page with its `places`, in the order of their lines. Each place has its `target`."""
    pages: defaultdict[str, list[tuple[Item, Item]]] = defaultdict(list)
    for finding in found:
        target = {name: finding[name] for name in _OF_THE_TARGET}
        for place in finding["places"]:
            pages[place["page"]].append((place, target))
    return [
        {"page": page, "places": sorted((place | {"target": target} for place, target in places), key=_line)}
        for page, places in sorted(pages.items())
    ]


def _line(place: Item) -> int:
    return place["line"] or 0


def page_of_rows(rows: list[Item], after: str | None, limit: int, places: int = MAX_PLACES) -> ResultPage:
    start = end = number_in(after or "0")
    size = 0
    while end < min(len(rows), start + limit) and size < places:
        size, end = size + len(rows[end]["places"]), end + 1
    return ResultPage(rows[start:end], str(end) if end < len(rows) else None)


def is_unjudged(found: list[Item], check: dict[str, str]) -> bool:
    """Whether an empty list of findings would be no verdict at all. `check` is the run's `coverage`."""
    return not found and check["state"] in ("off", "running", "stopped", "failed")


def csv_name(run: int, check: dict[str, str]) -> str:
    """`check` is the run's `coverage`. The file has no other place to say that it is not whole."""
    return f"links-{run}{'' if check['state'] == 'complete' else '-incomplete'}.csv"


def csv_chunks(found: list[Item]) -> Iterator[bytes]:
    """A row for each place."""
    yield codecs.BOM_UTF8 + _csv([CSV_COLUMNS])
    for finding in found:
        target = finding | {"redirects": " -> ".join(f"{hop['status']} {hop['url']}" for hop in finding["redirects"])}
        yield _csv(map((target | place).get, CSV_COLUMNS) for place in finding["places"])


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(cell_text, row) for row in rows)
    return text.getvalue().replace("\0", "\ufffd").encode()


def coverage(crawl: CrawlView, summary: Summary, found: list[Item]) -> dict[str, str]:
    """How far the run's links were checked: a `state`, and a `message` that says what the findings are worth."""
    outcome, check = summary["outcome"], summary.get("link_check")
    if is_latest := summary["run"] == crawl.latest_run().number:
        check = check or runs.job_of(crawl, summary["run"]).get("check_links")
    if not check and not found and (is_latest or "link_check" in summary):
        return {"state": "off", "message": 'This run does not check links. A job with "check_links": true does.'}
    if outcome not in ("finished", "limit"):
        state, message = {
            None: ("running", "The check is still running. Its findings come when the run ends."),
            "interrupted": ("stopped", "The run was stopped before its end, which is when links are judged."),
        }.get(outcome, ("failed", f"The run failed before its links were judged. {summary['reason'] or ''}".strip()))
        earlier = " These findings are from when a limit ended it." if found else ""
        advice = " Resume it to get them." if state == "stopped" and is_latest and not found else ""
        return {"state": state, "message": message + earlier + advice}
    if not check and not found:
        return {"state": "unknown", "message": "This run reported no broken link, and does not say if it checked any."}
    check = check or {}
    records = (each | {"found_on": [place["page"] for place in each["places"]]} for each in found)
    if gap := gap_in(summary, records, check.get("unfollowed", 0)):
        return {"state": "limit" if outcome == "limit" else "incomplete", "message": gap}
    left_out = [
        words
        for key, words in (("external", "links to other sites"), ("fragments", "#fragments"))
        if check.get(key) is False
    ]
    rest = f" The job does not test {' or '.join(left_out)}." if left_out else ""
    return {"state": "complete", "message": f"The links of {count_of(summary['pages'], 'page')} were checked.{rest}"}
