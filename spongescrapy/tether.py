"""Ends a child process with its parent, however that ends: the system then closes a pipe that only the parent holds.

`python tether.py DESCRIPTOR COMMAND...` does so for a command that cannot watch the pipe itself, such as a crawl, whose
regular expression can keep all its threads from running. So this file imports nothing of the package.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable


def exit_with_parent(descriptor: int, end: Callable[[], object] = lambda: os._exit(1)) -> None:
    """Calls `end`, from a thread, once the pipe is closed."""

    def watch() -> None:
        while os.read(descriptor, 1024):
            pass
        end()

    threading.Thread(target=watch, daemon=True).start()


def main() -> int:
    import subprocess

    exit_with_parent(int(sys.argv[1]), lambda: os.killpg(0, signal.SIGKILL))
    # The service signals the whole group. Unlike SIG_IGN, a handler is not inherited.
    asked: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, frame: asked.append(number))
    command = subprocess.Popen(sys.argv[2:])
    if asked:
        command.terminate()
    code = command.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
