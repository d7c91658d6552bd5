"""Signs of life for a worker whose event loop is held up."""

import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

from spongescrapy.errors import StoreError
from spongescrapy.frontier import contract
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Batch


class Heartbeat(threading.Thread):
    """Keeps a worker in the run while a callback blocks. Else the request would go to a host that blocks on it too."""

    def __init__(self, frontier: Frontier, tokens: Callable[[], Iterable[str]]) -> None:
        super().__init__(daemon=True)
        self._frontier = frontier.clone()
        self._tokens = tokens
        self._is_stopped = threading.Event()

    def run(self) -> None:
        with closing(self._frontier):
            while not self._is_stopped.wait(contract.WORKER_TIMEOUT / 5):
                for token in self._tokens():
                    with suppress(StoreError):  # The worker's own next call meets the same fault.
                        self._frontier.commit(token, Batch())

    def stop(self) -> None:
        self._is_stopped.set()
