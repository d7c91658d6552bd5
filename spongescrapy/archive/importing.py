"""Merges imported history with what a store has."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from spongescrapy.archive.catalogue import ArchiveProblem
from spongescrapy.archive.duplicates import IMPORTED, import_key
from spongescrapy.archive.foreign_history import moment
from spongescrapy.archive.sources import HistoryEntry, HistorySource, stored_identity
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import Batch
from spongescrapy.job.schema import Identity
from spongescrapy.web.identity import UrlKeys

_BATCH = 500


class HistoryImport:
    """Imports one source of history into a frontier. The counts are whole once `run` is exhausted."""

    def __init__(self, source: HistorySource, frontier: Frontier) -> None:
        self._source, self._frontier = source, frontier
        self._identity = stored_identity(frontier)
        self._keys = UrlKeys(self._identity or Identity())
        self.read = 0
        self.added = 0
        """URLs that the history did not have."""

    def run(self) -> Iterator[ArchiveProblem]:
        """Stores all that is readable, and gives the rest."""
        pages: list[PageHistory] = []
        for item in self._source.read():
            if isinstance(item, ArchiveProblem):
                yield item
                continue
            pages.append(self._adopt(item))
            if len(pages) == _BATCH:
                self._store(pages)
                pages = []
        self._store(pages)

    def _adopt(self, entry: HistoryEntry) -> PageHistory:
        page = entry.page
        page.run = page.since = page.held_in = 0  # Run numbers mean nothing here.
        page.held = page.held_capture = None
        # With no job here yet, the likely one is the job that made the keys.
        if not page.key or self._identity not in (None, entry.identity):
            key = self._keys.key(page.url)
            if key != page.key:
                page.key, page.version.fingerprint = key, ""  # The ids of its records come from the old key.
        return page

    def _store(self, pages: list[PageHistory]) -> None:
        if not pages:
            return
        rows = self._frontier.recall(list({page.key for page in pages}))
        known = {key: PageHistory.from_row(row) for key, row in rows.items()}
        changed: dict[str, PageHistory] = {}
        for page in pages:
            old = changed.get(page.key) or known.get(page.key)
            merged = page if old is None else merge(old, page)
            self.added += old is None
            if merged != old:
                changed[page.key] = merged
        outside = {
            import_key(page.capture): True
            for key, page in changed.items()
            if page.capture and (key not in known or page.capture != known[key].capture)
        }
        history = [page.to_row() for page in changed.values()]
        self._frontier.commit(None, Batch(history=history, notes={IMPORTED: outside} if outside else {}))
        self.read += len(pages)


def merge(old: PageHistory, new: PageHistory) -> PageHistory:
    """The later fetch wins. Of two with the same body, each fills in what the other lacks."""
    previous, later = (old, new) if _fetched(new) > _fetched(old) else (new, old)
    if _digests(old) & _digests(new):
        kept = previous if _was_read(previous) and not _was_read(later) else later
        other = later if kept is previous else previous
        capture = kept.capture or other.capture
        version = kept.version
        if not (version.etag or version.last_modified or _was_read(kept)):
            version = replace(version, etag=other.version.etag, last_modified=other.version.last_modified)
        return replace(kept, version=version, capture=capture)
    if later is new and _was_read(old) and not _was_read(new):
        # The page's consumers still have its old records, so those stay until the next run has read it in full.
        seen = new.version
        version = replace(
            old.version,
            fetched_at=seen.fetched_at,
            etag=seen.etag,
            last_modified=seen.last_modified,
            digest="",  # Either would be wrong: the old for the capture, the new for the records.
            fingerprint="",
        )
        return replace(old, version=version, capture=new.capture)
    return later


def _was_read(page: PageHistory) -> bool:
    """By this program, so that its links and records are known."""
    return page.live or bool(page.version.fingerprint or page.version.content_digest)


def _digests(page: PageHistory) -> set[str]:
    return {page.version.digest, page.capture.digest if page.capture else ""} - {""}


def _fetched(page: PageHistory) -> datetime:
    try:
        return moment(page.version.fetched_at)
    except ValueError:
        return datetime.min.replace(tzinfo=UTC)
