"""Sends a callback's output on its way: requests to the scheduler, and items through the pipelines."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler

from spongescrapy.addon.items import fields_of
from spongescrapy.addon.results import SpiderLease
from spongescrapy.engine.internals import Download
from spongescrapy.errors import PageError
from spongescrapy.pipelines.writers import ItemBatch, current_batch

logger = logging.getLogger(__name__)


class OutputGatherer:
    """Does what Scrapy's scraper does with the output, and keeps each item that comes through by its position."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._warned = False

    async def take(self, output: AsyncIterator[Any], lease: SpiderLease, download: Download | None) -> None:
        running: set[asyncio.Task[None]] = set()
        position, limit = 0, max(self._crawler.engine.scraper.concurrent_items, 1)
        lease.worker.crash_marker.set(lease.fetch.task.key)
        try:
            async for value in output:
                if isinstance(value, Request):
                    self._crawler.engine.crawl(value)
                elif value is not None:
                    lease.gave_output = True
                    if lease.recorded is not None:
                        lease.recorded.add(value)
                    running.add(asyncio.create_task(self._process_item(value, position, lease, download)))
                    position += 1
                    await asyncio.sleep(0)  # The pipelines take it before the callback goes on, and may change it.
                    running = {task for task in running if not task.done()}
                    if len(running) >= limit:
                        running = (await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[1]
        finally:
            lease.worker.crash_marker.clear()
            if running:
                await asyncio.wait(running)

    async def _process_item(self, item: Any, position: int, lease: SpiderLease, download: Download | None) -> None:
        current_batch.set(batch := ItemBatch())
        await self._crawler.engine.scraper.start_itemproc_async(item, response=download)
        if batch.items and batch.items[0] is None and not self._warned:
            self._warned = True
            logger.warning("An item pipeline returned None. The writers get the item as the pipelines left it.")
        if batch.items:
            try:  # At once, since a callback may fill the same dict again.
                lease.items[position] = fields_of(item if batch.items[0] is None else batch.items[0])
            except PageError as error:
                logger.error("An item of %s cannot be written: %s.", lease.fetch.task.url, error.detail)
                lease.error = lease.error or error
        elif batch.error is not None:
            lease.error = lease.error or PageError("item pipeline", f"{type(batch.error).__name__}: {batch.error}")
