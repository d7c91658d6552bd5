"""Scrapy's log, made quiet and safe for terminals."""

import logging
from typing import Any

from scrapy.logformatter import LogFormatter

from spongescrapy.terminal import printable


class QuietLogFormatter(LogFormatter):
    """crawl.log has every URL, and the summary every error. Scrapy's own lines for them would cost time."""

    def crawled(self, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        return None

    def scraped(self, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        return None

    def item_error(self, *args: Any, **kwargs: Any) -> Any:
        return super().item_error(*args, **kwargs) | {"level": logging.DEBUG}

    def spider_error(self, *args: Any, **kwargs: Any) -> Any:
        return super().spider_error(*args, **kwargs) | {"level": logging.DEBUG}

    def download_error(self, *args: Any, **kwargs: Any) -> Any:
        return super().download_error(*args, **kwargs) | {"level": logging.DEBUG}


def log_without_traceback(error: Exception) -> None:
    """For an error that is raised through Scrapy, which would bury its message."""
    logging.getLogger(__name__).error("%s", error)
    for name in ("scrapy.crawler", "asyncio"):
        logging.getLogger(name).addFilter(lambda record: not record.exc_info or record.exc_info[1] is not error)


def keep_logs_printable() -> None:
    """Scrapy replaces its handler as it goes, so this works on the records."""
    make_record = logging.getLogRecordFactory()
    if make_record.__module__ == __name__:
        return

    def make_printable(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if record.name.startswith("spongescrapy"):
            record.msg, record.args = printable(record.getMessage()), None
        return record

    logging.setLogRecordFactory(make_printable)
