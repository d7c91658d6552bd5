"""What a run with `recrawl.revisit` costs: its requests on a site with a sitemap, and its time on a long history.

python benchmarks/revisits.py sitemap history
"""

import argparse
import json
import os
import random
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from crawling import measure, sponge
from servers import FILLER, Nginx, free_port, nginx, program, serving

from spongescrapy.directory import CrawlDirectory
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import Batch, DueEntry, DueGroup

OLD, NEW = "2020-03-01T08:00:00Z", "2020-04-01T08:00:00Z"
CHANGED, DUE, PAGES_A_SITEMAP = 100, 1000, 10_000


def site(folder: Path) -> str:
    """A file in the folder replaces the made-up page of its name."""
    page = f'<!doctype html><title>Page $uri</title>{FILLER}<a href="/">Home</a>'
    return f"""
        root {folder};
        location = / {{ return 200 '<title>Home</title>'; }}
        location /p/ {{ try_files $uri @page; }}
        location @page {{ return 200 '{page}'; }}"""


def publish(folder: Path, url: str, pages: int, changed: set[int]) -> None:
    children = ""
    for first in range(0, pages, PAGES_A_SITEMAP):
        dates = {n: NEW if n in changed else OLD for n in range(first, min(first + PAGES_A_SITEMAP, pages))}
        entries = "".join(f"<url><loc>{url}p/{n}</loc><lastmod>{date}</lastmod></url>" for n, date in dates.items())
        write(folder / f"{first}.xml", f"<urlset>{entries}</urlset>", bool(changed))
        children += f"<sitemap><loc>{url}{first}.xml</loc><lastmod>{max(dates.values())}</lastmod></sitemap>"
    write(folder / "sitemap.xml", f"<sitemapindex>{children}</sitemapindex>", bool(changed))
    (folder / "p").mkdir(exist_ok=True)
    for n in changed:
        (folder / "p" / str(n)).write_text(f'<title>Page /p/{n}</title>{FILLER} And more. <a href="/">Home</a>')


def write(path: Path, text: str, is_later: bool) -> None:
    """nginx makes its ETag of a file's size and its time in seconds."""
    path.write_text(text)
    os.utime(path, (1e9 + is_later, 1e9 + is_later))


def requests(server: Nginx) -> int:
    time.sleep(1.1)  # nginx writes its log once a second.
    count = len(server.log.read_text().splitlines())
    server.log.write_text("")
    return count


def sitemap(folder: Path, options: argparse.Namespace) -> None:
    changed, work = set(random.Random(1).sample(range(options.pages), CHANGED)), folder / "work"
    with nginx(folder, site(folder)) as server:
        # With no least interval, the run takes its whole sample.
        command = sponge([server.url], recrawl={"emit": "changes", "revisit": {"min_interval": 0}})
        publish(folder, server.url, options.pages, set())
        first, every = measure(command, work), requests(server)
        publish(folder, server.url, options.pages, changed)
        second, asked = measure(command, work, fresh=False), requests(server)
    lines = (work / "crawls/bench/runs/2/records.jsonl").read_text().splitlines()
    found = {int(json.loads(line)["url"].rpartition("/")[2]) for line in lines}
    print(f"Whole crawl: {every:,} requests, {first.cpu_seconds:.1f} s of CPU")
    print(f"Revisit: {asked:,} requests ({asked / every:.2%}), {second.cpu_seconds:.1f} s of CPU")
    print(f"Changes found: {len(found & changed)} of {CHANGED}, and {len(found - changed)} false ones")


def pad(directory: Path, pages: int) -> None:
    """Adds copies of a crawled page to the history, all due in the coming month."""
    with closing(CrawlDirectory(directory).open_frontier()) as frontier:
        model = next(page for page in map(PageHistory.from_row, frontier.history()) if "/p/" in page.key)
        tomorrow = time.time() + 86400
        for first in range(0, pages, 5000):
            numbers = range(first, min(first + 5000, pages))
            copies = (replace(model, key=f"{model.key}/{n:07}", url=f"{model.url}/{n:07}") for n in numbers)
            rows = [page.to_row() for page in copies]
            due = {row.key: DueEntry(DueGroup.PAGES, tomorrow + n) for n, row in zip(numbers, rows, strict=True)}
            frontier.commit(None, Batch(history=rows, due=due))


def history(folder: Path, options: argparse.Namespace) -> None:
    port, work = free_port(), folder / "work"
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", ""]
    recrawl = {"emit": "changes", "orphans": "gone", "revisit": {"rules": [{"urls": [r"/p/\d+$"], "interval": 0}]}}
    with nginx(folder, site(folder)) as server, serving(redis, port):
        publish(folder, server.url, DUE, set())
        for store, flags in (("SQLite", []), ("Redis", ["--redis", f"redis://127.0.0.1:{port}"])):
            command = sponge([server.url], *flags, recrawl=recrawl, keep_runs=2)
            measure(command, work)
            for size in (DUE, options.history):
                pad(work / "crawls/bench", size - DUE)
                run = min(measure(command, work, fresh=False) for _ in range(3))
                summary = json.loads((work / "crawls/bench/latest/summary.json").read_text())
                assert (summary["pages"], summary["not_due"]) == (DUE + 1, size - DUE), summary
                print(
                    f"{store}, {size:,} pages, {DUE:,} due: {run.seconds:.1f} s, {run.cpu_seconds:.1f} s of CPU, "
                    f"{run.megabytes:.0f} MB",
                    flush=True,
                )


def main() -> None:
    parts = {"sitemap": sitemap, "history": history}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--pages", type=int, default=100_000, help="of the site with a sitemap")
    parser.add_argument("--history", type=int, default=1_000_000, help="pages in the long history")
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
