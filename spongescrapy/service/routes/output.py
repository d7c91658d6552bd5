"""Runs, and what they gave: results, records, files, and the verdict on each URL."""

import json
import os
import tempfile
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse, RedirectResponse, StreamingResponse
from pydantic import Field

from spongescrapy import layout
from spongescrapy.crawl.processing.parser import timestamp
from spongescrapy.errors import UsageError
from spongescrapy.queries import files
from spongescrapy.queries.crawl_log import logged_times
from spongescrapy.queries.downloads import make_download
from spongescrapy.queries.pace import pace_of
from spongescrapy.queries.paging import number_in
from spongescrapy.queries.record_search import Matches, RecordQuery, search
from spongescrapy.queries.report import gather
from spongescrapy.queries.results import ResultKind, results_of
from spongescrapy.queries.seeds import seed_results
from spongescrapy.queries.status import status_of, summary_of
from spongescrapy.queries.unchanged_search import pages_left_out, standing_matches
from spongescrapy.queries.view import CrawlView
from spongescrapy.queries.why import explain
from spongescrapy.service import report
from spongescrapy.service.errors import NotFoundError
from spongescrapy.service.job_runner import SUMMARIES
from spongescrapy.service.models import Items
from spongescrapy.service.routes.common import After, Limit, RunNumber, TheJob, TheService

router = APIRouter(prefix="/api/jobs/{id}", tags=["output"])

# Whatever a page held, a browser saves it and never shows or runs it.
_INERT = {"Content-Security-Policy": "sandbox; default-src 'none'"}
_BYTES: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}
_AMONG_UNCHANGED = "u"
"""Begins a cursor that has passed the run's own records."""


class Records(Items):
    searched: float = Field(default=1, description="With `q` or `url`: the share of the records before `next`, to 1.")


@router.get("/runs", response_model=Items)
def list_runs(service: TheService, entry: TheJob, after: After = None, limit: Limit = 100) -> Any:
    """Their summaries, the newest first, with `started_at` where that is known. An open one has its figures so far."""
    with service.jobs.crawls.view(entry) as crawl:
        if crawl is None:
            return {"items": [], "next": None}
        latest = crawl.latest_run().number
        first = min(latest, number_in(after) - 1) if after else latest
        oldest = max(1, latest - (entry.stored["keep_runs"] or latest))
        numbers = range(first, oldest - 1, -1)[:limit]
        found = [_dated(crawl, summary) for number in numbers if (summary := _summary(crawl, number))]
    cursor = str(numbers[-1]) if numbers and numbers[-1] > oldest else None
    return {"items": found, "next": cursor}


def _summary(crawl: CrawlView, number: int) -> dict[str, Any] | None:
    if number == crawl.latest_run().number:
        return status_of(crawl)
    with suppress(UsageError):
        return summary_of(crawl, number)
    return crawl.frontier.notes(SUMMARIES, [str(number)]).get(str(number))


def _dated(crawl: CrawlView, summary: dict[str, Any]) -> dict[str, Any]:
    times = logged_times(crawl.directory, summary["run"])
    return {"started_at": timestamp(times[0]) if times else None} | summary


def _kept_summary(crawl: CrawlView, number: int) -> dict[str, Any]:
    if (summary := _summary(crawl, number)) is None:
        raise NotFoundError(f"Run {number} is not kept here.")
    return summary


@router.get("/why", tags=["urls"])
def why(
    service: TheService,
    entry: TheJob,
    url: Annotated[str, Query(max_length=16_384)],
    run: Annotated[int | None, Query(ge=1, description="An earlier run, as far as its files tell.")] = None,
) -> dict[str, Any]:
    """`url`, `verdict`, `detail`, and `path`: the URLs from the seed down to it. `record_url` finds its records."""
    with service.crawl(entry) as crawl:
        return explain(crawl, url, run)


@router.get("/runs/{n}/results", response_model=Items)
def list_results(service: TheService, entry: TheJob, run: RunNumber) -> Any:
    """What `result` can give, the job's purpose first. Each has `kind`, `partial`, `unavailable` and `size`."""
    with service.crawl(entry) as crawl:
        return {"items": [each._asdict() for each in results_of(crawl, _kept_summary(crawl, run))], "next": None}


@router.get("/runs/{n}/result", response_class=Response, responses=_BYTES)
def download_result(
    service: TheService,
    entry: TheJob,
    run: RunNumber,
    kind: Annotated[ResultKind | None, Query(description="By default, the first of `results`.")] = None,
) -> Response:
    """The site as of this run, in one file.

    `Sponge-Count` counts its rows, files or pages, and `Sponge-Partial` is a JSON list of why it is not the whole.
    """
    with (
        service.downloads.passage(),
        service.crawl(entry) as crawl,
        tempfile.TemporaryDirectory(".download", dir=service.jobs.crawls.root.uploads) as folder,
    ):
        offered = results_of(crawl, summary := _kept_summary(crawl, run))
        if (result := next((each for each in offered if kind in (None, each.kind)), None)) is None:
            raise NotFoundError(f"The job's results are: {', '.join(each.kind for each in offered) or 'none'}.")
        if result.unavailable:
            raise NotFoundError(result.unavailable)
        if result.kind == "links":
            return RedirectResponse("links.csv", headers={"Sponge-Partial": json.dumps(result.partial)})
        made = make_download(crawl, summary, result, Path(folder))
        file = made.path.open("rb")  # It outlives its folder, and so nothing is left if the client goes away.
    headers = _INERT | {
        "Content-Disposition": f'attachment; filename="{made.name}"',
        "Content-Length": str(os.fstat(file.fileno()).st_size),
        "Sponge-Count": str(made.entries),
        "Sponge-Partial": json.dumps(made.partial),
    }
    return StreamingResponse(_blocks(file), headers=headers, media_type="application/octet-stream")


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1 << 20), b"")


@router.get("/runs/{n}/records", response_model=Records, response_model_exclude_unset=True)
def records(
    service: TheService,
    entry: TheJob,
    run: RunNumber,
    kind: Annotated[str, Query(alias="type", max_length=200, description="Only records of this type.")] = "",
    q: Annotated[str, Query(max_length=1000, description="Words in a row, in a URL, a title or a value.")] = "",
    url: Annotated[str, Query(max_length=16_384, description="Only records with exactly this URL.")] = "",
    after: After = None,
    limit: Limit = 100,
) -> Any:
    """With `q` or `url`, the latest run's own records are followed by those of the unchanged pages that it left out."""
    query, cursor = RecordQuery(q, url, kind), after or ""
    with service.crawl(entry) as crawl:
        own = Matches([], None, 1) if cursor.startswith(_AMONG_UNCHANGED) else search(crawl, run, query, after, limit)
        if not (q or url):
            return {"items": own.items, "next": own.next}
        if run != crawl.latest_run().number:
            if cursor.startswith(_AMONG_UNCHANGED):
                raise UsageError(f"Run {run + 1} began during the search. Search again.")
            return own._asdict()
        if not (left_out := pages_left_out(crawl, summary := status_of(crawl))):
            return own._asdict()

    def source() -> Generator[dict[str, Any] | None, None, None]:
        with service.crawl(entry) as crawl:
            yield from standing_matches(crawl, summary, query)

    share = summary["records"] / (summary["records"] + left_out)
    if own.next is not None:
        return own._replace(searched=own.searched * share)._asdict()
    start = cursor.removeprefix(_AMONG_UNCHANGED) if cursor.startswith(_AMONG_UNCHANGED) else None
    page = service.scans.page((entry.id, "records", run, q, url, kind), source, start, limit - len(own.items))
    items = own.items + [step["record"] for step in page.items if step["record"]]
    if page.next is None:
        return {"items": items, "next": None, "searched": 1}
    searched = share + (1 - share) * (page.items[-1]["searched"] if page.items else 0)
    return {"items": items, "next": _AMONG_UNCHANGED + page.next, "searched": searched}


@router.get("/runs/{n}/seeds", response_model=Items)
def seeds(service: TheService, entry: TheJob, run: RunNumber, after: After = None, limit: Limit = 100) -> Any:
    """The lines of the run's seeds.jsonl, which is written at its end."""
    with service.crawl(entry) as crawl:
        return seed_results(crawl, run, after, limit)._asdict()


@router.get("/runs/{n}/pace")
def pace(service: TheService, entry: TheJob, run: RunNumber) -> dict[str, Any]:
    """`points`: pairs of seconds and pages so far, from the run's crawl.log on this service."""
    return {"points": pace_of(service.jobs.crawls.directory(entry).run_folder(run) / layout.CRAWL_LOG)}


@router.get("/runs/{n}/report", response_class=Response, responses=_BYTES)
def download_report(service: TheService, entry: TheJob, run: RunNumber) -> Response:
    """What `sponge report` writes."""
    with service.crawl(entry) as crawl:
        page = report.render(gather(crawl, run))
    headers = _INERT | {"Content-Disposition": f'attachment; filename="report-{run}.html"'}
    return Response(page, headers=headers, media_type="application/octet-stream")


@router.get("/runs/{n}/files", response_model=Items)
def list_files(service: TheService, entry: TheJob, run: RunNumber, after: After = None, limit: Limit = 100) -> Any:
    """The run's files on this service, each with `path` and `size`. The archive of all runs is below `warc/`."""
    return files.listing(service.jobs.crawls.directory(entry), run, after, limit)._asdict()


@router.get("/runs/{n}/files/{path:path}", response_class=FileResponse, responses=_BYTES)
def download(service: TheService, entry: TheJob, run: RunNumber, path: str) -> Response:
    found = files.locate(service.jobs.crawls.directory(entry), run, path)
    if found is None:
        raise NotFoundError("The run has no such file on this service.")
    return _Snapshot(found, headers=_INERT, media_type="application/octet-stream", filename=found.name)


class _Snapshot(FileResponse):
    """Sends no more than the file held when it was asked for, since a crawl may be adding to it."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        left = 0

        async def send_stated_length(message: Any) -> None:
            nonlocal left
            if message["type"] == "http.response.start":
                left = int(dict(message["headers"])[b"content-length"])
            else:
                message["body"] = message["body"][:left]
                left -= len(message["body"])
            await send(message)

        await super().__call__(scope, receive, send_stated_length)
