"""Which parts of a job from the API are refused. It imports nothing that the job names, and opens no file.

Every key is listed here with its rule. One that the schema gains later is refused until it is listed too.
"""

import os
import re
from collections.abc import Callable, Mapping
from ipaddress import ip_address
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pydantic import BaseModel

from spongescrapy import layout
from spongescrapy.job import schema
from spongescrapy.job.mistakes import Mistake, quoted
from spongescrapy.job.plugins import BUILT_IN, LoadError, plugin_class, reference_of
from spongescrapy.job.schedule import Schedule
from spongescrapy.job.values import with_scheme
from spongescrapy.net.addresses import is_public
from spongescrapy.service.trust import TrustPolicy
from spongescrapy.web.urls import host_of, normalize

_STAND_IN_URL = "http://refused.invalid/"
_STAND_IN_PLUGINS = {
    "extractor": {"type": "page"},
    "enhancer": {"type": "dedup", "fields": ["id"]},
    "writer": {"type": "print"},
}
_PLAIN_SERVER = re.compile(
    r"(redis|rediss|stomp|stomp\+ssl|(postgres|postgresql|mysql|mariadb)(\+\w+)?)://"
    r"([^/?#@]*@)?(\w[\w.-]*|\[[0-9a-f:.]+\])(:\d+)?(/[\w.-]*)?",
    re.ASCII,
)


class Vetted(NamedTuple):
    refusals: list[Mistake]
    rest: dict[str, Any]
    """The job without what was refused, which is safe to check for other mistakes."""


class _Vetter:
    def __init__(self, trust: TrustPolicy) -> None:
        self.trust = trust
        self.refusals: list[Mistake] = []

    def allows(self, right: str, key: str, why: str) -> bool:
        if not (allowed := bool(getattr(self.trust, right))):
            self.refusals.append((key, f"is refused: {why}. The service's operator can pass --allow-{right}."))
        return allowed


Rule = Callable[[_Vetter, str, Any], Any]
"""Gives what may stay of a key's value. None removes the key."""


def vet(job: dict[str, Any], trust: TrustPolicy) -> Vetted:
    """`job` is a native one, with its ${NAME}s filled in."""
    vetter = _Vetter(trust)
    return Vetted(vetter.refusals, _object(schema.Job, JOB_RULES)(vetter, "", job))


def is_private_url(url: str) -> bool:
    """As far as the URL itself tells. The crawl checks every address again, after DNS."""
    host = host_of(normalize(url) or "http://unknown/").strip("[]")
    try:
        return not is_public(str(ip_address(host)))
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"


def _keep(vetter: _Vetter, key: str, value: Any) -> Any:
    return value


def _harmless(names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), _keep)


def _needs(right: str, why: str) -> Rule:
    return lambda vetter, key, value: value if value == {} or vetter.allows(right, key, why) else None


def _unvetted(vetter: _Vetter, key: str, value: Any) -> Any:
    return value if vetter.allows("code", key, "it is not known to be safe in a job from the API") else None


def _object(model: type[BaseModel], rules: Mapping[str, Rule]) -> Rule:
    def rule(vetter: _Vetter, key: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        kept = {}
        for name, item in value.items():
            # The schema refuses a key that it does not know, and suggests the nearest.
            check = rules.get(name, _unvetted if name in model.model_fields else _keep)
            if item is not None and (item := check(vetter, f"{key}.{name}" if key else name, item)) is not None:
                kept[name] = item
        return kept

    return rule


def _each(check: Rule) -> Rule:
    def rule(vetter: _Vetter, key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [check(vetter, f"{key}.{index}", item) for index, item in enumerate(value)]
        return check(vetter, key, value)

    return rule


def _url(vetter: _Vetter, key: str, value: Any) -> Any:
    if not isinstance(value, str | int | float):
        return value
    text = str(value).strip()
    if text.lower().startswith("file:"):
        allowed = vetter.allows("files", key, "file: URLs read the service's disk")
    else:
        allowed = not is_private_url(with_scheme(text)) or vetter.allows("private", key, "it is no public address")
    return value if allowed else _STAND_IN_URL


def _seed(vetter: _Vetter, key: str, value: Any) -> Any:
    rules = {"url": _url} | _harmless("scope max_depth include exclude max_pages")
    return (_object(schema.SeedRules, rules) if isinstance(value, dict) else _url)(vetter, key, value)


def _hosts(vetter: _Vetter, key: str, value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    rule = _object(schema.HostOverrides, {"politeness": _POLITENESS, "http": _HTTP, "max_pages": _keep})
    return {host: rule(vetter, f"{key}.{host}", own) for host, own in value.items()}


def _stays_inside(path: str) -> bool:
    return not path.startswith(("/", "~")) and ".." not in PurePosixPath(path).parts


def _output_path(vetter: _Vetter, key: str, value: Any) -> Any:
    inside = not isinstance(value, str) or _stays_inside(value)
    return value if inside or vetter.allows("files", key, "it leads out of the run's folder") else None


def _csv(vetter: _Vetter, key: str, spec: dict[str, Any]) -> bool:
    """With `append`, the path starts at the crawl directory, which also holds the crawl's own files."""
    return spec.get("append") in (None, False, "false") or _in_crawl_folder(vetter, key, spec)


def _in_crawl_folder(vetter: _Vetter, key: str, spec: dict[str, Any]) -> bool:
    path = spec.get("path")
    if not isinstance(path, str) or not _stays_inside(path):
        return True
    is_taken = layout.is_taken(path, layout.IN_CRAWL_FOLDER) or os.path.normpath(path).startswith(".")
    return not is_taken or vetter.allows("files", f"{key}.path", "it leads among the crawl's own files")


def _server(vetter: _Vetter, key: str, spec: dict[str, Any]) -> bool:
    url, key = spec.get("url"), f"{key}.url"
    if not isinstance(url, str):
        return True
    if spec["type"] == "sql" and re.fullmatch(r"sqlite:///[^?]+", url):
        path = url.removeprefix("sqlite:///")
        is_plain = re.fullmatch(r"\w[\w-]*\.(db|sqlite3?)", path) is not None
        return is_plain or vetter.allows("files", key, "its file is no plain name such as records.db")
    if spec["type"] in _OVER_HTTP or _PLAIN_SERVER.fullmatch(url):
        return vetter.allows("private", key, "this writer can reach any address")
    return vetter.allows("code", key, "a URL with options, a socket or another driver can read files and load code")


def _script(vetter: _Vetter, key: str, spec: dict[str, Any]) -> bool:
    return vetter.allows("code", key, "a script runs code")


_EXTRACTOR = "name urls "
_LIMITED = _EXTRACTOR + "max_seconds max_bytes max_memory "
_POOLED = _LIMITED + "pdf_engine "
_SERVER = "types retry_for timeout batch_size url "
_PATH: dict[str, Rule] = {"path": _output_path}
_READS_A_FILE = _needs("files", "it reads a file on the service's disk")
_SEARCH_SERVER = _harmless(_SERVER + "index api_key headers") | {"ca_file": _READS_A_FILE}
_OVER_HTTP = ("webhook", "opensearch", "meilisearch")
PLUGIN_RULES: dict[tuple[str, str], dict[str, Rule]] = {
    **{("extractor", name): _harmless(_EXTRACTOR) for name in ("page", "links", "metadata", "directory")},
    ("extractor", "feed"): _harmless(_LIMITED),
    ("extractor", "pdf"): _harmless(_POOLED),
    ("extractor", "text"): _harmless(_POOLED + "format main keep drop links"),
    ("extractor", "chunks"): _harmless(_POOLED + "format main keep drop links max_chars"),
    ("extractor", "search"): _harmless(_POOLED + "text mode case_sensitive context overlapping"),
    ("extractor", "fields"): _harmless(_EXTRACTOR + "record_type key key_scope fields each follow"),
    ("extractor", "script"): _harmless(_EXTRACTOR + "record_type key key_scope path"),
    ("enhancer", "dedup"): _harmless("fields"),
    ("enhancer", "script"): _harmless("path"),
    **{("writer", name): _harmless("types") | _PATH for name in ("jsonl", "urls", "print")},
    ("writer", "csv"): _harmless("types fields header delimiter append max_cell") | _PATH,
    ("writer", "files"): _PATH,
    ("writer", "mirror"): {},
    ("writer", "warc"): _harmless("duplicates prefix max_size info"),
    ("writer", "sql"): _harmless(_SERVER + "table columns"),
    ("writer", "redis"): _harmless(_SERVER + "stream"),
    ("writer", "stomp"): _harmless(_SERVER + "destination"),
    ("writer", "webhook"): _harmless(_SERVER + "headers"),
    ("writer", "markdown"): _harmless("types") | _PATH,
    ("writer", "index"): _harmless("types"),
    ("writer", "opensearch"): _SEARCH_SERVER | _harmless("user password"),
    ("writer", "meilisearch"): _SEARCH_SERVER,
}
_WHOLE_PLUGIN = {"script": _script, "csv": _csv, "markdown": _in_crawl_folder}
_WHOLE_PLUGIN |= dict.fromkeys(("sql", "redis", "stomp", *_OVER_HTTP), _server)


def _is_unknown(vetter: _Vetter, kind: schema.PluginKind, key: str, name: str) -> bool:
    """A name that stands for no code is a mistake, which no flag would mend."""
    try:
        if name not in BUILT_IN[kind]:
            reference_of(kind, name)
    except LoadError as error:
        vetter.refusals.append((f"{key}.type", str(error)))
        return True
    return False


def _frontier(vetter: _Vetter, key: str, value: Any) -> Any:
    name = value.get("type") if isinstance(value, dict) else value
    if isinstance(name, str) and _is_unknown(vetter, "frontier", key, name):
        return None
    return _needs("code", "a back end can load code and reach any address")(vetter, key, value)


def _plugin(kind: schema.PluginKind) -> Rule:
    def rule(vetter: _Vetter, key: str, value: Any) -> Any:
        spec = {"type": value} if isinstance(value, str) else value
        if not isinstance(spec, dict) or not isinstance(name := spec.get("type"), str):
            return value
        if (kind, name) not in PLUGIN_RULES:
            if _is_unknown(vetter, kind, key, name):
                return _STAND_IN_PLUGINS[kind]
            why = f"{quoted(name)} is no built-in {kind}, and others run code"
            return value if vetter.allows("code", f"{key}.type", why) else _STAND_IN_PLUGINS[kind]
        if name in _WHOLE_PLUGIN and not _WHOLE_PLUGIN[name](vetter, key, spec):
            return _STAND_IN_PLUGINS[kind]
        return _object(plugin_class(kind, name, Path()).Options, PLUGIN_RULES[kind, name])(vetter, key, spec)

    return rule


_POLITENESS = _object(schema.Politeness, _harmless("delay per_host robots max_wait adaptive"))
_HTTP = _object(
    schema.Http,
    _harmless("timeout max_time retries max_bytes verify_tls user_agent headers blocked cookies render http2")
    | _harmless("wait_for scroll click")
    | {
        "auth": _object(schema.Auth, _harmless("user password")),
        "login": _object(schema.Login, {"url": _url, "fields": _keep}),
        "proxy": _url,
        "ca_file": _READS_A_FILE,
        "cookies_file": _READS_A_FILE,
        "browser": _needs("code", "it names a program to run"),
    },
)
_REVISIT_RULE = _object(schema.RevisitRule, _harmless("urls interval"))
_REVISIT = _object(schema.Revisit, _harmless("min_interval max_interval budget") | {"rules": _each(_REVISIT_RULE)})
JOB_RULES: dict[str, Rule] = {
    **_harmless("name scope allowed_domains include exclude skip_noindex accept assets sitemaps max_depth max_pages"),
    **_harmless("max_pages_per_host max_seconds concurrency mode interval keep_runs fail_on item_key"),
    "schedule": _object(Schedule, _harmless("cron timezone")),
    **_harmless("guess_assets max_total_bytes max_bytes_per_second"),
    "min_free_disk": _needs("files", "it could let the crawl fill the service's disk"),
    "start_urls": _each(_seed),
    "seeds_file": _READS_A_FILE,
    "recovery_log": _READS_A_FILE,
    "politeness": _POLITENESS,
    "http": _HTTP,
    "hosts": _hosts,
    "check_links": _object(schema.CheckLinks, _harmless("ignore external fragments warnings site_url clean_urls")),
    "identity": _object(schema.Identity, _harmless("www scheme strip_params canonical")),
    "traps": _object(
        schema.Traps, _harmless("max_repeats max_segments max_url_length same_content calendar_years max_filters crowd")
    ),
    "recrawl": _object(
        schema.Recrawl, _harmless("conditional emit ignore orphans gone_statuses max_gone") | {"revisit": _REVISIT}
    ),
    **{key: _each(_plugin(kind)) for key, kind in schema.PLUGIN_LISTS.items()},
    "handlers": _needs("code", "a handler runs code"),
    "frontier": _frontier,
}
