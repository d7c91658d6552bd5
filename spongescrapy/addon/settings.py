"""Reads a project's settings as a job, a crawl directory and a pace."""

import json
import logging
import os
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from spongescrapy.crawl.flags import backend_for
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.directory import CrawlDirectory
from spongescrapy.engine.components import DIGEST, SCHEDULER, WRITERS
from spongescrapy.errors import JobError, UsageError
from spongescrapy.job.loading import load_spider_job
from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.job.schema import HostOverrides, Job, Politeness, Recrawl
from spongescrapy.job.sources import JobSource, find_job
from spongescrapy.job.values import safe_name

logger = logging.getLogger(__name__)

JOB_KEYS = ("name", "item_key", "recrawl", "enhancers", "writers", "frontier", "fail_on", "keep_runs", "min_free_disk")
"""Those that apply to a spider of the user's own."""
_INSTEAD = {
    "max_pages": "CLOSESPIDER_PAGECOUNT",
    "max_seconds": "CLOSESPIDER_TIMEOUT",
    "max_depth": "DEPTH_LIMIT",
    "concurrency": "CONCURRENT_REQUESTS",
    "politeness": "DOWNLOAD_DELAY, CONCURRENT_REQUESTS_PER_DOMAIN and ROBOTSTXT_OBEY",
    "hosts": "DOWNLOAD_SLOTS",
    "handlers": "DOWNLOAD_HANDLERS",
    "identity": "REQUEST_FINGERPRINTER_CLASS",
}
_NAMES = ("DIR", "JOB", "NEW_RUN", "CONTINUE", "FULL", "RUN_KEY")
_PROJECT_SCHEDULER = "_SPONGE_PROJECT_SCHEDULER"
_REDIS_SCHEDULER = "scrapy_redis.scheduler.Scheduler"
_FIRST, _LAST = -1_000_000, 1_000_000


def add_components(settings: BaseSettings) -> None:
    """They go into the base settings, so a spider's `custom_settings` cannot take them out by accident."""
    settings.set(_PROJECT_SCHEDULER, settings["SCHEDULER"], "addon")
    settings.set("SCHEDULER", SCHEDULER, max(settings.getpriority("SCHEDULER") or 0, SETTINGS_PRIORITIES["addon"]))
    components = {
        "EXTENSIONS_BASE": {"spongescrapy.addon.extension.SpiderExtension": _FIRST},
        "SPIDER_MIDDLEWARES_BASE": {
            "spongescrapy.addon.middlewares.StartMiddleware": _FIRST,
            "spongescrapy.addon.middlewares.ExceptionMiddleware": _LAST,
        },
        "DOWNLOADER_MIDDLEWARES_BASE": {"spongescrapy.addon.middlewares.ReplayMiddleware": _LAST, DIGEST: _LAST + 1},
        "ITEM_PIPELINES_BASE": {WRITERS: _LAST},
    }
    for name, own in components.items():
        settings[name].update(own)


def reads_redis_list(spider: Spider) -> bool:
    """Whether it is one of scrapy-redis's spiders, whose start requests come from a list that others fill."""
    return any(kind.__module__ == "scrapy_redis.spiders" for kind in type(spider).__mro__)


def invocation_for(spider: Spider, settings: BaseSettings) -> Invocation:
    """Raises `UsageError`."""
    if wrong := [name for name in map(str, settings) if name.startswith("SPONGE_") and name[7:] not in _NAMES]:
        raise UsageError(f"There is no setting {wrong[0]}. The add-on has SPONGE_{', SPONGE_'.join(_NAMES)}.")
    job = _job_for(spider, settings)
    if job.recrawl.conditional and settings.getbool("HTTPCACHE_ENABLED"):
        raise UsageError("recrawl.conditional cannot go with HTTPCACHE_ENABLED, which would keep each 304 as the page.")
    try:
        carry_on, new_run, full = (settings.getbool(f"SPONGE_{name}") for name in ("CONTINUE", "NEW_RUN", "FULL"))
    except ValueError:
        raise UsageError("SPONGE_CONTINUE, SPONGE_NEW_RUN and SPONGE_FULL take 1 or 0.") from None
    return Invocation(
        job,
        CrawlDirectory(settings.get("SPONGE_DIR") or Path("crawls", safe_name(spider.name))),
        backend_for(job, _redis_options(settings)),
        carry_on=carry_on,
        new_run=new_run,
        full=full,
        run_key=settings.get("SPONGE_RUN_KEY"),
        spider=spider.name,
    )


def _job_for(spider: Spider, settings: BaseSettings) -> Job:
    given = settings.get("SPONGE_JOB") or {}
    if isinstance(given, str | os.PathLike):
        source = find_job(os.fspath(given))
    else:
        source = JobSource("SPONGE_JOB", json.loads(json.dumps(given, default=_as_json)), [], Path.cwd(), None)
    raw = {key: value for key, value in source.raw.items() if value is not None}
    recrawl = raw.get("recrawl", {})
    mistakes = [(key, _not_for_spiders(key)) for key in raw if key in Job.model_fields and key not in JOB_KEYS]
    if isinstance(recrawl, dict):
        allowed = ("conditional", "emit", "orphans", "gone_statuses", "max_gone")
        known = Recrawl.model_fields
        mistakes += [
            (f"recrawl.{key}", _not_for_spiders(key)) for key in recrawl if key in known and key not in allowed
        ]
        if recrawl.get("orphans") == "visit":
            mistakes.append(("recrawl.orphans", "only the spider can make its requests. Use gone or skip."))
        # A list in Redis names some pages in each run, and says nothing of the others.
        raw["recrawl"] = {"conditional": False, "orphans": "skip" if reads_redis_list(spider) else "gone"} | recrawl
    if mistakes:
        raise JobError("SPONGE_JOB", mistakes)
    job = load_spider_job(source._replace(raw=raw, name=safe_name(spider.name)))
    if writers_needing(job, Need.MIRROR):
        raise JobError("SPONGE_JOB", [("writers", "mirror does not apply to a spider of your own. Use warc or files.")])
    return job


def _as_json(value: Any) -> Any:
    return value.copy_to_dict() if isinstance(value, BaseSettings) else str(value)


def _not_for_spiders(key: str) -> str:
    hint = f"Use Scrapy's {_INSTEAD[key]}." if key in _INSTEAD else f"The keys that do are {', '.join(JOB_KEYS)}."
    return f"does not apply to a spider of your own. {hint}"


def _redis_options(settings: BaseSettings) -> dict[str, Any]:
    scheduler = settings[_PROJECT_SCHEDULER]
    if scheduler not in (default_settings.SCHEDULER, SCHEDULER, _REDIS_SCHEDULER):
        logger.warning("The setting SCHEDULER has no effect: with the add-on, requests wait in the frontier.")
    if settings.getbool("SCHEDULER_FLUSH_ON_START"):
        logger.warning("The setting SCHEDULER_FLUSH_ON_START has no effect. SPONGE_NEW_RUN=1 drops an unfinished run.")
    if scheduler != _REDIS_SCHEDULER and not any(str(name).startswith("REDIS_") for name in settings):
        return {}
    from spongescrapy.engine.redis_scheduler import backend_options

    options = backend_options(settings) or {}
    if not options and scheduler == _REDIS_SCHEDULER:
        options = backend_options(settings, "redis://localhost:6379") or {}
    options.pop("start_urls_key", None)
    return options


def paced(job: Job, settings: BaseSettings, *, shared: bool) -> Job:
    """The job with the pace of the project's settings, for the dispatcher.

    Scrapy's downloader keeps the delay within one process, so the frontier keeps it only among several.
    """

    def politeness(own: dict[str, Any]) -> Politeness:
        delay = float(own.get("delay", settings.getfloat("DOWNLOAD_DELAY"))) if shared else 0
        slots = int(own.get("concurrency", settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")))
        return Politeness(delay=delay, per_host=max(slots, 1), adaptive=False)

    slots = settings.getdict("DOWNLOAD_SLOTS")
    hosts = {name: HostOverrides(politeness=politeness(own)) for name, own in slots.items()}
    concurrency = settings.getint("CONCURRENT_REQUESTS") or 10_000
    return job.model_copy(update={"concurrency": concurrency, "politeness": politeness({}), "hosts": hosts})
