"""The pages that an audit looks at, and the targets that they name."""

from collections.abc import AsyncIterator
from dataclasses import replace

from spongescrapy.crawl.fetch import REDIRECTS
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.frontier.history import PageHistory, Version


async def pages_read(run: RunContext) -> AsyncIterator[PageHistory]:
    """The documents, sitemaps and folders of this run. Each has the version that the run saw, even in quarantine."""
    async for rows in in_steps(run.frontier.history(), 100):
        for page in (PageHistory.from_row(row) for row in rows if row.run == run.number or row.live):
            if page.held is not None and page.held_in == run.number:
                yield replace(page, version=page.held)
            elif page.run == run.number and page.version.status not in REDIRECTS:
                yield page


def targets_of(version: Version) -> list[str]:
    return [*version.links, *version.assets, *(version.audit["references"] if version.audit else ())]
