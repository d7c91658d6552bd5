"""Hands a list to a crawl from outside: to its open run, or else to the next."""

import uuid
from contextlib import closing
from typing import BinaryIO, NamedTuple

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import EvictedError
from spongescrapy.feeding import backlog
from spongescrapy.feeding.importing import ListImport, OnProgress
from spongescrapy.feeding.requests import ImportCounts, ImportRequest, unreadable
from spongescrapy.frontier.backends import SQLITE_FILE
from spongescrapy.frontier.contract import Frontier
from spongescrapy.job.secrets import from_stored


class SubmitResult(NamedTuple):
    """Which run got a list, and what became of its URLs."""

    run: int | None
    """The run that took the list. None if it waits for the next."""
    counts: ImportCounts
    waiting: int = 0
    """URLs that wait for the next run, which will judge them."""


def submit_list(
    directory: CrawlDirectory, request: ImportRequest, on_progress: OnProgress, stream: BinaryIO | None = None
) -> SubmitResult:
    """With a `stream`, which can be read only once, `request.path` and `request.version` are not used."""
    directory.create()
    if stream is None:
        if receipt := _to_open_run(directory, request, on_progress):
            return receipt
        try:
            file = request.path.open("rb")
        except OSError as error:
            raise unreadable(request.path, error) from error
        with file:
            draft, urls, counts = backlog.transcribe(file, request, directory, on_progress)
    else:
        draft, urls, counts = backlog.transcribe(stream, request, directory, on_progress)
    try:
        if stream is not None and (receipt := _to_open_run(directory, draft, on_progress)):
            counts.prefixes = 0
            return receipt._replace(counts=receipt.counts + counts)
        if urls or counts.prefixes:
            backlog.keep(draft.path, urls)
        return SubmitResult(None, counts, urls)
    finally:
        draft.path.unlink(missing_ok=True)


def _to_open_run(directory: CrawlDirectory, request: ImportRequest, on_progress: OnProgress) -> SubmitResult | None:
    if directory.backend is None and not (directory.state / SQLITE_FILE).exists():
        return None
    with closing(directory.open_frontier()) as frontier:
        return feed_open_run(frontier, directory, request, on_progress)


def feed_open_run(
    frontier: Frontier, directory: CrawlDirectory, request: ImportRequest, on_progress: OnProgress
) -> SubmitResult | None:
    """None if no run is open, or if it ended before the whole list was in."""
    while (number := _open_run(frontier)) and (stored := frontier.notes("job").get("job")):
        job = from_stored(stored)
        token = frontier.join(f"feed-{uuid.uuid4().hex[:8]}", feeding=True)
        try:
            first, second = (
                ListImport(job, directory, request, marks=marks).run(frontier, on_progress, token)
                for marks in (True, False)
            )
            if _open_run(frontier) == number:
                return SubmitResult(number, first.counts + second.counts)
        except EvictedError:
            continue  # We were suspended, or another run has opened.
        finally:
            frontier.leave(token)
    return None


def _open_run(frontier: Frontier) -> int | None:
    run = frontier.status().run
    return run.number if run and not run.ended else None
