"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from spongescrapy.errors import SpongeError, UsageError


@contextmanager
def replacing(path: Path, *, durable: bool = False, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and, if `durable`, on the disk. Its folder must exist."""
    # Not named after `path`, whose name may be as long as a name can be.
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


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
