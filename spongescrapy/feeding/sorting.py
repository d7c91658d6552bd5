"""An external sort that survives a kill.

Keys in random order would have each URL rewrite a page of the store. Sorted, a hundred share one.
"""

import fcntl
import json
import os
import time
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from isal import isal_zlib

from spongescrapy.errors import StoreError, UsageError
from spongescrapy.files import write_atomically

FORMAT = 1
RUN_BYTES = 24 << 20
"""Of memory, for the lines that are sorted at once."""

_BLOCK_BYTES = 32 << 10
_LINE_OVERHEAD = 60
_LOCK_PATIENCE = 3


class ExternalSorter:
    """Keeps sorted runs of lines, in compressed blocks, in one file. A note beside it says which are complete."""

    def __init__(self, path: Path, version: str, name: str) -> None:
        self._path, self._note, self._version = path, path.with_suffix(".json"), [FORMAT, version]
        self._lines: list[str] = []
        self._held = 0
        self._ends: list[int] = []
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b")
        give_up = time.monotonic() + _LOCK_PATIENCE
        while not self._lock():
            if time.monotonic() > give_up:
                self._file.close()
                raise UsageError(f"Another process is feeding {name} to this crawl.")
            time.sleep(0.05)

    def resume(self) -> dict[str, Any] | None:
        """The `place` of the last complete run, if an earlier process sorted the same version."""
        try:
            note = json.loads(self._note.read_bytes())
        except (OSError, ValueError):
            return None
        if note.get("version") != self._version or note["ends"][-1] > self._path.stat().st_size:
            return None
        self._ends = note["ends"]
        place: dict[str, Any] = note["place"]
        return place

    def add(self, line: str) -> bool:
        """Says whether it is time to `spill`."""
        self._lines.append(line)
        self._held += len(line) + _LINE_OVERHEAD
        return self._held >= RUN_BYTES

    def spill(self, place: dict[str, Any]) -> None:
        lines = sorted(self._lines)
        step = max(1, len(lines) * _BLOCK_BYTES // max(1, self._held))
        self._lines, self._held = [], 0
        if not self._ends:
            self._note.unlink(missing_ok=True)
        end = self._file.truncate(self._ends[-1] if self._ends else 0)
        for start in range(0, len(lines), step):
            block = isal_zlib.compress("\n".join(lines[start : start + step]).encode(), 1)
            end += self._file.write(len(block).to_bytes(4) + block)
        self._file.flush()
        self._ends.append(end)
        write_atomically(self._note, json.dumps({"version": self._version, "ends": self._ends, "place": place}))

    def merged(self) -> Iterator[str]:
        """All that was spilled, in order."""
        spans = zip([0, *self._ends], self._ends, strict=False)
        return chain.from_iterable(_merge([self._blocks(start, end) for start, end in spans]))

    def discard(self) -> None:
        self._note.unlink(missing_ok=True)
        self._path.unlink(missing_ok=True)

    def close(self) -> None:
        self._file.close()

    def _lock(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _blocks(self, start: int, end: int) -> Iterator[list[str]]:
        descriptor = self._file.fileno()
        while start < end:
            size = min(int.from_bytes(os.pread(descriptor, 4, start)), end - start)
            try:
                yield isal_zlib.decompress(os.pread(descriptor, size, start + 4)).decode().split("\n")
            except isal_zlib.error as error:  # type: ignore[misc]
                self.discard()
                raise StoreError(f"{self._path} was damaged, and is removed. Run the command again.") from error
            start += 4 + size


def _merge(runs: list[Iterator[list[str]]]) -> Iterator[list[str]]:
    """A block of each run at a time: `sort` merges sorted stretches several times as fast as a heap merges lines."""
    heads: dict[Iterator[list[str]], list[str]] = {run: [] for run in runs}
    block_length = 1
    while True:
        for run, head in list(heads.items()):
            if len(head) < block_length:
                block = next(run, [])
                block_length = max(block_length, len(block))
                head += block
            if not head:
                del heads[run]
        if not heads:
            return
        # No line that is still unread can come before this one.
        bound = min(head[-1] for head in heads.values())
        lines: list[str] = []
        for head in heads.values():
            cut = bisect_right(head, bound)
            lines += head[:cut]
            del head[:cut]
        lines.sort()
        yield lines
