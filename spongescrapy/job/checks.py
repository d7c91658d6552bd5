"""Mistakes that no single key shows. These work on the job as written, so that one mistake hides no other."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from spongescrapy import layout
from spongescrapy.errors import JobError
from spongescrapy.job.mistakes import Mistake, did_you_mean, nearest, quoted
from spongescrapy.job.needs import IN_WORKER, Need, needs_of
from spongescrapy.job.plugins import BUILT_IN, LoadError, import_object, load_plugin
from spongescrapy.job.schema import PLUGIN_LISTS, Job, PluginKind, PluginSpec
from spongescrapy.job.values import host_name, with_scheme

_SOURCES = ("start_urls", "seeds_file", "recovery_log")
_SCHEMES = ("http", "https", "file")
_METHODS = {"extractor": ("extract",), "enhancer": ("enhance",), "writer": ("write", "render")}


class _Plugin(NamedTuple):
    key: str
    kind: PluginKind
    type: str
    options: Any
    needs: Need


def check(job: dict[str, Any], folder: Path, *, needs_seeds: bool = True) -> list[Mistake]:
    mistakes = [*(_check_sources(job) if needs_seeds else ()), *_check_handlers(job, folder), *_check_hosts(job)]
    plugins = []
    for key, kind, spec in plugin_specs(job):
        try:
            plugin, options = load_plugin(kind, spec, folder)
            plugins.append(_Plugin(key, kind, spec.type, options, needs_of(plugin)))
            if spec.type not in BUILT_IN[kind]:
                mistakes += _check_role(key, kind, plugin)
        except JobError as error:
            mistakes += [(f"{key}.{option}".rstrip("."), message) for option, message in error.mistakes]
    writers = [plugin for plugin in plugins if plugin.kind == "writer"]
    return [*mistakes, *_check_writers(writers), *_check_dedup(job, plugins)]


def plugin_specs(job: dict[str, Any]) -> Iterator[tuple[str, PluginKind, PluginSpec]]:
    """Each plugin that has a type, with its dotted key. The schema reports the others."""
    kinds: dict[str, PluginKind] = {**PLUGIN_LISTS, "frontier": "frontier"}
    for name, kind in kinds.items():
        for key, written in _entries(job, name):
            try:
                spec = PluginSpec.model_validate(written)
            except ValidationError:
                continue
            yield key, kind, spec


def _entries(job: dict[str, Any], name: str) -> list[tuple[str, Any]]:
    value = job.get(name)
    if isinstance(value, list):
        return [(f"{name}.{index}", item) for index, item in enumerate(value)]
    return [] if value is None else [(name, value)]


def _object(job: dict[str, Any], name: str) -> dict[str, Any]:
    value = job.get(name)
    return value if isinstance(value, dict) else {}


def _check_role(key: str, kind: PluginKind, plugin: type[Any]) -> Iterator[Mistake]:
    if kind == "writer" and needs_of(plugin) & IN_WORKER:
        return
    if (methods := _METHODS.get(kind)) and not any(hasattr(plugin, method) for method in methods):
        base = f"spongescrapy.{kind}s.base.{kind.capitalize()}"
        yield f"{key}.type", f"{plugin.__name__} has no method {methods[0]}(). It must be a subclass of {base}."


def _check_sources(job: dict[str, Any]) -> Iterator[Mistake]:
    takes_pushed_urls = any(spec.type == "redis" for _, kind, spec in plugin_specs(job) if kind == "frontier")
    if not takes_pushed_urls and not any(job.get(key) for key in _SOURCES):
        misspelt = any(nearest(key, _SOURCES) for key in job if key not in Job.model_fields and job[key] is not None)
        if not misspelt:
            hint = 'If all its URLs will be fed, name an empty seeds_file. If pushed to Redis, add "frontier": "redis".'
            yield "start_urls", f"the job has no URL to start from. Give start_urls, seeds_file or recovery_log. {hint}"
    schemes = {*_SCHEMES, *(scheme.lower() for scheme in _object(job, "handlers"))}
    for key, url in _entries(job, "start_urls"):
        if isinstance(url, dict):
            key, url = f"{key}.url", url.get("url")
        if isinstance(url, str) and (scheme := with_scheme(url).partition(":")[0].lower()) not in schemes:
            hint = did_you_mean(scheme, schemes) or 'Use http, https or file, or name a handler for it in "handlers".'
            yield key, f"nothing here can fetch the scheme {quoted(scheme)}. {hint}"


def _check_handlers(job: dict[str, Any], folder: Path) -> Iterator[Mistake]:
    for scheme, reference in _object(job, "handlers").items():
        try:
            if isinstance(reference, str) and not hasattr(import_object(reference, folder), "download_request"):
                yield f"handlers.{scheme}", f"{reference} is no download handler: it needs a download_request method."
        except LoadError as error:
            yield f"handlers.{scheme}", str(error)


def _check_hosts(job: dict[str, Any]) -> Iterator[Mistake]:
    spellings: dict[str, str] = {}
    for written in _object(job, "hosts"):
        with suppress(ValueError):
            if (first := spellings.setdefault(host_name(written), written)) != written:
                yield f"hosts.{written}", f"is the same host as {quoted(first)}. Merge the two entries."


def _check_writers(writers: list[_Plugin]) -> Iterator[Mistake]:
    for extra in [writer for writer in writers if Need.EXCHANGES in writer.needs][1:]:
        yield extra.key, "a job has one warc writer at most. Remove this one."
    owners: dict[tuple[bool, str], str] = {}
    for writer in writers:
        path = getattr(writer.options, "path", None)
        if isinstance(path, str | Path):
            over_runs = bool(getattr(writer.options, "append", False)) and not os.path.isabs(path)
            owner = owners.setdefault((over_runs, os.path.normpath(path)), writer.key)
            if layout.is_taken(path, layout.IN_CRAWL_FOLDER) if over_runs else layout.is_taken_from_run(path):
                owner = "the crawl itself"
            if owner != writer.key:
                yield f"{writer.key}.path", f"{quoted(str(path))} is taken by {owner}. Give this writer another path."


def _check_dedup(job: dict[str, Any], plugins: list[_Plugin]) -> Iterator[Mistake]:
    if (emit := _object(job, "recrawl").get("emit")) not in ("changes", "changed_records"):
        return
    for plugin in plugins:
        if (plugin.kind, plugin.type) == ("enhancer", "dedup") and list(plugin.options.fields or ()) != ["id"]:
            yield (
                plugin.key,
                f'dedup cannot go with recrawl.emit "{emit}": a dropped record would stay lost once its twin has '
                'gone. Set emit to "all", or remove dedup.',
            )
