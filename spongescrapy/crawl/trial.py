"""Takes one URL through a job's own rules, parser and enhancers, with no store."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from spongescrapy.crawl.fetch import Fetch, FetchedResponse, status_error
from spongescrapy.crawl.politeness.robots_cache import robots_redirect, robots_rules
from spongescrapy.crawl.processing.batch import BatchBuilder
from spongescrapy.crawl.processing.link_filter import LinkFilter
from spongescrapy.crawl.processing.parser import PageParser, error_in_response, timestamp
from spongescrapy.crawl.processing.redirects import RedirectHandler
from spongescrapy.crawl.summary import count_of
from spongescrapy.enhancers.chain import EnhancerChain
from spongescrapy.errors import PageError
from spongescrapy.extractors.extraction import ExtractorChain
from spongescrapy.formats.warc import digest_of
from spongescrapy.frontier.history import Version
from spongescrapy.frontier.model import Flag, Kind, Task
from spongescrapy.job.schema import Job
from spongescrapy.web.media import accepts
from spongescrapy.web.robots import Robots
from spongescrapy.web.urls import WEB_SCHEMES, host_of, origin_of, seed_url

Download = Callable[[str, bool], Awaitable[FetchedResponse]]
"""Takes a URL and whether it is a page, and not a robots.txt."""


class Trial:
    """What a crawl would make of one URL."""

    def __init__(self, job: Job, url: str) -> None:
        self._job = job = job.model_copy(update={"check_links": None, "assets": False})
        self._builder = BatchBuilder()
        self._link_filter = link_filter = LinkFilter(job, self._builder, lambda _: None)
        self._robots: dict[str, Robots] = {}
        self.report: dict[str, Any] = {
            "url": url,
            "status": None,
            "records": [],
            "links": [],
            "notes": [],
            "error": None,
        }
        """Each link has `url`, `verdict` and `detail`."""
        if not job.start_urls and (rule := link_filter.scope.rule_for(url)):
            link_filter.scope.add(rule)
        task = Task(link_filter.keys.key(url), url, host_of(url), via=url)
        if refusal := link_filter.refusal_for(task):
            self.report["notes"].append(f"The job would not follow a link to this URL: {refusal.detail}.")
        is_seed = not job.start_urls or url in map(seed_url, job.start_urls)
        self.fetch = Fetch(replace(task, via=None, flags=Flag.SEED if is_seed else 0))

    async def run(self, download: Download) -> None:
        """Raises `PageError` and `SpongeError`."""
        fetch, redirects = self.fetch, RedirectHandler(self._builder, self._link_filter)
        while True:
            url = fetch.task.url
            if not (robots := await self._robots_of(url, download)).allows(url):
                raise PageError("robots", robots.reason(url))
            response = await download(url, True)
            self.report |= {"url": url, "status": response.status}
            if error := error_in_response(self._job, fetch, response):
                raise error
            if not response.is_redirect:
                return await self.read(fetch, response)
            fetch = Fetch(self._target(redirects, fetch, response))

    def _target(self, redirects: RedirectHandler, fetch: Fetch, response: FetchedResponse) -> Task:
        """Goes on where the job would stop, so that the user sees the page."""
        url, batch = fetch.task.url, self._builder.batch
        outcome = redirects.follow(fetch, response).outcome
        assert outcome is not None
        refused = batch.refused.pop() if batch.refused else None
        target = refused.task if refused else next(iter(batch.found + batch.forced), outcome.visit.task)
        batch.found, batch.forced = [], []
        if not target.url.startswith((*WEB_SCHEMES, url.partition(":")[0] + ":")):
            raise PageError("bad redirect", f"it redirects to {target.url}")
        self.report["notes"].append(f"{url} redirects ({response.status}) to {target.url}.")
        if refused:
            self.report["notes"].append(f"The job would not follow this redirect: {refused.detail}.")
        return replace(target, chain=(*fetch.task.chain, fetch.task.key))

    async def _robots_of(self, url: str, download: Download) -> Robots:
        origin, host, rules = origin_of(url), host_of(url), ""
        if origin in self._robots:
            return self._robots[origin]
        if self._job.politeness_for(host).robots and url.startswith(WEB_SCHEMES):
            address, redirects = f"{origin}/robots.txt", 0
            while target := robots_redirect(response := await download(address, False), address, redirects):
                address, redirects = target, redirects + 1
            if (text := robots_rules(response)) is None:
                raise PageError("robots", f"its robots.txt cannot be read ({status_error(response.status).detail})")
            rules = text
        return self._robots.setdefault(origin, Robots(rules, self._job.http_for(host).user_agent))

    async def read(self, fetch: Fetch, response: FetchedResponse) -> None:
        """Fills the report from a response that is a document."""
        fetch.digest, notes = digest_of(response.body), self.report["notes"]
        fetch.task.flags |= Flag.SEED  # Only a seed is looked at for being a sitemap.
        extraction = ExtractorChain(self._job)
        parser = PageParser(self._job, self._link_filter.scope, extraction)
        try:
            await parser.extract(page := parser.parse(fetch, response), notes)
        finally:
            extraction.close()
        version = page.version
        if version.is_listing and not fetch.task.url.startswith("file:"):
            listed = f"{count_of(len(version.links), 'page')} and {count_of(len(version.sitemaps), 'sitemap')}"
            notes.append(f"It is a sitemap that lists {listed}.")
        elif not version.is_listing and not accepts(self._job.accept, version.media_type):
            notes.append(f"It gives no records: {version.media_type} is not in `accept`.")
        self._enhance(version)
        self._decide_links(fetch.task, version)

    def _enhance(self, version: Version) -> None:
        claims: dict[str, Any] = {}
        enhancers = EnhancerChain(
            self._job,
            lambda namespace, values: {key: claims.setdefault(namespace + key, each) for key, each in values.items()},
        )
        for record in version.records:
            if enhanced := enhancers.enhance(record | {"change": "new", "run": 0, "fetched_at": timestamp()}):
                self.report["records"].append(enhanced)

    def _decide_links(self, task: Task, version: Version) -> None:
        self._link_filter.follow(task, version)
        batch = self._builder.batch
        decisions = {visit.task.url: (str(visit.verdict), visit.detail) for visit in batch.refused}
        for link in batch.found:
            robots = self._robots.get(origin_of(link.url)) if link.kind == Kind.PAGE else None
            barred = robots is not None and not robots.allows(link.url)
            decisions[link.url] = ("robots", robots.reason(link.url)) if robots and barred else ("follow", "")
        for url in dict.fromkeys(version.links + version.sitemaps):
            verdict, detail = decisions[url]
            self.report["links"].append({"url": url, "verdict": verdict, "detail": detail})

    def allows(self, url: str) -> bool:
        """For what a browser loads."""
        robots = self._robots.get(origin_of(url))
        refusal = self._link_filter.refusal_for(Task("", url, "", flags=Flag.FED))
        return refusal is None and (robots is None or robots.allows(url))
