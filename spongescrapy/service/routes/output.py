"""Runs, and what they gave: records and files."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse

from spongescrapy import layout
from spongescrapy.errors import UsageError
from spongescrapy.queries import files, runs
from spongescrapy.queries.pace import pace_of
from spongescrapy.queries.paging import number_in
from spongescrapy.queries.report import gather
from spongescrapy.queries.status import status_of, summary_of
from spongescrapy.queries.view import CrawlView
from spongescrapy.service import report
from spongescrapy.service.errors import NotFoundError
from spongescrapy.service.job_runner import SUMMARIES
from spongescrapy.service.models import Items
from spongescrapy.service.routes.common import After, Limit, RunNumber, TheJob, TheService

router = APIRouter(prefix="/api/jobs/{id}/runs", tags=["output"])

# Whatever a page held, a browser saves it and never shows or runs it.
_INERT = {"Content-Security-Policy": "sandbox; default-src 'none'"}
_BYTES: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}


@router.get("", response_model=Items)
def list_runs(service: TheService, entry: TheJob, after: After = None, limit: Limit = 100) -> Any:
    """Their summaries, the newest first. One that is not over has its figures so far."""
    with service.jobs.crawls.view(entry) as crawl:
        if crawl is None:
            return {"items": [], "next": None}
        latest = crawl.latest_run().number
        first = min(latest, number_in(after) - 1) if after else latest
        oldest = max(1, latest - (entry.stored["keep_runs"] or latest))
        numbers = range(first, oldest - 1, -1)[:limit]
        found = [status_of(crawl) if number == latest else _summary(crawl, number) for number in numbers]
    cursor = str(numbers[-1]) if numbers and numbers[-1] > oldest else None
    return {"items": [summary for summary in found if summary], "next": cursor}


def _summary(crawl: CrawlView, number: int) -> dict[str, Any] | None:
    with suppress(UsageError):
        return summary_of(crawl, number)
    return crawl.frontier.notes(SUMMARIES, [str(number)]).get(str(number))


@router.get("/{n}/records", response_model=Items)
def records(
    service: TheService,
    entry: TheJob,
    run: RunNumber,
    kind: Annotated[str, Query(alias="type", max_length=200, description="Only records of this type.")] = "",
    after: After = None,
    limit: Limit = 100,
) -> Any:
    with service.crawl(entry) as crawl:
        return runs.records(crawl, run, entry.stored["writers"], kind, after, limit)._asdict()


@router.get("/{n}/pace")
def pace(service: TheService, entry: TheJob, run: RunNumber) -> dict[str, Any]:
    """`points`: pairs of seconds and pages so far, from the run's crawl.log on this service."""
    return {"points": pace_of(service.jobs.crawls.directory(entry).run_folder(run) / layout.CRAWL_LOG)}


@router.get("/{n}/report", response_class=Response, responses=_BYTES)
def download_report(service: TheService, entry: TheJob, run: RunNumber) -> Response:
    """What `sponge report` writes."""
    with service.crawl(entry) as crawl:
        page = report.render(gather(crawl, run))
    headers = _INERT | {"Content-Disposition": f'attachment; filename="report-{run}.html"'}
    return Response(page, headers=headers, media_type="application/octet-stream")


@router.get("/{n}/files", response_model=Items)
def list_files(service: TheService, entry: TheJob, run: RunNumber, after: After = None, limit: Limit = 100) -> Any:
    """The run's files on this service, each with `path` and `size`. The archive of all runs is below `warc/`."""
    return files.listing(service.jobs.crawls.directory(entry), run, after, limit)._asdict()


@router.get("/{n}/files/{path:path}", response_class=FileResponse, responses=_BYTES)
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
