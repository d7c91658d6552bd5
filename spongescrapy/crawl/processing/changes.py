"""Compares a page with its history."""

from dataclasses import replace

from spongescrapy.crawl.fetch import FetchResult
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.diff import describe_change, is_emptied
from spongescrapy.crawl.processing.parser import ParsedPage
from spongescrapy.frontier.history import PageHistory, Version
from spongescrapy.frontier.model import Kind, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web.media import accepts


class ChangeDetector:
    """Gives a parsed page its new history and its `change`, or quarantines a version that looks like an outage."""

    def __init__(self, job: Job, run: int) -> None:
        self._job = job
        self._run = run
        self._changed_into: LruCache[str, bool] = LruCache(2000)

    def result_for(self, page: ParsedPage) -> FetchResult:
        fetch, response, version = page.fetch, page.response, page.version
        task, previous = fetch.task, fetch.previous
        result = FetchResult.of(fetch, response, Verdict.FETCHED)
        assert result.outcome is not None
        if response.status == 304:
            result.annotations.append("duplicate:server-not-modified")
        elif fetch.same_bytes:
            result.annotations.append("duplicate:digest")
        result.media_type = version.media_type or None
        is_page = bool(version.content_digest)
        if task.kind == Kind.PAGE and not accepts(self._job.accept, version.media_type) and not version.is_listing:
            result.outcome.visit.verdict = Verdict.NOT_ACCEPTED
            result.outcome.visit.detail = f"{version.media_type or 'its type'} is not in `accept`"
        if previous is not None and previous.live and not is_page:
            return result  # Its consumers still have it. The end of the run settles that.
        url = previous.url if previous is not None and previous.live else task.url
        result.page = PageHistory(
            task.key, url, self._run, is_page, task.kind, task.flags, task.depth, task.hops, task.via, version
        )
        if previous is not None and (response.status == 304 or fetch.same_bytes):
            result.page.capture = previous.capture
        if is_page:
            result.outcome.is_page = True
            self._compare(result, result.page, previous)
        return result

    def _compare(self, result: FetchResult, page: PageHistory, previous: PageHistory | None) -> None:
        if previous is None or not previous.live:
            result.change, page.since = "new", self._run
            return
        old, new = previous.version, page.version
        page.ids, page.shared_ids, page.since, result.replaces = previous.ids, previous.shared_ids, previous.since, old
        if old.content_digest == new.content_digest or (old.digest == new.digest and old.records == new.records):
            result.change = "unchanged"
        elif previous.run < self._run and self._looks_like_an_outage(old, new):
            result.page = replace(page, run=previous.run, version=old, capture=previous.capture, held=new)
            result.page.held_in = self._run
        else:
            result.change, result.diff = "changed", describe_change(old, new)

    def _looks_like_an_outage(self, old: Version, new: Version) -> bool:
        repeated = self._changed_into.get(new.content_digest)
        self._changed_into.put(new.content_digest, True)
        kept_links = len(set(old.links).intersection(new.links))
        shrunk = 2 * new.text_size < old.text_size or 2 * kept_links < len(old.links)
        # The first page to turn into a wall repeats no other, and the wall may be the longer of the two.
        return bool(repeated) or shrunk or not kept_links or _title(old) != _title(new) or is_emptied(old, new)


def _title(version: Version) -> object:
    return next((record["title"] for record in version.records if "title" in record), None)
