"""The limits on bytes, on bandwidth and on the disk."""

import math
import shutil
from pathlib import Path

from spongescrapy.crawl.summary import size_in_words
from spongescrapy.errors import SpongeError
from spongescrapy.job.schema import Job

DISK_RESERVE = 250_000_000
DISK_INTERVAL = 0.1
"""Seconds between two looks at the disk."""


class ByteQuota:
    """One worker's view of `max_total_bytes` and `max_bytes_per_second`."""

    def __init__(self, job: Job) -> None:
        self._total = job.max_total_bytes or math.inf
        self._rate = job.max_bytes_per_second or math.inf
        self._left = self._total
        self._workers = 1
        self._paid_at = -math.inf

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def update(self, spent: int, workers: int) -> None:
        """`spent` is what all workers have committed."""
        self._left, self._workers = self._total - spent, max(workers, 1)

    def charge(self, size: int, started: float) -> None:
        """The next request waits until this download would have ended at the worker's share of the rate."""
        self._left -= size
        self._paid_at = max(self._paid_at, started) + size * self._workers / self._rate

    def wait(self, now: float) -> float:
        """Seconds until a request may start."""
        return max(self._paid_at - now, 0)


class DiskGuard:
    """Stops a crawl while there is still room to commit, and to seal its files."""

    def __init__(self, folder: Path, reserve: int | None) -> None:
        self._folder = folder
        self._reserve = reserve
        self._next_look = -math.inf if reserve != 0 else math.inf

    def check(self, now: float) -> None:
        """Raises `SpongeError`."""
        if now < self._next_look:
            return
        self._next_look = now + DISK_INTERVAL
        disk = shutil.disk_usage(self._folder)
        # Some file systems give no size at all, and then the default is 0.
        reserve = self._reserve or min(DISK_RESERVE, disk.total // 20)
        if disk.free < reserve:
            raise SpongeError(
                f"The disk of {self._folder} has {size_in_words(disk.free)} free, and the crawl stops at "
                f"{size_in_words(reserve)}. Nothing is lost. Make room, or lower min_free_disk."
            )
