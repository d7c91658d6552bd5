"""What a run's crawl.log tells of its times."""

import os
from pathlib import Path

from spongescrapy import layout
from spongescrapy.directory import CrawlDirectory
from spongescrapy.formats.crawllog import parse_line

_EDGE_BYTES = 1 << 16


def log_path(directory: CrawlDirectory, run: int) -> Path:
    return directory.run_folder(run) / layout.CRAWL_LOG


def logged_times(directory: CrawlDirectory, run: int) -> list[float]:
    """Those of its first and last lines, in seconds since the epoch and sorted. Empty if it has none here."""
    try:
        with log_path(directory, run).open("rb") as file:
            lines = file.read(_EDGE_BYTES).split(b"\n", 1)[:1]
            file.seek(max(file.seek(0, os.SEEK_END) - _EDGE_BYTES, 0))
            lines += file.read().splitlines()[-20:]  # Several workers' lines are not quite in order.
    except OSError:
        return []
    return sorted(line.at for text in lines if (line := parse_line(text.decode(errors="replace"))))
