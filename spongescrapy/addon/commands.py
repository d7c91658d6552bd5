"""Scrapy's `crawl` and `runspider`, with the exit code of the add-on's run. Without the add-on they are unchanged."""

import argparse
import gc
from typing import Any

from scrapy import signals
from scrapy.commands import BaseRunSpiderCommand, crawl, runspider
from scrapy.crawler import Crawler

EXIT_CODE = "sponge_exit_code"
"""The attribute of the crawler in which the add-on leaves it."""


class ExitCodeCommand(BaseRunSpiderCommand):
    """Looks at the crawler once the stock command has run it."""

    _created: Crawler | None = None

    def _create_crawler(self, spidercls: Any) -> Crawler:
        self._created = super()._create_crawler(spidercls)
        self._created.signals.connect(self._spare_the_collector, signals.engine_started)
        return self._created

    def _spare_the_collector(self) -> None:
        """The process is this crawl's alone, and what it has imported lives to the end."""
        if hasattr(self._created, EXIT_CODE):
            gc.freeze()

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        super().run(args, opts)  # type: ignore[safe-super]
        self.exitcode = getattr(self._created, EXIT_CODE, 0) or self.exitcode


class CrawlSpiderCommand(ExitCodeCommand, crawl.Command):
    """`scrapy crawl`."""


class RunSpiderCommand(ExitCodeCommand, runspider.Command):
    """`scrapy runspider`."""
