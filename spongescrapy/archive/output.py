"""The file that a command writes. It appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from spongescrapy.errors import SpongeError, UsageError
from spongescrapy.files import replacing


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """A link, a pipe or a device, such as /dev/stdout, is written directly."""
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
