"""An egg from a clean copy of the project, on real scrapyd servers."""

import json
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import pytest
import requests

from spongescrapy.directory import CrawlDirectory
from tests.cluster.fleet import all_urls
from tests.support.programs import Server, unused_port, wait_for
from tests.support.project import BIN, clean_environment, copy_sources
from tests.support.site import pyramid

PROJECT = "spongescrapy"
NAMED_JOB = {"start_urls": ["http://127.0.0.1:9/"], "politeness": {"delay": 0}}


class Scrapyd(Server):
    def __init__(self, folder):
        port = unused_port()
        (folder / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.1\n")
        super().__init__([BIN / "scrapyd"], port, cwd=folder, env=clean_environment())
        self.folder, self.url = folder, f"http://127.0.0.1:{port}/"

    def call(self, method, name, **fields):
        with requests.Session() as session:
            session.trust_env = False
            where = {"params" if method == "GET" else "data": {"project": PROJECT, **fields}}
            answer = session.request(method, f"{self.url}{name}.json", timeout=90, **where).json()
        assert answer["status"] == "ok", answer
        return answer

    def schedule(self, **arguments):
        return self.call("POST", "schedule", spider="sponge", **arguments)["jobid"]

    def wait(self, job):
        """The job's log, once it has ended."""
        wait_for(lambda: self.call("GET", "status", job=job)["currstate"] == "finished", 90)
        log = (self.folder / "logs" / PROJECT / "sponge" / f"{job}.log").read_text()
        assert "Traceback" not in log, log
        return log

    def urls(self, name):
        """Of the records, or None where the run did not end."""
        run = self.folder / "crawls" / name / "runs" / "1"
        if (run / "summary.json").exists():
            return sorted(json.loads(line)["url"] for line in (run / "records.jsonl").read_text().splitlines())
        return None


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    copy = tmp_path_factory.mktemp("copy")
    copy_sources(copy)
    # No installed copy has this job, so the egg must be what runs.
    (copy / "jobs" / "only-in-the-egg.json").write_text(json.dumps(NAMED_JOB))
    with ExitStack() as stack:
        both = [stack.enter_context(Scrapyd(tmp_path_factory.mktemp("scrapyd"))) for _ in range(2)]
        with open(copy / "scrapy.cfg", "a") as config:
            config.writelines(f"\n[deploy:{server.port}]\nurl = {server.url}\n" for server in both)
        for server in both:
            command = [sys.executable, BIN / "scrapyd-deploy", str(server.port)]
            done = subprocess.run(command, cwd=copy, env=clean_environment(), capture_output=True, text=True)
            assert '"spiders": 1' in done.stdout, done.stdout + done.stderr
        yield both


def test_a_named_job_runs_from_the_egg(servers, site):
    pages = site(pyramid(10))
    job = servers[0].schedule(job="only-in-the-egg", set=f'start_urls=["{pages.url()}"]')
    log = servers[0].wait(job)
    assert servers[0].urls("only-in-the-egg") == all_urls([pages]), log


def test_a_cancelled_inline_job_resumes(servers, site):
    server, pages = servers[0], site(pyramid(60))
    inline = json.dumps({"name": "inline", "start_urls": [pages.url()], "politeness": {"delay": 0.05}})
    job = server.schedule(job=inline)
    wait_for(lambda: len(pages.requests()) > 10, 90)
    server.call("POST", "cancel", job=job)
    server.wait(job)
    assert len(pages.requests()) < 60
    log = server.wait(server.schedule(job=inline))
    assert server.urls("inline") == all_urls([pages]), log
    assert len(pages.requests()) < 65


def test_two_servers_share_one_crawl_through_redis(servers, site, redis_server):
    directory, both_joined = CrawlDirectory(servers[0].folder / "crawls" / "shared"), threading.Event()
    pages = pyramid(30, delay=0.3)
    held = pages | {"/": lambda asked: both_joined.wait(120) and pages["/"]}
    sites = [site(held) for _ in range(4)]
    job = {"name": "shared", "start_urls": [each.url() for each in sites], "concurrency": 4, "http": {"timeout": 120}}
    inline = json.dumps(job)
    jobs = [server.schedule(job=inline, redis=redis_server.url, run_key="today") for server in servers]
    wait_for(lambda: any(each.requests() for each in sites) and directory.exists() and directory.backend, 90)
    with closing(directory.open_frontier()) as frontier:
        wait_for(lambda: sum(not worker.feeding for worker in frontier.status().workers) == 2, 90)
    both_joined.set()
    logs = [server.wait(job) for server, job in zip(servers, jobs, strict=True)]
    assert [urls for server in servers if (urls := server.urls("shared"))] == [all_urls(sites)], logs
    # A request that is held for long is given up and sent again.
    assert [count for each in sites for path, count in each.counts().items() if path != "/"] == [1] * 116
    assert [share > 0 for share in directory.open_frontier().status().shares.values()] == [True, True]
