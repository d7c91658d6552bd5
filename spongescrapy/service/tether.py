"""Runs a command that must not outlive the service: `python tether.py DESCRIPTOR COMMAND...`.

Only the service holds the other end of the descriptor's pipe, so the system closes it however the service ends.
A crawl cannot watch it itself: a regular expression can keep all its threads from running.
"""

import os
import signal
import subprocess
import sys
import threading


def _watch(descriptor: int) -> None:
    os.read(descriptor, 1)
    os.killpg(0, signal.SIGKILL)


def main() -> int:
    threading.Thread(target=_watch, args=[int(sys.argv[1])], daemon=True).start()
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
