"""Which sinks a job has."""

import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

from spongescrapy.crawl.run.details import detail_lines
from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import LogEntry
from spongescrapy.job.needs import IN_WORKER, needs_of
from spongescrapy.job.plugins import load_plugin
from spongescrapy.job.schema import Job
from spongescrapy.layout import CHANGES, CRAWL_LOG, DETAILS
from spongescrapy.writers.base import Writer, WriterContext
from spongescrapy.writers.filebase import FileWriter
from spongescrapy.writers.jsonl import JsonlWriter
from spongescrapy.writers.output import Cursor, OutputFile
from spongescrapy.writers.sinks import FileSink, Sink, change_line, log_line, record_lines
from spongescrapy.writers.threaded_sink import ThreadedSink, WriterPlugin


def make_sinks(
    job: Job, context: WriterContext, directory_id: str, cursors: dict[str, Cursor], wake: Callable[[], None]
) -> dict[str, Sink]:
    """By the names of their cursors, which hold no option: a resume may have edited a secret."""
    sinks: dict[str, Sink] = {}
    paths: set[Path] = set()

    def add_file(name: str, who: str, writer: FileWriter, render: Callable[[LogEntry], bytes]) -> None:
        path = Path(os.path.realpath(writer.path))
        if path in paths:
            raise WriterError(f"Two writers have the file {writer.path}. Give each a `path` of its own.")
        paths.add(path)
        file = OutputFile(writer, directory_id, cursors.get(name))
        sinks[name] = FileSink(f"The {who} cannot write {writer.path}", file, render)

    own = {CRAWL_LOG: log_line, CHANGES: change_line}
    if DETAILS in cursors or CRAWL_LOG not in cursors:  # A run that began without the file would have a part of it.
        own[DETAILS] = detail_lines
    for name, render in own.items():
        add_file(name, "crawl", JsonlWriter(SimpleNamespace(path=name), context), render)
    for index, spec in enumerate(job.writers):
        cls, options = load_plugin("writer", spec, job.folder)
        name = f"writers.{index}"
        label = f"{spec.type} writer ({name})"
        if issubclass(cls, FileWriter) and options.path is not None:
            writer = cls(options, context)
            add_file(f"{name}.path", label, writer, record_lines(writer))
        is_fed_otherwise = issubclass(cls, FileWriter) or needs_of(cls) & IN_WORKER
        if issubclass(cls, Writer) or not is_fed_otherwise:
            sinks[name] = ThreadedSink(
                WriterPlugin(label, cls, options, spec.options, job), context, cursors.get(name), wake
            )
    return sinks
