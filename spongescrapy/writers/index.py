import logging
from collections.abc import Iterator
from contextlib import contextmanager

from spongescrapy.errors import StoreUnavailableError
from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import WriterContext, WriterOptions, WriterUnavailableError
from spongescrapy.writers.fulltext import FullTextIndex
from spongescrapy.writers.replica import DocumentWriter

logger = logging.getLogger(__name__)


class IndexWriter(DocumentWriter):
    """Keeps a full-text index of the site in the crawl directory, for `sponge search`."""

    def __init__(self, options: WriterOptions, context: WriterContext) -> None:
        super().__init__(options, context)
        self._index = FullTextIndex(context.crawl_folder)
        self._has_records = self._has_text = False

    def open(self) -> None:
        with _waiting_for_locks():
            if self._index.create():
                self.warn_of_an_empty_store(str(self._index.path))

    def wants(self, record: Record) -> bool:
        self._has_records, self._has_text = True, self._has_text or "text" in record
        return super().wants(record) and bool(record.get("text") or record.get("title"))

    def holds(self, id: str) -> bool:
        with _waiting_for_locks():
            return self._index.holds(id)

    def apply(self, documents: dict[str, Record], deleted: list[str]) -> None:
        with _waiting_for_locks():
            self._index.apply(documents, deleted)

    def close(self) -> None:
        if self._has_records and not self._has_text:
            logger.warning('No record had a `text`, so the index has only titles. Add the extractor "text".')


@contextmanager
def _waiting_for_locks() -> Iterator[None]:
    try:
        yield
    except StoreUnavailableError as error:
        raise WriterUnavailableError(str(error)) from error
