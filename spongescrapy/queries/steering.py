"""Pausing, resuming and stopping a crawl. Its workers see the change at their next sync."""

import time

from spongescrapy.crawl.run.state import RunState
from spongescrapy.errors import UsageError
from spongescrapy.queries.view import CrawlView


def pause(crawl: CrawlView) -> None:
    _tell(crawl, RunState(paused=True))


def resume(crawl: CrawlView) -> None:
    _tell(crawl, RunState(paused=False))


def stop(crawl: CrawlView) -> None:
    _tell(crawl, RunState(stop=time.time()))


def _tell(crawl: CrawlView, state: RunState) -> None:
    crawl.latest_run()
    if not crawl.is_running(crawl.frontier.status()):
        raise UsageError(f"No crawl is running in {crawl.directory.path}. `sponge crawl` starts or resumes one.")
    state.save(crawl.frontier)
