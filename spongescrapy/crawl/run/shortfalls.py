"""What a run has left undone: URLs that it could not fetch, stores that lack pages, a crawl that ended at its seeds."""

import time
from collections import Counter
from typing import Any

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.deletions import MIN_GUARDED
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.crawl.summary import count_of
from spongescrapy.frontier.contract import RUN_SPACE
from spongescrapy.frontier.model import REQUEST_KEY, Flag, Kind, Task, Verdict, Visit
from spongescrapy.web.urls import host_of

FED_LIFE = 30 * 86400
"""Seconds for which a fed URL is tried again in each run."""
MAX_HOSTS = 10
UNREAD_SHARE = 0.1
"""Of a host's pages. If more of them cannot be read any longer, that is an outage."""
_FED = "fed urls left"
"""Lasting notes: the key of a fed URL that is yet to be fetched, to the URL and the time at which it was first left."""
_UNFILLED = "unfilled stores"
"""Lasting notes: the name of a writer's cursor, to the writer's type and the name of its store."""
_LEFT_STATUSES = (-8, -61)
"""As in crawl.log: the host was given up, or its robots.txt could not be read."""
_FAILURES = (Verdict.FAILED, Verdict.ROBOTS)
_DEAD_ENDS = {
    Verdict.NOFOLLOW: "Their page says nofollow, which holds unless politeness.robots is false",
    Verdict.ROBOTS: "robots.txt bars them",
    Verdict.OUT_OF_SCOPE: "They are out of scope, which `scope` or `allowed_domains` can widen",
    Verdict.EXCLUDED: "`include` or `exclude` leaves them out",
}


def _was_left(visit: Visit) -> bool:
    return visit.verdict in _FAILURES and (visit.unreachable or visit.status in _LEFT_STATUSES)


def _may_yet_answer(visit: Visit) -> bool:
    return _was_left(visit) or (visit.verdict == Verdict.FAILED and (visit.status >= 500 or visit.status in (408, 429)))


def _hides_its_page(run: RunContext, visit: Visit) -> bool:
    is_final = visit.status in PERMANENT_REDIRECTS or visit.status in run.job.recrawl.gone_statuses
    return visit.task.kind == Kind.PAGE and not is_final and not _was_left(visit)


async def _outages(run: RunContext) -> tuple[Counter[str], dict[str, str]]:
    """By host, with a reason: many live pages that gave an error, led to a login or the like, or are barred now."""
    unread: Counter[str] = Counter()
    reasons: dict[str, str] = {}
    async for visits in in_steps(run.frontier.visits((*_FAILURES, Verdict.REDIRECTED))):
        hidden = {visit.task.key: visit for visit in visits if _hides_its_page(run, visit)}
        for key, row in run.frontier.recall(list(hidden)).items():
            if row.live:
                visit = hidden[key]
                unread[visit.task.host] += 1
                reasons.setdefault(visit.task.host, visit.detail)
    if not any(count >= MIN_GUARDED for count in unread.values()):
        return Counter(), {}
    pages = unread.copy()
    async for visits in in_steps(run.frontier.visits([Verdict.FETCHED])):
        pages.update(visit.task.host for visit in visits if visit.task.kind == Kind.PAGE)
    hosts = [host for host, count in unread.items() if count >= MIN_GUARDED and count > UNREAD_SHARE * pages[host]]
    return Counter({host: unread[host] for host in hosts}), {host: reasons[host] for host in hosts}


async def left_urls(run: RunContext, *, unknown: int = 0) -> dict[str, Any]:
    """The summary's `incomplete` and `left`. `unknown` counts the pages with that `change`."""
    urls, reasons = await _outages(run) if unknown >= MIN_GUARDED else (Counter[str](), {})
    async for visits in in_steps(run.frontier.visits(_FAILURES)):
        for visit in visits:
            if visit.task.kind == Kind.PAGE and _was_left(visit):
                urls[visit.task.host] += 1
                reasons.setdefault(visit.task.host, visit.detail)
    if not urls:
        return {}
    top = [{"host": host, "urls": count, "reason": reasons[host]} for host, count in urls.most_common(MAX_HOSTS)]
    return {"incomplete": True, "left": {"urls": urls.total(), "hosts": len(urls), "top": top}}


def unfilled_stores(run: RunContext, outcome: str) -> dict[str, Any]:
    """The summary's `unfilled`: stores that were found empty, and that no run has given every page since."""
    types = {f"writers.{index}": spec.type for index, spec in enumerate(run.job.writers)}
    cursors, before = run.frontier.notes(f"{RUN_SPACE}cursors"), run.frontier.notes(_UNFILLED)
    found = {name: [kind, store] for name, kind in types.items() if (store := cursors.get(name, {}).get("unfilled"))}
    is_filled = outcome == "finished" and (run.state.emit_all or run.job.recrawl.emit == "all")
    stores = {} if is_filled else {name: note for name, note in (before | found).items() if types.get(name) == note[0]}
    if stores != before:
        run.buffer.note({_UNFILLED: dict.fromkeys(before) | stores})
    return {"incomplete": True, "unfilled": [store for _, store in stores.values()]} if stores else {}


def fed_urls_left(run: RunContext) -> list[Task]:
    """Those that earlier runs could not fetch. No link may lead to them, and the user will not feed them again."""
    notes = run.frontier.notes(_FED)
    return [Task(key, url, host_of(url), flags=Flag.FED) for key, (url, _) in notes.items()]


async def keep_fed_urls(run: RunContext) -> None:
    """Notes the fed URLs that this run could not fetch, and forgets those that it has dealt with."""
    frontier, now = run.frontier, time.time()
    before = frontier.notes(_FED)
    async for visits in in_steps(frontier.visits(_FAILURES)):
        fed = (each.task for each in visits if each.task.flags & Flag.FED and _may_yet_answer(each))
        new = {task.key: [task.url, now] for task in fed if task.key not in before}
        # A URL alone would repeat a POST as a GET.
        run.buffer.note({_FED: {key: note for key, note in new.items() if not key.startswith(REQUEST_KEY)}})
    async for keys in in_steps(before):
        for key, visit in frontier.lookup(keys).items():
            if visit.verdict != Verdict.QUEUED and (not _may_yet_answer(visit) or now - before[key][1] > FED_LIFE):
                run.buffer.note({_FED: {key: None}})


async def dead_end(run: RunContext) -> str | None:
    """Why a crawl got no further than its seeds, if the job's rules or the site's are the cause."""
    counts: Counter[Verdict] = Counter()
    examples: dict[Verdict, str] = {}
    followed = (Verdict.FETCHED, Verdict.NOT_ACCEPTED, Verdict.REDIRECTED, Verdict.FAILED)
    async for visits in in_steps(run.frontier.visits((*followed, *_DEAD_ENDS))):
        for visit in visits:
            if visit.verdict not in _DEAD_ENDS:
                if visit.task.kind == Kind.PAGE and visit.task.depth:
                    return None
                continue
            if visit.task.kind == Kind.PAGE and visit.task.via and not _was_left(visit):
                counts[visit.verdict] += 1
                examples.setdefault(visit.verdict, visit.task.url)
    causes = [
        f"{cause} ({count_of(counts[verdict], 'link')}, such as {examples[verdict]})."
        for verdict, cause in _DEAD_ENDS.items()
        if counts[verdict]
    ]
    return " ".join(["No link of the seeds was followed.", *causes]) if causes else None
