"""Fetches one URL as a job would, and stores nothing."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.http.request import NO_CALLBACK
from twisted.python.failure import Failure

from spongescrapy.crawl.fetch import REDIRECTS, FetchedResponse
from spongescrapy.crawl.politeness.failures import status_error
from spongescrapy.crawl.processing.link_filter import follow_seed
from spongescrapy.crawl.processing.parser import FOLDER, is_blocked, timestamp
from spongescrapy.crawl.processing.redirects import MAX_HOPS, location_of
from spongescrapy.crawl.summary import count_of
from spongescrapy.enhancers.chain import EnhancerChain
from spongescrapy.errors import PageError, SpongeError
from spongescrapy.extractors.extraction import ExtractorChain
from spongescrapy.formats.warc import digest_of
from spongescrapy.spiders.base import JobSpider, error_in, fetched_response
from spongescrapy.web import sitemaps
from spongescrapy.web.document import Document
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.media import accepts
from spongescrapy.web.robots import Robots, robots_text
from spongescrapy.web.rules import Refusal, Rules
from spongescrapy.web.scope import Scope
from spongescrapy.web.urls import host_of, origin_of, seed_url


class TrialSpider(JobSpider):
    name = "trial"
    frontier = None
    url: str
    trial: dict[str, Any]
    """`url`, `status`, `records`, `links` (each with `url`, `verdict` and `detail`), `notes` and `error`."""

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider.configure()
        spider.settings.set("ITEM_PIPELINES_BASE", {}, "spider")
        return spider

    async def start(self) -> AsyncIterator[Any]:
        self.trial = {"url": self.url, "status": None, "records": [], "links": [], "notes": [], "error": None}
        self._scope = Scope(self.job)
        self._rules = Rules(self.job, self._scope)
        self._is_seed = not self.job.start_urls or self.url in map(seed_url, self.job.start_urls)
        self._robots: dict[str, Robots] = {}
        try:
            await self._try()
        except PageError as error:
            self.trial["error"] = error.detail
        except SpongeError as error:
            self.trial["error"] = str(error)
        self.wake()
        return
        yield

    async def _try(self) -> None:
        if not self.job.start_urls and (rule := self._scope.rule_for(self.url)):
            self._scope.add(rule)
        if refusal := self._rules.for_page(self.url, 0, self.url):
            self.trial["notes"].append(f"The job would not follow a link to this URL: {refusal.detail}.")
        url, answer = await self._follow_redirects(self.url, is_page=True)
        self.trial |= {"url": url, "status": answer.status}
        if is_blocked(self.job.http_for(host_of(url)).blocked, url, answer):
            raise PageError("blocked", "the answer matches a pattern in http.blocked")
        if not 200 <= answer.status < 300:
            raise status_error(answer.status)
        document = Document(url, answer.body, answer.headers, answer.status)
        nested: list[str] = []
        if document.media_type == FOLDER:
            links = answer.body.decode().split()
        elif sitemaps.is_sitemap(answer.body, url):
            links, nested = sitemaps.parse_sitemap(answer.body, url)
            listed = f"{count_of(len(links), 'page')} and {count_of(len(nested), 'sitemap')}"
            self.trial["notes"].append(f"It is a sitemap that lists {listed}.")
        elif accepts(self.job.accept, document.media_type):
            links = document.links + await self._extract(document)
        else:
            links = document.links
            self.trial["notes"].append(f"It gives no records: {document.media_type} is not in `accept`.")
        self.trial["links"] = [self._processor(link, document) for link in dict.fromkeys(links)]
        self.trial["links"] += [_decision(link, self._rules.for_asset(link, url)) for link in dict.fromkeys(nested)]

    async def _follow_redirects(self, url: str, *, is_page: bool) -> tuple[str, FetchedResponse]:
        for _ in range(MAX_HOPS + 1):
            if is_page and not (await self._robots_of(url)).allows(url):
                raise PageError("robots", self._robots[origin_of(url)].reason(url))
            answer = await self._download(url, is_page)
            if answer.status not in REDIRECTS or (target := location_of(answer, url)) is None:
                return url, answer
            if not target.startswith(("http:", "https:", url.partition(":")[0] + ":")):
                raise PageError("bad redirect", f"it redirects to {target}")
            if is_page:
                self._note_redirect(url, answer.status, target)
            url = target
        raise PageError("redirect loop", f"it still redirects after {MAX_HOPS} hops")

    def _note_redirect(self, url: str, status: int, target: str) -> None:
        self.trial["notes"].append(f"{url} redirects ({status}) to {target}.")
        if self._is_seed:
            follow_seed(self._scope, url, status, target)
            if self._scope.covers(target):
                return
        if refusal := self._rules.for_page(target, 0, url):
            self.trial["notes"].append(f"The job would not follow this redirect: {refusal.detail}.")

    async def _robots_of(self, url: str) -> Robots:
        origin, host = origin_of(url), host_of(url)
        if origin not in self._robots:
            text = ""
            if self.job.politeness_for(host).robots and url.startswith(("http:", "https:")):
                _, answer = await self._follow_redirects(f"{origin}/robots.txt", is_page=False)
                if answer.status >= 500 or answer.status == 429:
                    raise PageError("robots", f"its robots.txt cannot be read ({status_error(answer.status).detail})")
                text = robots_text(answer.body) if answer.status < 300 else ""
            self._robots[origin] = Robots(text, self.job.http_for(host).user_agent)
        return self._robots[origin]

    async def _download(self, url: str, is_page: bool) -> FetchedResponse:
        meta = {"http": self.job.http_for(host_of(url)) if is_page else self.http_for_robots(url), "is_page": is_page}
        try:
            return fetched_response(await self.crawler.engine.download_async(self.request_for(url, NO_CALLBACK, meta)))
        except Exception:
            raise error_in(Failure()) from None  # type: ignore[no-untyped-call]

    async def _extract(self, document: Document) -> list[str]:
        claims: dict[str, Any] = {}
        enhancers = EnhancerChain(
            self.job,
            lambda namespace, values: {key: claims.setdefault(namespace + key, each) for key, each in values.items()},
        )
        url, extraction = document.url, ExtractorChain(self.job)
        try:
            key = UrlKeys(self.job.identity).key(url)
            reading = await extraction.read(
                document,
                key=key,
                url=url,
                digest=digest_of(document.body),
                depth=0,
                via=None,
                notes=self.trial["notes"],
            )
        finally:
            extraction.close()
        for record in reading.records:
            if enhanced := enhancers.enhance(record | {"change": "new", "run": 0, "fetched_at": timestamp()}):
                self.trial["records"].append(enhanced)
        return reading.links

    def _processor(self, url: str, document: Document) -> dict[str, str]:
        refusal = self._rules.for_page(url, 1, document.url)
        robots = self._robots.get(origin_of(url))
        if refusal is None and document.nofollow and self.job.politeness_for(host_of(document.url)).robots:
            refusal = Refusal("nofollow", "this page says nofollow")
        elif refusal is None and robots and not robots.allows(url):
            refusal = Refusal("robots", robots.reason(url))
        return _decision(url, refusal)

    def next_request(self) -> None:
        """The scheduler has nothing to hand out."""

    async def pace(self, url: str) -> None:
        await asyncio.sleep(self.job.politeness_for(host_of(url)).delay)

    def allows(self, url: str) -> bool:
        robots = self._robots.get(origin_of(url))
        return self._rules.for_fed(url) is None and (robots is None or robots.allows(url))


def _decision(url: str, refusal: Refusal | None) -> dict[str, str]:
    return {
        "url": url,
        "verdict": refusal.verdict if refusal else "follow",
        "detail": refusal.detail if refusal else "",
    }
