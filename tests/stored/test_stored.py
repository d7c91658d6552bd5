"""What each release stored opens whole, resumes and recrawls."""

import json
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis

from tests.service.serving import Served
from tests.stored.make import JOB, ORIGIN, SERVICE_FLAGS, pages
from tests.support.programs import Redis, wait_for
from tests.support.site import html

HERE = Path(__file__).parent
ONE_EDIT = {"new": 0, "changed": 1, "unchanged": 2, "unknown": 0, "gone": 0}


def each_of(*patterns):
    paths = sorted(path for pattern in patterns for path in HERE.glob(f"format-*/{pattern}.tar.xz"))
    assert paths
    return pytest.mark.parametrize("stored", paths, ids=lambda path: f"{path.parent.name}/{path.name}")


def unpack(stored, folder):
    with tarfile.open(stored) as archive:
        archive.extractall(folder, filter="data")


def asked_of(proxy):
    """Whether the stored robots.txt has expired depends on today's date."""
    return [asked.path for asked in proxy.log if "robots.txt" not in asked.path]


def make_hosts_due(server):
    """This machine's clock may be behind the one that stored the times."""
    admin = redis.Redis.from_url(server.url)
    wait_for(lambda: not admin.info()["loading"])
    for host, text in admin.hgetall("sponge:{stored}:hosts").items():
        admin.hset(
            "sponge:{stored}:hosts", host, json.dumps(["0", *(state := json.loads(text))[1:9], "0", *state[10:]])
        )


@each_of("sqlite-*", "redis-*")
def test_a_stored_crawl_opens_resumes_and_recrawls(site, project, stored):
    proxy, was_killed = site(pages()), "killed" in stored.name
    job = project(**JOB, http={"proxy": proxy.origin})
    unpack(stored, job.folder)
    first = job.output("records.jsonl").read_bytes()
    with ExitStack() as stack:
        flags = []
        if "redis" in stored.name:
            server = stack.enter_context(Redis(job.folder))
            make_hosts_due(server)
            flags = ["--redis", server.url]
            marker = json.loads((job.dir / "state/directory.json").read_text())
            marker["backend"]["options"]["url"] = server.url
            (job.dir / "state/directory.json").write_text(json.dumps(marker))
        assert ("Run 2 was interrupted" if was_killed else "Run 1 finished") in job.sponge("status", job.dir).stdout
        if was_killed:
            assert job.why(f"{ORIGIN}/a")["path"] == [f"{ORIGIN}/", f"{ORIGIN}/a"]
            job.crawl(*flags)
            assert asked_of(proxy) == [f"{ORIGIN}/slow"]
            assert job.urls(2) == sorted(pages())
        proxy.pages[f"{ORIGIN}/a"] = html(title="Edited")
        job.crawl(*flags)
        run = 2 + was_killed
        assert {record["id"] for record in job.records(run)} == {record["id"] for record in job.records(1)}
        assert job.summary(run)["changes"] == ONE_EDIT
        assert job.output("records.jsonl").read_bytes() == first
        job.sponge("verify", job.dir)


@each_of("sqlite-fin*")
def test_a_stored_crawl_takes_up_revisits(site, project, stored):
    proxy = site(pages() | {f"{ORIGIN}/a": html(title="Edited")})
    job = project(**JOB, http={"proxy": proxy.origin}, recrawl={"revisit": "adaptive"})
    unpack(stored, job.folder)
    job.crawl()
    assert job.summary(2)["changes"] == ONE_EDIT
    job.crawl()
    assert (job.summary(3)["not_due"], job.urls(3)) == (2, sorted(pages()))


@each_of("service")
def test_a_stored_service_carries_its_jobs_on(site, tmp_path, stored):
    proxy = site(pages())
    unpack(stored, tmp_path)
    with Served(tmp_path / "root", *SERVICE_FLAGS, environment={"STORED_PROXY": proxy.origin}) as served:
        jobs = {job["name"]: f"/api/jobs/{job['id']}" for job in served.every("/api/jobs")}
        assert [served.wait(job)["state"] for job in jobs.values()] == ["finished"] * 2
        assert asked_of(proxy) == [f"{ORIGIN}/slow"]
        assert [run["pages"] for run in served.every(f"{jobs['killed']}/runs")] == [3, 3]
        assert served.get(jobs["killed"])["revision"] == (0 if stored.parent.name == "format-1" else 1)
        assert json.loads((served.root / "service.json").read_text())["format"] == 2
        proxy.pages[f"{ORIGIN}/a"] = html(title="Edited")
        served.post(f"{jobs['finished']}/run")
        assert served.wait(jobs["finished"])["status"]["changes"] == ONE_EDIT
