"""Pages of a frontier's visits. A frontier has no cursors, so each scan goes on in a thread, a page ahead at most."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Hashable
from contextlib import closing, suppress
from typing import Any

from spongescrapy.queries.paging import SECONDS, ResultPage, number_in

MAX_SCANS = 16
_IDLE_SECONDS = 120
_AHEAD = 200

Source = Callable[[], Generator[dict[str, Any] | None, None, None]]
"""Yields None for what it passes over, so that it can be stopped."""


class Scans:
    """Pages through a frontier's visits.

    A cursor counts the items before it. So it outlives its scan, and any service of an ensemble can take it.
    """

    def __init__(self) -> None:
        self._parked: dict[tuple[Hashable, int], _Scan] = {}
        self._lock = threading.Lock()

    def page(self, question: Hashable, source: Source, after: str | None, limit: int) -> ResultPage:
        start = number_in(after or "0")
        with self._lock:
            scan = self._parked.pop((question, start), None) if after else None
        if scan is None or scan.is_closed:
            scan = _Scan(source, start)
        items, is_over = scan.take(limit)
        if is_over:
            return ResultPage(items, None)
        with self._lock:
            if twin := self._parked.pop((question, start + len(items)), None):
                twin.is_closed = True
            self._parked[question, start + len(items)] = scan
            if len(self._parked) > MAX_SCANS:
                self._parked.pop(next(iter(self._parked))).is_closed = True
        return ResultPage(items, str(start + len(items)))


class _Scan:
    def __init__(self, source: Source, skip: int) -> None:
        self.is_closed = False
        self._asked_at = time.monotonic()
        self._found: queue.Queue[dict[str, Any] | Exception | None] = queue.Queue(_AHEAD)
        threading.Thread(target=self._fill, args=[source, skip], name="scan", daemon=True).start()

    def take(self, limit: int) -> tuple[list[dict[str, Any]], bool]:
        """What turns up in time, and whether that is all."""
        self._asked_at = time.monotonic()
        items: list[dict[str, Any]] = []
        with suppress(queue.Empty):
            while len(items) < limit:
                found = self._found.get(timeout=max(0, self._asked_at + SECONDS - time.monotonic()))
                if isinstance(found, Exception):
                    raise found
                if found is None:
                    return items, True
                items.append(found)
        return items, False

    def _fill(self, source: Source, skip: int) -> None:
        try:
            with closing(source()) as items:
                for item in items:
                    if self.is_closed:
                        return
                    if item is not None and (skip := skip - 1) < 0:
                        self._put(item)
        except Exception as error:
            self._put(error)
        else:
            self._put(None)

    def _put(self, found: dict[str, Any] | Exception | None) -> None:
        while not self.is_closed:
            try:
                return self._found.put(found, timeout=0.5)
            except queue.Full:
                if time.monotonic() - self._asked_at > _IDLE_SECONDS:
                    self.is_closed = True
        return None
