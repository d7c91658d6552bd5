"""What the routes share: the service's parts, parameters, and bodies that are read within limits."""

import re
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request

from spongescrapy.errors import JobError
from spongescrapy.job.loading import parse_job_text
from spongescrapy.job.text import decode_text
from spongescrapy.queries.view import CrawlView
from spongescrapy.service.children import ConcurrencyLimiter
from spongescrapy.service.entries import JobEntry
from spongescrapy.service.errors import SOURCE, ConflictError, NotFoundError, TooLargeError
from spongescrapy.service.jobs import JobManager
from spongescrapy.service.scans import Scans

MAX_JOB_BYTES = 1 << 20
_BARE_URL = re.compile(r'[^\s{}\["#/][^\s"]*')


@dataclass
class Service:
    jobs: JobManager
    most_upload_bytes: int
    scans: Scans = field(default_factory=Scans)
    checks: ConcurrencyLimiter = field(default_factory=lambda: ConcurrencyLimiter(4, 14))
    trials: ConcurrencyLimiter = field(default_factory=lambda: ConcurrencyLimiter(2, 4))
    feeds: ConcurrencyLimiter = field(default_factory=lambda: ConcurrencyLimiter(2, 4))
    downloads: ConcurrencyLimiter = field(default_factory=lambda: ConcurrencyLimiter(2, 4))
    closing: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def crawl(self, entry: JobEntry) -> Iterator[CrawlView]:
        with self.jobs.crawls.view(entry) as crawl:
            if crawl is None:
                raise ConflictError("The job has had no run yet.")
            yield crawl


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]


def _entry(service: TheService, id: str) -> JobEntry:
    return service.jobs.get(id)


async def chunks_of(request: Request, most: int, what: str) -> AsyncIterator[bytes]:
    refusal = TooLargeError(f"{what} may have {most / (1 << 20):g} MiB at most.")
    if (stated := request.headers.get("content-length", "")).isdecimal() and int(stated) > most:
        raise refusal
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > most:
            raise refusal
        yield chunk


async def _job_text(request: Request) -> str:
    text = decode_text(b"".join([chunk async for chunk in chunks_of(request, MAX_JOB_BYTES, "A job")]))
    request.state.job_text = text
    return text


def _job_as_written(text: Annotated[str, Depends(_job_text)]) -> dict[str, Any]:
    if _BARE_URL.fullmatch(url := text.strip()):
        if not re.search(r"[.:]|^localhost", url):
            raise JobError(SOURCE, [("", "It is neither JSON nor a URL, such as https://example.org/.")])
        return {"start_urls": [url.replace("${", "$${")]}
    return parse_job_text(text, SOURCE)


TheJob = Annotated[JobEntry, Depends(_entry)]
JobAsWritten = Annotated[dict[str, Any], Depends(_job_as_written)]
After = Annotated[str | None, Query(max_length=8192, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000)]

JOB_BODY = {
    "requestBody": {
        "required": True,
        "description": "The text of a job file, native or Data Sponge's, or a bare URL.",
        "content": {
            "application/json": {"schema": {"type": "object"}, "example": {"start_urls": ["https://example.org/"]}},
            "text/plain": {"schema": {"type": "string"}},
        },
    }
}


def _run_number(
    service: TheService,
    entry: TheJob,
    n: Annotated[str, Path(pattern=r"^(latest|[0-9]{1,9})$", description="A run's number, or `latest`.")],
) -> int:
    latest = service.jobs.crawls.latest_run(entry)
    if latest is None or (n != "latest" and not 1 <= int(n) <= latest.number):
        raise NotFoundError("The job has no such run.")
    return latest.number if n == "latest" else int(n)


RunNumber = Annotated[int, Depends(_run_number)]
