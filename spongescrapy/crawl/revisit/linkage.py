"""Finds out from the stored links whether anything still leads to a URL, when the pages on the way are not due."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.listings import KEPT_RUNS
from spongescrapy.crawl.revisit.evidence import MAX_TIME, read_hints
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.run.unsettled import is_orphan
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.formats.crawllog import extend_hops
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import DueGroup, Kind, Task, Verdict, Visit
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.urls import host_of


class Linkage:
    """Answers for one moment of a run, when nothing is queued."""

    def __init__(
        self, run: RunContext, keys: UrlKeys, is_wall: Callable[[PageHistory], bool], pending: Collection[str] = ()
    ) -> None:
        """`pending` has the keys that are yet to be fetched, and may then link elsewhere."""
        self._run = run
        self._frontier = run.frontier
        self._keys = keys
        self._is_wall = is_wall
        self._pending = pending
        self._linked: dict[str, bool] = {}
        self._parents: LruCache[str, tuple[frozenset[int], str | None, bool]] = LruCache(2000)
        self._sitemaps: dict[str, bool] = {}
        self.hubs: set[str] = set()
        """After a `search`, the keys of the pages by which it came to other known pages."""

    def linked(self, tasks: list[Task]) -> set[str]:
        """The keys that a sitemap lists, or whose path from their last fetch still holds and passes nothing pending."""
        listed = self._listed([task.key for task in tasks])
        return {task.key for task in tasks if task.key in listed or self._has_path(task)}

    def _has_path(self, task: Task) -> bool:
        key, via, path = task.key, task.via, []
        while key not in self._linked:
            self._linked[key] = False  # Until the path ends well, which one that goes round never does.
            path.append(key)
            if key != task.key and self._listed([key]):
                self._linked[key] = True
            elif via is not None and (parent := self._keys.key(via)) not in self._pending:
                links, via, is_reached = self._parent(parent)
                if hash(key) in links and is_reached:
                    self._linked[key] = True
                elif hash(key) in links:
                    key = parent
        self._linked |= dict.fromkeys(path, self._linked[key])
        return self._linked[key]

    def _listed(self, keys: list[str]) -> set[str]:
        hints = read_hints(self._frontier, keys)
        return {key for key, hint in hints.items() if hint.sitemap is not None and self._counts(hint.sitemap)}

    def _counts(self, sitemap: str) -> bool:
        """It was read in one of the last runs, or its index spares it."""
        if sitemap not in self._sitemaps:
            row, entry = self._frontier.recall([sitemap]).get(sitemap), self._frontier.due_entries([sitemap])
            is_recent = row is not None and row.run >= self._run.number - KEPT_RUNS
            self._sitemaps[sitemap] = is_recent or (sitemap in entry and entry[sitemap].at > 0)
        return self._sitemaps[sitemap]

    def _parent(self, key: str) -> tuple[frozenset[int], str | None, bool]:
        """The hashes of the keys that it leads to, what led to it, and whether this run has reached it."""
        if (known := self._parents.get(key)) is None:
            row, visit = self._frontier.recall([key]).get(key), self._frontier.lookup([key]).get(key)
            page = PageHistory.from_row(row) if row else None
            links = frozenset(hash(self._keys.key(url)) for url in self._links(page, visit, assets=True))
            self._parents.put(key, known := (links, page.via if page else None, not is_orphan(visit)))
        return known

    def _links(self, page: PageHistory | None, visit: Visit | None, *, assets: bool = False) -> Iterator[str]:
        """Those that a crawl which asked for every page would follow."""
        if visit is not None and visit.target:
            yield visit.target
        if page is None:
            return
        if visit is not None and visit.status in (*PERMANENT_REDIRECTS, *self._run.job.recrawl.gone_statuses):
            return
        versions = [page.version]
        if page.held is not None and page.held_in == self._run.number:
            versions = [page.held, *(versions if self._is_wall(page) else ())]
        obeys = self._run.job.politeness_for(host_of(page.url)).robots
        for version in versions:
            yield from () if version.nofollow and obeys else version.links
            yield from version.kept["links"] if version.kept else ()
            yield from version.assets if assets else ()

    async def search(self, wanted: dict[str, Task]) -> list[Task]:
        """Walks the stored links from all that the run has reached, and gives the tasks it meets on their new paths."""
        wanted, found = dict(wanted), []
        level: list[Task] = []
        async for visits in in_steps(self._frontier.visits()):
            level += [visit.task for visit in visits if not is_orphan(visit) and visit.verdict != Verdict.QUEUED]
        level += await self._unread_sitemaps({task.key for task in level})
        seen = {task.key for task in level}
        while level and wanted:
            parents, level = level, []
            async for tasks in in_steps(parents, 100):
                for child in self._children(tasks, seen):
                    level.append(child)
                    if task := wanted.pop(child.key, None):
                        found.append(replace(task, depth=child.depth, hops=child.hops, via=child.via))
                if not wanted:
                    break
        return found

    async def _unread_sitemaps(self, reached: set[str]) -> list[Task]:
        keys: list[str] = []
        async for some in in_steps(self._frontier.due_keys(DueGroup.SITEMAPS, MAX_TIME)):
            keys += [key for key in some if key not in reached and self._counts(key)]
        return [Task(key, "", "", Kind.SITEMAP, hops="M") for key in keys]

    def _children(self, tasks: list[Task], seen: set[str]) -> Iterator[Task]:
        keys = [task.key for task in tasks]
        rows, visits = self._frontier.recall(keys), self._frontier.lookup(keys)
        for task in tasks:
            page = PageHistory.from_row(rows[task.key]) if task.key in rows else None
            visit = visits.get(task.key)
            if page is not None and task.via is not None and task.hops.endswith("L"):
                self.hubs.add(self._keys.key(task.via))
            if page is not None and page.version.is_listing and not page.url.startswith("file:"):
                depth, hop, visit = 1, "M", None  # A sitemap that fails still lists its pages.
            elif page is None or page.version.status in REDIRECTS:
                depth, hop = task.depth, "R"
            else:
                depth, hop = task.depth + 1, "L"
            hops, via = extend_hops(task.hops, hop), page.url if page else task.url
            for url in self._links(page, visit):
                if (key := self._keys.key(url)) not in seen:
                    seen.add(key)
                    yield Task(key, url, "", Kind.PAGE, depth, hops, via)
