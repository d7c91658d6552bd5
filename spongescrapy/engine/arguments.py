"""Reads `-a` arguments as the flags of `sponge crawl`, and Scrapy's settings as the job keys that replace them."""

import argparse
import difflib
import json
from collections.abc import Callable
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, Settings

from spongescrapy import settings as project_settings
from spongescrapy.errors import UsageError

_SWITCHES = {"continue": "carry_on", "new_run": "new_run", "full": "full", "join": "join", "quiet": "quiet"}
_VALUES = ("job", "dir", "redis", "run_key", "workers", "set")
_YES, _NO = ("1", "true", "yes", "on", ""), ("0", "false", "no", "off")

Getter = Callable[[Settings, str], Any]


def _unless_zero(settings: Settings, name: str) -> int | None:
    return settings.getint(name) or None


MAPPED: dict[str, tuple[str, Getter]] = {
    "CLOSESPIDER_PAGECOUNT": ("max_pages", _unless_zero),
    "CLOSESPIDER_TIMEOUT": ("max_seconds", lambda settings, name: settings.getfloat(name) or None),
    "CONCURRENT_REQUESTS": ("concurrency", Settings.getint),
    "CONCURRENT_REQUESTS_PER_DOMAIN": ("politeness.per_host", Settings.getint),
    "AUTOTHROTTLE_ENABLED": ("politeness.adaptive", Settings.getbool),
    "COOKIES_ENABLED": ("http.cookies", Settings.getbool),
    "DEFAULT_REQUEST_HEADERS": ("http.headers", Settings.getdict),
    "DEPTH_LIMIT": ("max_depth", _unless_zero),
    "DOWNLOAD_DELAY": ("politeness.delay", Settings.getfloat),
    "DOWNLOAD_MAXSIZE": ("http.max_bytes", Settings.getint),
    "DOWNLOAD_TIMEOUT": ("http.max_time", Settings.getfloat),
    "DOWNLOAD_VERIFY_CERTIFICATES": ("http.verify_tls", Settings.getbool),
    "RETRY_TIMES": ("http.retries", Settings.getint),
    "ROBOTSTXT_OBEY": ("politeness.robots", Settings.getbool),
    "URLLENGTH_LIMIT": ("traps.max_url_length", Settings.getint),
    "USER_AGENT": ("http.user_agent", Settings.get),
}
REFUSED = {
    "AUTOTHROTTLE_": "politeness.adaptive",
    "CLOSESPIDER_": "max_pages, max_seconds and fail_on",
    "COMPRESSION_ENABLED": "http.headers",
    "CONCURRENT_REQUESTS_PER_IP": "politeness.per_host",
    "DEPTH_PRIORITY": "max_depth (every host is crawled shallowest first)",
    "DOWNLOAD_DELAY_JITTER": "politeness.delay",
    "DOWNLOAD_SLOTS": "hosts",
    "DUPEFILTER_": "identity",
    "HTTPAUTH_": "http.auth",
    "HTTPCACHE_": "recrawl",
    "HTTPERROR_": "recrawl.gone_statuses and check_links",
    "HTTPPROXY_": "http.proxy",
    "METAREFRESH_": "exclude (a refresh is a link)",
    "RANDOMIZE_DOWNLOAD_DELAY": "politeness.delay",
    "REDIRECT_": "exclude (a redirect is a link)",
    "REFERER_ENABLED": "http.headers",
    "REFERRER_POLICY": "http.headers",
    "RETRY_": "http.retries",
    "ROBOTSTXT_": "politeness.robots and http.user_agent",
    "SCHEDULER_": "frontier",
}
"""A setting's name, or the start of it, and what does its work here."""
_OTHER_SCHEDULER = (
    "The setting SCHEDULER cannot be changed: this spider's requests come from its frontier. Remove it. "
    "For a queue in Redis, set REDIS_URL. For another store, use frontier in the job."
)
_NO_PERSISTENCE = "The setting SCHEDULER_PERSIST cannot be false: the queue is always kept. -a new_run=true drops it."


def flags_from(arguments: list[str], settings: Settings) -> argparse.Namespace:
    flags = argparse.Namespace(job=None, dir=settings.get("JOBDIR"), redis=None, run_key=None, workers=1)
    vars(flags).update(dict.fromkeys(_SWITCHES.values(), False), set=_overrides_from(settings))
    for argument in arguments:
        name, _, value = argument.partition("=")
        if not name.startswith("_"):  # scrapyd's own.
            _take(flags, name, value)
    if not flags.job:
        raise UsageError("Name a job: scrapy crawl sponge -a job=JOB, with a path, a name in jobs/ or the JSON itself.")
    return flags


def _take(flags: argparse.Namespace, given: str, value: str) -> None:
    name = given.replace("-", "_")
    if name in _SWITCHES and value.lower() in _YES + _NO:
        setattr(flags, _SWITCHES[name], value.lower() in _YES)
    elif name in _SWITCHES or (name == "workers" and not value.isdecimal()):
        raise UsageError(f"-a {given} takes {'a number' if name == 'workers' else 'true or false'}, not {value!r}.")
    elif name == "set":
        flags.set.append(value)
    elif name.startswith("set."):  # scrapyd keeps one value for each name.
        flags.set.append(f"{given.removeprefix('set.')}={value}")
    elif name in _VALUES:
        setattr(flags, name, int(value) if name == "workers" else value)
    else:
        near = difflib.get_close_matches(name, [*_SWITCHES, *_VALUES], 1)
        hint = f"Did you mean {near[0]}?" if near else f"For a key of the job, write -a set={given}=VALUE."
        raise UsageError(f"The spider has no argument {given!r}. {hint}")


def _overrides_from(settings: Settings) -> list[str]:
    given = [name for name in settings if (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["default"]]
    overrides, mistakes = [], []
    for name in map(str, given):
        try:
            if name in MAPPED:
                key, get = MAPPED[name]
                overrides.append(f"{key}={json.dumps(get(settings, name))}")
            elif name == "RETRY_ENABLED":
                overrides += [] if settings.getbool(name) else ["http.retries=0"]
            elif name == "SCHEDULER":
                mistakes += [] if settings[name] == project_settings.SCHEDULER else [_OTHER_SCHEDULER]
            elif name == "SCHEDULER_PERSIST":
                mistakes += [] if settings.getbool(name) else [_NO_PERSISTENCE]
            elif hint := next((hint for start, hint in REFUSED.items() if name.startswith(start)), None):
                mistakes.append(f"The setting {name} has no effect here. In the job, use {hint}.")
        except (ValueError, TypeError):
            mistakes.append(f"The setting {name} cannot be {settings[name]!r}.")
    if mistakes:
        raise UsageError("\n".join(mistakes))
    return overrides
