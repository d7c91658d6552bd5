"""The writers that need a page's body, and so run in the worker that fetched it."""

from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.job.plugins import load_plugin
from spongescrapy.job.schema import Job
from spongescrapy.writers.base import WriterContext


class BodyWriters:
    """Hands each body to the writers that store bodies."""

    def __init__(self, job: Job, context: WriterContext) -> None:
        plugins = [load_plugin("writer", spec, job.folder) for spec in writers_needing(job, Need.BODIES)]
        self._writers = [cls(options, context, schemes_differ=not job.identity.scheme) for cls, options in plugins]

    def __bool__(self) -> bool:
        return bool(self._writers)

    def store(self, url: str, media_type: str, body: bytes) -> None:
        """May be repeated. Raises `WriterError`."""
        for writer in self._writers:
            writer.store(url, media_type, body)
