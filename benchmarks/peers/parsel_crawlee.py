"""Crawlee's `ParselCrawler`, writing each page's title: python parsel_crawlee.py URL"""

import asyncio
import json
import sys

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient


async def main(seed):
    crawler = ParselCrawler(
        concurrency_settings=ConcurrencySettings(min_concurrency=32, desired_concurrency=32, max_concurrency=32),
        storage_client=MemoryStorageClient(),
        configure_logging=False,
        max_request_retries=0,
    )
    with open("titles.jsonl", "w") as output:

        @crawler.router.default_handler
        async def handle(context):
            is_html = context.selector.type == "html"
            title = context.selector.css("title::text").get() if is_html else None
            print(json.dumps({"url": context.request.url, "title": title}), file=output)
            if is_html:
                await context.enqueue_links()

        await crawler.run([seed])


asyncio.run(main(sys.argv[1]))
