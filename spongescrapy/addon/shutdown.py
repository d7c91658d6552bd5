"""What Scrapy's closing of the spider means for the run."""

import signal
import threading
from types import FrameType

from spongescrapy.errors import ExitCode

_INTERRUPTIONS = {"shutdown": ExitCode.SIGINT, "memusage_exceeded": ExitCode.FAILED}
_NATURAL = ("finished", "start_error")


class Shutdown:
    """Tells three ends apart: the natural one, a limit that ends the run, and an interruption that leaves it open."""

    def __init__(self) -> None:
        self.is_idle = False
        """`spider_idle` was sent, and no request has come since."""
        self.is_natural = False
        self.limit: str | None = None
        """The reason of a `CloseSpider`."""
        self.exit_code: int | None = None
        """Of an interruption."""
        self._signal_number: int | None = None

    @property
    def has_begun(self) -> bool:
        return self.is_natural or self.is_draining

    @property
    def is_draining(self) -> bool:
        """No more requests go out. Those under way get their callbacks, as in stock Scrapy."""
        return self.limit is not None or self.exit_code is not None

    def note_idle(self) -> None:
        self.is_idle = True

    def begin(self, reason: str) -> None:
        if reason in _INTERRUPTIONS:
            self.exit_code = 128 + self._signal_number if self._signal_number else _INTERRUPTIONS[reason]
        elif self.is_idle and reason in _NATURAL:
            self.is_natural = True
        else:
            self.limit = self.limit or reason

    def watch_for_sigterm(self) -> None:
        """Scrapy treats SIGINT and SIGTERM alike, and the exit code tells them apart."""
        handler = signal.getsignal(signal.SIGTERM)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            return

        def note_signal(number: int, frame: FrameType | None) -> None:
            self._signal_number = number
            handler(number, frame)

        if getattr(handler, "__module__", None) != __name__:
            signal.signal(signal.SIGTERM, note_signal)
