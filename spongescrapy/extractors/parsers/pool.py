"""Worker processes that each parse one document at a time, so that killing one hurts no other document."""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

import orjson

from spongescrapy.errors import PageError
from spongescrapy.extractors.base import Contents
from spongescrapy.extractors.parsers.reader import HTML
from spongescrapy.extractors.parsers.wire import LENGTH, ParseRequest
from spongescrapy.web.document import Document

_DOCUMENTS_PER_WORKER = 500
"""pdfminer keeps every name that it has met, so a worker is replaced now and then."""
_START_SECONDS = 60


class ParserPool:
    """A pool of subprocesses that each parse one document at a time."""

    def __init__(self) -> None:
        # Two at least, so that one slow document does not hold up all others.
        self._places = asyncio.Semaphore(min(max(os.cpu_count() or 1, 2), 8))
        self._workers: set[_ParserProcess] = set()
        self._idle: list[_ParserProcess] = []
        self._closed = False

    async def parse(self, document: Document, format: str, limits: Sequence[Any], kind: str) -> Contents | None:
        """`limits` are extractors' options, and the most generous hold.

        None if it only looked like the format. Raises `PageError` of `kind`.
        """
        seconds, max_bytes = max(each.max_seconds for each in limits), max(each.max_bytes for each in limits)
        if len(document.body) > max_bytes:
            raise PageError(kind, f"the document has {len(document.body):,} bytes, and max_bytes is {max_bytes:,}")
        content_type = document.headers.get("content-type", "").encode("ascii", "replace").decode()
        order = ParseRequest(format, document.url, content_type, max_bytes, max(each.max_memory for each in limits))
        if format == HTML:
            conversions = list({each.conversion for each in limits})
            order = order._replace(conversions=conversions, base_url=document.base_url, title=document.title or "")
        async with self._places:
            try:
                answer = await self._ask(order, document.body, seconds)
            except TimeoutError:
                raise PageError(kind, f"parsing took longer than max_seconds, which is {seconds:g}") from None
            except EOFError:
                raise PageError(kind, "the parser died: the document is damaged, or needs more max_memory") from None
            except OSError as error:
                raise PageError(kind, f"the parser could not run: {error}") from None
        if "error" in answer:
            raise PageError(kind, answer["error"])
        return Contents(**answer["contents"]) if answer["contents"] else None

    def close(self) -> None:
        self._closed = True
        for worker in self._workers:
            worker.kill()
        while self._idle:
            self._retire(self._idle.pop())

    async def _ask(self, order: ParseRequest, body: bytes, seconds: float) -> dict[str, Any]:
        worker, reusable = self._take(), False
        try:
            answer = await worker.ask(order, body, seconds)
            reusable = "error" not in answer or not answer["spent"]
            return answer
        finally:
            if reusable and worker.served < _DOCUMENTS_PER_WORKER and not self._closed:
                self._idle.append(worker)
            else:
                self._retire(worker)

    def _take(self) -> "_ParserProcess":
        if self._closed:
            raise OSError("the crawl is stopping")
        while self._idle:
            if (worker := self._idle.pop()).is_alive():
                return worker
            self._retire(worker)
        self._workers.add(worker := _ParserProcess())
        return worker

    def _retire(self, worker: "_ParserProcess") -> None:
        self._workers.discard(worker)
        worker.close()


class _ParserProcess:
    def __init__(self) -> None:
        self.served = 0
        self._formats: set[str] = set()
        self._socket, theirs = socket.socketpair()
        with theirs:
            # The worker exits when its standard input ends, which it does however this process dies.
            # Its own process group keeps the terminal's Ctrl-C away. The path finds this package inside an egg too.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "spongescrapy.extractors.parsers.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        self._socket.setblocking(False)

    async def ask(self, order: ParseRequest, body: bytes, seconds: float) -> dict[str, Any]:
        """The clock starts once the worker has loaded its parser, so that a cold start is no document's fault."""
        self.served += 1
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self._send(orjson.dumps(tuple(order)))
                if order.format not in self._formats:
                    await self._receive()
                    self._formats.add(order.format)
            async with asyncio.timeout(seconds):
                await self._send(body)
                answer: dict[str, Any] = orjson.loads(await self._receive())
        except ConnectionError:
            raise EOFError from None
        return answer

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with self._socket, self._process:
            self.kill()

    async def _send(self, message: bytes) -> None:
        loop = asyncio.get_running_loop()
        await loop.sock_sendall(self._socket, LENGTH.pack(len(message)))
        if message:
            await loop.sock_sendall(self._socket, message)

    async def _receive(self) -> bytearray:
        return await self._read(LENGTH.unpack(await self._read(LENGTH.size))[0])

    async def _read(self, size: int) -> bytearray:
        loop, received = asyncio.get_running_loop(), bytearray()
        while len(received) < size:
            if not (chunk := await loop.sock_recv(self._socket, min(size - len(received), 1 << 20))):
                raise EOFError
            received += chunk
        return received
