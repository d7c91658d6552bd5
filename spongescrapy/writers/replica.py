"""Writers that keep a store equal to the site, record by record."""

import logging
from abc import abstractmethod
from collections.abc import Iterator

from spongescrapy.frontier.history import Record
from spongescrapy.job.schema import Job
from spongescrapy.records import LINK_FINDINGS, TOMBSTONES
from spongescrapy.writers.base import Writer

logger = logging.getLogger(__name__)

_OF_THE_RUN = ("change", "run")


class ReplicaWriter(Writer):
    """Upserts by `id` and deletes. If its store loses what the run wrote, it is given the run's records again."""

    mirror = True
    job: Job | None = None
    """Set before `open`."""
    last_stored: str | None = None
    """The id of a record that `write` has stored, and not deleted since."""
    unfilled: str | None = None
    """Names its store, if `open` found that empty and the run leaves out the unchanged pages."""

    @abstractmethod
    def holds(self, id: str) -> bool:
        """False if the store has lost this record."""

    @property
    def misses_unchanged(self) -> bool:
        """Whether the run leaves out pages that earlier runs gave."""
        return self.job is not None and self.job.recrawl.emit != "all" and self.context.run > 1

    def warn_of_an_empty_store(self, name: str) -> None:
        if self.job and self.misses_unchanged:
            self.unfilled = name
            message = '%s is new or empty. With recrawl.emit "%s", only a run with --full gives it the unchanged pages.'
            logger.warning(message, name, self.job.recrawl.emit)


class DocumentWriter(ReplicaWriter):
    """Keeps one document for each record that it wants.

    It is given the records of every type, since it may hold some from before its `types` were narrowed.
    """

    def wants(self, record: Record) -> bool:
        # A finding is about a link, and is none of the site's content.
        return self.options.types is not None or record.get("type") not in LINK_FINDINGS

    @abstractmethod
    def apply(self, documents: dict[str, Record], deleted: list[str]) -> None:
        """Returns once the store has applied them. No id is in both."""

    def write(self, records: list[Record]) -> None:
        # The last word on each id leaves the store as the records would, one by one.
        final = dict(change for record in records for change in self._changes(record))
        documents = {id: document for id, document in final.items() if document is not None}
        if final:
            self.apply(documents, [id for id in final if id not in documents])
        self.last_stored = next(reversed(documents), None if self.last_stored in final else self.last_stored)

    def _changes(self, record: Record) -> Iterator[tuple[str, Record | None]]:
        types = self.options.types
        if record.get("type") in TOMBSTONES:
            yield from ((str(id), None) for id in record.get("ids", ()))
        elif (types is None or record.get("type") in types) and self.wants(record):
            yield str(record["id"]), {name: value for name, value in record.items() if name not in _OF_THE_RUN}
        elif record.get("type") not in LINK_FINDINGS:  # It may have been wanted before it changed.
            yield str(record["id"]), None
