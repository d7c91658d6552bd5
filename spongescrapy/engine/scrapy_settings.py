"""What each of Scrapy's settings does for the generic spider: it holds, sets a job key, or has no effect."""

import json
import logging
from collections.abc import Callable
from typing import Any

from scrapy.settings import Settings, default_settings

from spongescrapy.engine.components import SCHEDULER, is_given
from spongescrapy.errors import UsageError

logger = logging.getLogger(__name__)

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
"""A setting's name, or the start of it, and what does its work here. All but Scrapy's default is refused."""
_SAME_WHEN_OFF = ("DOWNLOAD_DELAY_JITTER", "RANDOMIZE_DOWNLOAD_DELAY", "HTTPCACHE_ENABLED")
NO_EFFECT = {
    "CONCURRENT_ITEMS": "a page's records pass the pipelines in their order",
    "CRAWLSPIDER_": "this is no CrawlSpider",
    "COOKIES_DEBUG": "the job's own jar keeps the cookies",
    "DEPTH_STATS_VERBOSE": "crawl.log has each URL's hops",
    "DNS": "the system's resolver is used",
    "TWISTED_DNS_RESOLVER": "the system's resolver is used",
    "DOWNLOAD_FAIL_ON_DATALOSS": "a body that is cut short is always an error",
    "DOWNLOAD_TLS_": "the job's own client makes the connections",
    "DOWNLOADER_CLIENT": "the job's own client makes the connections",
    "HTTP2_": "use http.http2 in the job",
    "HTTPX_": "use http.http2 in the job",
    "REFERRER_POLICIES": "use http.headers in the job",
    "REMOTE_CONTROL_": "`sponge status`, `pause` and `stop` steer a crawl",
    "TELNETCONSOLE_": "`sponge status`, `pause` and `stop` steer a crawl",
}
"""As `REFUSED`, but these only get a warning."""
_OTHER_SCHEDULER = (
    "The setting SCHEDULER cannot be changed: this spider's requests come from its frontier. Remove it. "
    "For a queue in Redis, set REDIS_URL. For another store, use frontier in the job."
)
_NO_PERSISTENCE = "The setting SCHEDULER_PERSIST cannot be false: the queue is always kept. -a new_run=true drops it."


def overrides_from(settings: Settings) -> list[str]:
    """The job keys that the user's settings stand for, as `--set` takes them. Raises `UsageError`."""
    overrides, mistakes = [], []
    for name in (str(name) for name in settings if is_given(settings, str(name))):
        try:
            if name in MAPPED:
                key, get = MAPPED[name]
                overrides.append(f"{key}={json.dumps(get(settings, name))}")
            elif name == "RETRY_ENABLED":
                overrides += [] if settings.getbool(name) else ["http.retries=0"]
            elif name == "SCHEDULER":
                mistakes += [] if settings[name] == SCHEDULER else [_OTHER_SCHEDULER]
            elif name == "SCHEDULER_PERSIST":
                mistakes += [] if settings.getbool(name) else [_NO_PERSISTENCE]
            else:
                mistakes += _objections(settings, name)
        except (ValueError, TypeError):
            mistakes.append(f"The setting {name} cannot be {settings[name]!r}.")
    if mistakes:
        raise UsageError("\n".join(mistakes))
    return overrides


def _objections(settings: Settings, name: str) -> list[str]:
    """Gives what is refused, and warns of what only has no effect."""
    is_off = str(settings[name]).lower() in ("false", "0", "0.0", "none", "", "[]")
    default = getattr(default_settings, name, None)
    if hint := _hint(REFUSED, name):
        if is_off and (name in _SAME_WHEN_OFF or not default):
            return []
        message = f"The setting {name} has no effect here. In the job, use {hint}."
        # Those of a component that is off do no harm, and nor does a default.
        of_a_switch = name.startswith(("HTTPCACHE_", "AUTOTHROTTLE_")) and not name.endswith("_ENABLED")
        if not of_a_switch and str(settings[name]) != str(default):
            return [message]
        logger.warning("%s", message)
    elif (hint := _hint(NO_EFFECT, name)) and not (is_off and (name.endswith("_ENABLED") or not default)):
        logger.warning("The setting %s has no effect on the job's spider: %s.", name, hint)
    return []


def _hint(hints: dict[str, str], name: str) -> str | None:
    return next((hint for start, hint in hints.items() if name.startswith(start)), None)
