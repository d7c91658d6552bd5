"""What a valid job asks for in vain. Its crawl would end well, and give less than its author expects."""

import re
from collections.abc import Collection, Iterator

from spongescrapy.job.mistakes import Mistake, did_you_mean, quoted
from spongescrapy.job.plugins import BUILT_IN, load_plugin
from spongescrapy.job.schema import Job
from spongescrapy.records import ITEM, LINK_FINDINGS, LINK_WARNING, TOMBSTONES

_NEEDS_CHECK = 'Add "check_links": true.'
_HINTS = dict.fromkeys(LINK_FINDINGS, _NEEDS_CHECK) | {LINK_WARNING: 'Add "check_links": {"warnings": true}.'}
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst|zip)$", re.IGNORECASE)


def job_warnings(job: Job, *, for_spider: bool = False, overridden: Collection[str] = ()) -> Iterator[Mistake]:
    """`overridden` has the keys of `--set`. With `mode` among them, a continuous job is meant to run once."""
    if job.item_key and not for_spider:
        yield "item_key", "it is for a spider of your own. The `fields` extractor has `key` and `key_scope`."
    if "broken_links" in job.fail_on and job.check_links is None:
        yield "fail_on", f"no link is checked, so none can be found broken. {_NEEDS_CHECK}"
    if "interval" in job.model_fields_set and (
        job.interval != Job.model_fields["interval"].default or "mode" not in job.model_fields_set
    ):
        if job.schedule is not None:
            yield "interval", "has no effect, since the job has a schedule. Remove one of the two."
        elif job.mode != "continuous" and "mode" not in overridden:
            yield "interval", 'has no effect, since the job runs once. Add "mode": "continuous" to repeat it.'
    if job.schedule is not None and job.mode == "once" and "mode" not in overridden:
        yield "schedule", 'has no effect, since the job runs once. Remove "mode" to repeat it.'
    for index, spec in enumerate(job.writers):
        if spec.type in BUILT_IN["writer"] and _COMPRESSED.search(str(spec.options.get("path"))):
            yield f"writers.{index}.path", "the output is not compressed, whatever its name."
        if spec.type == "markdown" and not for_spider and "text" not in (_record_types(job, False) or ["text"]):
            yield f"writers.{index}", 'it writes `text` records, and this job gives none. Add the extractor "text".'
        if spec.options.get("types") == []:
            yield f"writers.{index}.types", "is empty, so the writer gets no record. Leave it out for all types."
        if spec.options.get("types") and (given := _record_types(job, for_spider)):
            for wanted in getattr(load_plugin("writer", spec, job.folder)[1], "types", None) or ():
                if wanted not in given:
                    hint = _HINTS.get(wanted) or did_you_mean(wanted, given)
                    hint = hint or f"Its types are {', '.join(given)}."
                    yield f"writers.{index}.types", f"this job gives no record of type {quoted(wanted)}. {hint}"


def _record_types(job: Job, for_spider: bool) -> list[str] | None:
    """None if a user's code may give any."""
    if any(spec.type != "dedup" for spec in job.enhancers):
        return None
    if for_spider:
        return [ITEM, *TOMBSTONES]
    types = []
    for spec in job.extractors:
        if spec.type not in BUILT_IN["extractor"]:
            return None
        extractor, options = load_plugin("extractor", spec, job.folder)
        types.append(getattr(options, "record_type", extractor.record_type))
    audit = job.check_links
    findings = [kind for kind in LINK_FINDINGS if audit and (audit.warnings or kind != LINK_WARNING)]
    return list(dict.fromkeys([*types, *TOMBSTONES, *findings]))
