"""A web site on a loopback address that remembers what it was asked."""

import contextlib
import http.server
import socketserver
import threading
import time
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Answer:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/html; charset=utf-8"})
    delay: float = 0
    wire: object = None
    """Chunks to send in place of a well-formed answer, before hanging up."""


@dataclass
class Asked:
    method: str
    path: str
    headers: object
    body: bytes
    at: float
    status: int = 0
    answered_at: float = 0


def html(*links, title="Title", text="", head="", delay=0, headers=None):
    anchors = "".join(f'<a href="{link}">to {link}</a> ' for link in links)
    answer = Answer(f"<!doctype html><title>{title}</title>{head}<body>{text} {anchors}", delay=delay)
    answer.headers.update(headers or {})
    return answer


def document(body, media_type="text/plain"):
    return Answer(body, headers={"Content-Type": media_type})


def moved(location, status=302, headers=None):
    return Answer(status=status, headers={"Location": location, **(headers or {})})


def pyramid(size, delay=0):
    """`/` and `/1` to `/size-1`. Each page has up to four children, and one path leads to it."""
    paths = ["/", *(f"/{number}" for number in range(1, size))]
    return {path: html(*paths[4 * n + 1 : 4 * n + 5], title=f"Page {n}", delay=delay) for n, path in enumerate(paths)}


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        body = self.rfile.read(length := int(self.headers["Content-Length"] or 0))
        if len(body) < length:  # The sender was killed, so this is no request.
            return
        asked = Asked(self.command, self.requestline.split()[1], self.headers, body, time.monotonic())
        self.server.log.append(asked)
        pages = self.server.pages
        answer = pages.get(asked.path, pages.get("*", Answer("Nothing here", 404)))
        if callable(answer):
            answer = answer(asked)
        time.sleep(answer.delay)
        validators = (("If-None-Match", "ETag"), ("If-Modified-Since", "Last-Modified"))
        matches = [self.headers[sent] == answer.headers.get(own) for sent, own in validators if self.headers[sent]]
        asked.status = 304 if answer.status == 200 and matches[:1] == [True] else answer.status
        asked.answered_at = time.monotonic()
        if answer.wire is None:
            self._send(asked.status, answer)
        else:
            self.close_connection = True
            self.wfile.writelines(answer.wire)

    do_HEAD = do_POST = do_GET

    def _send(self, status, answer):
        body = answer.body if isinstance(answer.body, bytes) else answer.body.encode()
        self.send_response(status)
        for header in (answer.headers | ({} if status == 304 else {"Content-Length": len(body)})).items():
            self.send_header(*header)
        self.end_headers()
        if status != 304 and self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


class Site(socketserver.ThreadingTCPServer):
    """`pages` maps a path, or `*` for the rest, to an `Answer` or to a function from `Asked` to one."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, pages=None, address="127.0.0.1"):
        super().__init__((address, 0), _Handler)
        self.pages, self.log = {} if pages is None else pages, []
        self.origin = f"http://{address}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def url(self, path="/"):
        return self.origin + path

    def requests(self):
        """All but the probes for robots.txt and the sitemap."""
        return [asked for asked in self.log.copy() if asked.path not in {"/robots.txt", "/sitemap.xml"}]

    def counts(self):
        return Counter(asked.path for asked in self.requests())

    def close(self):
        self.shutdown()
        self.server_close()
