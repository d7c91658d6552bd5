"""A crawl's URLs: feeding, listing and dropping them, and why one was or was not crawled."""

import logging
import tempfile
import threading
from collections.abc import Generator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from spongescrapy.errors import SpongeError, StoreError, UsageError
from spongescrapy.feeding.requests import ImportAction
from spongescrapy.queries.queue import Selection
from spongescrapy.queries.why import explain
from spongescrapy.service.children import run_child
from spongescrapy.service.entries import JobEntry
from spongescrapy.service.errors import ConflictError, ForbiddenError, TooLargeError
from spongescrapy.service.models import Dropped, Items
from spongescrapy.service.routes.common import After, Limit, Service, TheJob, TheService, chunks_of

logger = logging.getLogger(__name__)

FEED_SECONDS = 900
_DROP_SECONDS = 2

router = APIRouter(prefix="/api/jobs/{id}", tags=["urls"])

Host = Annotated[str, Query(max_length=300, description="Only this host's URLs.")]
Pattern = Annotated[str, Query(max_length=1000, description="A regular expression, with no look-around or \\1.")]
_LIST_BODY = {
    "requestBody": {
        "required": True,
        "description": "A list of URLs, a CSV, a crawl.log or a recovery journal, plain or gzip.",
        "content": {"text/plain": {"schema": {"type": "string"}}},
    }
}


@router.get("/why")
def why(service: TheService, entry: TheJob, url: Annotated[str, Query(max_length=16_384)]) -> dict[str, Any]:
    """`url`, `verdict`, `detail`, and `path`: the URLs from the seed down to it."""
    with service.crawl(entry) as crawl:
        return explain(crawl, url)


@router.get("/queue", response_model=Items)
def list_queue(
    service: TheService, entry: TheJob, host: Host = "", pattern: Pattern = "", after: After = None, limit: Limit = 100
) -> Any:
    selection = Selection(host, pattern)

    def source() -> Generator[dict[str, Any] | None, None, None]:
        with service.jobs.crawls.view(entry) as crawl:
            yield from selection.items(crawl.frontier) if crawl else ()

    return service.scans.page((entry.id, "queue", host, pattern), source, after, limit)._asdict()


@router.delete("/queue", response_model=Dropped, responses={202: {"model": Dropped}})
def drop(
    service: TheService,
    entry: TheJob,
    response: Response,
    host: Host = "",
    pattern: Pattern = "",
    everything: Annotated[bool, Query(alias="all", description="Needed with neither host nor pattern.")] = False,
) -> Any:
    """Drops queued URLs from this run. If that takes over two seconds, it answers 202 and goes on."""
    if not (host or pattern or everything):
        raise UsageError("Say what to drop: `host`, `pattern` or `all=true`.")
    selection, counts, faults = Selection(host, pattern), [0], list[SpongeError]()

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


@router.post("/feed", openapi_extra=_LIST_BODY)
async def feed(
    service: TheService,
    entry: TheJob,
    request: Request,
    force: Annotated[bool, Query(description="Fetch them even if the run has seen them.")] = False,
    done: Annotated[bool, Query(description="Mark them as fetched, and fetch nothing.")] = False,
    seeds: Annotated[bool, Query(description="Take them as seeds, which widen the scope for good.")] = False,
    scoped: Annotated[bool, Query(description="Leave out those outside the job's scope.")] = False,
) -> dict[str, Any]:
    """Hands URLs to the open run, or else to the next, and answers with the counts of `sponge feed --json`."""
    if (done and (force or seeds or scoped)) or (seeds and scoped):
        raise UsageError("`done` goes with no other flag, and `seeds` does not go with `scoped`.")
    action = ImportAction.DONE if done else ImportAction.FORCE if force else ImportAction.AUTO
    with tempfile.NamedTemporaryFile(dir=service.jobs.crawls.root.uploads, suffix=".upload") as file:
        async for chunk in chunks_of(request, service.most_upload_bytes, "A list"):
            file.write(chunk)
        file.flush()
        arguments = {"path": file.name, "action": action, "seeds": seeds, "scoped": scoped}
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
    arguments |= {"directory": str(crawls.directory(entry).path), "may_read_files": may_read_files}
    with service.feeds.passage():
        reply = run_child(["spongescrapy.service.feeding"], arguments, crawls.plan(entry).setting, FEED_SECONDS)
    if reply.code is None:
        raise TooLargeError(f"Feeding the list took over {FEED_SECONDS} s, and was given up part of the way. Split it.")
    if reply.answer is None:
        raise StoreError(f"Feeding the list ended with code {reply.code}.")
    if "refusal" in reply.answer:
        raise (UsageError if reply.answer["is_own_fault"] else StoreError)(reply.answer["refusal"])
    counts: dict[str, Any] = reply.answer
    return counts | {"notes": reply.said.splitlines()}
