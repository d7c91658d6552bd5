"""The processes of `--workers N`. They are forked before the event loop exists, so they share what is imported."""

import contextlib
import logging
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from spongescrapy.errors import ExitCode
from spongescrapy.tether import exit_with_parent

logger = logging.getLogger(__name__)

GRACE = 1.0
"""Seconds that a child gets to commit and leave."""
_RESTART_AFTER = 0.5


class _Signal:
    """A pipe that the parent closes. Every child sees that, also when the parent is killed."""

    def __init__(self) -> None:
        self.heard_on, self._sent_on = os.pipe()

    def send(self) -> None:
        if self._sent_on >= 0:
            os.close(self._sent_on)
            self._sent_on = -1

    def wait(self, seconds: float | None = None) -> bool:
        return bool(select.select([self.heard_on], [], [], seconds)[0])


class WorkerProcesses:
    def __init__(self) -> None:
        self._monitors: list[int] = []
        self._start, self._stop, self._death = _Signal(), _Signal(), _Signal()

    @property
    def stop_descriptor(self) -> int:
        """In a child, this becomes readable when it is to stop."""
        return self._stop.heard_on

    def fork(self, workers: int, work: Callable[[int], int]) -> None:
        """Each child calls `work` with its number, after `start_children`, and is started anew if it dies."""
        sys.stdout.flush()
        for number in range(1, workers):
            if pid := os.fork():
                self._monitors.append(pid)
            else:
                self._monitor(number, work)

    def start_children(self) -> None:
        self._start.send()

    def stop_children(self) -> None:
        self._stop.send()

    def has_children(self) -> bool:
        self._monitors = [pid for pid in self._monitors if not os.waitpid(pid, os.WNOHANG)[0]]
        return bool(self._monitors)

    def wait_for_children(self) -> None:
        self.stop_children()
        self.start_children()
        give_up = time.monotonic() + GRACE
        while self.has_children() and time.monotonic() < give_up:
            time.sleep(0.005)
        self._death.send()

    def _monitor(self, number: int, work: Callable[[int], int]) -> NoReturn:
        """A child's keeper only waits, so it can still fork when the parent has long had threads and a loop."""
        try:
            self._monitors = []
            for each in (self._start, self._stop, self._death):
                each.send()
            for each_signal in (signal.SIGINT, signal.SIGTERM):  # The parent gets them too, and passes them on.
                signal.signal(each_signal, signal.SIG_IGN)
            self._start.wait()
            while not self._stop.wait(0):
                if not (pid := os.fork()):
                    self._work(number, work)
                code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                if code == ExitCode.OK or self._stop.wait(_RESTART_AFTER):
                    break
                logger.warning("Worker %d ended with %d, and is started again.", number, code)
        finally:
            os._exit(0)

    def _work(self, number: int, work: Callable[[int], int]) -> NoReturn:
        exit_with_parent(self._death.heard_on, lambda: os._exit(ExitCode.OK))
        code: int = ExitCode.FAILED
        try:
            work(number)
            code = ExitCode.OK  # It has said what was wrong, and would only say so again.
        finally:
            with contextlib.suppress(OSError):
                sys.stderr.flush()
            os._exit(code)
