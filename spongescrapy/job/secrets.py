"""The form in which a job is stored, compared and shown: whole, but for its secrets."""

import copy
import re
from typing import Any

from spongescrapy.job.masks import MASK, is_secret_name, redact_url, redact_urls_in
from spongescrapy.job.schema import PLUGIN_LISTS, Job, PluginSpec

__all__ = ["MASK", "from_stored", "masked_form", "redact_url", "stored_form", "stored_urls"]


def stored_form(job: Job) -> dict[str, Any]:
    """JSON with every secret masked. It is equal for two jobs that differ only in secrets."""
    stored = job.model_dump(mode="json")
    stored["start_urls"] = [_masked_seed(seed) for seed in stored["start_urls"]]
    # A host's entry holds only what it overrides, and must still say so when it is read back.
    stored["hosts"] = {host: own.model_dump(mode="json", exclude_unset=True) for host, own in job.hosts.items()}
    for holder in (stored, *stored["hosts"].values()):
        _mask_http(holder.get("http", {}))
    for key in PLUGIN_LISTS:
        stored[key] = [_stored_plugin(spec) for spec in getattr(job, key)]
    stored["frontier"] = job.frontier and _stored_plugin(job.frontier)
    return stored


def masked_form(written: dict[str, Any]) -> dict[str, Any]:
    """A native job as it was written, valid or not, with the same secrets masked. Seeds and plugins are lists."""
    job = copy.deepcopy(written)
    for key, mask in {"start_urls": _masked_seed, **dict.fromkeys(PLUGIN_LISTS, _masked_plugin)}.items():
        if isinstance(job.get(key), list):
            job[key] = [mask(each) for each in job[key]]
    if "frontier" in job:
        job["frontier"] = _masked_plugin(job["frontier"])
    for holder in (job, *(job["hosts"].values() if isinstance(job.get("hosts"), dict) else ())):
        if isinstance(holder, dict) and isinstance(holder.get("http"), dict):
            _mask_http(holder["http"])
    return job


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
    if isinstance(login := http.get("login"), dict):
        http["login"] = {key: _masked_url(value) if key == "url" else _masked(value) for key, value in login.items()}
    if http.get("proxy"):
        http["proxy"] = _masked_url(http["proxy"])


def _masked_seed(seed: Any) -> Any:
    return seed | {"url": _masked_url(seed["url"])} if isinstance(seed, dict) and "url" in seed else _masked_url(seed)


def _masked_url(url: Any) -> Any:
    if not isinstance(url, str):
        return url
    return redact_urls_in(redact_url(url)) if "${" in url else redact_url(url)  # A variable's default may be a URL.


def _stored_plugin(spec: PluginSpec) -> dict[str, Any]:
    # What came from the environment is stored as ${NAME}. A path shows in the folder anyway.
    written = spec.model_dump(mode="json") | {key: value for key, value in spec.templates.items() if key != "path"}
    stored: dict[str, Any] = _masked_plugin(written)
    return stored


def _masked_plugin(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    stored = _mask_options(written)
    if written.get("type") == "fields" and "fields" in written:
        stored["fields"] = written["fields"]  # These keys name columns, so "token" is no secret here.
    if written.get("type") == "webhook" and isinstance(stored.get("url"), str):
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
