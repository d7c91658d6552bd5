"""Says which documents belong in the mirror at the end of a run."""

import logging
from collections.abc import Iterator
from contextlib import closing

from spongescrapy.archive.mirror import MirrorBuilder, explaining_faults
from spongescrapy.crawl.fetch import REDIRECTS
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import REFUSALS, SITEMAP_KEY, Kind, Verdict, Visit
from spongescrapy.web.identity import UrlKeys

logger = logging.getLogger(__name__)


async def update_mirror(run: RunContext, *, finished: bool) -> dict[str, int]:
    """Gives the summary's `mirror`: the files in it, and the live pages whose bodies are not in this directory."""
    folder, frontier = run.output.crawl_folder, run.frontier
    saw_all, files, missing = finished and not run.is_selective, 0, 0
    embedded, has_unmet = set[str](), False
    with explaining_faults(folder), closing(MirrorBuilder(folder, run.job.identity)) as mirror:
        async for rows in in_steps(frontier.history()):
            visits = frontier.lookup([row.key for row in rows if not row.live and row.run < run.number])
            for page in map(PageHistory.from_row, rows):
                if page.held is not None:
                    mirror.keep(page.held)
                if page.version.status in REDIRECTS and page.version.links:
                    mirror.add_redirect(page.key, page.version.links[0])
                elif page.live or _is_embedded(run, page, visits.get(page.key), saw_all=saw_all):
                    is_here = mirror.add(page.key, page.url, page.version)
                    files, missing = files + is_here, missing + (page.live and not is_here)
                    embedded.update(page.version.assets, page.version.guesses)
                elif page.kind == Kind.ASSET and page.key not in visits:
                    has_unmet = True
        async for assets in in_steps(_unvisited_assets(run, embedded) if saw_all and has_unmet else ()):
            files += sum(mirror.add(asset.key, asset.url, asset.version) for asset in assets)
        async for redirects in in_steps(frontier.visits([Verdict.REDIRECTED])):
            for visit in redirects:
                mirror.add_redirect(visit.task.key, visit.target or visit.task.url)
        async for _ in in_steps(mirror.build(), 10):
            pass
    if missing:
        logger.warning(
            "The mirror lacks %d pages, which another host fetched or this run did not ask for. "
            "Run once with --full, on one host.",
            missing,
        )
    return {"files": files, "missing": missing}


def _unvisited_assets(run: RunContext, urls: set[str]) -> Iterator[PageHistory]:
    """Those at `urls`, and what they embed in turn. A page that stays as it was, as behind a wall, still needs them."""
    keys, seen = UrlKeys(run.job.identity), set[str]()
    while urls:
        if (key := keys.key(urls.pop())) in seen or (row := run.frontier.recall([key]).get(key)) is None:
            continue
        seen.add(key)
        asset = PageHistory.from_row(row)
        if asset.version.status in REDIRECTS:
            urls.update(asset.version.links)
        elif asset.kind == Kind.ASSET and not asset.live and asset.run < run.number and not run.frontier.lookup([key]):
            urls.update(asset.version.assets, asset.version.guesses)
            yield asset


def _is_embedded(run: RunContext, asset: PageHistory, visit: Visit | None, *, saw_all: bool) -> bool:
    """An asset stays until it is gone, or a whole run has met no page that embeds it."""
    if asset.kind != Kind.ASSET or asset.key.startswith(SITEMAP_KEY):
        return False
    if asset.run == run.number:
        return True
    if visit is None:
        return not saw_all
    is_gone = visit.status in run.job.recrawl.gone_statuses or visit.verdict == Verdict.REDIRECTED
    return not is_gone and visit.verdict not in REFUSALS
