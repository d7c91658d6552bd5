"""How long healthy pages take beside sick pages or silent hosts, against the same crawl with none. Prints a table."""

import argparse
import asyncio
import os
import random
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field

from crawling import sponge
from servers import FILLER, free_port

SHARE = 0.1
GIVE_UP = 300


@dataclass
class Sites:
    """Each host's home page links to its other pages. `sick` has hosts, and (host, path) pairs."""

    hosts: list[str]
    paths: list[str]
    latency: float
    sick: set[str | tuple[str, str]] = field(default_factory=set)
    silent: bool = False
    """What is sick never answers. Otherwise it answers 503."""

    async def healthy_seconds(self, **job: object) -> float:
        """From the first request until the last healthy page has been served."""
        pages = {(host, path) for host in self.hosts if host not in self.sick for path in ("/", *self.paths)}
        self._missing, self._began, self._done = pages - self.sick, 0.0, asyncio.Event()
        port = free_port()
        server = await asyncio.start_server(self._talk, self.hosts, port)
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        with tempfile.TemporaryDirectory() as folder, open(f"{folder}/said.txt", "w") as said:
            command = sponge([f"http://{host}:{port}/" for host in self.hosts], **job)
            crawl = await asyncio.create_subprocess_exec(
                *command, cwd=folder, env=environment, stderr=said, stdout=said
            )
            try:
                async with asyncio.timeout(GIVE_UP):
                    await self._done.wait()
                return time.monotonic() - self._began
            except TimeoutError:
                sys.exit(f"{len(self._missing)} healthy pages were not fetched in {GIVE_UP} s.")
            finally:
                if crawl.returncode is None:
                    crawl.kill()
                await crawl.wait()
                server.close()

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host = writer.get_extra_info("sockname")[0]
        try:
            while True:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
                self._began = self._began or time.monotonic()
                is_sick = host in self.sick or (host, path) in self.sick
                if is_sick and self.silent:
                    continue
                await asyncio.sleep(self.latency)
                links = "".join(f'<a href="{each}">More</a>' for each in self.paths) if path == "/" else ""
                status, body = 503 if is_sick else 404 if "." in path else 200, f"<title>{path}</title>{FILLER}{links}"
                head = f"HTTP/1.1 {status} \r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
                writer.write((head + body).encode())
                self._missing.discard((host, path))
                if not self._missing:
                    self._done.set()
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            writer.close()


async def compare(cases: dict[str, Sites], rounds: int, **job: object) -> None:
    """The first case is the one with nothing sick."""
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, sites in cases.items():
            times[name].append(await sites.healthy_seconds(**job))
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, seconds in medians.items():
        print(f"| {name} | {seconds:.1f} | {seconds / next(iter(medians.values())):.2f} |", flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, chance = parser.parse_args().rounds, random.Random(1)
    print("| Crawl | Seconds for the healthy pages | Times with none |\n|---|--:|--:|")
    host, count = "127.0.0.1", int(400 * SHARE)
    paths = [f"/{'shop' if number < count else 'docs'}/{number}" for number in range(400)]
    scattered, folder = chance.sample(paths, count), paths[:count]
    one_host = {
        "400 pages on one host": Sites([host], paths, 0.01),
        "10% answer 503, scattered": Sites([host], paths, 0.01, {(host, path) for path in scattered}),
        "10% answer 503, in the first folder": Sites([host], paths, 0.01, {(host, path) for path in folder}),
        "10% never answer": Sites([host], paths, 0.01, {(host, path) for path in scattered}, silent=True),
    }
    await compare(one_host, rounds, politeness={"delay": 0.05})
    hosts = [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(500)]
    many_hosts = {
        "500 hosts of 4 pages": Sites(hosts, paths[:3], 0.25),
        "10% are silent": Sites(hosts, paths[:3], 0.25, {*chance.sample(hosts, int(500 * SHARE))}, silent=True),
    }
    await compare(many_hosts, rounds, politeness={})


if __name__ == "__main__":
    asyncio.run(main())
