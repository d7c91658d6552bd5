"""What a run found changed or wrong."""

from collections.abc import Generator
from typing import Annotated, Any

from fastapi import APIRouter, Query

from spongescrapy.queries import runs
from spongescrapy.service.models import Items
from spongescrapy.service.routes.common import After, Limit, RunNumber, TheJob, TheService

router = APIRouter(prefix="/api/jobs/{id}/runs", tags=["output"])


@router.get("/{n}/changes", response_model=Items)
def changes(
    service: TheService,
    entry: TheJob,
    run: RunNumber,
    change: Annotated[str, Query(pattern="^(new|changed|gone|)$")] = "",
    after: After = None,
    limit: Limit = 100,
) -> Any:
    """The new, changed and gone URLs. A changed one has a `diff`."""
    with service.crawl(entry) as crawl:
        return runs.changes(crawl, run, change, after, limit)._asdict()


@router.get("/{n}/errors", response_model=Items)
def errors(service: TheService, entry: TheJob, run: RunNumber, after: After = None, limit: Limit = 100) -> Any:
    """The URLs that failed, each with `url`, `status`, `detail` and `via`."""

    def source() -> Generator[dict[str, Any] | None, None, None]:
        with service.crawl(entry) as crawl:
            yield from runs.failures(crawl.frontier)

    with service.crawl(entry) as crawl:
        if run != crawl.latest_run().number:
            return runs.logged_failures(crawl, run, after, limit)._asdict()
    return service.scans.page((entry.id, "errors", run), source, after, limit)._asdict()
