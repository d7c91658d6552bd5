"""Every worker's part: it learns from each check, keeps the due times, and keeps known pages out of the queue."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import BaseModel, ConfigDict

from spongescrapy.crawl.fetch import REDIRECTS, Fetch, FetchResult, is_sitemap
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.link_filter import task_of
from spongescrapy.crawl.processing.parser import PageParser, ParsedPage
from spongescrapy.crawl.revisit.evidence import HINTS, INDEX, EvidenceReader, checks_of, entry_for, read_hints
from spongescrapy.crawl.revisit.hints import HintReader
from spongescrapy.crawl.revisit.policy import MAX_NEW_LINKS, Reason, RevisitPolicy, checks_after
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.frontier.history import Checks, PageHistory, Version
from spongescrapy.frontier.model import REQUEST_KEY, SITEMAP_KEY, Batch, DueEntry, DueGroup, Flag, Kind, Task, Verdict
from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.job.schema import Revisit
from spongescrapy.web.identity import UrlKeys

RETRIES = "revisit retries"
"""Lasting notes: the key of a URL that failed and is no live page, to its URL, kind, depth, hops and via."""
MISSING_RUNS = 3
"""For so many runs a missing page is asked for again while a sitemap lists it, as one may in the middle of a deploy."""


class IndexState(BaseModel):
    """How the last run left the index of due times."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    run: int = 0
    job: str = ""
    reading: str = ""
    """The parser's fingerprint, which a new release may change under the same job."""
    is_complete: bool = False
    """That run finished, so all that the known pages lead to was dealt with."""
    ended_at: float = 0
    rebuilt_in: int = 0
    """The last run that went through the whole history."""
    rebuilt_at: float = 0


def is_web_listing(page: PageHistory) -> bool:
    """A sitemap, or a feed in its place. A folder's listing is revisited as a page is."""
    return page.version.is_listing and not page.url.startswith("file:")


def _retry_next_run(task: Task, batch: Batch) -> None:
    """The page that links to it may not be due for a long time."""
    batch.notes.setdefault(RETRIES, {})[task.key] = (task.url, task.kind, task.depth, task.hops, task.via)


class RevisitTracker:
    """Sees each response before its links are followed, and each batch before it is committed."""

    def __init__(
        self, run: RunContext, options: Revisit, keys: UrlKeys, parser: PageParser, clock: Callable[[], float]
    ) -> None:
        self._run = run
        self._parser = parser
        self.hints = HintReader(run, keys, clock)
        self.reading = parser.fingerprint
        self._archives = bool(writers_needing(run.job, Need.EXCHANGES))
        self._new_links: LruCache[str, list[str]] = LruCache(2000)
        """A page's URL to some of its links that the history did not know."""
        self.clock = clock
        self.policy = RevisitPolicy(options)
        state = self.state = IndexState(**run.frontier.notes(INDEX).get("state", {}))
        self.is_index_current = (
            state.is_complete
            and state.run >= run.number - 1
            and (state.job, state.reading) == (run.state.job, self.reading)
            and not run.state.emit_all
            and clock() - state.rebuilt_at < self.policy.max_interval
        )
        """If not, this run goes through the whole history once, and offers all stored links again."""
        self._spares_sitemaps = self.is_index_current and not run.job.check_links

    def is_outdated(self, page: PageHistory) -> bool:
        if page.version.status in REDIRECTS:
            return False
        lacks_capture = self._archives and page.live and page.capture is None
        return lacks_capture or not self._parser.can_reuse(Fetch(task_of(page), page))

    def reader(self, pages: list[PageHistory]) -> EvidenceReader:
        return EvidenceReader(self._run.frontier, self.policy, pages, self.is_outdated)

    def needs_reading(self, previous: PageHistory) -> bool:
        """A sitemap's or a feed's dates were not kept while the job had no `revisit`."""
        return previous.checks is None and (previous.version.is_listing or "xml" in previous.version.media_type)

    def read(self, page: ParsedPage) -> Version:
        """Takes in a response's hints, and gives the links to follow. An unchanged sitemap has no page to offer."""
        if not page.is_reused:
            self.hints.read(page)
        elif page.version.is_listing and self._spares_sitemaps:
            return replace(page.version, links=[])
        return page.version

    def before_commit(self, results: list[FetchResult], batch: Batch) -> None:
        if batch.found and not self._run.state.full:
            batch.found = self._unknown(batch.found)
        # So far the batch's only history is that of redirects.
        redirects = [PageHistory.from_row(row) for row in batch.history]
        pages = redirects + [result.page for result in results if result.page is not None]
        for result in results:
            self._note_loss(result, batch)
        if not pages:
            return
        reader = EvidenceReader(self._run.frontier, self.policy, pages)
        previous = {result.task.key: result.fetch.previous for result in results if result.fetch}
        for page in redirects:
            old = previous.get(page.key)
            moved = old is not None and old.version.links != page.version.links
            page.checks = checks_after(old.checks if old else None, self.clock(), changed=moved)
            self._index(page, reader, batch)
        batch.history = [page.to_row() for page in redirects]
        for result in results:
            if result.page is not None and result.error is None:
                self._take(result, result.page, reader)
                self._index(result.page, reader, batch)
        for namespace, values in reader.notes.items():
            batch.notes.setdefault(namespace, {}).update(values)

    def _unknown(self, tasks: list[Task]) -> list[Task]:
        """Leaves out the links to known pages. The planner queues those that are due, within the budget."""
        frontier, now = self._run.frontier, self.clock()
        keys = list({task.key for task in tasks if task.kind >= Kind.PAGE})
        entries = frontier.due_entries(keys)
        has_max_depth, audits = self._run.job.max_depth is not None, self._run.job.check_links is not None
        by_history = has_max_depth or audits or not self.is_index_current
        rows = frontier.recall(keys) if by_history else {}
        kept, new = [], []
        for task in tasks:
            entry, row = entries.get(task.key), rows.get(task.key)
            if task.kind < Kind.PAGE or type(task) is not Task or task.flags & (Flag.SEED | Flag.FED):
                is_wanted = True
            elif is_sitemap(task):
                # Only an index's date spares one, and robots.txt gives none.
                is_wanted = entry is None or entry.at <= now or not self._spares_sitemaps or not task.depth
            elif (row is None or not (row.live or entry)) if by_history else entry is None:
                is_wanted = True
                new.append(task)
            elif row is not None and has_max_depth and task.depth < PageHistory.from_row(row).depth:
                is_wanted = True  # The shorter path may bring other pages within reach.
            elif row is not None and audits and checks_of(PageHistory.from_row(row)).failures:
                is_wanted = True  # Left to the budget, it would pass for sound.
            else:
                # A redirect may be a cookie check on the way to a page, and an audit tests where each one ends.
                is_lead = not row.live if row else entry is not None and entry.group == DueGroup.LEADS
                is_wanted = is_lead and bool(task.chain or audits)
            if is_wanted:
                kept.append(task)
        self._note_new_links([task for task in new if task.hops.endswith("L")])
        return kept

    def _note_new_links(self, tasks: list[Task]) -> None:
        """A page is no hub for leading to what a sitemap lists anyway."""
        hints = read_hints(self._run.frontier, [task.key for task in tasks]) if tasks else {}
        for task in tasks:
            if task.via is None or (task.key in hints and hints[task.key].sitemap):
                continue
            if (links := self._new_links.get(task.via)) is None:
                self._new_links.put(task.via, links := [])
            if len(links) < 4 * MAX_NEW_LINKS:
                links.append(task.url)

    def _note_loss(self, result: FetchResult, batch: Batch) -> None:
        task, previous = result.task, result.fetch.previous if result.fetch else None
        if result.forget:
            batch.due[task.key] = None
            batch.notes.setdefault(HINTS, {})[task.key] = None
            if self._may_come(task, batch, was_live=True) or self.policy.rule_for(task.url) == 0:
                _retry_next_run(task, batch)
        if result.error is None or result.outcome is None or (previous is not None and previous.live):
            return
        visit = result.outcome.visit
        if is_sitemap(task) and previous is not None:
            batch.due[task.key] = DueEntry(DueGroup.SITEMAPS, 0)
        elif task.kind >= Kind.PAGE:
            batch.due[task.key] = None
        may_pass = visit.verdict != Verdict.TOO_LARGE and visit.status not in self._run.job.recrawl.gone_statuses
        is_linked = task.kind in (Kind.PAGE, Kind.ASSET) and not task.flags & (Flag.SEED | Flag.FED | Flag.PROBE)
        if not is_linked or type(task) is not Task:
            return
        is_missing = visit.status in self._run.job.recrawl.gone_statuses
        if may_pass or self.policy.rule_for(task.url) == 0 or (is_missing and self._may_come(task, batch)):
            _retry_next_run(task, batch)

    def _may_come(self, task: Task, batch: Batch, *, was_live: bool = False) -> bool:
        """Whether a missing page is listed, and has been missing for few runs. It keeps the hint that says so."""
        hint, number = read_hints(self._run.frontier, [task.key]).get(task.key), self._run.number
        if hint is None or hint.sitemap is None:
            return False
        if was_live or not hint.missing_in:
            hint = hint._replace(missing_in=number)
            batch.notes.setdefault(HINTS, {})[task.key] = tuple(hint)
        return number - hint.missing_in < MISSING_RUNS

    def _take(self, result: FetchResult, page: PageHistory, reader: EvidenceReader) -> None:
        """Gives the page its `checks`."""
        fetch, response = result.fetch, result.response
        if fetch is None or response is None:  # The end of the run has settled it.
            checks = page.checks = replace(checks_of(page))
            if result.change is not None:
                checks.failures = checks.failures + 1 if result.change == "unknown" else 0
            return
        previous, at, version = fetch.previous, response.exchange.started, page.held or page.version
        links = self._new_links.get(fetch.task.url) or []
        if links:
            self._new_links.put(fetch.task.url, [])
        if previous is None or not (previous.checks or previous.version.fetched_at):
            page.checks = Checks(at, new_links=min(len(links), MAX_NEW_LINKS) / 10)
            return
        before, old = checks_of(previous), previous.version
        if previous.run == self._run.number or (not fetch.reusable and old.digest != version.digest):
            page.checks = replace(before, at=at, failures=0)  # This check says nothing of how often it changes.
            return
        if page.live:
            changed = result.change == "changed" or (page.held is not None and page.suspicion is not None)
            changed = changed and old.digest != version.digest
        else:
            changed = old.links != version.links
        self._judge_dates(fetch.task, previous, reader, changed=changed)
        new_links = len(set(links).difference(old.links)) if links else 0
        page.checks = checks_after(before, at, changed=changed, new_links=new_links)
        if page.live and not fetch.task.flags & Flag.SEED:
            reader.learn_rate(page.url, max(at - before.at, 0), changed=changed)

    def _judge_dates(self, task: Task, previous: PageHistory, reader: EvidenceReader, *, changed: bool) -> None:
        """Only by the pages that were fetched once the sitemaps were read."""
        if self._run.state.full or task.flags & (Flag.SEED | Flag.FED) or self.policy.rule_for(task.url) is not None:
            return
        page = reader.evidence(previous)
        news = page.hint.news_since(page.checks.at)
        if news in (Reason.LASTMOD, Reason.FEED):
            if previous.live:
                reader.learn_trust(page.url, announced=True, changed=changed)
        elif page.is_dated and not page.hint.is_same_day(page.checks.at) and (previous.live or is_sitemap(task)):
            reader.learn_trust(page.url, announced=False, changed=changed)

    def _index(self, page: PageHistory, reader: EvidenceReader, batch: Batch) -> None:
        if page.key.startswith(SITEMAP_KEY):
            is_leaf = page.version.is_listing and not page.version.sitemaps and page.version.kept is None
            at = self.policy.sitemap_due(reader.evidence(page)) if is_leaf else 0
            batch.due[page.key] = DueEntry(DueGroup.SITEMAPS, at)
        elif is_web_listing(page) or page.key.startswith(REQUEST_KEY):  # A URL alone cannot repeat a POST.
            batch.due[page.key] = None
        elif page.kind == Kind.PAGE:
            entry = entry_for(page, self.policy.due(reader.evidence(page)))
            batch.due[page.key] = entry if page.held is None else entry._replace(at=0)
