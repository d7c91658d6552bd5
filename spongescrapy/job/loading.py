"""From what a user gave to a `Job`, or to one error with every mistake in it."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from spongescrapy.errors import JobError, UsageError
from spongescrapy.job import datasponge
from spongescrapy.job.checks import check, plugin_specs
from spongescrapy.job.masks import redact_key, redact_urls_in
from spongescrapy.job.mistakes import MAX_MISTAKES, Mistake, explain
from spongescrapy.job.overrides import Override
from spongescrapy.job.schema import Job
from spongescrapy.job.sources import JobSource, find_job, name_after
from spongescrapy.job.syntax import TOO_DEEP, read_json
from spongescrapy.job.variables import Variables
from spongescrapy.job.warnings import job_warnings
from spongescrapy.terminal import one_line

logger = logging.getLogger(__name__)


def load_job(source: str, overrides: Sequence[str] = ()) -> Job:
    """`source` is a path, the name of a job, the JSON itself or a URL, and each override is `a.b=value`."""
    found = find_job(source)
    parsed = []
    for setting in overrides:
        try:
            parsed.append(Override.parse(setting))
        except ValueError as error:
            found.mistakes.append(("--set", str(error)))
    return _build(found, parsed, os.environ)


def load_spider_job(source: JobSource) -> Job:
    """The job of a user's own spider, which needs no seeds."""
    return _build(source._replace(for_spider=True), [], os.environ)


def parse_job_text(text: str, source: str) -> dict[str, Any]:
    raw, repeats = read_json(text, source)
    if repeats:
        raise _job_error(source, repeats)
    return raw


def build_job(raw: dict[str, Any], *, source: str, folder: Path, environment: Mapping[str, str] | None) -> Job:
    """Imports the plugins that the job names. With no `environment`, ${NAME} is refused."""
    return _build(JobSource(source, raw, [], folder, Job.model_fields["name"].default), [], environment)


def convert_job(source: str) -> dict[str, Any]:
    """A Data Sponge job as the JSON of a native one, checked, and with each ${NAME} as it was written."""
    found = find_job(source)
    if not datasponge.is_data_sponge(found.raw):
        raise UsageError(f"{found.label} is no Data Sponge job: it has no jobName or startUrls. It runs as it is.")
    native = datasponge.translate(found.raw).job
    needs_broker = any(writer["type"] == "stomp" for writer in native.get("writers", []))
    _build(found, [Override.parse("writers.0.url=stomp://localhost")] if needs_broker else [], os.environ)
    if needs_broker:
        native["writers"][0]["url"] = "${STOMP_URL}"
        logger.warning("Data Sponge jobs name no broker. Set STOMP_URL, as in stomp://HOST:61613.")
    return native


def _job_error(source: str, mistakes: list[Mistake]) -> JobError:
    shown = [(one_line(redact_key(key)), one_line(redact_urls_in(text))) for key, text in mistakes[:MAX_MISTAKES]]
    error = JobError(one_line(source), shown)
    if len(mistakes) > MAX_MISTAKES:
        error.args = (f"{error}\n  There are more.",)
    return error


def _build(source: JobSource, overrides: list[Override], environment: Mapping[str, str] | None) -> Job:
    try:
        job, mistakes, warnings = _attempt(source, overrides, environment)
        wrong = {key for key, _ in mistakes}
        for index, override in enumerate(overrides):
            # A value that reads as JSON may be meant as text, as in `--set http.auth.password=true`.
            if override.key in wrong and override.value != override.text:
                as_text = [*overrides[:index], override.as_text(), *overrides[index + 1 :]]
                second = _attempt(source, as_text, environment)
                if all(key != override.key for key, _ in second[1]):
                    overrides, (job, mistakes, warnings) = as_text, second
    except RecursionError:
        raise _job_error(source.label, [("", TOO_DEEP)]) from None
    if job and not mistakes:
        warnings = [
            *warnings,
            *job_warnings(job, for_spider=source.for_spider, overridden=[each.key for each in overrides]),
        ]
    for key, warning in warnings:
        logger.warning("%s", one_line(f"{source.label}: {key}: {warning}"))
    if job is None or mistakes:
        raise _job_error(source.label, mistakes)
    job._warnings = tuple(warnings)
    return job


def _attempt(
    source: JobSource, overrides: list[Override], environment: Mapping[str, str] | None
) -> tuple[Job | None, list[Mistake], list[Mistake]]:
    mistakes = list(source.mistakes)
    raw = {key: value for key, value in source.raw.items() if key != "$schema"}
    translation = datasponge.Translation(raw)
    if datasponge.is_data_sponge(raw):
        early = [override for override in overrides if override.key.partition(".")[0] in (*datasponge.KEYS, "mode")]
        overrides = [override for override in overrides if override not in early]
        translation = datasponge.translate(_overridden(raw, early, mistakes))
    written = _overridden(translation.job, overrides, mistakes)
    variables = Variables(environment)
    expanded = variables.expand(written)
    job, found = _validate(expanded, source)
    unfilled = {key for key, _ in variables.mistakes}
    found = [(key, message) for key, message in found if key not in unfilled][: MAX_MISTAKES + 1]
    found = [(key, variables.hide(key, message)) for key, message in found]
    mistakes += translation.with_own_mistakes([*variables.mistakes, *found])
    if job is not None:
        _keep_templates(job, written)
    return job, list(dict.fromkeys(mistakes)), translation.warnings


def _overridden(job: dict[str, Any], overrides: list[Override], mistakes: list[Mistake]) -> dict[str, Any]:
    for override in overrides:
        try:
            job = override.apply(job)
        except ValueError as error:
            mistakes.append((f"--set {override.key}", str(error)))
    return job


def _validate(raw: dict[str, Any], source: JobSource) -> tuple[Job | None, list[Mistake]]:
    try:
        job = Job.model_validate(raw, context={"folder": source.folder})
    except ValidationError as error:
        return None, [*explain(error, Job, raw), *check(raw, source.folder, needs_seeds=not source.for_spider)]
    if "name" not in job.model_fields_set:
        job = job.model_copy(update={"name": source.name or name_after(next(iter(job.start_urls), ""))})
    job._folder = source.folder
    return job, check(raw, source.folder, needs_seeds=not source.for_spider)


def _keep_templates(job: Job, written: dict[str, Any]) -> None:
    for key, _, as_written in plugin_specs(written):
        name, _, index = key.partition(".")
        spec = job.frontier if name == "frontier" else getattr(job, name)[int(index or 0)]
        if spec is not None:
            filled = spec.options
            spec.templates.update({key: text for key, text in as_written.options.items() if filled.get(key) != text})
