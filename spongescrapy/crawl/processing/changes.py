"""Compares a page with its history."""

from dataclasses import replace

from spongescrapy.crawl.fetch import REDIRECTS, FetchResult
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.diff import describe_change, is_emptied, is_unchanged
from spongescrapy.crawl.processing.listings import kept_links, warn_of_a_short_sitemap
from spongescrapy.crawl.processing.parser import ParsedPage
from spongescrapy.crawl.processing.words import compare, title_of
from spongescrapy.frontier.history import PageHistory, Suspicion, Version
from spongescrapy.frontier.model import Kind, Verdict
from spongescrapy.job.schema import Job
from spongescrapy.web.media import CSS, accepts, is_html


class ChangeDetector:
    """Gives a parsed page its new history and its `change`, or holds a version back until the end of the run.

    That is a version that looks like an outage, or one that names another page as its canonical.
    """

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
        version.kept = kept_links(page, self._run)
        warn_of_a_short_sitemap(page)
        if previous is not None and previous.live and not is_page:
            return result  # Its consumers still have it. The end of the run settles that.
        if task.kind == Kind.ASSET and previous is not None and _is_page_in_its_place(previous.version, version):
            return result
        url = previous.url if previous is not None and previous.live else task.url
        result.page = PageHistory(
            task.key, url, self._run, is_page, task.kind, task.flags, task.depth, task.hops, task.via, version
        )
        if previous is not None and (response.status == 304 or fetch.same_bytes):
            result.page.capture = previous.capture
        if is_page:
            result.outcome.is_page = True
            self._compare(result, result.page, page)
        return result

    def _compare(self, result: FetchResult, page: PageHistory, parsed: ParsedPage) -> None:
        previous, new = parsed.fetch.previous, page.version
        if previous is None or not previous.live or not previous.version.content_digest:
            page.since = self._run
            if new.canonical:
                result.page = self._hold(page, PageHistory(page.key, page.url, self._run - 1))
            else:
                result.change = "new"
            return
        old = previous.version
        page.ids, page.shared_ids, page.since = previous.ids, previous.shared_ids, previous.since
        result.replaces = previous.delivered
        same = parsed.is_unchanged = is_unchanged(old, new, same_content=parsed.is_unchanged)
        if previous.run < self._run:
            suspicion = None if same else self._suspicion(parsed, old)
            if suspicion is not None or new.canonical:
                result.page = self._hold(page, previous)
                result.page.suspicion = suspicion if suspicion is not None or same else {}
                return
        page.is_duplicate = previous.is_duplicate and bool(new.canonical)
        if same and page.is_duplicate == previous.is_duplicate:
            result.change = "unchanged"
        else:
            result.change, result.diff = "changed", describe_change(previous.delivered, new)

    def _hold(self, page: PageHistory, previous: PageHistory) -> PageHistory:
        held = replace(page, run=previous.run, version=previous.version, capture=previous.capture)
        held.held, held.held_in, held.held_capture = page.version, self._run, page.capture
        held.doubted, held.is_duplicate = previous.doubted, previous.is_duplicate
        held.doubted_digest = previous.doubted_digest
        return held

    def _suspicion(self, page: ParsedPage, old: Version) -> Suspicion | None:
        """What speaks for an outage, if anything does."""
        new, url = page.version, page.fetch.task.url
        suspicion: Suspicion = {}
        if old.digest == new.digest:
            # The site is as it was. An edit of the job may be a slip, while an upgrade's results are meant.
            slip = old.release == new.release and is_emptied(old, new)
            if slip or (old.reading == new.reading and new.noindex and old.records):
                return {"emptied": True}
            return None
        if is_emptied(old, new) or (new.noindex and old.records):
            suspicion["emptied"] = True
        if not url.startswith("file:"):
            if page.is_blank and old.text_size:
                suspicion["blank"] = True
            elif comparison := compare(url, old, new, page.text):
                suspicion["words"] = comparison
        repeated = self._changed_into.get(new.content_digest)
        self._changed_into.put(new.content_digest, True)
        kept = len(set(old.links).intersection(new.links))
        shrunk = 2 * new.text_size < old.text_size or 2 * kept < len(old.links)
        # The first page to turn into a wall repeats no other, and the wall may be the longer of the two.
        return suspicion if suspicion or repeated or shrunk or not kept or title_of(old) != new.title else None


def _is_page_in_its_place(old: Version, new: Version) -> bool:
    """No browser can use HTML as a style sheet, script, image or font. It is a wall, or an error with status 200."""
    was_file = old.media_type.startswith((CSS, "image/", "font/")) or old.media_type.endswith("javascript")
    return was_file and old.status not in REDIRECTS and is_html(new.media_type)
