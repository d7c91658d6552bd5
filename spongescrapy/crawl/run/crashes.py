"""Finds the URL that takes a worker down, so that it cannot do so for ever."""

import mmap
from pathlib import Path

from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Batch

NAMESPACE = "run:crashes"
CRASH_COUNTER = "crashes"
"""Tells the workers that live on when to read the notes again."""
MAX_CRASHES = 3
_SIZE = 16384


class CrashMarker:
    """A mapped file that names the URL being read. Downloads are not marked: a kill in one is not its fault."""

    def __init__(self, state: Path, worker_number: int) -> None:
        with open(state / f"reading-{worker_number}", "a+b") as file:
            file.truncate(0)
            file.write(bytes(_SIZE))  # Really written, since a hole cannot be filled on a full disk.
            file.flush()
            self._map = mmap.mmap(file.fileno(), _SIZE)

    def set(self, key: str) -> None:
        name = key.encode()[: _SIZE - 1] + b"\0"
        self._map[: len(name)] = name

    def clear(self) -> None:
        self._map[0] = 0


def count_crashes(state: Path, frontier: Frontier, worker_number: int | None) -> None:
    """Reads what a dead worker, or every worker of the directory, left in its marker."""
    for path in state.glob("reading-*"):
        if worker_number is not None and path.name != f"reading-{worker_number}":
            continue
        key = path.read_bytes().partition(b"\0")[0].decode(errors="replace")
        path.unlink()
        if key:
            crashes = frontier.notes(NAMESPACE, [key]).get(key, 0)
            frontier.commit(None, Batch(notes={NAMESPACE: {key: crashes + 1}}, counters={CRASH_COUNTER: 1}))


def crashing_keys(frontier: Frontier) -> set[str]:
    return {key for key, crashes in frontier.notes(NAMESPACE).items() if crashes >= MAX_CRASHES}
