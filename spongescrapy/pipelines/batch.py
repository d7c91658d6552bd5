"""Keeps one page's records together while Scrapy interleaves those of many pages."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from spongescrapy.frontier.history import Record


@dataclass(slots=True)
class PageBatch:
    records: list[Record] = field(default_factory=list)
    error: BaseException | None = None


current_batch: ContextVar[PageBatch] = ContextVar("current_batch")
"""Each response has a task of its own, and so a value of its own."""
