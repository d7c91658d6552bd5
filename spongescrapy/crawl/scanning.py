"""Long scans of the store that leave the event loop time for commits and signals."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


async def in_steps(items: Iterable[Item], size: int = 500) -> AsyncIterator[list[Item]]:
    iterator = iter(items)
    while step := list(islice(iterator, size)):
        yield step
        await asyncio.sleep(0.001)
