"""Scrapy's settings for the project. The generic spider turns its own components on: see `engine/components.py`."""

BOT_NAME = "spongescrapy"
SPIDER_MODULES = ["spongescrapy.spiders.sponge"]
COMMANDS_MODULE = "spongescrapy.commands"

FEED_EXPORT_ENCODING = "utf-8"
FEED_EXPORTERS = {"csv": "spongescrapy.engine.exporters.SafeCsvItemExporter"}

TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
LOG_LEVEL = "INFO"
LOG_VERSIONS: list[str] = []
