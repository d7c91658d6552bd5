import threading

import pytest
import redis

from spongescrapy.errors import StoreError
from spongescrapy.service.ensemble import RedisRegistry
from tests.service.serving import Served
from tests.support.programs import Redis, wait_for
from tests.support.site import html, pyramid


def workers(served, job):
    status = served.get(job)["status"]
    return sum(worker["present"] for worker in status["workers"]) if status else 0


def test_services_enrol_late_and_again_and_each_answers_for_all(site, tmp_path):
    gate = threading.Event()
    pages = site(pyramid(6) | {"/5": lambda asked: gate.wait(200) and html()})
    with Redis(tmp_path, "--requirepass", "hunter2") as server:
        url = server.url.replace("//", "//:hunter2@")
        first, second = (Served(tmp_path / name, "--redis", url, "--allow-private") for name in "ab")
        with first, Served(tmp_path / "strict", "--redis", url) as strict:
            job = first.submit(pages.url(), http={"timeout": 200})
            wait_for(lambda: pages.counts()["/5"], 120)
            wait_for(lambda: "--allow-private" in (strict.get(job)["message"] or ""))
            with second:
                wait_for(lambda: workers(strict, job) == 2, 120)
                assert "hunter2" not in str(first.children() | second.children())
                assert strict.children() == {}
                second.kill()
                wait_for(lambda: not second.children())
                second.start()
                wait_for(second.children, 120)
                assert second.post(f"{job}/feed", pages.url("/lost"))["queued"] == 1

                strict.post(f"{job}/pause")
                wait_for(lambda: not first.children() and not second.children())
                gate.set()
                strict.post(f"{job}/resume")
                assert strict.wait(job)["state"] == "finished"
                assert pages.counts()["/"] == 1
                for each in (first, second, strict):
                    assert len(each.every(f"{job}/runs/1/records", limit=4)) == 6
                    assert each.get(f"{job}/why", url=pages.url("/lost"))["verdict"] == "failed"

                strict.post(f"{job}/run")
                strict.wait(job)
                assert [run["changes"]["new"] for run in strict.every(f"{job}/runs")] == [0, 6]
                assert pages.counts()["/"] == 2

                strict.call("DELETE", job)
                wait_for(lambda: not any(each.folder(job).exists() for each in (first, second, strict)))
                with redis.Redis.from_url(url) as client:
                    assert client.keys("sponge:*") == []
        assert "hunter2" not in "".join(each.log.read_text() for each in (first, second, strict))


def test_a_lost_redis_is_reported_and_costs_no_file(site, redis_server, tmp_path):
    with Served(tmp_path / "root", "--redis", redis_server.url, "--allow-private") as served:
        job = served.submit(site({"/": html()}).url())
        served.wait(job, "finished")
        redis_server.kill()
        assert served.ask("GET", job).status_code == 503
        redis_server.start()
        wait_for(lambda: served.ask("GET", job).status_code == 404)
        served.wait(served.submit(site({"/": html()}).url()), "finished")
        assert (served.folder(job) / "crawl/latest/records.jsonl").exists()


def test_an_older_list_of_jobs_is_upgraded_and_a_newer_one_refused(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        client.set("sponge-service:format", 1)
        RedisRegistry(redis_server.url)
        assert client.getset("sponge-service:format", 3) == b"2"
    with pytest.raises(StoreError, match="has format 3"):
        RedisRegistry(redis_server.url)
