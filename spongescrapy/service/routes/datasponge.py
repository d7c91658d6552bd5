"""Data Sponge's routes, with its bodies and its names for states."""

from contextlib import suppress
from typing import Any, Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from spongescrapy.job.datasponge import KEYS, is_data_sponge
from spongescrapy.job.masks import MASK, is_secret_name, redact_url, redact_urls_in
from spongescrapy.job.secrets import stored_urls
from spongescrapy.service.entries import JobEntry
from spongescrapy.service.errors import ConflictError
from spongescrapy.service.routes.common import JOB_BODY, JobAsWritten, Service, TheJob, TheService

router = APIRouter(prefix="/job", tags=["Data Sponge"])

OldState = Literal["SUBMITTED", "PROCESSING", "NODE_COMPLETE", "COMPLETE", "ABORTED"]
_STATES = {"queued": "SUBMITTED", "finished": "COMPLETE", "stopped": "ABORTED", "failed": "ABORTED"}


@router.post("", response_class=PlainTextResponse, openapi_extra=JOB_BODY)
def submit_job(service: TheService, job: JobAsWritten) -> str:
    """Answers with the new job's id."""
    with service.checks.passage():
        return service.jobs.submit(job).id


@router.get("")
def list_old_jobs(service: TheService, status: OldState | None = None) -> list[dict[str, Any]]:
    jobs = (_in_old_keys(service, entry) for entry in service.jobs.all())
    return [job for job in jobs if status in (None, job["status"])]


@router.get("/{id}")
def show_job(service: TheService, entry: TheJob) -> dict[str, Any]:
    return _in_old_keys(service, entry)


@router.delete("/{id}")
def abort_job(service: TheService, entry: TheJob) -> bool:
    """Stops the job, which stays listed."""
    with suppress(ConflictError):
        service.jobs.stop(entry.id)
    return True


def _in_old_keys(service: Service, entry: JobEntry) -> dict[str, Any]:
    job = entry.stored
    written = {key: entry.raw.get(key) for key in KEYS} if is_data_sponge(entry.raw) else {"jobName": entry.name}
    return {
        **dict.fromkeys(KEYS),
        **_masked(written),
        "startUrls": stored_urls(job),
        "maxThreads": job["concurrency"],
        "mode": job["mode"].upper(),
        "continuousCrawlInterval": round(min(job["interval"], 1e15) * 1000) if job["mode"] == "continuous" else 1000,
        "guid": entry.id,
        "coordinatorId": entry.opener or service.jobs.crawls.root.id,
        "status": _STATES.get(entry.state, "PROCESSING"),
        "submissionTime": round(entry.submitted_at * 1000),
    }


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: MASK if is_secret_name(key) else _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return redact_urls_in(redact_url(value)) if isinstance(value, str) and "://" in value else value
