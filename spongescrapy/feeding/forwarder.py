"""Takes the lists in a crawl directory to a run that another host coordinates."""

import logging
import threading
from contextlib import closing

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import SpongeError, StoreUnavailableError, UsageError
from spongescrapy.feeding import backlog
from spongescrapy.feeding.actions import ActionFolder
from spongescrapy.feeding.feeder import POLL_EVERY
from spongescrapy.feeding.requests import ImportRequest
from spongescrapy.feeding.runner import StoppedError
from spongescrapy.feeding.submit import feed_open_run
from spongescrapy.frontier.contract import Frontier

logger = logging.getLogger(__name__)


class Forwarder:
    """Forwards this directory's backlog and `action/` files to the run, since the coordinator sees only its own."""

    def __init__(self, directory: CrawlDirectory, frontier: Frontier) -> None:
        self._directory, self._frontier = directory, frontier
        self._actions = ActionFolder(directory.action)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="courier", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(0.9)

    def _follow(self) -> None:
        try:
            with closing(self._frontier.clone()) as frontier:
                while not self._stop.is_set():
                    self._forward_all(frontier)
                    self._stop.wait(POLL_EVERY)
        except StoppedError:
            pass
        except (SpongeError, OSError) as error:
            logger.warning("The lists in %s wait for a later run: %s", self._directory.path, error)

    def _forward_all(self, frontier: Frontier) -> None:
        try:
            for request in backlog.waiting(self._directory):
                if self._forward(frontier, request):
                    request.path.unlink(missing_ok=True)
            for request in self._actions.scan():
                try:
                    if not self._forward(frontier, request):
                        return
                except UsageError as error:
                    logger.warning("%s", error)
                self._actions.file_away(request)
        except StoreUnavailableError as error:
            logger.debug("%s", error)  # The worker meets the same fault, and deals with it.

    def _forward(self, frontier: Frontier, request: ImportRequest) -> bool:
        """False if the run has ended."""
        self._check_stop()
        if receipt := feed_open_run(frontier, self._directory, request, self._check_stop):
            logger.info("%s: %s.", request.name, receipt.counts)
        return receipt is not None

    def _check_stop(self, progress: str = "") -> None:
        if self._stop.is_set():
            raise StoppedError
