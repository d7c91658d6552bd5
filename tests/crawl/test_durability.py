"""Stopping, killing, steering and resuming."""

import json
import os
import random
import signal
import threading
import time
from contextlib import closing

import pytest

from spongescrapy.crawl.run.crashes import CrashMarker, count_crashes
from spongescrapy.directory import CrawlDirectory
from tests.support.programs import wait_for
from tests.support.site import html, pyramid

WRITERS = [{"type": "jsonl"}, {"type": "urls", "path": "url.txt"}]
FATAL = """
import os

def extract(response):
    if response.url.endswith("/7"):
        with open("deaths", "a") as deaths:
            print(os.getppid(), file=deaths)
        os._exit(9)
    yield {}
"""


def output_of(job):
    records = sorted(json.dumps(record | {"fetched_at": None}) for record in job.records())
    log = sorted((line[1], *line[3:7]) for line in job.log() if not line[3].endswith("robots.txt"))
    figures = {key: job.summary()[key] for key in ("outcome", "pages", "records", "changes", "statuses", "errors")}
    return records, sorted(job.output("url.txt").read_text().split()), log, figures


@pytest.mark.parametrize(("seed", "workers"), [(1, "1"), (2, "2")])
def test_a_crawl_killed_at_random_equals_an_undisturbed_one(site, project, seed, workers):
    chance, web = random.Random(seed), site(pyramid(500, delay=0.04))
    del web.pages["/499"]
    calm, killed = (project(start_urls=[web.url()], writers=WRITERS) for _ in range(2))
    calm.crawl()
    web.log.clear()
    for mark in sorted(chance.sample(range(1, 380), 12)):
        killed.start("--workers", workers)
        if chance.random() < 0.25:
            time.sleep(chance.uniform(0.3, 1.2))  # While it starts up.
        else:
            before = len(web.log)
            wait_for(lambda mark=mark, before=before: len(web.counts()) >= mark and len(web.log) > before)
            time.sleep(chance.uniform(0, 0.05))
        killed.kill()
        if len(web.counts()) > 400:
            break
    killed.crawl()
    assert output_of(killed) == output_of(calm)
    assert killed.dir.joinpath("runs", "2").exists() is False


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), ("stop", 130)])
def test_a_stop_does_not_wait_for_a_download_and_the_same_command_resumes(site, project, how, code):
    web = site(pyramid(30))
    web.pages["/2"].delay = 100
    job = project(start_urls=[web.url()], http={"timeout": 200})
    process = job.start("--workers", "2" if how == signal.SIGTERM else "1")
    wait_for(lambda: {"/2", "/5"} <= set(web.counts()))
    job.sponge("stop", job.dir) if how == "stop" else process.send_signal(how)
    assert process.wait(20) == code
    assert job.summary()["outcome"] == "interrupted"
    assert json.loads(job.sponge("status", job.dir, "--json").stdout)["state"] == "stopped"
    web.pages["/2"].delay = 0
    job.crawl()
    assert job.urls() == sorted(map(web.url, web.pages))


def test_a_running_crawl_holds_its_directory_and_can_be_paused(site, project):
    web = site(pyramid(2000, delay=0.1))
    job = project(start_urls=[web.url()])
    job.start()
    wait_for(web.requests)
    assert "Another crawl" in job.crawl(code=4).stderr
    job.sponge("pause", job.dir)
    assert "is paused" in job.sponge("status", job.dir).stdout
    time.sleep(1)
    asked = len(web.log)
    time.sleep(1)
    assert len(web.log) == asked
    job.sponge("resume", job.dir)
    wait_for(lambda: len(web.log) > asked)
    job.kill()
    assert "No crawl is running" in job.sponge("pause", job.dir, code=2).stderr


def test_a_resume_refuses_a_new_writer_and_a_new_run_loses_no_change(site, project):
    web = site({"/": html("/a", "/hang"), "/a": html(), "/hang": html(delay=100)})
    job = project(start_urls=[web.url()], recrawl={"emit": "changes"})
    job.start()
    wait_for(lambda: job.output("records.jsonl").exists() and job.output("records.jsonl").read_text().count("\n") == 2)
    job.kill()
    web.pages["/hang"].delay = 0
    job.job["writers"] = WRITERS
    said = job.crawl(code=2).stderr
    assert ("writers" in said, "--new-run" in said) == (True, True)
    job.crawl("--new-run")
    assert job.urls(2) == sorted(map(web.url, web.pages))


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_url_that_takes_its_worker_down_three_times_has_failed(site, project, workers):
    web = site(pyramid(20))
    job = project(start_urls=[web.url()], extractors=[{"type": "script", "path": "fatal.py"}])
    (job.folder / "fatal.py").write_text(FATAL)
    codes = [job.crawl("--workers", workers, code=None).returncode]
    while codes[-1] == 9 and len(codes) < 8:
        codes.append(job.crawl("--workers", workers, code=None).returncode)
    # A child is started again by its parent. Only the parent's own death ends the command.
    deaths = (job.folder / "deaths").read_text().split()
    assert len(deaths) == 3
    assert codes == [9] * deaths.count(str(os.getpid())) + [0]
    assert len(job.records()) == 19
    assert [(error["kind"], error["example"]) for error in job.summary()["errors"]] == [("crash", web.url("/7"))]


def test_a_worker_learns_of_the_crashes_of_others(site, project):
    others_have_crashed = threading.Event()
    web = site({"/": lambda asked: others_have_crashed.wait(60) and html("/7"), "/7": html()})
    job = project(start_urls=[web.url()])
    process = job.start()
    wait_for(web.requests)
    with closing(CrawlDirectory(job.dir).open_frontier()) as frontier:
        for _ in range(3):
            CrashMarker(job.dir / "state", 1).set(web.url("/7").removeprefix("http://"))
            count_crashes(job.dir / "state", frontier, 1)
    others_have_crashed.set()
    assert (process.wait(60), list(web.counts())) == (0, ["/"])


def test_children_die_with_their_parent(site, project):
    web = site(pyramid(3000, delay=0.1))
    job = project(start_urls=[web.url()])
    process = job.start("--workers", "3")
    wait_for(lambda: len(web.log) > 50)
    wait_for(lambda: len(json.loads(job.sponge("status", job.dir, "--json").stdout)["workers"]) == 3)
    process.kill()
    time.sleep(1.5)
    asked = len(web.log)
    time.sleep(1)
    assert len(web.log) == asked < 3000
