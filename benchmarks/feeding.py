"""Imports long seeds files through `sponge crawl`, beside stock Scrapy with JOBDIR, and prints Markdown tables.

Linux only: it needs /proc, and all of 127.0.0.0/8 as loopback. At full size it takes about 4 GB of disk.
"""

import argparse
import asyncio
import contextlib
import json
import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from processes import resident_bytes

SPONGE = Path(sys.executable).with_name("sponge")
SMALL = 10_000
PAGES = 3000

STOCK_SPIDER = """
import sys, time, scrapy
from scrapy.crawler import AsyncCrawlerProcess

class Seeds(scrapy.Spider):
    name = "seeds"

    async def start(self):
        began, engine = time.perf_counter(), self.crawler.engine
        engine.pause()
        for line in open(sys.argv[1]):
            engine.crawl(scrapy.Request(line.strip()))
        print(time.perf_counter() - began, self.crawler.stats.get_value("scheduler/enqueued/disk"), flush=True)
        time.sleep(600)
        yield

process = AsyncCrawlerProcess({"JOBDIR": sys.argv[2], "LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False})
process.crawl(Seeds)
process.start()
"""


class Server:
    """Answers on every loopback address with an empty page, and notes when it was asked for one."""

    def __init__(self) -> None:
        self.asked_at: list[float] = []
        listener = socket.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        listener.bind(("", 0))
        self.port = listener.getsockname()[1]
        threading.Thread(target=asyncio.run, args=[self._serve(listener)], daemon=True).start()

    async def _serve(self, listener: socket.socket) -> None:
        await (await asyncio.start_server(self._answer, sock=listener, backlog=1024)).serve_forever()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            while request := await reader.readuntil(b"\r\n\r\n"):
                is_page = request.startswith(b"GET /catalog/")
                if is_page:
                    self.asked_at.append(time.perf_counter())
                status = b"200 OK" if is_page else b"404 Not Found"
                writer.write(b"HTTP/1.1 %b\r\nContent-Type: text/html\r\nContent-Length: 4\r\n\r\n<p>." % status)


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    asked_at: list[float]
    """Seconds from the start to each request for a page."""


def write_list(path: Path, size: int, hosts: int, port: int) -> None:
    """Distinct URLs, scattered: neighbours in the file are far apart in any sorted order."""
    stride = next(step for step in range(int(size * 0.618), 2 * size) if math.gcd(step, size) == 1)
    with path.open("w") as file:
        for line in range(size):
            number = line * stride % size
            host = number % hosts
            address = f"127.{1 + host // 62_500}.{host // 250 % 250}.{1 + host % 250}"
            file.write(f"http://{address}:{port}/catalog/item-{number}.html\n")


def sponge(server: Server, *args: object) -> Timing:
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    server.asked_at.clear()
    began, before, peak = time.perf_counter(), os.times(), 0
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen([SPONGE, *map(str, args)], stdout=said, stderr=said, env=environment)
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.02)
        if process.returncode:
            said.seek(0)
            sys.exit(f"sponge {args[0]} ended with {process.returncode}:\n{said.read()[-2000:]}")
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Timing(time.perf_counter() - began, cpu, peak / 1e6, [at - began for at in server.asked_at])


def measure(server: Server, folder: Path, size: int, hosts: int, stock: float) -> list[str]:
    folder.mkdir()
    write_list(folder / "seeds.txt", size, hosts, server.port)
    job = {"seeds_file": "seeds.txt", "max_pages": 1, "politeness": {"delay": 0, "per_host": 8}, "sitemaps": False}
    (folder / "job.json").write_text(json.dumps(job))
    crawl = ("crawl", folder / "job.json", "--dir", folder / "crawl")
    imported = sponge(server, *crawl)
    summary = json.loads((folder / "crawl/runs/1/summary.json").read_bytes())
    if summary["pages"] + summary["queued"] != size:
        sys.exit(f"{size:,} URLs went in, and the summary says {summary}")
    resumed = sponge(server, *crawl, "--continue", "--set", f"max_pages={PAGES}")
    status = min(sponge(server, "status", folder / "crawl").seconds for _ in range(3))
    disk = sum(path.stat().st_size for path in (folder / "crawl/state").glob("*.sqlite"))
    shutil.rmtree(folder)
    each = imported.seconds / size
    return [
        f"{size:,}",
        f"{min(hosts, size):,}",
        f"{imported.seconds:.1f}",
        f"{each * 1e6:.1f} ({imported.cpu_seconds / size * 1e6:.1f})",
        f"{stock / each:.1f}",
        f"{imported.megabytes:.0f}",
        f"{disk / 1e6:,.0f}",
        f"{imported.asked_at[0]:.2f}",
        f"{resumed.asked_at[0]:.2f}",
        f"{(len(resumed.asked_at) - 1) / (resumed.asked_at[-1] - resumed.asked_at[0]):,.0f}",
        f"{status:.2f}",
    ]


def measure_stock(server: Server, folder: Path, size: int) -> float:
    """Seconds a URL for scheduling alone: its start-up does not count, as ours does."""
    write_list(folder / "stock.txt", size, 1, server.port)
    command = [sys.executable, "-c", STOCK_SPIDER, folder / "stock.txt", folder / "jobdir"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        answer = process.stdout.readline().split() if process.stdout else []
        process.kill()
    if answer[1:] != [str(size)]:
        sys.exit(f"Stock Scrapy did not schedule {size:,} URLs: {answer}")
    return float(answer[0]) / size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000_000, help="URLs in the longest list (default: 10 million)")
    parser.add_argument("--hosts", type=int, nargs="+", default=[1, 100_000], help="default: 1 and 100,000")
    parser.add_argument("--stock-size", type=int, default=100_000, help="URLs for stock Scrapy (default: 100,000)")
    args = parser.parse_args()
    server = Server()
    columns = (
        "URLs | Hosts | Import, s | µs a URL (CPU) | Times stock | Memory, MB | Disk, MB | First fetch, s"
        " | Resume, s | Pages a second | `status`, s"
    )
    with tempfile.TemporaryDirectory() as scratch:
        stock = measure_stock(server, Path(scratch), args.stock_size)
        print(f"Stock Scrapy with JOBDIR, {args.stock_size:,} URLs on one host: {stock * 1e6:.0f} µs a URL.\n")
        print(f"| {columns} |\n|{'---:|' * (columns.count('|') + 1)}")
        for hosts in args.hosts:
            for size in sorted({SMALL, max(SMALL, args.size // 10), max(SMALL, args.size)}):
                print(f"| {' | '.join(measure(server, Path(scratch) / 'ours', size, hosts, stock))} |", flush=True)


if __name__ == "__main__":
    main()
