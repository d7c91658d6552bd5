"""The requests that no callback gives: those of `start`, and of `engine.crawl` in a signal's handler."""

import asyncio
import logging
from typing import TYPE_CHECKING, Any

from spongescrapy.addon.finalizer import STARTED
from spongescrapy.addon.scheduling import PendingTask
from spongescrapy.errors import StoreError

if TYPE_CHECKING:
    from spongescrapy.addon.extension import SpiderExtension

logger = logging.getLogger(__name__)

MAX_PENDING = 2000


class StartRequests:
    """Keeps them until a commit has gone through, since no response would give them again."""

    def __init__(self, extension: "SpiderExtension", key: str) -> None:
        self._extension = extension
        self.key = key
        """Their parent. See `START_KEY`."""
        self.pending: list[PendingTask] = []
        self._is_over = False

    @property
    def needs_commit(self) -> bool:
        return bool(self.pending) or self._is_over

    def add(self, task: PendingTask) -> None:
        self.pending.append(task)
        self._extension.sync_now()

    def end(self) -> None:
        """`start` has given all that it has."""
        self._is_over = True
        self._extension.sync_now()

    def notes(self) -> dict[str, dict[str, Any]]:
        return {STARTED: {self.key: True}} if self._is_over else {}

    def committed(self) -> None:
        self.pending, self._is_over = [], False

    async def are_queued(self) -> bool:
        """Whether the run has all that `start` gives already, from an earlier process or another host."""
        while await self.wait_for_room():
            try:
                started = self._extension.frontier.notes(STARTED)
            except StoreError:
                await asyncio.sleep(0.1)
                continue
            if started and self.key not in started:
                logger.warning(
                    "This run began with other arguments or attributes of the spider, and gets the start requests of "
                    "both. SPONGE_NEW_RUN=1 drops an unfinished run."
                )
            return self.key in started
        return False

    async def wait_for_room(self) -> bool:
        """Says whether more are still wanted."""
        extension = self._extension
        await asyncio.sleep(0)
        while extension.is_running and not extension.shutdown.has_begun:
            if extension.worker is not None and len(self.pending) < MAX_PENDING:
                return True
            await asyncio.sleep(0.002)
        return False
