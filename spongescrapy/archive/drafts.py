"""An output file that appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from spongescrapy.errors import SpongeError, UsageError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A pipe or a device, such as /dev/stdout, is written directly."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. The last argument is the file to write.")
    direct = path.exists() and (not path.is_file() or path.is_symlink())
    draft = path if direct else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "wb") as out:
                yield out
            if not direct:
                draft.replace(path)
        finally:
            if not direct:
                draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SpongeError(f"Cannot write {path}: {error.strerror}.") from error
