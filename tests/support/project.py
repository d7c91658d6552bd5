"""A job file and its crawl directory, driven through the `sponge` program."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]


def clean_environment():
    """No proxy of the machine's takes a test's requests, and Scrapy's deprecations are errors."""
    kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return kept | {"SPONGE_STRICT_WARNINGS": "1"}


class Project:
    def __init__(self, folder, **job):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.dir, self.file = folder, folder / "crawl", folder / "job.json"
        self.job = {"name": "test", "politeness": {"delay": 0, "per_host": 8}, **job}
        self.env = clean_environment()
        self._processes = []

    def sponge(self, *args, code=0, timeout=120, input=None):
        command = [BIN / "sponge", *map(str, args)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input=input, capture_output=True, text=True, timeout=timeout
        )
        assert code in (None, done.returncode), f"exit code {done.returncode}\n{done.stderr[-4000:]}"
        assert "Traceback" not in done.stderr, done.stderr[-4000:]
        return done

    def crawl(self, *flags, code=0, timeout=120):
        return self.sponge(*self._crawl_args(flags), code=code, timeout=timeout)

    def start(self, *flags):
        """Crawls in the background, in a process group of its own. `said()` gives what it printed."""
        command = [BIN / "sponge", *map(str, self._crawl_args(flags))]
        with open(self.folder / "said.txt", "ab") as out:
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=out, stderr=out, process_group=0)
        self._processes.append(process)
        return process

    def kill(self):
        """`kill -9` for all that `start` began."""
        while self._processes:
            process = self._processes.pop()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def said(self):
        return (self.folder / "said.txt").read_text()

    def output(self, name, run=1):
        return self.dir / "runs" / str(run) / name

    def records(self, run=1, type=None):
        records = map(json.loads, self.output("records.jsonl", run).read_bytes().splitlines())
        return [record for record in records if type is None or record["type"] == type]

    def urls(self, run=1):
        return sorted(record["url"] for record in self.records(run))

    def summary(self, run=1):
        return json.loads(self.output("summary.json", run).read_bytes())

    def log(self, run=1):
        return [line.split() for line in self.output("crawl.log", run).read_text().splitlines()]

    def why(self, url):
        return json.loads(self.sponge("why", self.dir, url, "--json").stdout)

    def _crawl_args(self, flags):
        self.file.write_text(json.dumps(self.job))
        return ["crawl", self.file, "--dir", self.dir, *flags]


def copy_sources(folder):
    """What a clean clone has that goes into a package."""
    for name in ("spongescrapy", "jobs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "scrapy.cfg", "README.md"):
        shutil.copy(ROOT / name, folder)
