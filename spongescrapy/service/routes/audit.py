"""What a run found changed or wrong."""

import json
from collections.abc import Generator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from spongescrapy.queries import link_findings, runs
from spongescrapy.queries.changes import explained_changes, not_kept
from spongescrapy.records import LINK_FINDINGS
from spongescrapy.service.errors import ConflictError
from spongescrapy.service.models import Items
from spongescrapy.service.routes.common import After, Limit, RunNumber, TheJob, TheService

router = APIRouter(prefix="/api/jobs/{id}/runs", tags=["output"])

_KIND = f"({'|'.join(LINK_FINDINGS)})"
Types = Annotated[
    str, Query(alias="type", pattern=f"^({_KIND}(,{_KIND})*)?$", description="Only these, with commas between them.")
]


class NotedItems(Items):
    note: str | None = Field(default=None, description="With `details`: what the run did not keep.")


class LinkCheck(BaseModel):
    state: Literal["complete", "incomplete", "limit", "running", "stopped", "failed", "off", "unknown"]
    message: str


class LinkItems(Items):
    total: int = Field(description="The rows of all pages.")
    check: LinkCheck = Field(description="Only if its `state` is `complete` does no finding mean no broken link.")


@router.get("/{n}/changes", response_model=NotedItems, response_model_exclude_unset=True)
def changes(
    service: TheService,
    entry: TheJob,
    run: RunNumber,
    change: Annotated[str, Query(pattern="^(new|changed|gone|unknown|)$")] = "",
    details: Annotated[bool, Query(description="Adds `edits`, `notes`, causes and the unknown pages.")] = False,
    after: After = None,
    limit: Limit = 100,
) -> Any:
    """The new, changed and gone URLs. A changed one has a `diff`."""
    with service.crawl(entry) as crawl:
        if not details and change != "unknown":
            return runs.changes(crawl, run, change, after, limit)._asdict()
        page = explained_changes(crawl, run, change, after, limit)
        return page._asdict() | {"note": not_kept(crawl, runs.figures_of(crawl, run))}


@router.get("/{n}/errors", response_model=NotedItems, response_model_exclude_unset=True)
def errors(
    service: TheService,
    entry: TheJob,
    run: RunNumber,
    details: Annotated[bool, Query(description="Lists what the summary counts: too large too, and no guess.")] = False,
    after: After = None,
    limit: Limit = 100,
) -> Any:
    """The URLs that failed, each with `url`, `status`, `detail` and `via`."""

    def source() -> Generator[dict[str, Any] | None, None, None]:
        with service.crawl(entry) as crawl:
            yield from runs.failures(crawl.frontier, counted=details)

    with service.crawl(entry) as crawl:
        if run != crawl.latest_run().number:
            page = runs.earlier_failures(crawl, run, after, limit, counted=details)
            return page._asdict() | ({"note": runs.causes_not_kept(crawl, run)} if details else {})
    return service.scans.page((entry.id, "errors", run, details), source, after, limit)._asdict()


@router.get("/{n}/links", response_model=LinkItems)
def links(
    service: TheService,
    entry: TheJob,
    run: RunNumber,
    types: Types = "",
    by: Literal["target", "page"] = "target",
    after: After = None,
    limit: Limit = 100,
) -> Any:
    """What `check_links` found. Each target, or each page, has all its `places`."""
    with service.crawl(entry) as crawl:
        summary = runs.figures_of(crawl, run)
        found = link_findings.findings(crawl, summary)
        check = link_findings.coverage(crawl, summary, found)
    rows = _of_types(found, types)
    rows = link_findings.by_page(rows) if by == "page" else rows
    return link_findings.page_of_rows(rows, after, limit)._asdict() | {"total": len(rows), "check": check}


@router.get("/{n}/links.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def links_csv(service: TheService, entry: TheJob, run: RunNumber, types: Types = "") -> Response:
    """A row for each link with a finding, on each page. It is refused for a run that has judged no links.

    `Sponge-Partial` is a JSON list of why it is not the whole.
    """
    with service.crawl(entry) as crawl:
        summary = runs.figures_of(crawl, run)
        found = link_findings.findings(crawl, summary)
        check = link_findings.coverage(crawl, summary, found)
    if link_findings.is_unjudged(found, check):
        raise ConflictError(check["message"])
    headers = {
        "Content-Disposition": f'attachment; filename="{link_findings.csv_name(run, check)}"',
        "Sponge-Partial": json.dumps([] if check["state"] == "complete" else [check["message"]]),
    }
    # Not streamed: behind a proxy that speaks HTTP/1.0, only a stated length shows that a download broke off.
    return Response(b"".join(link_findings.csv_chunks(_of_types(found, types))), headers=headers, media_type="text/csv")


def _of_types(found: list[dict[str, Any]], types: str) -> list[dict[str, Any]]:
    return [each for each in found if each["type"] in types.split(",")] if types else found
