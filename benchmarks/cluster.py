"""How a crawl on Redis speeds up with workers, and how it compares with stock scrapy-redis.

    .venv/bin/python benchmarks/cluster.py [--size PAGES] [--rounds N] [--only fast|slow|memory]

Needs redis-server and nginx. All servers run on loopback, on the same cores as the workers.
"""

import argparse
import asyncio
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import redis
from servers import free_port, nginx, program, serving

BIN = Path(sys.executable).parent
FAST_HOSTS = [f"127.0.1.{number}" for number in range(1, 9)]
SLOW_HOSTS = [f"127.0.2.{number}" for number in range(1, 129)]
LATENCY = 0.5
SLOW_CONCURRENCY = 16
WORDS = "crawl page host queue link archive record worker change history seed robot digest lease commit".split()  # noqa: SIM905

STOCK_SPIDER = """
from scrapy import signals
from scrapy.exceptions import DontCloseSpider
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Stock(CrawlSpider):
    name = "stock"
    rules = [Rule(LinkExtractor(), callback="parse_page", follow=True)]
    custom_settings = {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "CONCURRENT_REQUESTS": 32,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
        "DOWNLOAD_DELAY": 0,
    }

    async def start(self):
        self.crawler.signals.connect(self.stay, signals.spider_idle)
        self.start_urls = self.seeds.split()
        async for request in super().start():
            yield request.replace(dont_filter=False)

    def stay(self):
        raise DontCloseSpider

    def parse_page(self, response):
        links = response.css("a::attr(href)").getall()
        yield {"url": response.url, "title": response.css("title::text").get(), "links": links}

    parse_start_url = parse_page
"""


@contextmanager
def running(command: Sequence[object], **popen: Any) -> Iterator[subprocess.Popen[bytes]]:
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with subprocess.Popen([*map(str, command)], env=environment, stdout=subprocess.DEVNULL, **popen) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def fresh_redis(root: Path) -> Iterator[tuple[str, Path]]:
    """Its URL, and a folder for one measurement."""
    port, folder = free_port(), Path(tempfile.mkdtemp(dir=root))
    with serving([program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""], port):
        yield f"redis://127.0.0.1:{port}/0", folder
    shutil.rmtree(folder)


def article(number: int, pages: int) -> str:
    """About 14 kB, with a menu of 20 links that every page has, 10 children, and 20 links to anywhere."""
    chance = random.Random(number)
    targets = [*range(20), *range(10 * number + 1, 10 * number + 11), *chance.choices(range(pages), k=20)]
    links = "".join(f'<li><a href="/articles/{n}.html">Article {n}</a></li>' for n in targets if n < pages)
    text = "".join(f"<p>{' '.join(chance.choices(WORDS, k=40))} <em>{n}</em></p>" for n in range(40))
    return f"<!doctype html><title>Article {number}</title><nav><ul>{links}</ul></nav><main>{text}</main>"


@contextmanager
def fast_sites(root: Path, pages: int) -> Iterator[list[str]]:
    """nginx with `pages` on each host. Gives the seeds."""
    (root / "articles").mkdir()
    for number in range(pages):
        (root / "articles" / f"{number}.html").write_text(article(number, pages))
    locations = f"root {root}; log_not_found off; location /articles/ {{ access_log {root}/served short; }}"
    with nginx(root, locations, FAST_HOSTS) as server:
        yield [f"http://{host}:{server.port}/articles/0.html" for host in FAST_HOSTS]


@contextmanager
def slow_sites(answered: list[float]) -> Iterator[list[str]]:
    """Endless sites that take `LATENCY` for a page, and note when each went out. Gives the seeds."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                name = (await reader.readuntil(b"\r\n\r\n")).split()[1][1:]
                status, body = "404 Not Found", ""
                if name.isdigit():
                    await asyncio.sleep(LATENCY)
                    answered.append(time.monotonic())
                    status, body = "200 OK", "".join(f'<a href="/{4 * int(name) + n}">on</a>' for n in range(1, 5))
                head = f"HTTP/1.1 {status}\r\nContent-Type: text/html\r\nContent-Length: {len(body)}"
                writer.write(f"{head}\r\n\r\n{body}".encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    loop, port = asyncio.new_event_loop(), free_port()
    loop.run_until_complete(asyncio.start_server(serve, SLOW_HOSTS, port))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield [f"http://{host}:{port}/0" for host in SLOW_HOSTS]


def crawl(url: str, folder: Path, workers: int, pages: int, **job: object) -> float:
    """Seconds from the start of the first worker to the exit of the last."""
    (folder / "job.json").write_text(json.dumps(job))
    command = [BIN / "sponge", "crawl", folder / "job.json", "--redis", url, "--dir"]
    with ExitStack() as stack:
        said = stack.enter_context(open(folder / "said", "wb"))
        began = time.monotonic()
        processes = [stack.enter_context(running([*command, folder / str(n)], stderr=said)) for n in range(workers)]
        codes = [process.wait() for process in processes]
        seconds = time.monotonic() - began
    summaries = list(folder.glob("*/runs/1/summary.json"))
    records = [len(path.with_name("records.jsonl").read_bytes().splitlines()) for path in summaries]
    if any(codes) or records != [pages]:
        sys.exit(f"Exit codes {codes}, and {records} records for {pages} pages:\n{(folder / 'said').read_text()}")
    return seconds


def crawl_stock(url: str, folder: Path, seeds: list[str], pages: int, served: Path) -> float:
    """Two workers. They never end a crawl, so the clock stops when nginx has served the last page."""
    (folder / "stock.py").write_text(STOCK_SPIDER)
    command = [BIN / "scrapy", "runspider", "stock.py", "-a", f"seeds={' '.join(seeds)}", "-s", f"REDIS_URL={url}"]
    command += ["-L", "ERROR"]
    with ExitStack() as stack:
        log = stack.enter_context(open(served, "rb"))
        log.seek(0, os.SEEK_END)
        began = time.monotonic()
        processes = [stack.enter_context(running([*command, "-O", f"{n}.jsonl"], cwd=folder)) for n in range(2)]
        while (pages := pages - log.read().count(b"\n")) > 0:
            if any(process.poll() is not None for process in processes):
                sys.exit("A worker of stock scrapy-redis died.")
            time.sleep(0.05)
        return time.monotonic() - began


def medians(root: Path, rounds: int, *trials: Callable[[str, Path], float]) -> list[float]:
    def measure(trial: Callable[[str, Path], float]) -> float:
        with fresh_redis(root) as place:
            return trial(*place)

    interleaved = [[measure(trial) for trial in trials] for _ in range(rounds)]
    return [statistics.median(results) for results in zip(*interleaved, strict=True)]


def measure_fast(root: Path, seeds: list[str], pages: int, rounds: int) -> None:
    job = {"start_urls": seeds, "politeness": {"delay": 0, "per_host": 8}}
    one, two, stock = medians(
        root,
        rounds,
        lambda url, folder: crawl(url, folder, 1, pages, **job),
        lambda url, folder: crawl(url, folder, 2, pages, **job),
        lambda url, folder: crawl_stock(url, folder, seeds, pages, root / "served"),
    )
    print(f"| {pages:,} pages on {len(seeds)} fast hosts | Seconds | Pages a second | Two workers are |")
    print("|---|--:|--:|--:|")
    for name, seconds in (("One worker", one), ("Two workers", two), ("Two workers of stock scrapy-redis", stock)):
        print(f"| {name} | {seconds:.1f} | {pages / seconds:,.0f} | {seconds / two:.2f} times as fast |")


def measure_slow(root: Path, pages_each: int, rounds: int) -> None:
    answered: list[float] = []

    def rate(url: str, folder: Path, workers: int) -> float:
        """Over the middle 80% of the pages, which leaves out the start of the processes."""
        answered.clear()
        pages = pages_each * workers
        job = {"start_urls": seeds, "politeness": {"delay": 0}, "concurrency": SLOW_CONCURRENCY, "max_pages": pages}
        crawl(url, folder, workers, pages, **job)
        first, last = pages // 10, pages - pages // 10 - 1
        return (last - first) / (answered[last] - answered[first])

    with slow_sites(answered) as seeds:
        one, eight = medians(root, rounds, lambda *place: rate(*place, 1), lambda *place: rate(*place, 8))
    print(f"| {len(seeds)} hosts that take {LATENCY} s, concurrency {SLOW_CONCURRENCY} | Pages a second | Speed-up |")
    print(f"|---|--:|--:|\n| One worker | {one:.1f} | 1 |\n| Eight workers | {eight:.1f} | {eight / one:.2f} |")


def measure_memory(root: Path, seeds: list[str], pages: int) -> None:
    """What Redis holds after a whole crawl, and after a limit has left a list of seeds queued."""

    def sizes(url: str, *patterns: str) -> int:
        server = redis.Redis.from_url(url)
        keys = [key for pattern in patterns for key in server.scan_iter(f"sponge:*:{pattern}")]
        return sum(server.memory_usage(key, samples=0) for key in keys)

    print("| In Redis | Bytes |\n|---|--:|")
    with fresh_redis(root) as (url, folder):
        urls = (seeds[n % len(seeds)].replace("0.html", f"2026/the-title-of-a-page-{n}.html") for n in range(pages))
        (folder / "seeds.txt").write_text("\n".join([seeds[0], *urls]))
        crawl(url, folder, 1, 1, seeds_file="seeds.txt", max_pages=1, sitemaps=False)
        print(f"| A queued URL of 65 characters | {sizes(url, 'urls', 'queue:*') / pages:,.0f} |")
    with fresh_redis(root) as (url, folder):
        crawl(url, folder, 1, pages, start_urls=seeds, politeness={"delay": 0, "per_host": 8})
        parts = {"verdict": ["urls"], "history, with 40 links": ["history"], "entry in the log": ["log", "bases"]}
        for what, keys in parts.items():
            print(f"| A fetched page's {what} | {sizes(url, *keys) / pages:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=20_000, help="pages on the fast hosts")
    parser.add_argument("--rounds", type=int, default=1, help="report the median of this many interleaved rounds")
    parser.add_argument("--only", choices=["fast", "slow", "memory"])
    args = parser.parse_args()
    pages = max(args.size // len(FAST_HOSTS), 1) * len(FAST_HOSTS)
    with tempfile.TemporaryDirectory() as name, fast_sites(root := Path(name), pages // len(FAST_HOSTS)) as seeds:
        parts = {
            "fast": lambda: measure_fast(root, seeds, pages, args.rounds),
            "slow": lambda: measure_slow(root, max(pages // 16, 100), args.rounds),
            "memory": lambda: measure_memory(root, seeds, pages),
        }
        for part in [args.only] if args.only else parts:
            parts[part]()
            print(flush=True)


if __name__ == "__main__":
    main()
