"""Turns a list's URLs into batches, by the job's rules."""

from spongescrapy.feeding.requests import ImportAction, ImportCounts, ImportRequest
from spongescrapy.feeding.scope import SharedScope, widen
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Batch, Flag, Kind, Notes, Task, Verdict, Visit
from spongescrapy.job.schema import Job
from spongescrapy.net.restrictions import PUBLIC_ONLY, is_restricted
from spongescrapy.web.rules import Refusal, Rules
from spongescrapy.web.scope import Scope
from spongescrapy.web.urls import WEB_SCHEMES, host_of, origin_of

_NOT_IN_SCOPE = Refusal("out_of_scope", "it was fed as scoped, and lies outside the job's scope")
_NO_FILES = Refusal("out_of_scope", "this crawl is restricted, and takes a file: seed only from start_urls")
_MAX_REMEMBERED = 100_000


def depth_of(hops: str) -> int:
    """Redirects and prerequisites lead no deeper."""
    count, _, letters = hops.rpartition("+")
    return int(count or 0) + len(letters) - letters.count("R") - letters.count("P")


class ListCommitter:
    """Commits a list's URLs to the frontier in batches, by the job's rules."""

    def __init__(
        self, job: Job, frontier: Frontier, token: str | None, request: ImportRequest, counts: ImportCounts
    ) -> None:
        self._frontier, self._token, self._request, self._counts = frontier, token, request, counts
        self._flags = Flag.SEED * request.seeds | Flag.FED * (not request.of_job)
        self._scope = Scope(job)
        self._shared = SharedScope(self._scope, frontier)
        self._has_shared = False
        self._rules = Rules(job, self._scope)
        self._judges_all = not request.seeds and bool(job.exclude or request.scoped)
        self._rule_is_by_host = job.scope != "prefix"
        # What this run's scope has already may still be missing from the lasting one.
        self._widened = self._scope if request.of_job else Scope(Job(scope=job.scope))
        self._forced: set[str] = set()
        if request.scoped or request.of_job:
            self._load_scope()

    def widen(self, rules: list[str]) -> None:
        batch = Batch()
        self._widen(batch, rules)
        self._frontier.commit(self._token, batch)

    def mark(self, records: list[str], notes: Notes) -> None:
        added = self._frontier.commit(self._token, Batch(marked=self._tasks(records), notes=notes))
        self._counts.marked += added.new
        self._counts.seen += added.seen

    def queue(self, records: list[str], notes: Notes) -> None:
        batch, tasks = Batch(notes=notes), self._tasks(records)
        if self._judges_all or not all([task.url.startswith(WEB_SCHEMES) for task in tasks]):  # noqa: C419
            tasks = [task for task in tasks if self._admits(task, batch)]
        if self._request.seeds:
            urls = [task.url for task in tasks]
            if self._rule_is_by_host:
                urls = list({task.host or task.url: task.url for task in tasks}.values())
            self._widen(batch, [rule for rule in map(self._scope.rule_for, urls) if rule])
        if self._request.action == ImportAction.FORCE:
            batch.forced = [task for task in tasks if self._is_first_mention(task.key)]
        else:
            batch.found = tasks
        added = self._frontier.commit(self._token, batch)
        self._counts.queued += added.new
        self._counts.seen += len(tasks) - added.new

    def _tasks(self, records: list[str]) -> list[Task]:
        flags, page = self._flags, Kind.PAGE
        tasks, root, host = [], "\t", ""
        for record in records:
            key, url, hops, via = record.split("\t")
            if not url.startswith(root):  # Sorted, most URLs have the host of the one before.
                root, host = f"{origin_of(url)}/", host_of(url)
            tasks.append(Task(key, url, host, page, depth_of(hops) if hops else 0, hops, via or None, flags))
        return tasks

    def _admits(self, task: Task, batch: Batch) -> bool:
        refusal = self._refusal(task.url)
        if refusal is None:
            return True
        if refusal.verdict == Verdict.EXCLUDED:
            self._counts.excluded += 1
        else:
            self._counts.out_of_scope += 1
        task.flags = 0  # If the scope grows and it is offered again, it is judged as a link.
        batch.refused.append(Visit(task, Verdict(refusal.verdict), refusal.detail))
        return False

    def _refusal(self, url: str) -> Refusal | None:
        if url.startswith("file:"):
            if is_restricted(PUBLIC_ONLY):
                return _NO_FILES
            self._load_scope()
        if self._request.seeds:
            refusal = None if url.startswith("file:") else self._rules.for_fed(url)
            return None if refusal and refusal.verdict == Verdict.EXCLUDED else refusal
        return _NOT_IN_SCOPE if self._request.scoped and not self._scope.covers(url) else self._rules.for_fed(url)

    def _load_scope(self) -> None:
        if not self._has_shared:
            self._shared.refresh()
            self._has_shared = True

    def _widen(self, batch: Batch, rules: list[str]) -> None:
        widen(batch, [rule for rule in rules if self._widened.add(rule)], lasting=not self._request.of_job)

    def _is_first_mention(self, key: str) -> bool:
        """A journal names a URL several times, and it may be fetched between two of them."""
        if key in self._forced:
            return False
        if len(self._forced) >= _MAX_REMEMBERED:
            self._forced.clear()
        self._forced.add(key)
        return True
