"""Takes the lists in a crawl directory to a run that another host coordinates."""

import logging
import threading
from contextlib import closing

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import SpongeError, StoreUnavailableError, UsageError
from spongescrapy.feeding import backlog
from spongescrapy.feeding.actions import ActionFolder
from spongescrapy.feeding.feeder import POLL_EVERY
from spongescrapy.feeding.handing import feed_open_run
from spongescrapy.feeding.orders import Order
from spongescrapy.feeding.runner import StoppedError
from spongescrapy.frontier.contract import Frontier

logger = logging.getLogger(__name__)


class Courier:
    """The coordinator's feeder sees only its own backlog and `action/`. This one feeds as `sponge feed` does."""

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
                    self._carry_all(frontier)
                    self._stop.wait(POLL_EVERY)
        except StoppedError:
            pass
        except (SpongeError, OSError) as error:
            logger.warning("The lists in %s wait for a later run: %s", self._directory.path, error)

    def _carry_all(self, frontier: Frontier) -> None:
        try:
            for order in backlog.waiting(self._directory):
                if self._carry(frontier, order):
                    order.path.unlink(missing_ok=True)
            for order in self._actions.scan():
                try:
                    if not self._carry(frontier, order):
                        return
                except UsageError as error:
                    logger.warning("%s", error)
                self._actions.file_away(order)
        except StoreUnavailableError as error:
            logger.debug("%s", error)  # The worker meets the same fault, and deals with it.

    def _carry(self, frontier: Frontier, order: Order) -> bool:
        """False if the run has ended."""
        self._check_stop()
        if receipt := feed_open_run(frontier, self._directory, order, self._check_stop):
            logger.info("%s: %s.", order.name, receipt.tally)
        return receipt is not None

    def _check_stop(self, progress: str = "") -> None:
        if self._stop.is_set():
            raise StoppedError
