"""Puts the URLs that a page leads to before the job's rules, and into the next commit."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS, REDIRECTS, is_guess, is_sitemap
from spongescrapy.crawl.lru import LruCache
from spongescrapy.crawl.processing.batch import BatchBuilder
from spongescrapy.crawl.referers import POLICY_FLAGS
from spongescrapy.feeding.scope import widen
from spongescrapy.formats.crawllog import extend_hops
from spongescrapy.frontier.history import PageHistory, Version
from spongescrapy.frontier.model import CROWD_RANK, SITEMAP_KEY, SPELLING_KEY, Flag, Kind, Task, Verdict, Visit
from spongescrapy.job.schema import Job
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.local_copy import LocalCopy
from spongescrapy.web.media import CSS, is_html
from spongescrapy.web.rules import OF_ANOTHER_SEED, Refusal, Rules
from spongescrapy.web.scope import Scope, same_domain
from spongescrapy.web.traps import UrlPatternBudget
from spongescrapy.web.urls import WEB_SCHEMES, host_of

MAX_SITEMAP_HOPS = 8
MAX_GUESS_HOPS = 3
"""Guesses in a chain, as from a page to a worker, its library and their data."""
GUESS_DEPTH = 1000
"""Any path of real links is shorter, and so takes the place of a guess."""
MAX_CHECKED_IMPORTS = 5
"""Style sheets in a chain. No trap rule applies to what is only tested."""
SAME_CONTENT = Refusal("trap", "traps.same_content: only a copy of the page before it, at a longer URL, links to it")
_NOFOLLOW = Refusal("nofollow", "the page that links to it says nofollow")


def task_of(page: PageHistory, rank: int = 0) -> Task:
    """For a page that only the history knows of. Whether it is still a seed is for the job to say."""
    flags = page.flags & Flag.FED
    return Task(page.key, page.url, host_of(page.url), Kind.PAGE, page.depth, page.hops, page.via, flags, rank)


def redirect_page(task: Task, run: int, status: int, target: str) -> PageHistory:
    """The history of a redirect, whose one link is followed when it cannot be asked."""
    version = Version(status=status, links=[target])
    return PageHistory(task.key, task.url, run, False, task.kind, task.flags, task.depth, task.hops, task.via, version)


def stays_on_site(task: Task, url: str) -> bool:
    return task.host == host_of(url) or same_domain(task.url, url)


def follow_seed(scope: Scope, seed_url: str, status: int, target: str) -> str | None:
    """A seed takes the scope along, unless it leaves its site for a while only. Gives the rule that was added."""
    if scope.covers_move(seed_url, target) or not (status in PERMANENT_REDIRECTS or same_domain(seed_url, target)):
        return None
    rule = scope.rule_for_move(seed_url, target)
    return rule if rule and scope.add(rule) else None


class LinkFilter:
    """Queues each link that the job's rules let in, and records why the others are refused."""

    def __init__(self, job: Job, buffer: BatchBuilder, on_found: Callable[[Task], None]) -> None:
        self.job = job
        self._buffer = buffer
        self._on_found = on_found
        self.keys = UrlKeys(job.identity)
        self.scope = Scope(job)
        self.copy = LocalCopy(job)
        self.rules = Rules(job, self.scope)
        self._pattern_budget = UrlPatternBudget(job.traps)
        self._fetches_assets = job.fetches_assets
        self._depths: LruCache[str, int] = LruCache(20_000)
        """The least depth at which each link was offered. Most links end here."""
        self._assets: LruCache[str, bool] = LruCache(10_000)
        self._guesses: LruCache[str, bool] = LruCache(10_000)

    def follow(self, parent: Task, version: Version, refusal: Refusal | None = None) -> None:
        """Offers all that a reading of `parent` found. With a `refusal`, its links are only put on record."""
        if version.status in REDIRECTS:
            self._follow_stored_redirect(parent, version)
            return
        self.follow_kept(parent, version)
        if version.is_listing and (is_sitemap(parent) or not parent.url.startswith("file:")):
            self.offer_sitemaps(version.sitemaps, parent)
            self._offer_links(version.links, parent, 1, "M", None)
            return
        flags = POLICY_FLAGS[version.referrer_policy]
        if parent.kind == Kind.PAGE:
            if version.nofollow and self.job.politeness_for(parent.host).robots:
                refusal = _NOFOLLOW
            self._offer_links(version.links, parent, parent.depth + 1, "L", refusal, flags)
            if version.sitemaps:  # A built folder's.
                self.offer_sitemaps(version.sitemaps, parent)
            if version.audit is not None and refusal is not SAME_CONTENT:
                self._offer_references(version.audit["references"], parent)
        elif is_guess(parent) and is_html(version.media_type):  # Many sites answer any URL with a page.
            return
        is_checked_sheet = version.media_type == CSS and parent.hops.count("E") <= MAX_CHECKED_IMPORTS
        if (parent.kind != Kind.CHECK or is_checked_sheet) and refusal is not SAME_CONTENT:
            self._offer_assets(version.assets, parent, flags)
            if version.guesses:
                self._offer_guesses(version.guesses, parent, flags)

    def follow_kept(self, parent: Task, version: Version) -> None:
        """Offers what a listing or sitemap led to before it was walled off, emptied or cut short."""
        if version.kept is not None:
            is_listing = version.is_listing or is_sitemap(parent) or bool(version.kept["sitemaps"])
            self.follow(
                parent, Version(is_listing=is_listing, links=version.kept["links"], sitemaps=version.kept["sitemaps"])
            )

    def _follow_stored_redirect(self, parent: Task, version: Version) -> None:
        for url in version.links:
            if parent.flags & Flag.SEED:
                self.widen(parent, version.status, url)
            target = self.target_of(parent, url)
            self.admit(target, self.refusal_for(target))

    def target_of(self, task: Task, url: str) -> Task:
        """Where a redirect leads."""
        key = (SITEMAP_KEY if is_sitemap(task) else "") + self.keys.key(url)
        if task.key.startswith(SPELLING_KEY) and task.key == self.spelling_key(url):  # It redirects to itself.
            key = task.key
        hops = extend_hops(task.hops, "R")
        return Task(key, url, host_of(url), task.kind, task.depth, hops, task.url, task.flags & Flag.PROBE, task.rank)

    def spelling_key(self, url: str) -> str:
        return SPELLING_KEY + self.keys.own_origin_key(url)

    def widen(self, seed: Task, status: int, url: str) -> str | None:
        """Gives the rule that a seed's redirect adds to the scope, if it does."""
        if url.startswith(WEB_SCHEMES) and (rule := follow_seed(self.scope, seed.url, status, url)):
            widen(self._buffer.batch, [rule])
            return rule
        return None

    def _offer_links(
        self, urls: list[str], parent: Task, depth: int, hop: str, refusal: Refusal | None, flags: int = 0
    ) -> None:
        depths, offered = self._depths, self._depths.young.get
        for url in [url for url in urls if offered(url, depth + 1) > depth]:
            if (known := depths.get(url)) is not None and known <= depth:
                continue
            task = Task(
                self.keys.key(url),
                url,
                host_of(url),
                Kind.PAGE,
                depth,
                extend_hops(parent.hops, hop),
                parent.url,
                flags,
            )
            verdict = self.rules.for_page(url, depth, parent.url)
            if verdict is None and refusal is None:
                self._rank(task)
            # These depend on the page that links to the URL, and another page may let it in.
            if (verdict is None and refusal is None) or (
                verdict and verdict.verdict != "trap" and verdict is not OF_ANOTHER_SEED
            ):
                depths.put(url, depth)
            self.admit(task, verdict or refusal)

    def _rank(self, task: Task) -> None:
        if rank := self._pattern_budget.rank(task.url):
            task.rank = CROWD_RANK + rank
            self._buffer.count("deferred")

    def _offer_assets(self, urls: list[str], parent: Task, flags: int) -> None:
        if not self._fetches_assets and not self.job.check_links:
            return
        kind = Kind.ASSET if self._fetches_assets else Kind.CHECK
        for url in urls:
            if not self._assets.get(url):
                self._assets.put(url, True)
                hops = extend_hops(parent.hops, "E")
                task = Task(self.keys.key(url), url, host_of(url), kind, parent.depth + 1, hops, parent.url, flags)
                self.admit(task, self.refusal_for(task))

    def _offer_guesses(self, urls: list[str], parent: Task, flags: int) -> None:
        """A guess that came of a guess stays on its host, or in the scope."""
        earlier = parent.hops.count("X")
        if not (self._fetches_assets and self.job.guess_assets) or earlier >= MAX_GUESS_HOPS:
            return
        hops, depth = extend_hops(parent.hops, "X"), max(parent.depth + 1, GUESS_DEPTH)
        for url in urls:
            is_near = not earlier or host_of(url) == parent.host or self.scope.covers(url)
            if is_near and not self._guesses.get(url) and not self._assets.get(url):
                self._guesses.put(url, True)
                task = Task(self.keys.key(url), url, host_of(url), Kind.ASSET, depth, hops, parent.url, flags)
                if self.refusal_for(task) is None:
                    self.admit(task, None)

    def _offer_references(self, urls: list[str], parent: Task) -> None:
        """They are tested, and never crawled."""
        hops = extend_hops(parent.hops, "X")
        for url in urls if self.job.check_links else ():
            if url not in self._depths.young:
                task = Task(self.keys.key(url), url, host_of(url), Kind.CHECK, parent.depth + 1, hops, parent.url)
                self.admit(task, self.refusal_for(task))

    def offer_sitemaps(self, urls: Iterable[str], parent: Task, *, probe: bool = False) -> None:
        nested = is_sitemap(parent)
        hops = extend_hops(parent.hops if nested else "", "M")
        kind, flags = (Kind.ASSET, Flag.PROBE) if probe else (Kind.SITEMAP, 0)
        for url in map(self.copy.local, urls):
            task = Task(SITEMAP_KEY + self.keys.key(url), url, host_of(url), kind, int(nested), hops, parent.url, flags)
            self.admit(task, self.refusal_for(task))

    def refusal_for(self, task: Task) -> Refusal | None:
        if is_sitemap(task):
            if len(task.hops) > MAX_SITEMAP_HOPS:
                return Refusal("too_deep", f"sitemaps lead to sitemaps more than {MAX_SITEMAP_HOPS} times")
            return self.rules.for_asset(task.url, task.via)
        if task.flags & Flag.SEED:
            return None
        if task.flags & Flag.FED:
            return self.rules.for_fed(task.url)
        if task.kind == Kind.ASSET:
            return self.rules.for_asset(task.url, task.via)
        if task.kind == Kind.CHECK:
            return self.rules.for_fed(task.url) or self.rules.for_check(task.url, task.via)
        return self.rules.for_page(task.url, task.depth, task.via)

    def admit(self, task: Task, refusal: Refusal | None, *, force: bool = False) -> None:
        if refusal is not None and self.job.check_links and refusal.verdict != "trap" and task.kind == Kind.PAGE:
            check = replace(task, kind=Kind.CHECK, flags=0)
            if self.refusal_for(check) is None:
                task, refusal = check, None
        if refusal is not None:
            self._buffer.refuse(Visit(task, Verdict(refusal.verdict), refusal.detail))
        else:
            self._buffer.queue(task, force=force)
            self._on_found(task)
