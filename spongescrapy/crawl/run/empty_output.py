"""Warns of what a whole run has left empty: a writer with no record, and a scraped field with no value."""

import logging
from typing import Any

from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.crawl.warnings import forget_warnings
from spongescrapy.frontier.history import log_entries
from spongescrapy.job.needs import IN_WORKER, needs_of
from spongescrapy.job.plugins import load_plugin
from spongescrapy.records import LINK_FINDINGS, TOMBSTONES

logger = logging.getLogger(__name__)


async def warn_of_empty_output(run: RunContext) -> None:
    """Silent where nothing is good news: no page has changed or gone, or no link is broken."""
    forget_warnings(run.frontier, logger)  # A run that was continued ends once more, with more records.
    if run.number == 1 or (not run.is_selective and (run.state.emit_all or run.job.recrawl.emit == "all")):
        has_records = bool(run.frontier.status().counters.get("records"))
        await _warn_of_writers(run, has_records=has_records)
        for index, spec in enumerate(run.job.extractors):
            if spec.type == "fields" and has_records:
                await _warn_of_fields(run, index, load_plugin("extractor", spec, run.job.folder)[1])


async def _warn_of_fields(run: RunContext, index: int, options: Any) -> None:
    unmatched, seen = set(options.fields), set[str]()
    async for entries in in_steps(log_entries(run.frontier), 100):
        for record in (each for entry in entries for each in entry.records if each.get("type") == options.record_type):
            seen |= record.keys()  # An enhancer may have removed a field.
            unmatched = {name for name in unmatched if record.get(name) in (None, [])}
        if not unmatched:
            return
    if not seen:
        logger.warning("The fields extractor (extractors.%d) gave no record. Try it on a page to see why.", index)
    elif names := [f"`{name}`" for name in options.fields if name in unmatched & seen]:
        logger.warning("No page had a match for %s, so that is empty in every record.", ", ".join(names))


async def _warn_of_writers(run: RunContext, *, has_records: bool) -> None:
    job = run.job
    may_lack = {*TOMBSTONES, *(LINK_FINDINGS if job.check_links else ())}
    idle: dict[int, set[str]] = {}
    for index, spec in enumerate(job.writers):
        writer, options = load_plugin("writer", spec, job.folder)
        types = getattr(options, "types", None)
        if needs_of(writer) & IN_WORKER or (types and may_lack.issuperset(types)):
            continue
        if types is not None or (job.extractors and not has_records):
            idle[index] = set(types or ())
    given: set[str] = set()
    async for entries in in_steps(log_entries(run.frontier) if idle and has_records else (), 100):
        given.update(str(record.get("type")) for entry in entries for record in entry.records)
        if not (idle := {index: types for index, types in idle.items() if types.isdisjoint(given)}):
            return
    cause = f"its `types` match none of the run's: {', '.join(sorted(given))}" if given else "no page gave one"
    for index in idle:
        logger.warning("The %s writer (writers.%d) got no record, since %s.", job.writers[index].type, index, cause)
