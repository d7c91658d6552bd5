"""What a job's writers need of the crawl. A writer's class declares it, as in `needs = Need.BODIES`."""

from enum import Flag, auto
from typing import Any

from spongescrapy.job.plugins import BUILT_IN, plugin_class
from spongescrapy.job.schema import Job, PluginSpec


class Need(Flag):
    """What a writer needs besides records, or in their place."""

    NOTHING = 0
    BODIES = auto()
    """Its `store` is called with each body, in the worker that fetched it."""
    EXCHANGES = auto()
    """Each request and response is archived, by its options."""
    ASSETS = auto()
    """`assets` is on unless the job turns it off."""
    MIRROR = auto()
    """Bodies are kept from run to run, and the end of each run builds the mirror from them."""


IN_WORKER = Need.BODIES | Need.EXCHANGES | Need.MIRROR
"""A writer with one of these takes bodies, and need not take records."""


def needs_of(writer: type[Any]) -> Need:
    """A user's class may have an attribute of this name for its own ends."""
    declared = getattr(writer, "needs", None)
    return declared if isinstance(declared, Need) else Need.NOTHING


def writers_needing(job: Job, need: Need) -> list[PluginSpec]:
    """The job's writers that have any of these needs. Loading the job has imported their classes already."""
    # Reading a crawl directory never runs code that its stored job names.
    specs = [spec for spec in job.writers if spec.type in BUILT_IN["writer"] or not job.is_stored]
    return [spec for spec in specs if need & needs_of(plugin_class("writer", spec.type, job.folder))]
