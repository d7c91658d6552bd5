"""Checks a job from the API, as a process of its own: a pattern can take minutes to compile, and a script anything.

Reads `{"job", "trust"}` from standard input, and prints `{"stored", "warnings"}` or `{"mistakes"}`.
"""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from spongescrapy.errors import JobError
from spongescrapy.job import datasponge
from spongescrapy.job.loading import build_job
from spongescrapy.job.masks import redact_key, redact_urls_in
from spongescrapy.job.mistakes import MAX_MISTAKES, Mistake
from spongescrapy.job.schema import Job
from spongescrapy.job.secrets import stored_form
from spongescrapy.job.sources import name_after
from spongescrapy.job.variables import Variables
from spongescrapy.service.errors import SOURCE
from spongescrapy.service.trust import TrustPolicy
from spongescrapy.service.vetting import vet
from spongescrapy.terminal import one_line


def build_vetted(raw: dict[str, Any], trust: TrustPolicy, folder: Path, environment: Mapping[str, str]) -> Job:
    """Raises JobError with every refusal and every mistake."""
    raw = {key: value for key, value in raw.items() if key != "$schema"}
    translation = datasponge.translate(raw) if datasponge.is_data_sponge(raw) else datasponge.Translation(raw)
    readable = trust.readable(environment)
    variables = Variables(readable)
    refusals, rest = vet(variables.expand(translation.job), trust)
    refusals = [*_refused_variables(translation.job, trust), *refusals]
    if not refusals:
        job = build_job(raw, source=SOURCE, folder=folder, environment=readable)
        is_nameless = translation.job.get("name") is None and job.start_urls
        return job.model_copy(update={"name": name_after(job.start_urls[0])}) if is_nameless else job
    named = {key for key, _ in refusals}
    found = [*refusals, *(mistake for mistake in variables.mistakes if mistake[0] not in named)]
    named |= {key for key, _ in found}
    if named & {"seeds_file", "recovery_log"}:
        named.add("start_urls")
    found += [(key, message) for key, message in _mistakes_in(rest, folder) if key not in named]
    hidden = [(key, variables.hide(key, message)) for key, message in found[:MAX_MISTAKES]]
    raise JobError(SOURCE, _shown(translation.with_own_mistakes(hidden)))


def _shown(mistakes: Iterable[Mistake]) -> list[Mistake]:
    return [(one_line(redact_key(key)), one_line(redact_urls_in(text))) for key, text in mistakes]


def _refused_variables(job: dict[str, Any], trust: TrustPolicy) -> list[Mistake]:
    """Also those with a default: the crawl's environment has variables that the job must not read."""
    none_allowed = Variables(None)
    none_allowed.expand(job)
    allowed = tuple(f"${{{name}}}" for name in trust.variables)
    hint = " The service's operator can pass --allow-env NAME."
    found = (mistake for mistake in none_allowed.mistakes if not mistake[1].startswith(allowed))
    return [(key, message + hint * message.startswith("$")) for key, message in found]


def _mistakes_in(rest: dict[str, Any], folder: Path) -> list[Mistake]:
    # It must be read as it was vetted: not translated again, and with nothing more filled in.
    native = {"start_urls": []} | json.loads(json.dumps(rest).replace("${", "$${"))
    try:
        build_job(native, source=SOURCE, folder=folder, environment=None)
    except JobError as error:
        return error.mistakes
    return []


def main() -> None:
    request = json.load(sys.stdin)
    answer: dict[str, Any]
    try:
        with redirect_stdout(sys.stderr):  # A script may print as it is loaded.
            job = build_vetted(request["job"], TrustPolicy(**request["trust"]), Path.cwd(), os.environ)
        answer = {"stored": stored_form(job), "warnings": _shown(job.warnings[:MAX_MISTAKES])}
    except JobError as error:
        answer = {"mistakes": error.mistakes}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
