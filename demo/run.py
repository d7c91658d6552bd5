"""Serves a small site on loopback, crawls it, edits it, crawls it again and shows what changed."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent
JOB = os.path.relpath(HERE / "job.json")
CRAWL = "crawls/demo"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args: object) -> None:
        pass


def sponge(*args: str) -> None:
    print(f"\n$ sponge {shlex.join(args)}", flush=True)
    subprocess.run([sys.executable, "-m", "spongescrapy", *args], check=True)


def edit(site: Path) -> None:
    ferries = site / "ferries.html"
    text = ferries.read_text().replace("09:00.", '09:30, and <a href="/night.html">at night</a>.')
    ferries.write_text(text)
    os.utime(ferries, (time.time() + 2,) * 2)  # Last-Modified counts whole seconds.
    (site / "night.html").write_text("<!doctype html><title>Night ferry</title><p>It leaves at 23:00.")
    (site / "notices.html").unlink()
    print("\nThe site changes: one page is edited, one is added and one is deleted.")


def main() -> None:
    shutil.rmtree(CRAWL, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        site = Path(shutil.copytree(HERE / "site", Path(folder, "site")))
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        os.environ.update(DEMO_SITE=url, no_proxy="127.0.0.1")
        sponge("crawl", JOB)
        sponge("why", CRAWL, f"{url}staff/rota.html")
        edit(site)
        sponge("crawl", JOB)
        sponge("changes", CRAWL)
    print(f"\nThe records are in {CRAWL}/latest/records.jsonl, and the archive is in {CRAWL}/warc/.")


if __name__ == "__main__":
    main()
