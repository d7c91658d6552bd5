"""Editing and copying jobs, and the choices of a run, over the API."""

import gzip
import json
import threading

from tests.service.serving import Served
from tests.support.programs import Redis, wait_for
from tests.support.site import html, pyramid


def source(served, job):
    return served.get(f"{job}/source")["job"]


def test_an_edit_gives_the_next_run_and_keeps_its_secret_after_a_restart(service, site):
    web, other = site({"/": html("/a", "/b"), "/a": html(), "/b": html()}), site({"/": html()})
    job = service.submit(web.url(), name="shop", exclude="/a", http={"headers": {"X-Key": "hush"}}, writers=["warc"])
    service.wait(job)
    edit = source(service, job) | {"exclude": [], "name": "renamed"}
    assert edit["http"] == {"headers": {"X-Key": "***"}}

    moved, id = edit | {"start_urls": [other.url()]}, job.rpartition("/")[2]
    for method, path in (("PUT", job), ("POST", "/api/jobs"), ("POST", "/api/try"), ("POST", "/api/validate")):
        answer = service.ask(method, path, moved, **{"from": id})
        assert [each["key"] for each in answer.json()["mistakes"]] == ["http.headers.X-Key"]
    assert service.ask("POST", "/api/jobs", edit).status_code == 422
    assert "--allow-files" in service.ask("PUT", job, edit | {"seeds_file": "list.txt"}).text
    assert not other.counts()

    saved = service.call("PUT", job, edit, revision=0)
    assert (saved["state"], saved["revision"], saved["name"]) == ("finished", 1, "renamed")
    assert service.ask("PUT", job, edit | {"max_pages": 1}, revision=0).status_code == 412
    service.kill()
    service.start()
    service.post(f"{job}/run")
    status = service.wait(job)["status"]
    assert (status["run"], status["changes"]["new"], status["changes"]["unchanged"]) == (2, 1, 2)
    copy = service.post("/api/jobs", edit, **{"from": id})
    assert service.wait(f"/api/jobs/{copy['id']}")["status"]["run"] == 1
    assert [asked.headers.get("x-key") for asked in web.log if asked.path == "/a"] == ["hush", "hush"]
    archived = b"".join(gzip.decompress(path.read_bytes()) for path in service.folder(job).glob("crawl/warc/*.gz"))
    assert (b"GET /a" in archived, b"hush" in archived) == (True, False)

    scheduled = service.call("PUT", job, edit | {"schedule": "0 3 1 6 *"})
    assert (scheduled["state"], scheduled["next_run_at"][4:16]) == ("waiting", "-06-01T03:00")
    service.post(f"{job}/pause")
    assert service.call("PUT", job, edit | {"schedule": "0 4 1 6 *"})["state"] == "paused"
    assert service.post(f"{job}/resume")["next_run_at"][4:16] == "-06-01T04:00"
    assert service.call("PUT", job, edit)["state"] == "finished"


def test_an_ensemble_takes_edits_of_a_running_job(site, tmp_path):
    gate = threading.Event()
    web = site({"/": html("/slow"), "/slow": lambda asked: gate.wait(200) and html("/a", "/b"), "*": html()})
    with Redis(tmp_path) as server:
        first, second = (Served(tmp_path / name, "--redis", server.url, "--allow-private") for name in "ab")
        with first, second:
            job = first.submit(web.url(), name="one", sitemaps=False, http={"timeout": 200})

            def has_two_workers(run):
                status = first.get(job)["status"]
                return status and status["run"] == run and sum(each["present"] for each in status["workers"]) == 2

            wait_for(lambda: web.counts()["/slow"] and has_two_workers(1), 120)
            before = (first.children() | second.children()).keys()
            edit = source(second, job) | {"exclude": "/a", "name": "two"}
            second.call("PUT", job, edit)
            wait_for(lambda: before.isdisjoint(first.children() | second.children()) and has_two_workers(1), 120)
            assert web.counts()["/"] == 1

            edit |= {"extractors": ["metadata"]}
            refusal = first.ask("PUT", job, edit)
            assert (refusal.status_code, "extractors" in refusal.text) == (428, True)
            first.call("PUT", job, edit, new_run=True)
            wait_for(lambda: has_two_workers(2), 120)
            gate.set()
            assert second.wait(job)["state"] == "finished"
            records = second.every(f"{job}/runs/2/records", type="metadata")
            assert sorted(record["url"] for record in records) == [web.url(path) for path in ("/", "/b", "/slow")]
            assert "tried again" not in first.log.read_text() + second.log.read_text()


def test_a_job_from_the_command_line_is_not_edited_and_lends_neither_trust_nor_secrets(tmp_path):
    (tmp_path / "urls.txt").touch()
    path = tmp_path / "own.json"
    path.write_text(json.dumps({"seeds_file": "urls.txt", "http": {"headers": {"X-Key": "hush"}}}))
    with Served(tmp_path / "root", "--max-jobs", 0, path) as served:
        [info] = served.every("/api/jobs")
        job, original = f"/api/jobs/{info['id']}", {"from": info["id"]}
        assert served.ask("PUT", job, source(served, job)).status_code == 409
        assert "lends no secrets" in served.ask("POST", "/api/jobs", source(served, job), **original).text
        assert "--allow-files" in served.ask("POST", "/api/jobs", source(served, job) | {"http": {}}, **original).text


def test_a_stopped_run_is_dropped_for_the_next(service, site):
    job = service.submit(site(pyramid(2000, delay=0.1)).url())
    wait_for(lambda: (service.get(job)["status"] or {}).get("pages"), 120)
    service.post(f"{job}/stop")
    assert service.ask("POST", f"{job}/run", accept_loss=True).status_code == 409
    assert service.call("PUT", job, source(service, job) | {"max_pages": 2})["state"] == "stopped"
    service.post(f"{job}/run", new_run=True)
    status = service.wait(job)["status"]
    assert (status["run"], status["pages"], status["outcome"]) == (2, 2, "limit")
    service.call("PUT", job, source(service, job) | {"writers": ["csv"]})
    assert "writers changed" in service.ask("POST", f"{job}/run", **{"continue": True}).text


def test_a_loss_is_accepted_for_one_run_only(service, site):
    gate, paths = threading.Event(), [f"/{number}" for number in range(75)]
    web = site({"/": html(*paths, "/slow"), "/slow": html()} | dict.fromkeys(paths, html()))
    job = service.submit(web.url(), sitemaps=False, http={"timeout": 200})

    def outcome():
        status = service.wait(job)["status"]
        return status["run"], status["held_back"], status["changes"]["gone"]

    def lose(some):
        web.pages = {path: page for path, page in web.pages.items() if path not in some}

    service.wait(job)
    lose(paths[:50])
    web.pages["/slow"] = lambda asked: gate.wait(200) and html()
    service.post(f"{job}/run", accept_loss=True)
    wait_for(lambda: (status := service.get(job)["status"])["run"] == 2 and status["pages"], 120)
    service.post(f"{job}/pause")
    edit = source(service, job) | {"extractors": ["metadata"]}
    assert "recrawl" not in service.ask("PUT", job, edit).json()["detail"]
    gate.set()
    service.call("PUT", job, edit, new_run=True, run=True)
    assert outcome() == (3, 50, 0)
    service.post(f"{job}/run", accept_loss=True)
    assert outcome() == (4, 0, 50)
    lose(paths)
    service.post(f"{job}/run")
    assert outcome() == (5, 25, 0)
