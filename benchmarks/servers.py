"""The benchmarks' sites, all on loopback addresses."""

import asyncio
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

DOCS = {"python": "/usr/share/doc/python3.11/html", "postgresql": "/usr/share/doc/postgresql-doc-15/html"}
FILLER = "<p>" + "A small page has a few sentences, and little else. " * 12


def program(name: str) -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return path or sys.exit(f"{name} is not installed. See docs/performance.md.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


@contextmanager
def serving(command: Sequence[object], port: int, address: str = "127.0.0.1") -> Iterator[None]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex((address, port)) == 0:
                        break
                time.sleep(0.02)
            else:
                sys.exit(f"{command[0]} did not start.")
            yield
        finally:
            process.terminate()


@dataclass
class Nginx:
    port: int
    log: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/"

    def take_log(self) -> tuple[set[str], int]:
        """The HTML pages that were served since the last call, and all the bytes sent."""
        time.sleep(1.1)  # nginx writes its log once a second.
        lines = [line.split(" ", 3) for line in self.log.read_text().splitlines()]
        self.log.write_text("")
        pages = {path for status, _, path, kind in lines if status == "304" or (status == "200" and "html" in kind)}
        return pages, sum(int(size) for _, size, _, _ in lines)


@contextmanager
def nginx(folder: Path, locations: str, addresses: Sequence[str] = ("127.0.0.1",)) -> Iterator[Nginx]:
    server = Nginx(free_port(), folder / "access.log")
    listens = " ".join(f"listen {address}:{server.port} backlog=1024;" for address in addresses)
    temporary = " ".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{ worker_connections 4096; }}
        http {{
            include /etc/nginx/mime.types; default_type text/html; sendfile on; keepalive_requests 1000000; {temporary}
            log_format short '$status $bytes_sent $request_uri $sent_http_content_type';
            server {{ {listens} access_log {server.log} short buffer=256k flush=1s; {locations} }}
        }}""")
    command = [program("nginx"), "-e", folder / "error.log", "-c", folder / "nginx.conf"]
    with serving(command, server.port, addresses[0]):
        yield server


def docs_site() -> str:
    if missing := [path for path in DOCS.values() if not Path(path).is_dir()]:
        sys.exit(f"{missing[0]} is missing. See docs/performance.md.")
    home = "".join(f'<a href="/{name}/index.html">{name}</a>' for name in DOCS)
    folders = " ".join(f"location /{name}/ {{ alias {path}/; }}" for name, path in DOCS.items())
    return f"location = / {{ return 200 '<title>Docs</title>{home}'; }} {folders} location / {{ return 404; }}"


def small_site(digits: int) -> str:
    """Page 12 links to pages 120 to 129. With 5 digits the site has 55,556 pages, and with 6 it has 555,556."""
    head = f'<!doctype html><title>Page $n</title>{FILLER}<a href="/">Home</a> <a href="/p/1">First</a>'
    roots = "".join(f'<a href="/p/{number}">Section</a>' for number in range(1, 6))
    children = "".join(f'<a href="/p/${{n}}{digit}">More</a>' for digit in range(10))
    return f"""
        location = / {{ return 200 '<!doctype html><title>Home</title>{roots}'; }}
        location ~ "^/p/(?<n>\\d{{1,{digits - 1}}})$" {{ return 200 '{head}{children}'; }}
        location ~ "^/p/(?<n>\\d+)$" {{ return 200 '{head}'; }}
        location / {{ return 404; }}"""


@dataclass
class SlowHosts:
    """Hosts whose every answer takes `latency` seconds. Each has a home page that links to its other pages."""

    addresses: Sequence[str]
    pages: int
    latency: float
    port: int = field(default_factory=free_port)
    requests: list[tuple[str, float]] = field(default_factory=list)

    @property
    def urls(self) -> list[str]:
        return [f"http://{address}:{self.port}/" for address in self.addresses]

    @contextmanager
    def serve(self) -> Iterator["SlowHosts"]:
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self._talk, self.addresses, self.port))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        try:
            yield self
        finally:
            loop.call_soon_threadsafe(server.close)

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        address = writer.get_extra_info("sockname")[0]
        try:
            while True:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
                self.requests.append((address, time.monotonic()))
                await asyncio.sleep(self.latency)
                links = (
                    "".join(f'<a href="/{number}">More</a>' for number in range(1, self.pages)) if path == b"/" else ""
                )
                status, body = (404, "") if b"." in path else (200, f"<title>{path.decode()}</title>{FILLER}{links}")
                head = f"HTTP/1.1 {status} \r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
                writer.write((head + body).encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()
