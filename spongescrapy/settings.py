"""Scrapy's settings. The frontier replaces the stock scheduler and middlewares, so those are off."""

BOT_NAME = "spongescrapy"
SPIDER_MODULES = ["spongescrapy.spiders.sponge"]
COMMANDS_MODULE = "spongescrapy.commands"

TWISTED_REACTOR_ENABLED = False
ASYNCIO_EVENT_LOOP = "uvloop.Loop"

SCHEDULER = "spongescrapy.engine.scheduler.FrontierScheduler"
DOWNLOADER = "spongescrapy.engine.downloader.DirectDownloader"
DOWNLOAD_HANDLERS_BASE = {"file": "spongescrapy.handlers.file.FileDownloadHandler"}
# Ours are the base, so that `-s DOWNLOADER_MIDDLEWARES=...` and `-s ITEM_PIPELINES=...` add to them.
DOWNLOADER_MIDDLEWARES_BASE = {
    "spongescrapy.middlewares.conditional.ConditionalGetMiddleware": 100,
    "spongescrapy.middlewares.digest.DigestMiddleware": 110,
    "spongescrapy.middlewares.render.RenderMiddleware": 650,
    "spongescrapy.middlewares.access.AccessMiddleware": 700,
}
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}
ITEM_PIPELINES_BASE = {
    "spongescrapy.pipelines.enhancers.EnhancerPipeline": 100,
    "spongescrapy.pipelines.writers.WriterPipeline": 1000,
}
EXTENSIONS_BASE: dict[str, int] = {}

CONCURRENT_ITEMS = 1
# Documents that wait for the parsing pool count here, and must not stop the downloads.
SCRAPER_SLOT_MAX_ACTIVE_SIZE = 128_000_000
WARN_ON_GENERATOR_RETURN_VALUE = False
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
FEED_EXPORT_ENCODING = "utf-8"
FEED_EXPORTERS = {"csv": "spongescrapy.engine.exporters.SafeCsvItemExporter"}

LOG_LEVEL = "INFO"
LOG_FORMATTER = "spongescrapy.engine.logs.QuietLogFormatter"
LOG_VERSIONS: list[str] = []
