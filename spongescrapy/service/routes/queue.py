"""A crawl's URLs: listing, counting and dropping them."""

import logging
import threading
from collections.abc import Generator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response

from spongescrapy.errors import SpongeError, UsageError
from spongescrapy.job.secrets import stored_urls
from spongescrapy.queries.queue import EXAMPLES, Selection
from spongescrapy.queries.sections import bare_host
from spongescrapy.service.entries import JobEntry
from spongescrapy.service.models import Dropped, Items
from spongescrapy.service.routes.common import After, Limit, Service, TheJob, TheService
from spongescrapy.web.urls import seed_url

logger = logging.getLogger(__name__)

_DROP_SECONDS = 2
_COUNTING_STEPS = 1000

router = APIRouter(prefix="/api/jobs/{id}", tags=["urls"])

Host = Annotated[str, Query(max_length=300, description="Only this host's URLs.")]
Section = Annotated[
    str, Query(max_length=1000, description="A URL, a host, a path such as /blog/, a query such as ?q=1, or any text.")
]
Pattern = Annotated[str, Query(max_length=1000, description="A regular expression, with no look-around or \\1.")]


def _selection(section: Section = "", host: Host = "", pattern: Pattern = "") -> Selection:
    return Selection(host, pattern, section)


TheSelection = Annotated[Selection, Depends(_selection)]


@router.get("/queue", response_model=Items)
def list_queue(
    service: TheService,
    entry: TheJob,
    section: Section = "",
    host: Host = "",
    pattern: Pattern = "",
    after: After = None,
    limit: Limit = 100,
) -> Any:
    """Any URL may stand for its `host` here, though not in a drop."""
    selection = Selection(bare_host(host), pattern, section)

    def source() -> Generator[dict[str, Any] | None, None, None]:
        with service.jobs.crawls.view(entry) as crawl:
            yield from selection.items(crawl.frontier) if crawl else ()

    return service.scans.page((entry.id, "queue", selection.key), source, after, limit)._asdict()


@router.get("/queue/count")
def count_queue(
    service: TheService,
    entry: TheJob,
    selection: TheSelection,
    among: Annotated[Literal["queue", "history"], Query(description="`history`: the pages it knows.")] = "queue",
    after: After = None,
) -> dict[str, Any]:
    """Counts the URLs that match, for half a second. Add up each `count` until `next` is null.

    Also gives `examples`, the selection's `meaning` in words, its pattern for `exclude`, and the `start_urls` in it.
    """

    def source() -> Generator[dict[str, Any], None, None]:
        with service.jobs.crawls.view(entry) as crawl:
            if crawl:
                yield from (selection.count_queued if among == "queue" else selection.count_known)(crawl.frontier)

    steps, cursor = service.scans.page((entry.id, "count", among, selection.key), source, after, _COUNTING_STEPS)
    return {
        "meaning": selection.meaning,
        "exclude": selection.pattern,
        "start_urls": [url for url in stored_urls(entry.stored) if selection.matches(seed_url(url) or url)],
        "count": sum(step["count"] for step in steps),
        "examples": [url for step in steps for url in step["examples"]][:EXAMPLES],
        "next": cursor,
    }


@router.delete("/queue", response_model=Dropped, responses={202: {"model": Dropped}})
def drop(
    service: TheService,
    entry: TheJob,
    response: Response,
    selection: TheSelection,
    everything: Annotated[bool, Query(alias="all", description="Needed with no other condition.")] = False,
) -> Any:
    """Drops queued URLs from this run. If that takes over two seconds, it answers 202 and goes on."""
    if not (selection.key or everything):
        raise UsageError("Say what to drop: `section`, `host`, `pattern` or `all=true`.")
    return _drop(service, entry, selection, response)


@router.post("/queue/exclude", response_model=Dropped, responses={202: {"model": Dropped}})
def keep_out(service: TheService, entry: TheJob, response: Response, selection: TheSelection) -> Any:
    """Adds the selection to the job's `exclude`, which an unfinished run takes at once, and drops it from the queue."""
    if selection.pattern is None:
        raise UsageError("Say what to keep out, with just one of `section`, `host` and `pattern`.")
    if selection.pattern not in entry.stored["exclude"]:
        job = service.jobs.source(entry)
        before = job.get("exclude") or []
        exclude = [*(before if isinstance(before, list) else [before]), selection.pattern.replace("${", "$${")]
        with service.checks.passage():
            service.jobs.edit(entry.id, job | {"exclude": exclude}, revision=entry.revision)
    if service.jobs.crawls.latest_run(entry) is None:
        return {"dropped": 0, "finished": True}
    return _drop(service, entry, selection, response)


def _drop(service: Service, entry: JobEntry, selection: Selection, response: Response) -> dict[str, Any]:
    counts, faults = [0], list[SpongeError]()

    def work() -> None:
        try:
            with service.crawl(entry) as crawl:
                for count in selection.drop(crawl.frontier):
                    counts.append(count)
        except SpongeError as error:
            faults.append(error)
            logger.warning("%s: cannot drop URLs: %s", entry.name, error)

    thread = threading.Thread(target=work, name="drop", daemon=True)
    thread.start()
    thread.join(_DROP_SECONDS)
    is_finished = not thread.is_alive()
    if faults:
        raise faults[0]
    response.status_code = 200 if is_finished else 202
    return {"dropped": sum(counts), "finished": is_finished}
