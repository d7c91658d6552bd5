import logging
import os
import select
import sys

from pydantic import Field

from spongescrapy.frontier.history import Record
from spongescrapy.terminal import one_line, printable
from spongescrapy.writers.base import Writer, WriterContext, WriterOptions
from spongescrapy.writers.columns import COMMON_FIELDS, as_text
from spongescrapy.writers.filebase import FilePath, FileWriter

logger = logging.getLogger(__name__)

_STANDARD_OUTPUT = 1


class PrintOptions(WriterOptions):
    path: FilePath | None = Field(None, description="A file that gets the same text, relative to the run's folder.")


class PrintWriter(FileWriter, Writer):
    """Prints records as readable text, to standard output and to `path` if given."""

    Options = PrintOptions

    def __init__(self, options: PrintOptions, context: WriterContext) -> None:
        super().__init__(options, context)
        self._has_reader = sys.__stdout__ is not None

    def render(self, records: list[Record]) -> bytes:
        return "".join(map(_describe, records)).encode()

    def write(self, records: list[Record]) -> None:
        encoding = getattr(sys.__stdout__, "encoding", "utf-8")
        rest = memoryview("".join(map(_describe, records)).encode(encoding, "backslashreplace"))
        # Not through sys.stdout: a write that is stuck on a full pipe would hold its lock while Python exits.
        while rest and self._has_reader:
            try:
                rest = rest[os.write(_STANDARD_OUTPUT, rest) :]
            except BlockingIOError:
                select.select([], [_STANDARD_OUTPUT], [])
            except BrokenPipeError:
                logger.info("Standard output was closed. The crawl goes on, and prints no more records.")
                self._has_reader = False


def _describe(record: Record) -> str:
    labels = ", ".join(dict.fromkeys(str(record[name]) for name in ("type", "change") if record.get(name)))
    lines = [one_line(f"{record.get('url', '')}  ({labels})")]
    for name, value in record.items():
        if name in COMMON_FIELDS or value is None:
            continue
        if isinstance(value, list):
            lines.append(f"  {one_line(name)} ({len(value)}):")
            lines.extend(f"    {one_line(as_text(item))}" for item in value)
        else:
            lines.append(f"  {one_line(name)}: " + printable(as_text(value)).replace("\n", "\n    "))
    return "\n".join(lines) + "\n\n"
