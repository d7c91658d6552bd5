"""The time limits of all downloads, on one timer."""

import asyncio
import math
from collections.abc import Callable

from spongescrapy.job.schema import Http
from spongescrapy.net import errors
from spongescrapy.net.reader import ResponseReader
from spongescrapy.web.exchange import FetchError

_TICK = 0.1
_MAX_STEP = 0.3


class DownloadTimer:
    """The limits of one download. Whatever it waits for just now sets `on_expiry`."""

    __slots__ = ("_dog", "_ends", "_first_try", "_heard", "_http", "_reader", "on_expiry")

    def __init__(self, dog: "Watchdog", http: Http, reader: ResponseReader, first_try: float | None) -> None:
        self._dog, self._http, self._reader = dog, http, reader
        self._first_try = first_try if first_try and first_try < http.timeout else None
        self._heard, self._ends = dog.now, dog.now + http.max_time
        self.on_expiry: Callable[[FetchError], None] | None = None

    def hear(self) -> None:
        self._heard = self._dog.now

    def allow_silence(self) -> None:
        """Leaves only `http.max_time`, for a transport that cannot tell when bytes arrive."""
        self._heard = math.inf

    def hurry(self, seconds: float) -> None:
        self._ends = min(self._ends, self._dog.now + seconds)

    def check(self, now: float) -> None:
        if self._first_try and not self._reader.began and now > self._heard + self._first_try:
            failure = errors.silent_at_first(self._first_try)
        elif now > self._heard + self._http.timeout:
            failure = errors.silent(self._http.timeout)
        elif now > self._ends:
            failure = errors.too_slow(self._http.max_time)
        else:
            return
        expire, self.on_expiry = self.on_expiry, None
        if expire is not None:
            expire(failure)


class Watchdog:
    """Enforces the time limits of all downloads.

    Its clock all but stands while the event loop is blocked or the process is frozen: that is no server's fault.
    """

    def __init__(self) -> None:
        self.now = 0.0
        self._watches: set[DownloadTimer] = set()
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, http: Http, reader: ResponseReader, first_try: float | None = None) -> DownloadTimer:
        watch = DownloadTimer(self, http, reader, first_try)
        self._watches.add(watch)
        if self._timer is None:
            self._wind()
        return watch

    def release(self, watch: DownloadTimer) -> None:
        watch.on_expiry = None
        self._watches.discard(watch)

    def _wind(self) -> None:
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(_TICK, self._tick, loop.time())

    def _tick(self, wound: float) -> None:
        # Watches were stamped with the time of the tick before them, so they are judged by that of the last tick too.
        for watch in list(self._watches):
            watch.check(self.now)
        self.now += min(asyncio.get_running_loop().time() - wound, _MAX_STEP)
        self._timer = None
        if self._watches:
            self._wind()
