"""For monitors and editors: health, metrics and the job schema."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, get_args

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from spongescrapy.service.entries import State
from spongescrapy.service.models import Health
from spongescrapy.service.routes.common import TheService

router = APIRouter(tags=["operations"])

_FIGURES = {
    "run": "The number of the job's latest run.",
    "pages": "Pages in the job's latest run.",
    "queued": "URLs that wait in the job's queue.",
    "records": "Records in the job's latest run.",
    "bytes": "Bytes downloaded in the job's latest run.",
    "seconds": "How long the job's latest run has crawled.",
}
Sample = tuple[dict[str, str], float]


@router.get("/health", response_model=Health, openapi_extra={"security": []})
async def health() -> Any:
    """The only route that needs no token."""
    return {"status": "ok"}


@router.get("/api/schema")
def job_schema() -> dict[str, Any]:
    """The JSON Schema of a job."""
    from spongescrapy.job import editors

    return editors.job_schema()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(service: TheService) -> PlainTextResponse:
    """In Prometheus's text format. All are gauges, since each run counts from zero."""
    jobs = [service.jobs.info(entry) for entry in service.jobs.all()]
    states = Counter(job["state"] for job in jobs)
    runs = [({"id": job["id"], "name": job["name"]}, job["status"]) for job in jobs if job["status"]]

    def spread(group: str, label: str) -> list[Sample]:
        return [(labels | {label: name}, count) for labels, status in runs for name, count in status[group].items()]

    errors = [(labels | {"kind": each["kind"]}, each["count"]) for labels, status in runs for each in status["errors"]]
    workers: list[Sample] = [(labels, sum(each["present"] for each in status["workers"])) for labels, status in runs]
    lines = [
        *_gauge("jobs", "Jobs in each state.", [({"state": state}, states[state]) for state in get_args(State)]),
        *_gauge("slots", "Jobs that this service runs at once, at most.", [({}, service.jobs.reconciler.most_at_once)]),
        *_gauge("slots_used", "Jobs that this service runs.", [({}, service.jobs.reconciler.processes)]),
        *_gauge("job_workers", "Processes that crawl the job.", workers),
        *_gauge("job_responses", "Answers in the job's latest run, by status.", spread("statuses", "status")),
        *_gauge("job_changes", "URLs in the job's latest run, by change.", spread("changes", "change")),
        *_gauge("job_errors", "Errors in the job's latest run, by kind.", errors),
    ]
    for figure, meaning in _FIGURES.items():
        lines += _gauge(f"job_{figure}", meaning, [(labels, status[figure]) for labels, status in runs])
    return PlainTextResponse("".join(lines), media_type="text/plain; version=0.0.4")


def _gauge(name: str, meaning: str, samples: list[Sample]) -> Iterator[str]:
    yield f"# HELP sponge_{name} {meaning}\n# TYPE sponge_{name} gauge\n"
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
    for labels, value in samples:
        pairs = ",".join(f'{label}="{text.translate(escapes)}"' for label, text in labels.items())
        yield f"sponge_{name}{{{pairs}}} {value}\n" if pairs else f"sponge_{name} {value}\n"
