"""Keeps the body of a version that may be a wall from the writers, until the end of the run has judged it."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from spongescrapy import layout
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.errors import WriterError
from spongescrapy.files import make_folder, remove_drafts, replacing
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import PageHistory
from spongescrapy.job.schema import Job
from spongescrapy.writers.base import WriterContext
from spongescrapy.writers.bodies import BodyWriters


class HeldBodies:
    """Each is a file in the crawl's directory: a line with its page's key, its digest and its run, then its bytes."""

    def __init__(self, job: Job, context: WriterContext, frontier: Frontier) -> None:
        self._job = job
        self._context = context
        self._frontier = frontier
        self._folder = context.crawl_folder / layout.STATE / "held"

    def hold(self, key: str, digest: str, body: bytes) -> None:
        """May be repeated. Raises `WriterError`."""
        path = self._folder / hashlib.sha256(ascii(key).encode()).hexdigest()
        try:
            make_folder(self._folder)
            with replacing(path, durable=True) as file:
                file.write(json.dumps([key, digest, self._context.run]).encode() + b"\n")
                file.write(body)
        except OSError as error:
            raise WriterError(f"Cannot write {path}: {error.strerror}.") from error

    async def release(self) -> None:
        """Gives the writers those that the history has taken in, and drops those that it has not. May be repeated."""
        if not self._folder.is_dir():
            return
        remove_drafts(self._folder)
        writers = BodyWriters(self._job, self._context)
        async for paths in in_steps(list(self._folder.glob("[!.]*")), 10):
            for path in paths:
                with suppress(FileNotFoundError):  # Another process of this directory was first.
                    self._release(path, writers)

    def _release(self, path: Path, writers: BodyWriters) -> None:
        with open(path, "rb") as file:
            key, digest, run = json.loads(file.readline())
            if run > self._context.run:
                return  # Another process has begun the next run.
            row = self._frontier.recall([key]).get(key)
            page = PageHistory.from_row(row) if row else None
            if page is not None and page.live and page.version.digest == digest:
                writers.store(page.url, page.version.media_type, file.read())
        path.unlink()
