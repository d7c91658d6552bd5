"""A real `sponge serve` on a loopback port."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import requests

from tests.support.programs import Server, unused_port, wait_for

TOKEN = "token-of-the-tests"
OVER = ("finished", "failed", "stopped")


class Served(Server):
    def __init__(self, root, *flags, environment=None):
        self.root, self.flags, self.log = Path(root), flags, Path(f"{root}.log")
        own = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        super().__init__([], unused_port(), env=own | {"SPONGE_TOKEN": TOKEN} | (environment or {}))
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        arguments = ["serve", "--port", self.port, "--root", self.root, *self.flags]
        self.command = [sys.executable, "-m", "spongescrapy", *map(str, arguments)]
        with self.log.open("ab") as log:
            self._popen |= {"stderr": subprocess.STDOUT, "stdout": log}
            super().start()
        requests.get(f"{self.url}/health", timeout=60).raise_for_status()
        return self

    def ask(self, method, path, data=None, headers=None, **query):
        headers = {"Authorization": f"Bearer {TOKEN}"} | (headers or {})
        data = json.dumps(data) if isinstance(data, dict) else data
        return requests.request(method, self.url + path, data=data, headers=headers, params=query, timeout=90)

    def call(self, method, path, data=None, **query):
        answer = self.ask(method, path, data, **query)
        assert answer.ok, answer.text
        return answer.json()

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def post(self, path, data=None, **query):
        return self.call("POST", path, data, **query)

    def every(self, path, **query):
        """The items of all pages."""
        page = self.get(path, **query)
        items = page["items"]
        while page["next"] is not None:
            page = self.get(path, after=page["next"], **query)
            items += page["items"]
        return items

    def submit(self, url, **job):
        """Gives the job's path in the API."""
        job = {"start_urls": [url], "politeness": {"delay": 0}} | job
        return f"/api/jobs/{self.post('/api/jobs', job)['id']}"

    def wait(self, job, *states):
        def look():
            time.sleep(0.1)  # Each look opens the store, and takes a core from the crawl that it waits for.
            return (info := self.get(job))["state"] in (states or OVER) and info

        return wait_for(look, 120)

    def folder(self, job):
        return self.root / "jobs" / job.rpartition("/")[2]

    def children(self):
        """Process id to command line, of all that crawl into this root."""
        listed = subprocess.run(["ps", "-eww", "-o", "pid=,args="], capture_output=True, text=True, check=True).stdout
        return {int(line.split()[0]): line for line in listed.splitlines() if f"--dir={self.root}/" in line}
