"""Where a crawl stands."""

import json
from typing import Any

from spongescrapy import layout
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.summary import Summary, figures
from spongescrapy.errors import StoreError, UsageError
from spongescrapy.frontier.model import Status
from spongescrapy.queries.backlog import kept_count
from spongescrapy.queries.view import CrawlView

_TOP_HOSTS = 10


def status_of(crawl: CrawlView) -> dict[str, Any]:
    """The latest run's summary or figures, with `state`, `workers`, `hosts`, `ended_at` and `waiting_urls`.

    `state` is `running`, `paused`, `waiting` (for the next run of a continuous job), `stopped` or `ended`.
    """
    run = crawl.latest_run()
    status = crawl.frontier.status(_TOP_HOSTS)
    running = crawl.is_running(status)
    active, inactive = ("waiting", "ended") if run.ended else ("running", "stopped")
    state = inactive if not running else "paused" if RunState.of(run).paused else active
    if run.ended:
        summary = RunState.of(run).summary
    else:
        summary = {"outcome": None if running else "interrupted", "reason": None} | figures(crawl.frontier, status)
        if not running and (crawl.directory.run_folder(run.number) / layout.SUMMARY).exists():
            written = summary_of(crawl, run.number)
            summary |= {"outcome": written["outcome"], "reason": written.get("reason")}
    hosts = [{"host": host, "queued": queued} for host, queued in status.hosts]
    workers = _workers(status, running and not run.ended)
    ended_at = RunState.of(run).ended_at if run.ended else None
    own = {"workers": workers, "hosts": hosts, "ended_at": ended_at, "waiting_urls": kept_count(crawl.directory)}
    return {"state": state, **summary, **own}


def _workers(status: Status, running: bool) -> list[dict[str, Any]]:
    present = {worker.name: worker for worker in status.workers if running and not worker.feeding}
    return [
        {
            "name": name,
            "pages": status.shares.get(name, 0),
            "present": name in present,
            "coordinator": name in present and present[name].coordinator,
        }
        for name in sorted({name for name, pages in status.shares.items() if pages} | set(present))
    ]


def summary_of(crawl: CrawlView, run: int) -> Summary:
    path = crawl.directory.run_folder(run) / layout.SUMMARY
    try:
        summary: Summary = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UsageError(f"{crawl.directory.path} has no summary of run {run}.") from None
    except (OSError, ValueError) as error:
        raise StoreError(f"Cannot read {path}: {error}") from error
    return summary
