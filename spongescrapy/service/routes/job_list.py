"""The jobs in brief, to be searched and watched."""

import time
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query

from spongescrapy.queries.paging import SECONDS, number_in
from spongescrapy.service.errors import NotFoundError
from spongescrapy.service.job_list import has_problems, mentions, row_of
from spongescrapy.service.models import Items
from spongescrapy.service.routes.common import After, Limit, TheService

router = APIRouter(prefix="/api", tags=["jobs"])


@router.get("/job-list", response_model=Items)
def list_jobs_in_brief(
    service: TheService,
    search: Annotated[str, Query(max_length=300, description="Words of the name, kind, state or start URLs.")] = "",
    problems: Annotated[bool, Query(description="Only the jobs that have `problems`.")] = False,
    after: After = None,
    limit: Limit = 100,
) -> Any:
    """The newest first, each with its `kind`, `start_url`, `last_run` and `problems`, the gravest first."""
    jobs, words, give_up = service.jobs, search.lower().split(), time.monotonic() + SECONDS
    before = number_in(after) if after else float("inf")
    entries = [entry for entry in jobs.all() if entry.position < before and mentions(entry, words)]
    rows: list[dict[str, Any]] = []
    for entry in entries:
        with suppress(NotFoundError):  # It has just been deleted.
            if not problems or has_problems(jobs, entry):
                rows.append(row_of(jobs, entry))
        if entry is not entries[-1] and (len(rows) == limit or time.monotonic() > give_up):
            return {"items": rows, "next": str(entry.position)}
    return {"items": rows, "next": None}
