"""Writes one worker's exchanges to WARC files, in step with its commits."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from spongescrapy import __version__
from spongescrapy.archive.duplicates import ArchivedResponse, DedupDecision, Deduplicator
from spongescrapy.archive.files import OFFSETS, OpenFile, explaining_faults, new_name, recover
from spongescrapy.archive.records import request_record, response_record
from spongescrapy.formats.cdxj import REVISIT, IndexEntry, bare_media_type, index_time
from spongescrapy.formats.warc_writing import RecordMaker
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import Capture
from spongescrapy.frontier.model import Notes
from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.job.plugins import load_plugin
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import Exchange
from spongescrapy.writers.warc import WarcOptions

__all__ = ["FetchedExchange", "StoredExchange", "WarcRecorder", "recover"]

MAX_CAPTURES = 100_000
"""In one file, whose index is in memory until the file is sealed."""


class FetchedExchange(NamedTuple):
    """An exchange to archive, with the capture that the history has for its URL."""

    exchange: Exchange
    previous: Capture | None
    """The URL's capture in the history."""
    digest: str | None = None
    """Of `exchange.payload`, if the caller has it already."""


class StoredExchange(NamedTuple):
    """Where the payload of an archived exchange is, and its annotation for crawl.log."""

    capture: Capture | None
    """What now holds the page's payload. With none, the URL is to be fetched in full the next time."""
    annotation: str | None
    """For crawl.log."""


class WarcRecorder:
    """Writes a worker's exchanges to WARC files, and gives the offsets to commit with them."""

    def __init__(self, job: Job, options: WarcOptions, folder: Path, frontier: Frontier, worker: str) -> None:
        self._options, self._folder, self._frontier, self._worker = options, folder, frontier, worker
        self._prefix = options.prefix or re.sub(r"[^A-Za-z0-9_.-]+", "-", job.name).strip("-.")[:80] or "crawl"
        self._info = {
            "software": f"SpongeScrapy/{__version__}",
            "format": "WARC File Format 1.1",
            "isPartOf": job.name,
            "robots": "obey" if job.politeness.robots else "ignore",
            **options.info,
        }
        self._maker = RecordMaker()
        self._files: list[OpenFile] = []
        """The last is being filled. Any before it are full, and wait for the commit."""
        self._uncommitted = False
        recover(folder, frontier, worker)

    @classmethod
    def for_job(cls, job: Job, folder: Path, frontier: Frontier, worker: str) -> "WarcRecorder | None":
        """None for a job with no `warc` writer. `worker` is the same after a restart, and safe in a file name."""
        for spec in writers_needing(job, Need.EXCHANGES):
            return cls(job, load_plugin("writer", spec, job.folder)[1], folder, frontier, worker)
        return None

    def record(self, fetched: Sequence[FetchedExchange]) -> tuple[list[StoredExchange], Notes]:
        """Appends the exchanges of the next commit, and gives the notes that this commit must hold."""
        if self._uncommitted:
            # The last commit failed, or may have. Only the store knows where the files end.
            self.close()
            recover(self._folder, self._frontier, self._worker)
        if not fetched:
            return [], {}
        answers = [ArchivedResponse(*each) for each in fetched]
        duplicates = Deduplicator(self._options.duplicates, answers, self._frontier)
        stored = []
        with explaining_faults(self._folder):
            for response in answers:
                decision = duplicates.decide(response)
                if decision.write:
                    self._uncommitted = True
                    self._write(response, decision, duplicates)
                stored.append(StoredExchange(self._capture_to_keep(response, decision), decision.annotation))
            if self._uncommitted:
                # A commit that outlasted its bytes would make every later run refer to a record that is not there.
                for file in self._files:
                    file.sync()
                duplicates.notes[OFFSETS] = {file.name: file.size for file in self._files}
        return stored, duplicates.notes

    def committed(self) -> None:
        """The notes of the last `record` are in the store, so the files that it filled can be sealed."""
        self._uncommitted = False
        with explaining_faults(self._folder):
            while len(self._files) > 1:
                self._files.pop(0).seal()

    def close(self) -> None:
        """Seals the files. After a `record` with no `committed`, leaves them to `recover`."""
        files, self._files = self._files, []
        uncommitted, self._uncommitted = self._uncommitted, False
        try:
            with explaining_faults(self._folder):
                for file in () if uncommitted else files:
                    file.seal()
        finally:
            for file in files:
                file.abandon()

    def _capture_to_keep(self, response: ArchivedResponse, decision: DedupDecision) -> Capture | None:
        if self._options.duplicates == "write":
            return None  # A job that stores every body again has no use for a 304.
        # After an error or a redirect, a later 304 still speaks of the page as it was.
        return decision.holder if response.exchange.status < 300 else response.previous

    def _write(self, response: ArchivedResponse, decision: DedupDecision, duplicates: Deduplicator) -> None:
        original = decision.holder if decision.profile else None
        imported = original is not None and duplicates.is_imported(original)
        member = response_record(self._maker, response, decision, imported=imported)
        request = request_record(self._maker, response)
        file = self._file_with_room(member.max_size + len(request))
        offset = file.size
        for piece in member.pieces:
            file.append(piece)
        entry = IndexEntry(
            url=response.own.url,
            time=index_time(response.own.date),
            media_type=REVISIT if original else bare_media_type(response.content_type),
            status=response.exchange.status,
            digest=(original or response.own).digest,
            offset=offset,
            length=file.size - offset,
            filename=file.name,
            post_query=response.post_query,
        )
        file.append(request)
        file.index.append(entry.line())

    def _file_with_room(self, size: int) -> OpenFile:
        if self._files:
            file = self._files[-1]
            if file.size + size <= self._options.max_size and len(file.index) < MAX_CAPTURES:
                return file
        file = OpenFile(self._folder, new_name(self._prefix, self._worker), self._frontier)
        self._files.append(file)
        file.append(self._maker.warcinfo(file.name, self._info))
        return file
