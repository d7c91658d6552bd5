"""Reads a Data Sponge job, with its own meanings, as a native one."""

from dataclasses import dataclass, field
from typing import Any

from spongescrapy.job.mistakes import Mistake, did_you_mean
from spongescrapy.job.options import without_nulls
from spongescrapy.job.schema import Job
from spongescrapy.job.values import safe_name

# Data Sponge's key for each native one.
_ORIGINS = {
    "name": "jobName",
    "start_urls": "startUrls",
    "include": "includePatterns",
    "exclude": "ignorePatterns",
    "concurrency": "maxThreads",
    "interval": "continuousCrawlInterval",
    "extractors": "dataExtractor",
    "enhancers": "dataEnhancers",
    "writers": "dataWriter",
}
KEYS = (*_ORIGINS.values(), "coordinatorDataWriter")
_SERVERS_OWN = ("guid", "coordinatorId", "status", "submissionTime")
_MATCHES_NOTHING = "(?!)"


@dataclass
class Translation:
    job: dict[str, Any]
    mistakes: list[Mistake] = field(default_factory=list)
    warnings: list[Mistake] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)  # Native dotted keys, and the keys they were made of.

    def with_own_mistakes(self, native: list[Mistake]) -> list[Mistake]:
        """Adds mistakes of the native job, under the keys that the user wrote."""
        mistakes = list(self.mistakes)
        for key, message in native:
            if key.endswith(".url") and self.origins.get(key) == "":
                hint = f"Data Sponge jobs name no broker. Give one: --set {key}=stomp://HOST:61613"
                mistakes.append((key, hint if message.startswith("is missing") else message))
            else:
                mistakes.append((self.origins.get(key, key), message))
        return mistakes


def is_data_sponge(raw: dict[str, Any]) -> bool:
    """A native job with one key in camel case is a native job with a mistake."""
    native = raw.keys() & Job.model_fields.keys() - {"mode"}
    telltale = raw.keys() & {"jobName", "dataExtractor", "dataWriter"}
    return "start_urls" not in raw and bool(telltale or (raw.keys() & KEYS and not native))


def translate(raw: dict[str, Any]) -> Translation:
    from spongescrapy.job.datasponge_plugins import translate_plugins

    old = without_nulls(raw)
    result = Translation({}, origins=dict(_ORIGINS))
    job = result.job
    for key in old:
        if key not in (*KEYS, *_SERVERS_OWN, "mode", "$schema"):
            native = "For native keys, use --set or `sponge convert`." if key in Job.model_fields else ""
            hint = native or did_you_mean(key, KEYS)
            result.warnings.append((key, f"is no key of Data Sponge's, and is ignored. {hint}".rstrip()))
    if "jobName" in old:
        job["name"] = safe_name(str(old["jobName"]))
    job["start_urls"] = old.get("startUrls", [])
    if isinstance(job["start_urls"], list):
        result.origins |= {f"start_urls.{index}": f"startUrls.{index}" for index in range(len(job["start_urls"]))}
    job |= {"scope": "any", "sitemaps": False}
    if not old.get("includePatterns"):
        result.warnings.append(("includePatterns", 'is empty, so only the seeds are fetched. ".*" follows all links.'))
    job["include"] = _patterns(old, "include", result) or [_MATCHES_NOTHING]
    if exclude := _patterns(old, "exclude", result):
        job["exclude"] = exclude
    threads = _number(old, "maxThreads", 5, result)
    job["concurrency"] = threads if threads >= 1 else 5
    _translate_mode(old, result)
    translate_plugins(old, result)
    return result


def _translate_mode(old: dict[str, Any], result: Translation) -> None:
    mode = str(old.get("mode", "ONCE")).upper()
    if mode == "CONTINUOUS":
        milliseconds = _number(old, "continuousCrawlInterval", 1000, result)
        result.job |= {"mode": "continuous", "interval": milliseconds / 1000}
    elif mode != "ONCE":
        result.mistakes.append(("mode", 'must be "ONCE" or "CONTINUOUS".'))


def _number(old: dict[str, Any], key: str, default: int, result: Translation) -> int:
    try:
        return int(float(str(old.get(key, default))))
    except (ValueError, OverflowError):
        result.mistakes.append((key, "must be a whole number."))
        return default


def _patterns(old: dict[str, Any], native: str, result: Translation) -> list[str]:
    from spongescrapy.job.java_regex import whole_url_pattern

    key, patterns = _ORIGINS[native], list[str]()
    written = old.get(key, [])
    for index, java in enumerate(written if isinstance(written, list) else [written]):
        result.origins[f"{native}.{len(patterns)}"] = f"{key}.{index}"
        try:
            if not isinstance(java, str):
                raise ValueError("must be text.")
            patterns.append(whole_url_pattern(java))
        except ValueError as error:
            result.mistakes.append((f"{key}.{index}", str(error)))
    return patterns
