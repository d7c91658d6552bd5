"""The life of one WARC file: open, cut back to what was committed, indexed, sealed.

Each step can be done again, and the rename that seals a file comes last, so a kill at any point leaves an `.open`
file that `recover` finishes. Bytes reach the disk before a commit counts them. Whoever works on an open file holds
a lock on it.
"""

import fcntl
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from spongescrapy.errors import WriterError
from spongescrapy.files import is_at, make_folder, replacing, sync_folder
from spongescrapy.formats.cdxj import REVISIT, IndexEntry, bare_media_type, index_time
from spongescrapy.formats.warc import POST_QUERY_HEADER
from spongescrapy.formats.warc_reading import Damage, WarcRecord, read_warc
from spongescrapy.frontier.contract import Frontier

logger = logging.getLogger(__name__)

OFFSETS = "warc:files"
"""The space of the notes that give each file's committed size."""

SEALED, OPEN = ".warc.gz", ".warc.gz.open"
_WORKER_IN_NAME = re.compile(r".*-\d{17}-[0-9a-f]{6}-(.+)\.warc\.gz\.open")


def new_name(prefix: str, worker: str) -> str:
    """The random part keeps apart the files of hosts whose workers have the same name."""
    return f"{prefix}-{f'{datetime.now(UTC):%Y%m%d%H%M%S%f}'[:17]}-{os.urandom(3).hex()}-{worker}{SEALED}"


def index_path(sealed: Path) -> Path:
    return sealed.with_name(sealed.name.removesuffix(SEALED) + ".cdxj")


def index_entry(record: WarcRecord, filename: str) -> IndexEntry | None:
    """Responses and revisits have one."""
    if record.kind not in ("response", "revisit"):
        return None
    media_type = REVISIT if record.kind == "revisit" else bare_media_type(record.http_field("Content-Type"))
    time = index_time(record.date)
    place = record.offset, record.length, filename
    query = record.field(POST_QUERY_HEADER)
    return IndexEntry(record.url, time, media_type, record.status, record.digest, *place, post_query=query)


@contextmanager
def explaining_faults(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriterError(
            f"Cannot write the archive in {folder}: {error.strerror or error}. Mend that, and run the job again."
        ) from error


class OpenFile:
    """A file that this process appends to."""

    def __init__(self, folder: Path, name: str, frontier: Frontier) -> None:
        self.name = name
        self.size = 0
        self.index: list[bytes] = []
        self._path = folder / f"{name}.open"
        # Noted before it exists, so that a file with no note is known to come from a store that was lost.
        frontier.claim(OFFSETS, {name: 0})
        folder.mkdir(parents=True, exist_ok=True)
        while True:
            self._file = self._open(os.O_EXCL)
            if self._path.exists():
                break
            self._file.close()  # Another worker's recovery took the empty file before it was locked.
        sync_folder(folder)
        sync_folder(folder.parent)

    def append(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self.size += len(data)

    def sync(self) -> None:
        self._check()
        os.fsync(self._file.fileno())

    def seal(self) -> None:
        try:
            self._check()
            _seal(self._path, self._file, self.index)
        finally:
            self._file.close()

    def abandon(self) -> None:
        """Leaves the file to `recover`."""
        self._file.close()

    def _open(self, flags: int = 0) -> BinaryIO:
        # Appending leaves no hole after another program's cut, so the size gives the cut away.
        file = open(self._path, "a+b", buffering=0, opener=lambda name, own: os.open(name, own | flags, 0o666))  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        return file

    def _check(self) -> None:
        """Puts the file back if another program has deleted or replaced it. Raises `WriterError` if it was cut."""
        if os.fstat(self._file.fileno()).st_size != self.size:
            raise WriterError(
                f"Another program has cut or changed {self._path}, and the responses in it are lost. "
                'To store every page again, run once with --new-run, --full and "duplicates": "write".'
            )
        if not is_at(self._file.fileno(), self._path):
            logger.warning("%s was deleted or replaced by another program. It is written anew.", self._path)
            make_folder(self._path.parent)
            self._file.seek(0)
            with replacing(self._path, durable=True) as copy:
                shutil.copyfileobj(self._file, copy)
            self._file.close()
            self._file = self._open()


def recover(folder: Path, frontier: Frontier, worker: str | None = None) -> None:
    """Seals the open files of `worker`, or of all, at their committed size. Leaves those that a live process holds."""
    with explaining_faults(folder):
        for path in sorted(folder.glob(f"*{OPEN}")):
            owner = _WORKER_IN_NAME.fullmatch(path.name)
            if owner is None or worker not in (None, owner[1]):
                continue
            try:
                with open(path, "r+b", buffering=0) as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if path.exists():
                        _recover_file(path, file, frontier)
            except (BlockingIOError, FileNotFoundError):
                continue


def _recover_file(path: Path, file: BinaryIO, frontier: Frontier) -> None:
    name = path.stem
    committed: int | None = frontier.notes(OFFSETS, [name]).get(name)
    if committed is None:
        logger.warning("The store knows nothing of %s, so every whole record in it is kept.", path)
    elif committed < path.stat().st_size:
        file.truncate(committed)
    index, end = [], 0
    for record in read_warc(path):
        if not isinstance(record, Damage):
            end = record.offset + record.length
            if entry := index_entry(record, name):
                index.append(entry.line())
    if committed is not None and end < committed:
        logger.warning(
            "%s has lost its last %d bytes, and later revisits may refer to them. `sponge verify` shows which do. "
            'To store every page again, run once with --full and "duplicates": "write".',
            path,
            committed - end,
        )
    if index:
        file.truncate(end)
        _seal(path, file, index)
    else:
        path.unlink()


def _seal(path: Path, file: BinaryIO, index: list[bytes]) -> None:
    sealed = path.with_suffix("")
    draft = index_path(sealed).with_suffix(".cdxj-draft")
    os.fsync(file.fileno())
    with open(draft, "wb") as out:
        out.writelines(line + b"\n" for line in sorted(index))
        out.flush()
        os.fsync(out.fileno())
    draft.replace(index_path(sealed))
    sync_folder(path.parent)
    path.replace(sealed)
    sync_folder(path.parent)
