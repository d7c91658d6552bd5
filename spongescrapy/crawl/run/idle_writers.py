"""Warns of the writers that a whole run has given nothing."""

import logging

from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.frontier.history import log_entries
from spongescrapy.job.needs import IN_WORKER, needs_of
from spongescrapy.job.plugins import load_plugin
from spongescrapy.records import LINK_FINDINGS, TOMBSTONES

logger = logging.getLogger(__name__)


async def warn_of_idle_writers(run: RunContext) -> None:
    """Silent where nothing is good news: no page has changed or gone, or no link is broken."""
    job = run.job
    if run.number > 1 and (run.is_selective or not (run.state.emit_all or job.recrawl.emit == "all")):
        return
    has_records = bool(run.frontier.status().counters.get("records"))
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
