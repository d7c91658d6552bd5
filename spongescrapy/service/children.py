"""The service's child processes. What may hold a secret goes to their standard input, never on a command line."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from spongescrapy import tether
from spongescrapy.service.errors import BusyError

STDIN = "/dev/stdin"
"""As a job's source, this makes the working folder the job's folder."""

_TAIL_BYTES = 4000


class ChildEnvironment(NamedTuple):
    """The folder and the variables of a child process."""

    folder: Path
    environment: Mapping[str, str]


class ChildProcess:
    """A process that does not outlive the service."""

    def __init__(
        self,
        arguments: Sequence[str],
        given: Any,
        setting: ChildEnvironment,
        stdout: IO[bytes] | None,
        stderr: IO[bytes],
    ) -> None:
        """`arguments` start with a module's name. `given` is its standard input, as JSON."""
        watched, held = os.pipe()
        self._lifeline = os.fdopen(held, "wb")
        command = [sys.executable, "-I", "-S", tether.__file__, str(watched), sys.executable, "-P", "-m", *arguments]
        try:
            with tempfile.TemporaryFile() as stdin:
                stdin.write(json.dumps(given).encode())
                stdin.seek(0)
                self._process = subprocess.Popen(
                    command,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=setting.folder,
                    env=setting.environment,
                    pass_fds=[watched],
                    start_new_session=True,
                )
        finally:
            os.close(watched)

    def wait(self, seconds: float | None = None) -> int | None:
        """The exit code, or None if it still runs."""
        try:
            code = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        self._lifeline.close()
        return code if code >= 0 else 128 - code

    def send(self, number: signal.Signals) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)


class ChildResult(NamedTuple):
    """The exit code and the output of a child process."""

    code: int | None
    """None if it took too long."""
    answer: Any
    """The JSON that it printed last, or None."""
    said: str


def run_child(arguments: Sequence[str], given: Any, setting: ChildEnvironment, seconds: float) -> ChildResult:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        child = ChildProcess(arguments, given, setting, stdout, stderr)
        if (code := child.wait(seconds)) is None:
            child.send(signal.SIGKILL)
            child.wait()
        stdout.seek(0)
        try:
            answer = json.loads(stdout.read().rstrip().rpartition(b"\n")[2])
        except ValueError:
            answer = None
        return ChildResult(code, answer, tail_of(stderr))


class ConcurrencyLimiter:
    """Lets a few slow requests through at a time, and a few more wait, so that they never take all the threads."""

    def __init__(self, at_once: int, waiting: int) -> None:
        self._slots = threading.Semaphore(at_once)
        self._room = threading.Semaphore(at_once + waiting)

    @contextmanager
    def passage(self) -> Iterator[None]:
        if not self._room.acquire(blocking=False):
            raise BusyError("The service has too many such requests under way. Try again in a while.")
        try:
            with self._slots:
                yield
        finally:
            self._room.release()


def tail_of(file: IO[bytes], since: int = 0) -> str:
    """Its last whole lines."""
    start = file.seek(max(since, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    text = file.read().decode(errors="replace").strip()
    return text.split("\n", 1)[-1] if start > since else text
