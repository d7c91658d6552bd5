"""A parser's process, as the crawl sees it."""

import asyncio
import os
import socket
import subprocess
import sys
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from spongescrapy.extractors.parsers.wire import LENGTH, ParseRequest

_START_SECONDS = 60
_BUFFER_BYTES = 1 << 20
_CLOCK_STEPS = 20
"""A time limit passes in steps, so that an event loop that stands still, as after Ctrl-Z, uses up only one."""


class NotStartedError(Exception):
    """The process ended over an earlier document, and had not begun this one."""


class StartError(OSError):
    """The process ended or hung before it had loaded the parser, so no document is at fault."""


@dataclass(slots=True)
class _Awaited:
    seconds: float
    size: int
    answer: asyncio.Future[dict[str, Any]]
    loads_parser: bool


class ParserProcess(asyncio.Protocol):
    """Parses documents in the order that they were sent. Those that wait keep it busy while the event loop is."""

    def __init__(self) -> None:
        self.served = 0
        self.is_open = True
        self._formats: set[str] = set()
        self._awaited: deque[_Awaited] = deque()
        self._received = bytearray()
        self._unsent: list[bytes] = []
        self._transport: asyncio.WriteTransport | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        path = os.pathsep.join(each for each in sys.path if each and isinstance(each, str))  # Imports skip others too.
        self._socket, theirs = socket.socketpair()
        with theirs:
            for each in (self._socket, theirs):
                each.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            # The worker exits when its standard input ends, which it does however this process dies.
            # Its own process group keeps the terminal's Ctrl-C away. The path finds this package inside an egg too.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "spongescrapy.extractors.parsers.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
                env=os.environ | {"PYTHONPATH": path},
            )
        self._connecting = self._loop.create_task(self._loop.create_unix_connection(lambda: self, sock=self._socket))

    @property
    def backlog(self) -> int:
        """The documents that it has yet to answer."""
        return len(self._awaited)

    @property
    def backlog_bytes(self) -> int:
        return sum(each.size for each in self._awaited)

    def is_alive(self) -> bool:
        return self.is_open and self._process.poll() is None

    def ask(self, order: ParseRequest, body: bytes, seconds: float) -> asyncio.Future[dict[str, Any]]:
        """Fails with `TimeoutError`, `NotStartedError`, `StartError`, or `EOFError` if it died on this document.

        The clock starts when the document's turn has come and its parser is loaded.
        """
        head = orjson.dumps(tuple(order))
        self.served += 1
        awaited = _Awaited(seconds, len(body), self._loop.create_future(), order.format not in self._formats)
        self._formats.add(order.format)
        self._awaited.append(awaited)
        if len(self._awaited) == 1:
            self._restart_clock()
        self._unsent += [LENGTH.pack(len(head)) + head + LENGTH.pack(len(body)), body]
        self._send()
        return awaited.answer

    def close(self, error: Exception | None = None) -> None:
        """Kills it. The document that it was reading fails with `error`."""
        if not self.is_open:
            return
        self.is_open = False
        with self._process:
            self._process.kill()
        is_loading = error and self._awaited and self._awaited[0].loads_parser
        for number, awaited in enumerate(self._awaited):
            if awaited.answer.done():
                continue
            if is_loading:
                awaited.answer.set_exception(StartError("its process did not start"))
            else:
                awaited.answer.set_exception(error if error and not number else NotStartedError())
        self._awaited.clear()
        self._restart_clock()
        if self._loop.is_closed():
            self._socket.close()
        elif self._transport is not None:
            self._transport.abort()

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        if self.is_open:
            self._send()
        else:
            transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        # A write can find the process dead while its last answers are unread. Their documents did not kill it.
        with suppress(OSError):
            while self.is_open and (data := self._socket.recv(_BUFFER_BYTES, socket.MSG_DONTWAIT)):
                self.data_received(data)
        self.close(EOFError())

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while self._awaited and len(received) >= LENGTH.size:
            if len(received) < (end := LENGTH.size + LENGTH.unpack_from(received)[0]):
                return
            message = received[LENGTH.size : end]
            del received[:end]
            self._take(message)

    def _take(self, message: bytearray) -> None:
        if self._awaited[0].loads_parser:
            self._awaited[0].loads_parser = False
        else:
            awaited, answer = self._awaited.popleft(), orjson.loads(message)
            if not awaited.answer.done():
                awaited.answer.set_result(answer)
            if answer.get("spent"):
                self.close()
        self._restart_clock()

    def _send(self) -> None:
        if self._transport is not None:
            self._transport.writelines(self._unsent)
            self._unsent = []

    def _restart_clock(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._awaited:
            first = self._awaited[0]
            seconds = _START_SECONDS if first.loads_parser else first.seconds
            self._count_down(_CLOCK_STEPS, seconds / _CLOCK_STEPS)

    def _count_down(self, steps: int, step_seconds: float) -> None:
        if steps:
            self._timer = self._loop.call_later(step_seconds, self._count_down, steps - 1, step_seconds)
        else:
            self.close(TimeoutError())
