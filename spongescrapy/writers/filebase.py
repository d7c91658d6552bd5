"""Writers that only turn records into bytes. `OutputFile` puts those in the file, exactly once."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from spongescrapy import layout
from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import WriterContext

STREAMS = {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}


def _check_path(path: str) -> str:
    if "\0" in path or os.path.basename(path) in {"", ".", ".."}:
        raise ValueError("must name a file")
    if layout.is_taken(path, layout.IN_RUN_FOLDER):
        raise ValueError(f"the crawl writes {path} itself: choose another name")
    return path


FilePath = Annotated[str, AfterValidator(_check_path)]


class LayoutChanged(Exception):
    """From `render`: what the run has written so far must be written again."""


class FileWriter(ABC):
    """The bytes must not depend on when or in which process they are rendered."""

    appends = False
    """Whether the file keeps what earlier runs wrote."""

    def __init__(self, options: Any, context: WriterContext) -> None:
        self.options = options
        self.context = context
        self.layout: Any = None
        """A JSON value that is kept with the file's cursor. It is replaced, never changed in place."""

    @property
    def path(self) -> Path:
        base = self.context.crawl_folder if self.appends else self.context.run_folder
        return base / os.path.expanduser(str(self.options.path))

    def begin(self) -> bytes:
        """What goes before the run's first record."""
        return b""

    def end(self) -> None:  # noqa: B027
        """Called when the file has been closed."""

    def cut_torn_record(self, since: int) -> None:
        """For one that appends: a killed run began at this offset, and was never resumed."""
        raise NotImplementedError

    @abstractmethod
    def render(self, records: list[Record]) -> bytes:
        """One page's records."""
