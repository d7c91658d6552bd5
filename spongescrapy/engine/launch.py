"""From a command to a running spider: the directory's lock, the workers, Scrapy's process and the exit code."""

import gc
import logging
import os
import warnings
from dataclasses import replace
from typing import Any

from scrapy.crawler import AsyncCrawlerProcess
from scrapy.exceptions import ScrapyDeprecationWarning
from scrapy.settings import Settings

from spongescrapy import settings as project_settings
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.open_files import require_files
from spongescrapy.crawl.run.processes import WorkerProcesses
from spongescrapy.engine.components import PROCESS_SETTINGS
from spongescrapy.engine.stores import check_backend, prepare_directory
from spongescrapy.errors import SpongeError, UsageError
from spongescrapy.job.schema import Job
from spongescrapy.spiders.sponge import SpongeSpider
from spongescrapy.web.urls import seed_url

logger = logging.getLogger(__name__)


def default_settings() -> Settings:
    """For a `sponge` command, which runs from any folder and leaves the log to the console."""
    settings = Settings()
    settings.setmodule(project_settings, "project")
    settings.set("LOG_INSTALL_ROOT_HANDLER", False, "project")
    return settings


def start_process(settings: Settings) -> AsyncCrawlerProcess:
    if os.environ.get("SPONGE_STRICT_WARNINGS"):
        warnings.simplefilter("error", ScrapyDeprecationWarning)
    if not settings.getbool("LOG_INSTALL_ROOT_HANDLER"):
        for handler in logging.getLogger().handlers:
            handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("sponge"))
    settings.setdict(dict(PROCESS_SETTINGS), "addon")
    return AsyncCrawlerProcess(settings)


def launch(invocation: Invocation, settings: Settings) -> int:
    if settings.getdict("FEEDS") and invocation.workers > 1:
        raise UsageError(
            "-o and -O get one process's records, so they do not go with workers. Use a writer in the job."
        )
    invocation.warnings.start()
    require_files()
    invocation.directory.create()
    with invocation.directory.lock():
        check_backend(invocation)
        # What is imported lives to the end, and a crawl makes few cycles: the collector has little to find.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        gc.enable()
        processes = WorkerProcesses()
        processes.fork(
            invocation.workers, lambda number: _crawl(replace(invocation, worker_number=number), processes, settings)
        )
        try:
            return _crawl(invocation, processes, settings)
        finally:
            processes.wait_for_children()


def try_url(job: Job, text: str | None) -> dict[str, Any]:
    from spongescrapy.spiders.trial import TrialSpider

    text = text or next(iter(job.start_urls), None)
    if text is None or (url := seed_url(text)) is None:
        raise UsageError(f"{text!r} is not a URL." if text else "Name a URL to try: the job has no start_urls.")
    settings = default_settings()
    process = start_process(settings)
    crawler = process.create_crawler(TrialSpider)
    task = process.crawl(crawler, job=job, url=url)
    process.start(install_signal_handlers=False)
    task.result()
    assert isinstance(crawler.spider, TrialSpider)
    return crawler.spider.trial.report


def _crawl(invocation: Invocation, processes: WorkerProcesses, settings: Settings) -> int:
    frontier = invocation.open_frontier()
    try:
        prepare_directory(invocation, frontier, settings)
        process = start_process(settings)
        crawler = process.create_crawler(SpongeSpider)
        task = process.crawl(crawler, invocation=invocation, processes=processes, frontier=frontier)
        process.start(install_signal_handlers=False)
        task.result()
        assert isinstance(crawler.spider, SpongeSpider)
        return crawler.spider.extension.exit_code
    except SpongeError as error:
        logger.error("%s", error)
        return error.exit_code
    finally:
        frontier.close()
