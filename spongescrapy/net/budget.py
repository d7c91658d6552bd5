"""Bounds the bytes that large bodies take in memory at one time."""

import asyncio
import gc
import time
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

LARGE_BODY = 1 << 20
"""A longer body stays on disk until the budget has room for it."""
BUDGET_BYTES = 100 << 20
MAX_HOLD_SECONDS = 15.0
"""A body that lives longer is being kept, as by a user's middleware, and stops counting so that the crawl goes on."""

_POLL_SECONDS = 0.01
_COLLECT_SECONDS = 0.5


class MemoryBudget:
    """Lets large bodies into memory in turn. One counts for as long as the object that owns it is alive."""

    def __init__(self, limit: int = BUDGET_BYTES, clock: Callable[[], float] = time.monotonic) -> None:
        self._limit, self._clock = limit, clock
        self._held: list[tuple[weakref.ref[object], int, float]] = []
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def room_for(self, size: int) -> AsyncIterator[None]:
        """Waits until `size` more bytes fit, or nothing else is held. Load the body and `charge` it inside."""
        async with self._turn:
            collected = self._clock()
            while (used := self._used()) and used + size > self._limit:
                await asyncio.sleep(_POLL_SECONDS)
                if self._clock() - collected > _COLLECT_SECONDS:
                    gc.collect()  # A traceback's cycle may be all that holds a body.
                    collected = self._clock()
            yield

    def charge(self, owner: object, size: int) -> None:
        self._held.append((weakref.ref(owner), size, self._clock() + MAX_HOLD_SECONDS))

    def _used(self) -> int:
        now = self._clock()
        self._held = [(owner, size, until) for owner, size, until in self._held if until > now and owner() is not None]
        return sum(size for _, size, _ in self._held)
