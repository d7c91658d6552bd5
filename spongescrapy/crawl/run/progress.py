"""A live line on a terminal, and a log line now and then anywhere else."""

import logging
import shutil
import sys
import time
from collections import deque

from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.summary import count_of, size_in_words
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import LeaseResponse
from spongescrapy.terminal import ERASE_LINE

logger = logging.getLogger(__name__)


class Progress:
    def __init__(self, frontier: Frontier, *, shown: bool) -> None:
        self._frontier = frontier
        self._shown = shown and logger.isEnabledFor(logging.INFO)
        self._live = any(getattr(handler, "erases_line", False) for handler in logging.getLogger().handlers)
        self._interval = 0.25 if self._live else 10.0
        self._due = time.monotonic() + self._interval
        self._samples: deque[tuple[float, int]] = deque(maxlen=20 if self._live else 2)

    def show(self, lease_response: LeaseResponse, import_progress: str | None) -> None:
        now = time.monotonic()
        if not self._shown or (now < self._due and self._samples):
            return
        status, counters = self._frontier.status(), lease_response.counters
        self._samples.append((now, status.pages))
        if now < self._due:
            return
        self._due = now + self._interval
        then, pages_then = self._samples[0]
        rate = max(status.pages - pages_then, 0) / max(now - then, 0.1)
        errors = sum(count for name, count in counters.items() if name.startswith("error:"))
        state = RunState.of(lease_response.run)
        parts = [
            count_of(status.pages, "page") + ("" if state.paused else f" ({rate:.1f}/s)"),
            f"{status.queued:,} queued",
            size_in_words(counters.get("bytes", 0)),
            count_of(errors, "error") if errors else "",
            count_of(lease_response.workers, "worker") if lease_response.workers > 1 else "",
            "paused" if state.paused else "",
            "waiting for a writer" if state.lagging else "",
            import_progress or "",
        ]
        line = f"Run {lease_response.run.number}: {', '.join(filter(None, parts))}"
        if self._live:
            print(ERASE_LINE + line[: shutil.get_terminal_size().columns - 1], end="\r", file=sys.stderr, flush=True)
        else:
            logger.info("%s", line)

    def clear(self) -> None:
        if self._live and self._shown:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
