"""Runs a long import in a process of its own, where it cannot keep Python's lock from the crawl."""

import contextlib
import gc
import logging
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from spongescrapy.errors import JobError, SpongeError
from spongescrapy.feeding.importing import ListImport, OnProgress
from spongescrapy.feeding.requests import ImportResult
from spongescrapy.frontier.contract import Frontier
from spongescrapy.tether import exit_with_parent

logger = logging.getLogger(__name__)

_PROGRESS_EVERY = 0.25
# The path comes first, so that the child finds the very package that its parent runs, in an egg too.
_PROGRAM = f"import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import {__name__} as m; m.main()"


class ChildImport:
    """An import that runs in a child process."""

    def __init__(self) -> None:
        # In a group of its own, it gets no Ctrl-C. It ends when its standard input does, so it cannot outlive us.
        command = [sys.executable, "-P", "-c", _PROGRAM]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)

    def run(self, work: ListImport, open_frontier: Callable[[], Frontier], on_progress: OnProgress) -> ImportResult:
        requests, news = self._process.stdin, self._process.stdout
        assert requests is not None
        assert news is not None
        try:
            requests.write(pickle.dumps(sys.path) + pickle.dumps((work, open_frontier)))
            requests.flush()
            while True:
                match pickle.load(news):
                    case str(progress):
                        on_progress(progress)
                    case (int(level), str(message)):
                        logger.log(level, "%s", message)
                    case SpongeError() as error:
                        raise error
                    case ImportResult() as report:
                        return report
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            code = self._process.wait()
            raise SpongeError(f"The import's process ended with code {code}. Run the command again to go on.") from None
        finally:
            self.kill()
            self._process.wait()
            news.close()
            with contextlib.suppress(BrokenPipeError):
                requests.close()

    def kill(self) -> None:
        self._process.kill()


class _Parent(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._pipe = os.fdopen(os.dup(1), "wb")
        self._told_at = 0.0
        os.dup2(2, 1)  # What a plugin prints must not get into the pipe.

    def send(self, message: Any) -> None:
        try:
            self._pipe.write(pickle.dumps(message))
            self._pipe.flush()
        except BrokenPipeError:
            os._exit(1)

    def emit(self, record: logging.LogRecord) -> None:
        self.send((record.levelno, record.getMessage()))

    def on_progress(self, progress: str) -> None:
        if time.monotonic() - self._told_at >= _PROGRESS_EVERY:
            self._told_at = time.monotonic()
            self.send(progress)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A service manager sends it to all. Our parent decides.
    work, open_frontier = pickle.load(sys.stdin.buffer)
    exit_with_parent(0)
    parent = _Parent()
    logging.basicConfig(level=logging.INFO, handlers=[parent])
    gc.freeze()
    gc.set_threshold(50_000)
    try:
        with contextlib.closing(open_frontier()) as frontier:
            report = work.run(frontier, parent.on_progress)
        parent.send(report)
    except SpongeError as error:
        parent.send(SpongeError(str(error)) if isinstance(error, JobError) else error)  # Pickle cannot rebuild those.
