"""Measures the memory of a process with all its helpers. Linux only."""

import os
from pathlib import Path


def resident_bytes(pid: int) -> int:
    """Of a process and all below it. Pages that they share count more than once."""
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        children = [
            child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
        ]
    except OSError:
        return 0
    return own + sum(resident_bytes(int(child)) for child in children)
