"""Our crawl beside its peers, on the same sites in the same run. Prints Markdown tables.

make bench ARGS="docs small one own slow memory --rounds 3"
"""

import argparse
import json
import os
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

from processes import resident_bytes
from redis import Redis
from servers import Nginx, SlowHosts, docs_site, free_port, nginx, program, serving, small_site

HERE = Path(__file__).resolve().parent
BIN = Path(sys.executable).parent
OURS, RECRAWL = "SpongeScrapy", "SpongeScrapy, recrawl"
RELEASE = "The last release"
TUNED = {
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "CONCURRENT_ITEMS": 1,
    "TWISTED_REACTOR_ENABLED": False,
    "COOKIES_ENABLED": False,
    "RETRY_ENABLED": False,
    "REFERER_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "DOWNLOADER_STATS": False,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}


class Measure(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


def sponge(urls: list[str], *flags: str, **job: object) -> list[str]:
    job = {"name": "bench", "start_urls": urls, "politeness": {"delay": 0, "per_host": 32}} | job
    return [str(BIN / "sponge"), "crawl", json.dumps(job), *flags]


def released(command: list[str]) -> list[str]:
    """The same command, for the release that `make bench` installs. The machine drifts, so old figures will not do."""
    return [str(HERE.parent / ".venv-release/bin/sponge"), *command[1:]]


def scrapy(url: str, file: str = "stock_scrapy.py", **settings: object) -> list[str]:
    settings |= {"CONCURRENT_REQUESTS": 32, "CONCURRENT_REQUESTS_PER_DOMAIN": 32, "DOWNLOAD_DELAY": 0}
    settings |= {"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
    spider = [str(BIN / "scrapy"), "runspider", str(HERE / "peers" / file), "-a", f"seed={url}"]
    return [*spider, "-O", "pages.jsonl", *(f"-s{name}={value}" for name, value in settings.items())]


def peers(url: str) -> dict[str, list[str]]:
    wget = ["--quiet", "--recursive", "--level=inf", url]
    return {
        "Stock Scrapy": scrapy(url),
        "Tuned Scrapy": scrapy(url, **TUNED),
        "Crawlee": [str(HERE.parent / ".venv-bench/bin/python"), str(HERE / "peers" / "parsel_crawlee.py"), url],
        "wget": [program("wget"), *wget],
        "wget, WARC": [program("wget"), "--warc-file=site", *wget],
        "wget2": [program("wget2"), *wget],
    }


def measure(command: list[str], folder: Path, *, fresh: bool = True) -> Measure:
    """The whole process, from start to exit, and the peak memory of all its members together."""
    if fresh:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with open(folder / "said.txt", "w") as said:
        started = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=said, stderr=said)
        exited, peak = os.pidfd_open(process.pid), 0
        while not select.select([exited], [], [], 0.05)[0]:
            peak = max(peak, resident_bytes(process.pid))
        os.close(exited)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 8):  # wget gives 8 for a dead link.
        sys.exit(f"{command[0]} ended with {process.returncode}:\n{(folder / 'said.txt').read_text()[-2000:]}")
    return Measure(seconds, peak / 1e6, usage.ru_utime + usage.ru_stime)


def compare(
    server: Nginx,
    commands: dict[str, list[str]],
    folder: Path,
    options: argparse.Namespace,
    reset: Callable[[], object] = lambda: None,
) -> None:
    commands = {
        name: each for name, each in commands.items() if name.startswith((OURS, RELEASE)) or not options.ours_only
    }
    runs: dict[str, list[Measure]] = defaultdict(list)
    served: dict[str, tuple[set[str], int]] = {}
    for _ in range(options.rounds):  # Interleaved, so that a slow spell of the machine hits all alike.
        for name, command in commands.items():
            reset()
            runs[name].append(measure(command, folder / "work", fresh=name != RECRAWL))
            served[name] = server.take_log()
            print(f"{name}: {runs[name][-1].seconds:.2f} s", file=sys.stderr)
    our_pages, our_seconds = served[OURS][0], statistics.median(run.seconds for run in runs[OURS])
    print("| Crawler | Seconds | Range | Times ours | CPU, s | Peak MB | MB served | HTML pages |\n|---|" + "--:|" * 7)
    for name, measures in runs.items():
        times, (pages, size) = [run.seconds for run in measures], served[name]
        seconds, memory = statistics.median(times), max(run.megabytes for run in measures)
        cells = f"{seconds:.2f} | {min(times):.1f} to {max(times):.1f} | {seconds / our_seconds:.2f}"
        cells += f" | {statistics.median(run.cpu_seconds for run in measures):.2f} | {memory:.0f}"
        print(f"| {name} | {cells} | {size / 1e6:.1f} | {len(pages):,} |")
    for name, (pages, _) in served.items():
        if pages != our_pages:
            extra, missed = sorted(pages - our_pages), sorted(our_pages - pages)
            print(f"\n{name} fetched {len(extra)} more pages {extra[:5]} and {len(missed)} fewer {missed[:5]}.")


def docs(folder: Path, options: argparse.Namespace) -> None:
    with nginx(folder, docs_site()) as server:
        urls = [server.url]
        ours = {
            OURS: sponge(urls),
            RECRAWL: sponge(urls),
            f"{OURS}, WARC": sponge(urls, writers=[{"type": "jsonl"}, {"type": "warc"}]),
            f"{OURS}, Markdown": sponge(urls, extractors=[{"type": "text", "format": "markdown"}]),
            f"{OURS}, two workers": sponge(urls, "--workers", "2"),
        }
        ours |= {RELEASE: released(ours[OURS]), f"{RELEASE}, Markdown": released(ours[f"{OURS}, Markdown"])}
        compare(server, ours | peers(server.url), folder, options)


def small(folder: Path, options: argparse.Namespace) -> None:
    with nginx(folder, small_site(options.digits)) as server:
        commands = {OURS: sponge([server.url]), f"{OURS}, two workers": sponge([server.url], "--workers", "2")}
        commands[RELEASE] = released(commands[OURS])
        others = {name: command for name, command in peers(server.url).items() if name != "wget, WARC"}
        compare(server, commands | others, folder, options)


def one(folder: Path, options: argparse.Namespace) -> None:
    with nginx(folder, small_site(2)) as server:
        command = sponge([server.url], max_depth=0)
        compare(server, {OURS: command, RELEASE: released(command)}, folder, options)


def own(folder: Path, options: argparse.Namespace) -> None:
    """One spider of a user's, with each way to keep its queue."""
    port = free_port()
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
    shared = {"REDIS_URL": f"redis://127.0.0.1:{port}/0"}
    addon = {"ADDONS": json.dumps({"spongescrapy.addon.Addon": 0})}
    classes = {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    }
    with serving(redis, port):
        settings = {
            OURS: addon,
            f"{OURS}, on Redis": addon | shared,
            "Stock Scrapy, in memory": {},
            "Stock Scrapy, JOBDIR": {"JOBDIR": "job"},
            "Stock scrapy-redis": classes | shared,
        }
        for label, site in (("Small pages", small_site(options.digits - 1)), ("The docs site", docs_site())):
            print(f"\n{label}\n")
            with nginx(folder, site) as server:
                commands = {name: scrapy(server.url, "own_spider.py", **each) for name, each in settings.items()}
                compare(server, commands, folder, options, lambda: Redis(port=port).flushall())


def memory(folder: Path, options: argparse.Namespace) -> None:
    print("| Pages | Seconds | Peak MB |\n|--:|--:|--:|")
    for digits in (options.digits, options.digits + 1):
        with nginx(folder, small_site(digits)) as server:
            run = measure(sponge([server.url]), folder / "work")
            print(f"| {len(server.take_log()[0]):,} | {run.seconds:.1f} | {run.megabytes:.0f} |")


def slow(folder: Path, options: argparse.Namespace) -> None:
    """The bound is the longer of two times: all answers shared over `concurrency`, and one host's at its delay."""
    addresses = [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(1000)]
    print("| Crawler | Concurrency | Delay | Bound, s | Taken, s | Of the bound | Least gap, s |\n|---|" + "--:|" * 6)
    for (concurrency, delay), name in product(((128, 1), (512, 2)), (OURS, RELEASE)):
        with SlowHosts(addresses, pages=12, latency=0.25).serve() as hosts:
            command = sponge(hosts.urls, concurrency=concurrency, politeness={"delay": delay})
            measure(command if name == OURS else released(command), folder / "work")
        times: dict[str, list[float]] = defaultdict(list)
        for address, at in hosts.requests:
            times[address].append(at)
        count, each = len(hosts.requests), max(map(len, times.values()))
        assert count == len(addresses) * (hosts.pages + 2), "each host has its pages, a robots.txt and a sitemap"
        first_round = len(addresses) * hosts.latency / concurrency
        bound = max(count * hosts.latency / concurrency, first_round + (each - 1) * delay)
        taken = hosts.requests[-1][1] + hosts.latency - hosts.requests[0][1]
        gap = min(later - earlier for starts in times.values() for earlier, later in pairwise(starts))
        print(f"| {name} | {concurrency} | {delay} | {bound:.1f} | {taken:.1f} | {bound / taken:.0%} | {gap:.2f} |")


def main() -> None:
    works = {"docs": docs, "small": small, "one": one, "own": own, "slow": slow, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"any of {', '.join(works)} (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--digits", type=int, default=5, help="the small site has about 0.55 times 10 to this power")
    parser.add_argument("--ours-only", action="store_true", help="leave the peers out")
    options = parser.parse_args()
    for name in options.works or works:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            works[name](Path(folder), options)


if __name__ == "__main__":
    main()
