"""Works the due times out afresh, when the job, the history or a host's trust is no longer as the index assumes."""

from spongescrapy.crawl.processing.link_filter import LinkFilter, task_of
from spongescrapy.crawl.revisit.evidence import DISTRUSTED, MAX_TIME, entry_for
from spongescrapy.crawl.revisit.rates import sections_of
from spongescrapy.crawl.revisit.tracker import RevisitTracker, is_web_listing
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import REQUEST_KEY, Batch, DueEntry, DueGroup, Kind


class Reindexer:
    """Each step may be done again after a kill."""

    def __init__(self, run: RunContext, tracker: RevisitTracker, link_filter: LinkFilter) -> None:
        self._run = run
        self._frontier = run.frontier
        self._tracker = tracker
        self._link_filter = link_filter

    async def rebuild(self) -> None:
        """Goes through the whole history. It also offers the stored links, which an earlier run may have left."""
        number, now = self._run.number, self._tracker.clock()
        has_budget = self._tracker.policy.options.budget is not None
        async for rows in in_steps(self._frontier.history()):
            rows = [row for row in rows if row.run < number]
            known = self._frontier.due_entries([row.key for row in rows])
            pages = [PageHistory.from_row(row) for row in rows if row.live or row.key in known]
            pages = [page for page in pages if _is_revisited(page) and page.held_in < number]
            entries = self._entries(pages)
            stale = [row.key for row in rows if not row.live and row.key not in known and self._is_forgotten(row.run)]
            due = {key: entry for key, entry in entries.items() if entry != known.get(key)}
            self._frontier.commit(self._run.token, Batch(due=dict(due), forgotten=stale))
            for page in pages:
                task = task_of(page)
                if (has_budget or entries[page.key].at > now) and self._link_filter.refusal_for(task) is None:
                    self._link_filter.follow(task, page.version)
        await self._drop_strays()
        self._run.buffer.commit()

    def _is_forgotten(self, run: int) -> bool:
        """For `keep_runs`. Only a run that goes through the history meets the assets of pages that are not due."""
        kept = self._run.job.keep_runs
        return kept is not None and 0 < run < min(self._run.number - kept + 1, self._tracker.state.rebuilt_in)

    async def _drop_strays(self) -> None:
        """The entries of pages that went while the job had no `revisit`."""
        if self._tracker.state.run == self._run.number - 1:
            return
        strays: list[str] = []
        for group in DueGroup:
            async for keys in in_steps(self._frontier.due_keys(group, MAX_TIME)):
                strays += set(keys).difference(self._frontier.recall(keys))
        async for keys in in_steps(strays):
            self._frontier.commit(self._run.token, Batch(due=dict.fromkeys(keys)))

    async def withdraw_trust(self) -> list[str]:
        """Stops sparing the pages and sitemaps of the hosts that have lost trust, and gives those hosts."""
        hosts = self._frontier.notes(DISTRUSTED)
        if not hosts:
            return []
        spared: list[str] = []
        for group in (DueGroup.SPARED, DueGroup.SITEMAPS):
            async for keys in in_steps(self._frontier.due_keys(group, MAX_TIME), 5000):
                spared += keys
        async for keys in in_steps(spared):
            pages = map(PageHistory.from_row, self._frontier.recall(keys).values())
            own = [page for page in pages if sections_of(page.url)[0] in hosts]
            entries = self._entries([page for page in own if page.kind == Kind.PAGE])
            entries |= {page.key: DueEntry(DueGroup.SITEMAPS, 0) for page in own if page.kind != Kind.PAGE}
            self._frontier.commit(self._run.token, Batch(due=dict(entries)))
        self._frontier.commit(self._run.token, Batch(notes={DISTRUSTED: dict.fromkeys(hosts)}))
        return list(hosts)

    def _entries(self, pages: list[PageHistory]) -> dict[str, DueEntry]:
        reader, entries = self._tracker.reader(pages), {}
        for page in pages:
            entry = entry_for(page, self._tracker.policy.due(reader.evidence(page)))
            is_ruled_out = self._link_filter.refusal_for(task_of(page)) is not None
            entries[page.key] = entry._replace(at=0) if is_ruled_out or page.held is not None else entry
        return entries


def _is_revisited(page: PageHistory) -> bool:
    return page.kind == Kind.PAGE and not is_web_listing(page) and not page.key.startswith(REQUEST_KEY)
