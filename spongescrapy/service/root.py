"""The folder that `--root` names: its format, its lock, its token and its jobs."""

import fcntl
import json
import secrets
import shutil
import threading
import uuid
from pathlib import Path

from spongescrapy.errors import DirectoryBusyError, StoreError, UsageError
from spongescrapy.files import replacing
from spongescrapy.service.entries import Change, JobEntry, JobRegistry

FORMAT = 2
"""In format 2, an entry may tell of edits and of an accepted loss."""


def write_privately(path: Path, data: bytes) -> None:
    """Whole or not at all, and readable by the owner alone."""
    try:
        path.parent.mkdir(exist_ok=True)
        with replacing(path, durable=True, mode=0o600) as file:
            file.write(data)
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.") from error


def check_format(version: int, where: object) -> None:
    if version > FORMAT:
        raise StoreError(f"{where} has format {version}, and this release reads up to {FORMAT}. Upgrade it.")


class ServiceRoot:
    """The folder that holds the service's jobs and their crawls."""

    def __init__(self, path: Path, *, ensemble: bool) -> None:
        """Holds the folder until `close`, or until the process dies."""
        self.path = path.absolute()
        self.jobs = self.path / "jobs"
        self.uploads = self.path / "uploads"
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = open(self.path / "lock", "a")  # noqa: SIM115
        except OSError as error:
            raise UsageError(f"Cannot use {self.path} as the root: {error.strerror}.") from error
        try:
            self._take_lock()
            self.id = self._identify(ensemble)
        except BaseException:
            self.close()
            raise
        for folder in (self.jobs, self.uploads):
            folder.mkdir(mode=0o700, exist_ok=True)
        for leftover in self.uploads.glob("*.upload"):
            leftover.unlink()
        for leftover in self.uploads.glob("*.download"):
            shutil.rmtree(leftover, ignore_errors=True)

    def close(self) -> None:
        self._lock.close()

    def token(self) -> str:
        path = self.path / "token"
        if not path.exists() or not path.read_text().strip():
            write_privately(path, f"{secrets.token_urlsafe(32)}\n".encode())
        return path.read_text().strip()

    def job_ids(self) -> list[str]:
        return [folder.name for folder in self.jobs.glob("????????-????-????-????-????????????")]

    def _take_lock(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise DirectoryBusyError(f"Another service holds {self.path}. Give this one another --root.") from None

    def _identify(self, ensemble: bool) -> str:
        path = self.path / "service.json"
        try:
            marker = json.loads(path.read_bytes())
            check_format(int(marker["format"]), self.path)
            identity, was_ensemble = str(marker["id"]), marker["ensemble"]
        except FileNotFoundError:
            identity, was_ensemble = uuid.uuid4().hex, ensemble
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(f"Cannot read {path}: {error}") from error
        if was_ensemble != ensemble and self.job_ids():
            how = "with" if was_ensemble else "without"
            raise UsageError(f"The jobs in {self.path} were served {how} --redis. Do so again, or use another --root.")
        write_privately(path, json.dumps({"format": FORMAT, "id": identity, "ensemble": ensemble}).encode())
        return identity


class FolderRegistry(JobRegistry):
    """One file for each job. A job that was deleted leaves a mark until its folder has gone."""

    def __init__(self, root: ServiceRoot) -> None:
        self._folder = root.jobs
        self._lock = threading.Lock()
        paths = [self._path(job_id) for job_id in root.job_ids() if not self.removed([job_id])]
        self._entries = {entry.id: entry for entry in (_read(path) for path in paths if path.exists())}

    def entries(self) -> dict[str, JobEntry]:
        return self._entries

    def add(self, entry: JobEntry) -> None:
        with self._lock:
            if entry.id not in self._entries:
                self._mark(entry.id).unlink(missing_ok=True)
                self._store(entry)

    def update(self, job_id: str, change: Change) -> JobEntry | None:
        with self._lock:
            if (before := self._entries.get(job_id)) is None:
                return None
            if (after := change(before)) != before:
                self._store(after)
            return after

    def remove(self, job_id: str) -> None:
        with self._lock:
            if job_id in self._entries:
                self._path(job_id).replace(self._mark(job_id))  # Needs no room, so it works on a full disk.
                self._entries = {key: entry for key, entry in self._entries.items() if key != job_id}

    def removed(self, job_ids: list[str]) -> list[str]:
        return [job_id for job_id in job_ids if self._mark(job_id).exists()]

    def _store(self, entry: JobEntry) -> None:
        write_privately(self._path(entry.id), entry.encode())
        self._entries = self._entries | {entry.id: entry}

    def _path(self, job_id: str) -> Path:
        return self._folder / job_id / "entry.json"

    def _mark(self, job_id: str) -> Path:
        return self._folder / job_id / "deleted"


def _read(path: Path) -> JobEntry:
    try:
        return JobEntry.decode(path.read_bytes())
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"Cannot read {path} ({error}). Move its folder away to go on without that job.") from error
