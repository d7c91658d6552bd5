"""The Scrapy components of the generic spider. Other spiders and commands in the project keep the stock ones."""

from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from spongescrapy.crawl.invocation import Invocation

SCHEDULER = "spongescrapy.engine.scheduler.FrontierScheduler"
CONDITIONAL_GET = "spongescrapy.middlewares.conditional.ConditionalGetMiddleware"
DIGEST = "spongescrapy.middlewares.digest.DigestMiddleware"
WRITERS = "spongescrapy.pipelines.writers.WriterPipeline"

PROCESS_SETTINGS = {"TWISTED_REACTOR_ENABLED": False, "ASYNCIO_EVENT_LOOP": "uvloop.Loop"}

_OPTIONAL_EXTENSIONS = {
    "scrapy.extensions.feedexport.FeedExporter": ("FEEDS", "FEED_URI"),
    "scrapy.extensions.logstats.LogStats": ("LOGSTATS_INTERVAL",),
    "scrapy.extensions.memdebug.MemoryDebugger": ("MEMDEBUG_ENABLED",),
    "scrapy.extensions.memusage.MemoryUsage": ("MEMUSAGE_ENABLED", "MEMUSAGE_LIMIT_MB", "MEMUSAGE_WARNING_MB"),
}
"""Each is loaded only if the user gave one of its settings."""


def is_given(settings: BaseSettings, name: str) -> bool:
    """Whether the project, the spider or the command line set it."""
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["addon"]


def use_own_downloader(settings: BaseSettings) -> None:
    """Replaces the stock middlewares, whose work the job's rules do at a fraction of the cost.

    Ours are the base, so that `DOWNLOADER_MIDDLEWARES`, `ITEM_PIPELINES` and `EXTENSIONS` add to them.
    """
    own: dict[Any, Any] = {
        "DOWNLOADER": "spongescrapy.engine.downloader.DirectDownloader",
        "DOWNLOAD_HANDLERS_BASE": {"file": "spongescrapy.handlers.file.FileDownloadHandler"},
        "DOWNLOADER_MIDDLEWARES_BASE": {
            CONDITIONAL_GET: 100,
            DIGEST: 110,
            "spongescrapy.middlewares.render.RenderMiddleware": 650,
            "spongescrapy.middlewares.access.AccessMiddleware": 700,
        },
        "SPIDER_MIDDLEWARES_BASE": {},
        "EXTENSIONS_BASE": {},
        # Documents that wait for the parsing pool count here, and must not stop the downloads.
        "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 128_000_000,
        "WARN_ON_GENERATOR_RETURN_VALUE": False,
        "LOG_FORMATTER": "spongescrapy.engine.logs.QuietLogFormatter",
    }
    settings.setdict(own, "addon")


def use_frontier(settings: BaseSettings, invocation: Invocation) -> None:
    on_redis = invocation.backend is not None and invocation.backend["type"] == "redis"
    settings.set(
        "SCHEDULER", "spongescrapy.engine.redis_scheduler.RedisScheduler" if on_redis else SCHEDULER, "cmdline"
    )
    settings["ITEM_PIPELINES_BASE"].update({"spongescrapy.pipelines.enhancers.EnhancerPipeline": 100, WRITERS: 1000})
    extensions = ["spongescrapy.engine.job_extension.JobExtension", "scrapy.extensions.logcount.LogCount"]
    extensions += [path for path, names in _OPTIONAL_EXTENSIONS.items() if any(is_given(settings, n) for n in names)]
    settings["EXTENSIONS_BASE"].update(dict.fromkeys(extensions, 0))
