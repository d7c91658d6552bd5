"""The handler and the middlewares, run as the downloader runs them, with no crawl around them."""

import contextlib
import socket
import socketserver
import threading
from pathlib import Path
from types import SimpleNamespace

import uvloop
from scrapy import Request, signals
from scrapy.settings import Settings
from scrapy.signalmanager import SignalManager

from spongescrapy.handlers.http import HttpDownloadHandler
from spongescrapy.job.schema import Job
from spongescrapy.middlewares.access import AccessMiddleware
from spongescrapy.middlewares.render import RenderMiddleware
from spongescrapy.net.dialer import local_address
from spongescrapy.net.session import Session
from spongescrapy.web.urls import host_of

OK = b"HTTP/1.1 200 OK\r\n"


class Rig:
    def __init__(self, *, environment=None, frontier=None, folder=None, forbidden=(), settings=None, **job):
        self.job, self.frontier, self.paced = Job.model_validate(job), frontier, []
        self._forbidden = forbidden
        if folder is not None:
            self.job._folder = folder
        address = local_address((settings or {}).get("DOWNLOAD_BIND_ADDRESS"))
        self.session = Session(self, environment or {}, address)
        self._crawler = SimpleNamespace(spider=self, settings=Settings(settings), sponge_session=self.session)
        self.signals = self._crawler.signals = SignalManager(self._crawler)
        self._handler = HttpDownloadHandler(self._crawler)
        self._access = AccessMiddleware(self._crawler)
        self._render = RenderMiddleware(self._crawler)

    async def pace(self, url):
        self.paced.append(url)

    def allows(self, url):
        return not any(part in url for part in self._forbidden)

    async def get(self, url, headers=None, **meta):
        meta = {"verbatim_url": True, "http": self.job.http_for(host_of(url)), "is_page": True} | meta
        return await self.send(Request(url, headers=headers, meta=meta))

    async def send(self, request):
        meta = request.meta
        if (cached := await self._render.process_request(request)) is not None:
            return cached
        await self._access.process_request(request)
        response = await self._access.process_response(request, await self._handler.download_request(request))
        return await self._render.process_response(request, response) if meta["http"].render else response

    def run(self, work):
        async def and_close():
            try:
                return await work
            finally:
                await self._crawler.signals.send_catch_log_async(signals.spider_closed)
                self.session.close()

        return uvloop.run(and_close())

    def fetch(self, url, **options):
        return self.run(self.get(url, **options))

    def fetch_all(self, *urls):
        async def in_turn():
            return [await self.get(url) for url in urls]

        return self.run(in_turn())


class RawServer(socketserver.ThreadingTCPServer):
    """Runs `script(connection)` for each connection. `connection.request()` reads the next request's head."""

    daemon_threads = True

    def __init__(self, script, address="127.0.0.1"):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, 0), _RawHandler)
        self.script, self.connections, self.requests = script, 0, []
        self.port = self.server_address[1]
        self.url = f"http://{f'[{address}]' if ':' in address else address}:{self.port}/"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _RawHandler(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections += 1
        with contextlib.suppress(OSError):
            self.server.script(SimpleNamespace(request=self._read, send=self.request.sendall, socket=self.request))

    def _read(self):
        head = b""
        while b"\r\n\r\n" not in head:
            if not (data := self.request.recv(65536)):
                raise ConnectionResetError
            head += data
        self.server.requests.append(head)
        return head


def always(answer):
    """A script that gives one answer to every request, and keeps the connection."""

    def script(connection):
        while connection.request():
            connection.send(answer)

    return script


def sized(body, head=b""):
    return OK + head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def descendants(pid):
    """The ids of a process's children, and of theirs."""
    found = set()
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found |= {child, *descendants(child)}
    return found
