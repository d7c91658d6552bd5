"""Tests each link as it is written. The crawl fetches one spelling of a page, and `https://` may be dead beside it."""

from collections.abc import Iterable

from spongescrapy.crawl.processing.link_filter import LinkFilter
from spongescrapy.crawl.run.audit.pages import pages_read, targets_of
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.formats.crawllog import extend_hops
from spongescrapy.frontier.model import REFUSALS, SITEMAP_KEY, Kind, Task, Verdict
from spongescrapy.web.urls import WEB_SCHEMES, host_of, origin_of


async def queue_other_spellings(run: RunContext, link_filter: LinkFilter) -> bool:
    """Queues a test of each target that was asked for only at another origin. Says whether there was one."""
    sources: dict[str, Task] = {}

    def add(urls: Iterable[str], source: Task) -> None:
        sources.update((url, source) for url in urls if url not in sources and url.startswith(WEB_SCHEMES))

    async for page in pages_read(run):
        add(targets_of(page.version), Task(page.key, page.url, "", depth=page.depth, hops=page.hops))
    async for visits in in_steps(run.frontier.visits([Verdict.REDIRECTED])):
        for visit in visits:
            if visit.target and not visit.task.key.startswith(SITEMAP_KEY):
                add([visit.target], visit.task)

    keys, queued = link_filter.keys, False
    async for urls in in_steps(sources):
        known = run.frontier.lookup([key for url in urls for key in (keys.key(url), link_filter.spelling_key(url))])
        for url in urls:
            asked, own_key, source = known.get(keys.key(url)), link_filter.spelling_key(url), sources[url]
            if asked is None or asked.verdict in (*REFUSALS, Verdict.QUEUED) or own_key in known:
                continue
            if origin_of(asked.task.url) != origin_of(url):
                hops = extend_hops(source.hops, "X")
                task = Task(own_key, url, host_of(url), Kind.CHECK, source.depth + 1, hops, source.url)
                link_filter.admit(task, link_filter.refusal_for(task))
                queued = True
    return queued
