"""Why a URL was or was not crawled."""

import time
from collections.abc import Iterator
from typing import Any

from spongescrapy.crawl.processing.link_filter import task_of
from spongescrapy.crawl.revisit.explanation import explain_due, explain_listed
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.run.unsettled import ORPHANS, is_orphan
from spongescrapy.errors import UsageError
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import REFUSALS, SITEMAP_KEY, DueGroup, Flag, Kind, Task, Verdict, Visit
from spongescrapy.queries.earlier_why import explain_earlier
from spongescrapy.queries.queue import first_match
from spongescrapy.queries.view import CrawlView
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.urls import seed_url

SKIPPED = (*REFUSALS, Verdict.ROBOTS, Verdict.NOT_ACCEPTED, Verdict.TOO_LARGE, Verdict.MARKED_DONE, Verdict.DROPPED)

_DETAILS = {
    Verdict.QUEUED: "it waits in the queue",
    Verdict.MARKED_DONE: "a feed or a recovery log marked it as fetched",
    Verdict.DROPPED: "it was dropped from the queue",
}
_ROLES = {Kind.CHECK: " when its link was tested", Kind.ASSET: " as an asset", Kind.SITEMAP: " as a sitemap"}


def explain(crawl: CrawlView, text: str, run: int | None = None) -> dict[str, Any]:
    """`url`, `verdict`, `detail`, and `path`: the URLs from the seed down to it. By default, for the latest run.

    A page that may have records also has `record_url`, which is how they spell its URL.
    """
    url = seed_url(text)
    if url is None:
        raise UsageError(f"{text!r} is not a URL.")
    latest = crawl.latest_run()
    if run is not None and run != latest.number:
        if not 1 <= run < latest.number:
            raise UsageError(f"There is no run {run}. The latest is run {latest.number}.")
        return explain_earlier(crawl, run, url)
    if RunState.of(latest).spider:
        return _explain_request(crawl, url)
    keys = UrlKeys(crawl.job().identity)
    visit = _visit(crawl, keys, url)
    if is_orphan(visit) and (answer := _not_due(crawl, keys, url)):
        return answer
    if visit is None:
        return {"url": url, "verdict": str(Verdict.NEVER_SEEN), "detail": _unseen(crawl, keys.key(url)), "path": []}
    path = _path(crawl, keys, visit.task)
    answer = {"url": url, "verdict": str(visit.verdict), "detail": _detail(visit, url), "path": path}
    if visit.verdict == Verdict.DROPPED and not visit.detail and (pattern := first_match(crawl.job().exclude, url)):
        answer["detail"] = f"{answer['detail']}, and it matches {pattern} in exclude"
    row = crawl.frontier.recall([visit.task.key]).get(visit.task.key)
    if row is None or not row.live:
        return answer
    page = PageHistory.from_row(row)
    if visit.verdict == Verdict.FETCHED:
        answer["detail"] = f"{answer['detail']}{_why_no_records(page)}"
    return answer | ({"record_url": page.url} if page.ids else {})


def _why_no_records(page: PageHistory) -> str:
    """For a page that was read and is in no index."""
    if page.version.noindex:
        return ". It gives no records: it says noindex, and the job has `skip_noindex`"
    if page.is_duplicate:
        return f". It gives no records: its canonical page {page.version.canonical} stands for it"
    return ""


def _explain_request(crawl: CrawlView, url: str) -> dict[str, Any]:
    """For a user's own spider, whose keys are fingerprints. One URL may have had many requests."""
    found: list[Visit] = []
    vias: dict[str, str | None] = {}
    for visit in crawl.frontier.visits():
        task = visit.task
        if task.via is None or (task.url not in vias and task.via != task.url):
            vias[task.url] = task.via
        if task.url.partition("#")[0] == url or (task.url[:8] == url[:8] and seed_url(task.url) == url):
            found.append(visit)
    if not found:
        detail = "the spider made no request for it, or a middleware such as the offsite or depth one dropped that"
        return {"url": url, "verdict": str(Verdict.NEVER_SEEN), "detail": detail, "path": []}
    visit = min(found, key=lambda each: each.verdict == Verdict.FETCHED)
    path, step = {visit.task.url: None}, visit.task.via
    while step is not None and step not in path:
        path[step], step = None, vias.get(step)
    detail = f"it answered {visit.status}" if visit.verdict == Verdict.FETCHED else _detail(visit, visit.task.url)
    if len(found) > 1:
        detail += f" (one of {len(found):,} requests for this URL)"
    return {"url": url, "verdict": str(visit.verdict), "detail": detail, "path": list(reversed(path))}


def _not_due(crawl: CrawlView, keys: UrlKeys, url: str) -> dict[str, Any] | None:
    """A run keeps no visit of such a page, which is why it need not go through them all."""
    frontier, options, key = crawl.frontier, crawl.job().recrawl.adaptive, keys.key(url)
    if options is None or RunState.of(crawl.latest_run()).full or frontier.notes(ORPHANS, [key]):
        return None
    entries = frontier.due_entries([key, SITEMAP_KEY + key])
    key = key if key in entries else SITEMAP_KEY + key
    if (
        key not in entries
        or not is_orphan(frontier.lookup([key]).get(key))
        or not (row := frontier.recall([key]).get(key))
    ):
        return None
    page = PageHistory.from_row(row)
    if entries[key].group == DueGroup.SITEMAPS and not entries[key].at:
        return None
    answer = {"url": url, "verdict": str(Verdict.NOT_DUE)} | explain_due(
        frontier, options, page, entries[key], time.time()
    )
    return answer | {"path": _path(crawl, keys, task_of(page))}


def _path(crawl: CrawlView, keys: UrlKeys, task: Task | None) -> list[str]:
    path: dict[str, None] = {}
    while task is not None:
        path[task.url] = None
        if task.via is None or task.via in path:
            break
        via, path[task.via] = task.via, None
        if visit := _visit(crawl, keys, via, sitemap_first=task.hops.endswith("M")):
            task = visit.task
        else:  # It was not due.
            rows = crawl.frontier.recall([key := keys.key(via), SITEMAP_KEY + key])
            task = next((task_of(PageHistory.from_row(row)) for row in rows.values()), None)
    return list(reversed(path))


def skipped(crawl: CrawlView) -> Iterator[dict[str, Any]]:
    """Every URL that the latest run met and did not take."""
    crawl.latest_run()
    for visit in crawl.frontier.visits(SKIPPED):
        task = visit.task
        if not task.flags & Flag.PROBE:
            yield {"url": task.url, "verdict": str(visit.verdict), "detail": _detail(visit, task.url), "via": task.via}


def _visit(crawl: CrawlView, keys: UrlKeys, url: str, *, sitemap_first: bool = False) -> Visit | None:
    wanted = [key := keys.key(url), SITEMAP_KEY + key][:: -1 if sitemap_first else 1]
    found = crawl.frontier.lookup(wanted)
    return next((found[key] for key in wanted if key in found), None)


def _detail(visit: Visit, url: str) -> str:
    task = visit.task
    detail = visit.detail or _DETAILS.get(visit.verdict, "")
    if visit.verdict == Verdict.FETCHED:
        role = _ROLES.get(Kind.SITEMAP if task.flags & Flag.PROBE else task.kind, "")
        detail = f"it answered {visit.status}{role}, at depth {task.depth}"
    elif visit.verdict == Verdict.QUEUED and task.tries:
        detail = f"it waits for try {task.tries + 1}"
    return detail if task.url == url else f"{detail} (the same page as {task.url})"


def _unseen(crawl: CrawlView, key: str) -> str:
    job = crawl.job()
    detail = "no seed, sitemap or link of this run names it"
    if not job.fetches_assets and not job.check_links:
        detail += " (images, scripts and styles are fetched only with `assets`)"
    if job.recrawl.adaptive is not None and (run := crawl.latest_run()).number > 1 and not RunState.of(run).full:
        if listed := explain_listed(crawl.frontier, key):
            return listed
        detail += ". A page that was not due may link to it. After a run with `--full`, every link has its verdict"
    row = crawl.frontier.recall([key]).get(key)
    if row is None or not row.run:
        return detail
    via = PageHistory.from_row(row).via
    return f"{detail}. Run {row.run} fetched it" + (f", by way of {via}" if via else "")
