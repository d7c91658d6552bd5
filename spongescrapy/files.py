"""Files that appear whole or not at all."""

import fcntl
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from spongescrapy.errors import SpongeError, UsageError

_DRAFT = re.compile(r"\.[0-9a-f]{32}\.part")
_DESCRIPTORS = "/proc/self/fd"
_UNNAMED = getattr(os, "O_TMPFILE", 0) if os.path.isdir(_DESCRIPTORS) else 0


@contextmanager
def replacing(path: Path, *, durable: bool = False, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and, if `durable`, on the disk. Its folder must exist.

    Where the system allows, it has no name while it is written, so a kill leaves nothing. See `remove_drafts`.
    """
    # Not named after `path`, whose name may be as long as a name can be.
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        unnamed = _open_unnamed(path.parent, mode)
        with unnamed or _open_draft(draft, mode) as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
            if not (unnamed and _link(file, path)):
                if unnamed:
                    _link(file, draft)  # A link cannot replace a file.
                draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    if durable:
        sync_folder(path.parent)


def _open_unnamed(folder: Path, mode: int) -> BinaryIO | None:
    try:
        return _locked(os.open(folder, _UNNAMED | os.O_WRONLY, mode)) if _UNNAMED else None
    except OSError:  # Not every file system has them.
        return None


def _open_draft(draft: Path, mode: int) -> BinaryIO:
    while True:
        file = _locked(os.open(draft, os.O_WRONLY | os.O_CREAT, mode))
        if draft.exists():
            return file
        file.close()  # `remove_drafts` came before the lock.


def _locked(descriptor: int) -> BinaryIO:
    with suppress(OSError):  # Where there are no locks, `remove_drafts` gets none either.
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    return open(descriptor, "wb")


def _link(file: BinaryIO, path: Path) -> bool:
    """Gives an unnamed file a name. False if that is taken."""
    try:
        # Only with a `dir_fd`, which an absolute path ignores, does Python follow the link.
        os.link(f"{_DESCRIPTORS}/{file.fileno()}", path, src_dir_fd=file.fileno())
    except FileExistsError:
        return False
    return True


def remove_drafts(folder: Path) -> None:
    """Removes what `replacing` left in a folder when its process was killed."""
    with os.scandir(folder) as entries:
        for draft in [entry.path for entry in entries if _DRAFT.fullmatch(entry.name)]:
            with suppress(OSError), open(draft, "r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.unlink(draft)


def make_folder(folder: Path) -> None:
    """Makes it and its parents, so that they outlast a power cut."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Makes the names in it outlast a power cut, where the file system has a way to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def as_file_name(text: str) -> str:
    """What the system takes as the name `text`, which is its UTF-8 where the locale cannot spell it."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode(errors="surrogateescape"))
    return text


def is_at(descriptor: int, path: Path) -> bool:
    """Whether `path` still leads to this open file."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except (FileNotFoundError, NotADirectoryError):
        return False


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """Opens the file that a command writes. A link, a pipe or a device, such as /dev/stdout, is written directly."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. The last argument is the file to write.")
    direct = path.is_symlink() or (path.exists() and not path.is_file())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "wb") if direct else replacing(path) as out:
            yield out
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SpongeError(f"Cannot write {path}: {error.strerror}.") from error
