"""`scrapy crawl`, with a job's exit codes. The stock command exits with 0 after most errors."""

import argparse
import sys

from scrapy.crawler import AsyncCrawlerProcess, CrawlerProcess
from scrapy.settings import Settings
from scrapy.utils.log import configure_logging

from spongescrapy.addon import commands
from spongescrapy.crawl.flags import invocation_from
from spongescrapy.engine.arguments import flags_from
from spongescrapy.engine.launch import launch
from spongescrapy.engine.logs import keep_logs_printable
from spongescrapy.errors import ExitCode, SpongeError
from spongescrapy.terminal import printable


class CrawlCommand(commands.CrawlSpiderCommand):
    """Runs a job for the spider `sponge`, and any other spider as Scrapy does."""

    requires_crawler_process = False  # Workers are forked before there is an event loop.

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        self._arguments = list(opts.spargs)  # Scrapy keeps only the last `-a set=...`.
        super().process_options(args, opts)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        settings = self.settings
        assert settings is not None
        if args != ["sponge"]:
            self.crawler_process = _process_for(settings)
            super().run(args, opts)
            return
        configure_logging(settings)
        keep_logs_printable()
        try:
            flags, redis = flags_from(self._arguments, settings), None
            if flags.quiet:
                settings.set("LOG_LEVEL", "WARNING", "cmdline")
            if any(str(name).startswith("REDIS_") for name in settings):
                from spongescrapy.engine.redis_scheduler import backend_options

                redis = backend_options(settings, flags.redis)
            self.exitcode = launch(invocation_from(flags, redis), settings)
        except SpongeError as error:
            print(printable(str(error)), file=sys.stderr)
            self.exitcode = error.exit_code
        except KeyboardInterrupt:
            self.exitcode = ExitCode.SIGINT


def _process_for(settings: Settings) -> AsyncCrawlerProcess | CrawlerProcess:
    """The one that the stock command would get."""
    on_asyncio = str(settings["TWISTED_REACTOR"]).endswith(".AsyncioSelectorReactor")
    if (on_asyncio and not settings.getbool("FORCE_CRAWLER_PROCESS")) or not settings.getbool(
        "TWISTED_REACTOR_ENABLED"
    ):
        return AsyncCrawlerProcess(settings)
    return CrawlerProcess(settings)
