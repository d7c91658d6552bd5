"""Checking, submitting, editing, watching and steering jobs."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from spongescrapy.errors import SpongeError, UsageError
from spongescrapy.job.schedule import Schedule
from spongescrapy.queries.paging import number_in
from spongescrapy.service.children import STDIN, run_child
from spongescrapy.service.entries import JobEntry
from spongescrapy.service.error_responses import with_lines
from spongescrapy.service.errors import ForbiddenError, NotFoundError
from spongescrapy.service.jobs import iso_time
from spongescrapy.service.models import EditableJob, JobInfo, JobItems, Validation
from spongescrapy.service.routes.common import JOB_BODY, After, JobAsWritten, Limit, Service, TheJob, TheService
from spongescrapy.service.vetting import vet
from spongescrapy.web.urls import seed_url

TRY_SECONDS = 60

router = APIRouter(prefix="/api", tags=["jobs"])


def _original(
    service: TheService,
    id: Annotated[str | None, Query(alias="from", description="The job whose secrets the masks stand for.")] = None,
) -> JobEntry | None:
    return None if id is None else service.jobs.get(id)


Original = Annotated[JobEntry | None, Depends(_original)]


@router.post("/validate", response_model=Validation, openapi_extra=JOB_BODY)
def validate(service: TheService, job: JobAsWritten, original: Original, request: Request) -> Any:
    """Names every mistake in a job, and all that this service would refuse."""
    with service.checks.passage():
        stored, warnings = service.jobs.crawls.check(service.jobs.crawls.unmask(job, original))
    return {"valid": True, "job": stored, "warnings": with_lines(request, warnings), "next_runs": _next_runs(stored)}


def _next_runs(stored: dict[str, Any]) -> list[str]:
    if stored["mode"] != "continuous" or not stored["schedule"]:
        return []
    schedule, at = Schedule(**stored["schedule"]), time.time()
    return [iso_time(at := schedule.next_after(at)) for _ in range(3)]


@router.post("/try", openapi_extra=JOB_BODY)
def try_page(
    service: TheService, job: JobAsWritten, original: Original, url: Annotated[str, Query(max_length=8192)] = ""
) -> dict[str, Any]:
    """Fetches one URL, by default the first seed, and gives its records and links. Stores nothing."""
    crawls, arguments = service.jobs.crawls, ["spongescrapy", "try", "--json", "--", STDIN]
    if url:
        if (page := seed_url(url)) is None:
            raise UsageError("`url` is no URL.")
        if refusals := vet({"start_urls": page}, crawls.trust).refusals:
            raise ForbiddenError(f"`url` {refusals[0][1]}")
        arguments.append(page)
    with service.trials.passage():
        crawls.check(job := crawls.unmask(job, original))
        reply = run_child(arguments, job, crawls.untrusted_setting(), TRY_SECONDS)
    if not isinstance(reply.answer, dict):
        raise UsageError(f"The page took over {TRY_SECONDS} s." if reply.code is None else reply.said)
    return reply.answer


@router.post("/jobs", status_code=201, response_model=JobInfo, openapi_extra=JOB_BODY)
def submit(service: TheService, job: JobAsWritten, original: Original, response: Response) -> Any:
    """With `from`, it is a copy that keeps that job's secrets."""
    with service.checks.passage():
        entry = service.jobs.submit(job, original)
    response.headers["Location"] = f"/api/jobs/{entry.id}"
    return service.jobs.info(entry)


@router.get("/jobs", response_model=JobItems)
def list_jobs(service: TheService, after: After = None, limit: Limit = 100) -> Any:
    """The newest first."""
    entries = service.jobs.all()
    if after:
        before = number_in(after)
        entries = [entry for entry in entries if entry.position < before]
    cursor = str(entries[limit - 1].position) if len(entries) > limit else None
    return {"items": [service.jobs.info(entry) for entry in entries[:limit]], "next": cursor}


@router.get("/jobs/{id}", response_model=JobInfo)
def show(service: TheService, entry: TheJob) -> Any:
    return service.jobs.info(entry)


@router.get("/jobs/{id}/source", response_model=EditableJob)
def source(service: TheService, entry: TheJob) -> Any:
    """The job to edit or copy."""
    return {"job": service.jobs.source(entry), "revision": entry.revision}


@router.put("/jobs/{id}", response_model=JobInfo, openapi_extra=JOB_BODY)
def edit(
    service: TheService,
    id: str,
    job: JobAsWritten,
    revision: Annotated[int | None, Query(description="Answer 412 unless the job still has this revision.")] = None,
    new_run: Annotated[bool, Query(description="Drop an unfinished run that cannot take the edit.")] = False,
    run: Annotated[bool, Query(description="Also start or resume the job, unless it is at work.")] = False,
) -> Any:
    """Replaces the job, and keeps its history. A masked secret keeps its value, if it still goes to the same place."""
    with service.checks.passage():
        return service.jobs.info(service.jobs.edit(id, job, revision=revision, new_run=new_run, run=run))


@router.delete("/jobs/{id}", response_model=JobInfo)
def delete(service: TheService, entry: TheJob) -> Any:
    """Stops the job, and deletes it with its history and all its output. Answers with the job as it last was."""
    info = service.jobs.info(entry)
    service.jobs.delete(entry.id)
    return info


@router.post("/jobs/{id}/pause", response_model=JobInfo)
def pause(service: TheService, id: str) -> Any:
    """Holds the job, and gives its place to the next in the queue."""
    return service.jobs.info(service.jobs.pause(id))


@router.post("/jobs/{id}/resume", response_model=JobInfo)
def resume(service: TheService, id: str) -> Any:
    """Lets a paused or stopped job carry on."""
    return service.jobs.info(service.jobs.resume(id))


@router.post("/jobs/{id}/stop", response_model=JobInfo)
def stop(service: TheService, id: str) -> Any:
    return service.jobs.info(service.jobs.stop(id))


@router.post("/jobs/{id}/run", response_model=JobInfo)
def run_again(
    service: TheService,
    id: str,
    full: Annotated[bool, Query(description="Start a new run that fetches and emits everything.")] = False,
    carry_on: Annotated[bool, Query(alias="continue", description="Carry on a run that a limit ended.")] = False,
    new_run: Annotated[bool, Query(description="Drop an unfinished run, and start the next in its place.")] = False,
    accept_loss: Annotated[bool, Query(description="For this run, `recrawl.max_gone` holds nothing back.")] = False,
) -> Any:
    """Resumes an unfinished run, or else recrawls."""
    entry = service.jobs.run(id, full=full, carry_on=carry_on, new_run=new_run, accept_loss=accept_loss)
    return service.jobs.info(entry)


@router.get(
    "/jobs/{id}/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
def events(service: TheService, entry: TheJob) -> Response:
    """A `status` event with the job about once a second, and `deleted` at its end."""
    return StreamingResponse(
        _events(service, entry.id), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
    )


async def _events(service: Service, job_id: str) -> AsyncIterator[str]:
    while not service.closing.is_set():
        try:
            info = await run_in_threadpool(lambda: service.jobs.info(service.jobs.get(job_id)))
            yield f"event: status\ndata: {json.dumps(info)}\n\n"
        except NotFoundError:
            yield "event: deleted\ndata: {}\n\n"
            return
        except SpongeError:
            yield ": the store is away\n\n"
        await asyncio.sleep(1)
