"""Times the service's search among a run's made-up records, and their download, and prints a Markdown table."""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import requests

from spongescrapy.directory import CrawlDirectory
from spongescrapy.frontier.history import LogEntry
from spongescrapy.frontier.model import Batch

SPONGE = Path(sys.executable).with_name("sponge")
PHRASES = {"In the last record": "NEEDLE", "In none, not ASCII": "ζωή", "In none, a key's name": "title"}


def fill(directory, count):
    """Adds records of about 500 bytes to the run's log and to its file. A tenth of their words are not ASCII."""
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdfghé" if n % 10 == 0 else "abcdfghk", k=7)) for n in range(5000)]
    with closing(directory.open_frontier()) as frontier, open(directory.run_folder(1) / "records.jsonl", "a") as file:
        for start in range(0, count, 5000):
            records = [
                {"id": f"{n:032}", "type": "text", "url": f"https://site.test/{n}", "title": f"Page {n}"}
                | {"text": " ".join(chance.choices(words, k=50)) + " needle" * (n == count - 1)}
                for n in range(start, min(start + 5000, count))
            ]
            file.writelines(json.dumps(each, ensure_ascii=False, separators=(",", ":")) + "\n" for each in records)
            frontier.commit(None, Batch(log=[LogEntry(records=[each]).encode() for each in records]))


def time_search(session, run, phrase):
    """Gives the seconds of each answer, and the number of matches."""
    seconds, found, after = [], 0, None
    while after or not seconds:
        began = time.monotonic()
        page = session.get(f"{run}/records", params={"q": phrase, "after": after}).json()
        seconds.append(time.monotonic() - began)
        found, after = found + len(page["items"]), page["next"]
    return seconds, found


def finished_job(session, url, folder):
    (folder / "page.html").write_text("<title>Page</title>")
    job = {"start_urls": [(folder / "page.html").as_uri()], "extractors": ["text"]}
    for _ in range(100):
        with suppress(requests.ConnectionError):
            made = session.post(f"{url}/api/jobs", json=job)
            break
        time.sleep(0.2)
    made.raise_for_status()
    while session.get(f"{url}/api/jobs/{made.json()['id']}").json()["state"] in ("queued", "running"):
        time.sleep(0.2)
    return made.json()["id"]


def measure(session, url, folder, count):
    job = finished_job(session, url, folder)
    directory, run = CrawlDirectory(folder / "root/jobs" / job / "crawl"), f"{url}/api/jobs/{job}/runs/1"
    fill(directory, count)
    print("| Source | Phrase | Matches | Answers | Slowest answer | All answers |\n|---|---|---|---|---|---|")
    for source in ("records.jsonl", "The log"):
        for name, phrase in PHRASES.items():
            seconds, found = time_search(session, run, phrase)
            print(f"| {source} | {name} | {found} | {len(seconds)} | {max(seconds):.2f} s | {sum(seconds):.1f} s |")
        (directory.run_folder(1) / "records.jsonl").unlink(missing_ok=True)
    began = time.monotonic()
    with session.get(f"{run}/result", params={"kind": "table"}, stream=True) as answer:
        size = sum(map(len, answer.iter_content(1 << 20)))
    print(f"\nThe CSV: {answer.headers['Sponge-Count']} rows, {size / 1e6:.0f} MB, {time.monotonic() - began:.0f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    count = parser.parse_args().records
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as name, requests.Session() as session:
        session.trust_env, token = False, os.urandom(16).hex()
        session.headers["Authorization"] = f"Bearer {token}"
        command = [SPONGE, "serve", f"--port={port}", f"--root={name}/root", "--allow-files"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=os.environ | {"SPONGE_TOKEN": token}, **quiet) as service:
            try:
                measure(session, f"http://127.0.0.1:{port}", Path(name), count)
                peak = Path(f"/proc/{service.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
                print(f"The service's peak memory: {int(peak) / 1000:.0f} MB.")
            finally:
                service.terminate()


if __name__ == "__main__":
    main()
