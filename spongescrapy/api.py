"""Runs a job from a Python program."""

import json
import os
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import orjson

from spongescrapy.errors import ExitCode, SpongeError
from spongescrapy.frontier.history import log_entries
from spongescrapy.queries.view import open_crawl

__all__ = ["SpongeError", "run_job"]


def run_job(
    job: str | os.PathLike[str] | Mapping[str, Any], dir: str | os.PathLike[str] | None = None
) -> Iterator[dict[str, Any]]:
    """Runs one run of a job to its end, in a process of its own, and gives the run's records.

    `job` is a dict, or what `sponge crawl` takes. With a `dir`, the next call resumes or recrawls. With none, nothing
    is kept. Raises `SpongeError`, with the command's `exit_code`, for a wrong job and for a run that did not end well.
    """
    with ExitStack() as cleanup:
        folder = Path(dir if dir is not None else cleanup.enter_context(tempfile.TemporaryDirectory()))
        _run(json.dumps(job, default=os.fspath) if isinstance(job, Mapping) else os.fspath(job), folder)
        return _copy_records(folder)


def _run(source: str, folder: Path) -> None:
    # Through a pipe, since a command line shows its secrets to every user and has a limit on its length.
    command = [
        sys.executable,
        "-m",
        "spongescrapy",
        "crawl",
        "-",
        "--dir",
        str(folder),
        "--set",
        "mode=once",
        "--quiet",
    ]
    done = subprocess.run(command, input=source.encode(), stderr=subprocess.PIPE, check=False)
    if done.returncode:
        error = SpongeError(done.stderr.decode(errors="replace").strip() or f"The crawl ended with {done.returncode}.")
        error.exit_code = ExitCode(done.returncode) if done.returncode in tuple(ExitCode) else ExitCode.FAILED
        raise error


def _copy_records(folder: Path) -> Iterator[dict[str, Any]]:
    """The next run drops this one's log, and may start before the caller has read it."""
    with ExitStack() as on_error, open_crawl(folder) as view:
        spool = on_error.enter_context(tempfile.TemporaryFile())
        for entry in log_entries(view.frontier):
            spool.writelines(orjson.dumps(record) + b"\n" for record in entry.records)
        spool.seek(0)
        on_error.pop_all()
    records = _read(spool)
    weakref.finalize(records, spool.close)  # A generator that never starts closes nothing.
    return records


def _read(spool: IO[bytes]) -> Iterator[dict[str, Any]]:
    with spool:
        yield from map(orjson.loads, spool)
