"""What one request of the user's spider comes to."""

import re
import time
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace

from scrapy import Request
from scrapy.exceptions import CannotResolveHostError, CloseSpider, DownloadConnectionRefusedError, IgnoreRequest
from scrapy.http import Response

from spongescrapy.addon.finalizer import CUT_SHORT
from spongescrapy.addon.replay import RecordedOutput
from spongescrapy.addon.scheduling import PendingTask
from spongescrapy.addon.worker import INTERNAL_ERROR, SpiderWorker
from spongescrapy.crawl.emitter import DOUBTED_RUNS
from spongescrapy.crawl.fetch import FetchedResponse, FetchResult, status_error
from spongescrapy.crawl.processing.parser import timestamp
from spongescrapy.engine.extension import LeasedRequest
from spongescrapy.engine.internals import Download
from spongescrapy.errors import PageError
from spongescrapy.frontier.history import PageHistory, Record, Version
from spongescrapy.frontier.model import Outcome, RequestTask, Verdict, Visit
from spongescrapy.handlers.responses import exchange_for
from spongescrapy.web.exchange import Exchange
from spongescrapy.web.media import media_type_of

_RULED_OUT = -5000
_TITLE = re.compile(rb"<title[^>]{0,200}>([^<]{0,500})", re.IGNORECASE)
_HEAD_BYTES = 32_768
_OUTPUT = "callback"


@dataclass(slots=True, eq=False)
class SpiderLease(LeasedRequest[SpiderWorker]):
    """A leased request, and all that is committed with its response."""

    parent: str = ""
    request: Request | None = None
    hop: str = "L"
    """How its requests follow from it, as crawl.log has it: by a link, or by a redirect."""
    call: str = ""
    """See `call_digest`. Empty without `recrawl.conditional`."""
    received: FetchedResponse | None = None
    """The response as it was downloaded, before any middleware."""
    requests: list[PendingTask] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    """As `SpiderWorker.seen`, for `requests`."""
    repeats: Counter[str] = field(default_factory=Counter)
    items: dict[int, Record] = field(default_factory=dict)
    """Those that came through the pipelines, by their position among the callback's items."""
    gave_output: bool = False
    has_raised: bool = False
    retry: RequestTask | None = None
    """The callback asked for its own request again."""
    sets_cookies: bool = False
    recorded: RecordedOutput | None = None
    is_open: bool = True


def as_received(request: Request, response: Response, *, archived: bool) -> FetchedResponse:
    if archived:
        return FetchedResponse(exchange_for(request, response), {}, response.body)
    seconds = request.meta.get("download_latency", 0)
    return FetchedResponse(
        Exchange(response.url, time.time() - seconds, seconds, response.status, b"", b"", response.body),
        {},
        response.body,
    )


def retry_of(lease: SpiderLease, again: RequestTask) -> FetchResult:
    """Puts the request back into the queue under its own key, so that its items keep their ids."""
    task, received = lease.fetch.task, lease.received
    visit = Visit(replace(again, hops=task.hops, via=task.via, tries=task.tries + 1), Verdict.QUEUED)
    return FetchResult(task, Outcome(visit), received.status if received else 0, received, lease.fetch)


async def result_of(lease: SpiderLease, download: Download | None) -> FetchResult:
    """`download` is None for an item of `start`."""
    worker, fetch = lease.worker, lease.fetch
    response = download if isinstance(download, Response) else None
    result = FetchResult.of(fetch, lease.received, Verdict.FETCHED, status=response.status if response else 0)
    assert result.outcome is not None
    version, visit = _version_for(lease, response), result.outcome.visit
    result.media_type = version.media_type or None
    _set_verdict(result, lease, download)
    is_gone = visit.status in worker.run.job.recrawl.gone_statuses
    has_no_page = download is not None and (response is None or response.status >= 400) and not is_gone
    for position, item in sorted(lease.items.items()):
        worker.items.add(version, fetch, position, item, reports_failure=has_no_page)
    if (
        visit.verdict == Verdict.FETCHED
        and (previous := fetch.previous)
        and _looks_like_a_wall(lease, previous, version)
    ):
        visit.detail, result.page = CUT_SHORT, replace(previous, doubted=previous.doubted + 1)
    whole = visit.verdict == Verdict.FETCHED and not visit.detail
    if whole and lease.recorded is not None and (version.etag or version.last_modified):
        version.replay, version.fingerprint = lease.recorded.dump(), lease.call
    if worker.bodies and response is not None and response.status == 200:
        worker.bodies.store(response.url, version.media_type, response.body)
    try:
        await worker.items.conclude(result, version, lease.parent, whole=whole or (is_gone and lease.error is None))
    except PageError as error:
        result.error, visit.verdict, visit.detail = error, Verdict.FAILED, error.detail
    return result


def _looks_like_a_wall(lease: SpiderLease, previous: PageHistory, version: Version) -> bool:
    """It no longer gives what it gave, and is another page by its title or type. That is believed after a few runs."""
    old = previous.version
    gave_up = not version.records if previous.live else old.yields.get(_OUTPUT, False) and not lease.gave_output
    return gave_up and old.title != version.title and previous.doubted < DOUBTED_RUNS


def _version_for(lease: SpiderLease, response: Response | None) -> Version:
    version, previous = Version(timestamp(), digest=lease.fetch.digest), lease.fetch.previous
    if response is None:
        return version
    content_type, etag, last_modified = (
        (value := response.headers.get(name)) and value.decode("latin-1")
        for name in (b"Content-Type", b"Etag", b"Last-Modified")
    )
    version.status, version.media_type = response.status, media_type_of(content_type or None, None)
    title = _TITLE.search(response.body, 0, _HEAD_BYTES)
    version.title = f"{version.media_type} {zlib.crc32(title[1]) if title else 0:x}"
    version.yields = {_OUTPUT: lease.gave_output}
    if response.status == 200:
        version.etag, version.last_modified = etag or None, last_modified or None
    elif response.status == 304 and lease.fetch.conditional and previous is not None:
        old = previous.version
        version.status, version.media_type, version.digest = old.status, old.media_type, old.digest
        version.title = old.title
        version.etag, version.last_modified = etag or old.etag, last_modified or old.last_modified
    return version


def _set_verdict(result: FetchResult, lease: SpiderLease, download: Download | None) -> None:
    assert result.outcome is not None
    visit = result.outcome.visit
    if download is not None and not isinstance(download, Response):
        cause = download.value
        if isinstance(cause, IgnoreRequest):
            visit.verdict = Verdict.ROBOTS if "robots.txt" in str(cause) else Verdict.DROPPED
            visit.detail = str(cause) or "a downloader middleware ignored it"
            result.status = visit.status = result.status or _RULED_OUT
        else:
            result.error = PageError("download failed", f"{type(cause).__name__}: {cause}")
            result.status = visit.status = INTERNAL_ERROR
            visit.unreachable = isinstance(cause, CannotResolveHostError | DownloadConnectionRefusedError)
    elif download is not None and download.status >= 400:
        result.error = status_error(download.status)
        result.outcome.is_page = bool(lease.items)
    else:
        result.outcome.is_page = True
        has_no_page = download is not None and (download.status >= 300 or not download.body) and download.status != 304
        gave_up = not lease.gave_output and (has_no_page or result.task.tries > 0)
        if gave_up or lease.has_raised or isinstance(lease.error, CloseSpider):
            visit.detail = CUT_SHORT
    if lease.error is not None and not isinstance(lease.error, CloseSpider):
        error = lease.error
        result.error = (
            error if isinstance(error, PageError) else PageError("callback", f"{type(error).__name__}: {error}")
        )
    if result.error is not None:
        visit.verdict, visit.detail = Verdict.FAILED, result.error.detail
