"""The form in which a job is stored, compared and shown: whole, but for its secrets."""

import re
from typing import Any

from spongescrapy.job.masks import MASK, is_secret_name, redact_url, redact_urls_in
from spongescrapy.job.schema import PLUGIN_LISTS, Job, PluginSpec

__all__ = ["MASK", "from_stored", "redact_url", "stored_form", "stored_urls"]


def stored_form(job: Job) -> dict[str, Any]:
    """JSON with every secret masked. It is equal for two jobs that differ only in secrets."""
    stored = job.model_dump(mode="json")
    stored["start_urls"] = [
        seed | {"url": redact_url(seed["url"])} if isinstance(seed, dict) else redact_url(seed)
        for seed in stored["start_urls"]
    ]
    # A host's entry holds only what it overrides, and must still say so when it is read back.
    stored["hosts"] = {host: own.model_dump(mode="json", exclude_unset=True) for host, own in job.hosts.items()}
    for holder in (stored, *stored["hosts"].values()):
        _mask_http(holder.get("http", {}))
    for key in PLUGIN_LISTS:
        stored[key] = [_stored_plugin(spec) for spec in getattr(job, key)]
    stored["frontier"] = job.frontier and _stored_plugin(job.frontier)
    return stored


def stored_urls(stored: dict[str, Any]) -> list[str]:
    """Its `start_urls`, with no seed's own rules."""
    return [seed["url"] if isinstance(seed, dict) else seed for seed in stored.get("start_urls", ())]


def from_stored(stored: dict[str, Any]) -> Job:
    """Loads no plugin, and reads no file and no environment. The secrets stay masked."""
    job = Job.model_validate(stored)
    job._is_stored = True
    return job


def _mask_http(http: dict[str, Any]) -> None:
    for key in ("auth", "headers"):
        if http.get(key):
            http[key] = _masked(http[key])
    if login := http.get("login"):
        http["login"] = {"url": redact_url(login["url"]), "fields": _masked(login["fields"])}
    if http.get("proxy"):
        http["proxy"] = redact_url(http["proxy"])


def _stored_plugin(spec: PluginSpec) -> dict[str, Any]:
    # What came from the environment is stored as ${NAME}. A path shows in the folder anyway.
    written = spec.model_dump(mode="json") | {key: value for key, value in spec.templates.items() if key != "path"}
    stored: dict[str, Any] = _mask_options(written)
    if spec.type == "fields" and "fields" in written:
        stored["fields"] = written["fields"]  # These keys name columns, so "token" is no secret here.
    if spec.type == "webhook" and isinstance(stored.get("url"), str):
        # Whoever knows a webhook's path can post to it.
        stored["url"] = re.sub(r"(://[^/?#]*).*", rf"\1/{MASK}", stored["url"], count=1, flags=re.DOTALL)
    return stored


def _mask_options(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) if is_secret_name(key) else _mask_options(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_mask_options(item) for item in value]
    if isinstance(value, str) and "://" in value:
        return redact_urls_in(redact_url(value))
    return value


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return dict.fromkeys(value, MASK)
    return value if isinstance(value, bool) else MASK
