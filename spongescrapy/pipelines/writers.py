"""Hands records to the job's writers, by way of the frontier's log."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class ItemBatch:
    """The items of one caller that came through the pipelines, and the last error of those that did not."""

    items: list[Any] = field(default_factory=list)
    error: BaseException | None = None


current_batch: ContextVar[ItemBatch | None] = ContextVar("current_batch", default=None)
"""Scrapy interleaves the items of many responses. Each response has a task of its own, and so a value of its own."""


class WriterPipeline:
    """Gathers a response's items, which are committed with it. Writers get only what is committed."""

    async def process_item(self, item: Any) -> Any:
        if (batch := current_batch.get()) is not None:
            batch.items.append(item)
        return item
