"""Feeding a job: an upload, its bad lines, and the lists that are kept for the next run."""

import tempfile
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import StoreError, UsageError
from spongescrapy.feeding import backlog
from spongescrapy.feeding.requests import ImportAction
from spongescrapy.queries.backlog import kept_lists, kept_urls
from spongescrapy.service import bad_lines
from spongescrapy.service.children import run_child
from spongescrapy.service.entries import JobEntry
from spongescrapy.service.errors import ConflictError, ForbiddenError, NotFoundError, TooLargeError
from spongescrapy.service.models import Items
from spongescrapy.service.routes.common import After, Limit, Service, TheJob, TheService, chunks_of
from spongescrapy.terminal import one_line

FEED_SECONDS = 900

router = APIRouter(prefix="/api/jobs/{id}", tags=["urls"])

_LIST_BODY = {
    "requestBody": {
        "required": True,
        "description": "A list of URLs, a CSV, a crawl.log or a recovery journal, plain or gzip.",
        "content": {"text/plain": {"schema": {"type": "string"}}},
    }
}


@router.post("/feed", openapi_extra=_LIST_BODY)
async def feed(
    service: TheService,
    entry: TheJob,
    request: Request,
    force: Annotated[bool, Query(description="Fetch them even if the run has seen them.")] = False,
    done: Annotated[bool, Query(description="Mark them as fetched, and fetch nothing.")] = False,
    seeds: Annotated[bool, Query(description="Take them as seeds, which widen the scope for good.")] = False,
    scoped: Annotated[bool, Query(description="Leave out those outside the job's scope.")] = False,
    name: Annotated[str, Query(min_length=1, max_length=255, description="What to call the list.")] = "The list",
) -> dict[str, Any]:
    """Hands URLs to the open run, or else to the next, and answers with the counts of `sponge feed --json`.

    `bad_lines` has the first 100 lines that hold no URL, and `upload` names the download of them all.
    """
    if (done and (force or seeds or scoped)) or (seeds and scoped):
        raise UsageError("`done` goes with no other flag, and `seeds` does not go with `scoped`.")
    action = ImportAction.DONE if done else ImportAction.FORCE if force else ImportAction.AUTO
    with tempfile.NamedTemporaryFile(dir=service.jobs.crawls.root.uploads, suffix=".upload") as file:
        async for chunk in chunks_of(request, service.most_upload_bytes, "A list"):
            file.write(chunk)
        file.flush()
        arguments = {"path": file.name, "name": one_line(name), "action": action, "seeds": seeds, "scoped": scoped}
        return await run_in_threadpool(_submit, service, entry, arguments)


def _submit(service: Service, entry: JobEntry, arguments: dict[str, Any]) -> dict[str, Any]:
    crawls = service.jobs.crawls
    if entry.from_command_line and not crawls.trust.private and arguments["action"] != ImportAction.DONE:
        # Its process may reach private addresses, so the API must not lead it out of the scope it was given.
        if arguments["seeds"]:
            raise ForbiddenError("A job from the command line takes seeds only if the operator passes --allow-private.")
        arguments["scoped"] = True
    if crawls.ensemble and ((run := crawls.latest_run(entry)) is None or run.ended):
        raise ConflictError("In an ensemble only an open run can be fed. Run the job first.")
    may_read_files = crawls.trust.files and crawls.trust.private  # Without both, the crawl would pass them over.
    directory = crawls.directory(entry)
    upload, rejects = bad_lines.new_file(directory)
    arguments |= {"directory": str(directory.path), "may_read_files": may_read_files, "bad_lines": str(rejects)}
    with service.feeds.passage():
        reply = run_child(["spongescrapy.service.feeding"], arguments, crawls.plan(entry).setting, FEED_SECONDS)
    if reply.code is None:
        raise TooLargeError(f"Feeding the list took over {FEED_SECONDS} s, and was given up part of the way. Split it.")
    if reply.answer is None:
        raise StoreError(f"Feeding the list ended with code {reply.code}.")
    if "refusal" in reply.answer:
        raise (UsageError if reply.answer["is_own_fault"] else StoreError)(reply.answer["refusal"])
    counts: dict[str, Any] = reply.answer
    shown = list(islice(bad_lines.read_lines(rejects), bad_lines.SHOWN)) if rejects.exists() else []
    return counts | {"notes": reply.said.splitlines(), "bad_lines": shown, "upload": upload if shown else None}


@router.get("/feed/bad-lines/{upload}", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def download_bad_lines(service: TheService, entry: TheJob, upload: str) -> Response:
    """All the lines of an upload that hold no URL, each with its number and cause."""
    lines = bad_lines.read_lines(bad_lines.find_file(_directory(service, entry), upload))

    def blocks() -> Iterator[str]:
        while block := list(islice(lines, 1000)):
            yield "".join(f"line {each['line']}: {each['cause']}: {each['text']}\n" for each in block)

    headers = {"Content-Disposition": 'attachment; filename="bad-lines.txt"'}
    return StreamingResponse(blocks(), media_type="text/plain", headers=headers)


@router.get("/backlog", response_model=Items)
def list_backlog(service: TheService, entry: TheJob) -> Any:
    """The lists that are kept for the next run: `id`, `name`, `action`, `seeds`, `scoped`, `kept_at` and `urls`."""
    return {"items": kept_lists(_directory(service, entry)), "next": None}


@router.get("/backlog/{kept}", response_model=Items)
def list_kept_urls(service: TheService, entry: TheJob, kept: str, after: After = None, limit: Limit = 100) -> Any:
    """The `url`s of one such list."""
    path = _kept_list(service, entry, kept)

    def source() -> Generator[dict[str, Any], None, None]:
        yield from ({"url": url} for url in kept_urls(path))

    return service.scans.page((entry.id, "backlog", kept), source, after, limit)._asdict()


@router.delete("/backlog/{kept}", response_model=Items)
def remove_kept_list(service: TheService, entry: TheJob, kept: str) -> Any:
    """Removes a list before a run takes it. Answers with those that are left."""
    path = _kept_list(service, entry, kept)
    if entry.state == "running":
        raise ConflictError("The run is taking this list. Drop its URLs from the queue, or pause the job first.")
    path.unlink(missing_ok=True)
    return list_backlog(service, entry)


def _kept_list(service: Service, entry: JobEntry, kept: str) -> Path:
    for path in backlog.paths(_directory(service, entry)):
        if path.stem == kept:
            return path
    raise NotFoundError("There is no such list. A run may have taken it.")


def _directory(service: Service, entry: JobEntry) -> CrawlDirectory:
    """Not made if it is missing: a look at a job that has just been deleted must not bring its folder back."""
    return CrawlDirectory(service.jobs.crawls.folder(entry.id) / "crawl")
