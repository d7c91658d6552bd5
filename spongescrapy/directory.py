"""The crawl directory: where things are in it, who holds it, and how its frontier is opened."""

import fcntl
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from spongescrapy import layout
from spongescrapy.errors import DirectoryBusyError, SpongeError, StoreError, UsageError, WrongDirectoryError
from spongescrapy.files import as_file_name, write_atomically
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Status

FORMAT = 1


class EndedRun(NamedTuple):
    """What a run's summary says of it."""

    number: int
    pages: int
    records: int

    def is_lost_in(self, status: Status) -> bool:
        """Whether the frontier is at an earlier point, so that crawling from there would overwrite this run."""
        number = status.run.number if status.run else 0
        is_short = status.pages < self.pages or status.counters.get("records", 0) < self.records
        return number < self.number or (number == self.number and is_short)


_held_here: set[Path] = set()
"""The system's lock is the process's, so it does not keep out a second crawler in the same process."""


class CrawlDirectory:
    """The folder that holds a crawl's state, runs and archive."""

    def __init__(self, path: Path | str) -> None:
        # Under an ASCII locale, a name with an accent leads to the same folder as under UTF-8.
        self.path = Path(as_file_name(str(path))).absolute()
        self.state = self.path / layout.STATE
        self.action = self.path / layout.ACTION
        self.runs = self.path / layout.RUNS
        self.warc = self.path / layout.WARC
        self._marker = self.state / "directory.json"

    def exists(self) -> bool:
        return self._marker.exists()

    def create(self) -> None:
        try:
            for folder in (self.state, self.action, self.runs):
                folder.mkdir(parents=True, exist_ok=True)
            if not self.exists():
                write_atomically(self._marker, json.dumps({"format": FORMAT, "id": uuid.uuid4().hex[:12]}))
        except OSError as error:
            raise SpongeError(f"Cannot make the crawl directory {self.path}: {error.strerror}.") from error
        self._read_marker()

    @cached_property
    def id(self) -> str:
        """Tells this directory from those of the job's other hosts."""
        return str(self._read_marker()["id"])

    def run_folder(self, number: int) -> Path:
        return self.runs / str(number)

    def run_numbers(self) -> list[int]:
        return sorted(int(folder.name) for folder in self.runs.glob("*") if folder.name.isdecimal())

    def last_ended_run(self) -> EndedRun | None:
        """The latest run whose final summary is here, whatever the frontier says."""
        linked = os.path.basename(os.path.realpath(self.path / layout.LATEST))
        for number in reversed(self.run_numbers()):
            try:
                summary = json.loads((self.run_folder(number) / layout.SUMMARY).read_bytes())
                outcome, run = summary["outcome"], EndedRun(number, summary["pages"], summary["records"])
            except (OSError, ValueError, KeyError, TypeError):
                continue
            # A run that a fault cut short has failed too, but is not linked to.
            if outcome != "interrupted" and (outcome != "failed" or linked == str(number)):
                return run
        return None

    @property
    def backend(self) -> dict[str, Any] | None:
        """Where the frontier is, if not in this directory: a plugin's `type` and options, with no secret."""
        backend: dict[str, Any] | None = self._read_marker().get("backend")
        return backend

    def use_backend(self, backend: dict[str, Any] | None) -> None:
        write_atomically(self._marker, json.dumps(self._read_marker() | {"backend": backend}))

    def open_frontier(self) -> Frontier:
        """The frontier that the last crawl of this directory used."""
        from spongescrapy.frontier.backends import open_backend

        return open_backend(self.backend, self.state)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Holds the directory for one crawl. The system lets go when the process dies."""
        for path in (self.path, self.runs, self.state, *self.state.glob("*")):
            if not os.access(path, os.W_OK) and path.exists():
                raise SpongeError(f"{path} is read-only. Make it writable, or use another --dir.")
        busy = DirectoryBusyError(
            f"Another crawl holds {self.path}. Wait for it, end it with `sponge stop`, or use another --dir."
        )
        if (held := self.state.resolve()) in _held_here:
            raise busy
        with open(self.state / "lock", "a+") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                raise busy from None
            _held_here.add(held)
            try:
                yield
            finally:
                _held_here.remove(held)

    def is_held(self) -> bool:
        """Whether another process crawls here. The holder must not ask: closing the file would end its lock."""
        try:
            with open(self.state / "lock") as file:
                os.lockf(file.fileno(), os.F_TEST, 0)
        except (BlockingIOError, PermissionError):
            return os.access(self.state / "lock", os.R_OK)
        except OSError:
            return False
        return False

    def refuse_near_miss(self) -> None:
        """Raises `WrongDirectoryError` for a part of a crawl directory, or the file of a job that has one."""
        if self.exists():
            return
        if (name := _job_name(self.path)) and (default := CrawlDirectory(Path("crawls", name))).exists():
            raise WrongDirectoryError(self.path, "a job, whose crawl is in", default.path)
        for parent in Path(os.path.abspath(self.path)).parents if self.path.exists() else ():
            if CrawlDirectory(parent).exists():
                raise WrongDirectoryError(self.path, "a part of the crawl in", parent)

    def _read_marker(self) -> dict[str, Any]:
        try:
            marker: dict[str, Any] = json.loads(self._marker.read_bytes())
            version = int(marker["format"])
        except (FileNotFoundError, NotADirectoryError):
            self.refuse_near_miss()
            what = "a file, not" if self.path.is_file() else "not"
            raise UsageError(
                f"{self.path} is {what} a crawl directory. A crawl's default is crawls/<name>, and --dir sets another."
            ) from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(f"Cannot read {self._marker}: {error}") from error
        if version > FORMAT:
            raise StoreError(f"{self.path} has format {version}, and this release reads up to {FORMAT}. Upgrade it.")
        return marker


def _job_name(path: Path) -> str | None:
    from spongescrapy.job.sources import find_job

    try:
        source = find_job(str(path)) if path.is_file() else None
    except UsageError:
        return None
    return str(source.raw.get("name") or source.name) if source else None
