"""Jobs through caps, pauses, kills and restarts."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import uuid
from contextlib import closing

import pytest
import requests

from spongescrapy.errors import DirectoryBusyError, StoreError, UsageError
from spongescrapy.service.crawls import CrawlManager
from spongescrapy.service.entries import JobEntry
from spongescrapy.service.root import ServiceRoot
from spongescrapy.service.trust import TrustPolicy
from tests.service.serving import Served
from tests.support.programs import wait_for
from tests.support.site import html, pyramid


@pytest.fixture
def gate():
    """`gate.page` answers only once the gate is set."""
    gate = threading.Event()
    gate.page = lambda asked: gate.wait(120) and html()
    yield gate
    gate.set()


def states(served):
    return [job["state"] for job in reversed(served.every("/api/jobs", limit=2))]


def test_a_restart_after_a_kill_carries_on_only_what_was_running(site, gate, tmp_path):
    sites = [site(pyramid(3) | {"/2": gate.page}) for _ in range(4)]
    auth = {"auth": {"user": "me", "password": "hunter2"}}
    with Served(tmp_path / "root", "--allow-private", "--max-jobs", "1") as served:
        paused, stopped, running, queued = (served.submit(each.url(), name="same", http=auth) for each in sites)
        wait_for(lambda: sites[0].counts()["/2"], 120)
        assert states(served) == ["running", "queued", "queued", "queued"]
        served.post(f"{stopped}/stop")
        assert served.post(f"{paused}/pause")["status"]["state"] == "paused"
        wait_for(lambda: (status := served.get(running)["status"]) and status["pages"] == 2, 120)
        assert served.post(f"{running}/feed", sites[2].url("/fed"))["queued"] == 1
        assert "hunter2" not in str(served.children())
        assert served.children()

        served.kill()
        wait_for(lambda: not served.children())
        gate.set()
        served.start().wait(queued)
        assert states(served) == ["paused", "stopped", "finished", "finished"]
        assert [run["pages"] for run in served.every(f"{running}/runs")] == [3]
        assert (sites[2].counts()["/"], sites[2].counts()["/fed"], sites[1].log) == (1, 1, [])
        assert sites[2].requests()[-1].headers["Authorization"]

        served.post(f"{paused}/resume")
        assert served.wait(paused)["status"]["pages"] == 3
        assert {record["url"] for record in served.every(f"{paused}/runs/1/records")} == set(
            map(sites[0].url, pyramid(3))
        )


def test_a_run_that_ended_as_the_service_died_is_not_run_again(site, gate, tmp_path):
    pages = site({"/": gate.page})
    with Served(tmp_path / "root", "--allow-private") as served:
        job = served.submit(pages.url())
        wait_for(pages.requests, 120)
        served.process.send_signal(signal.SIGSTOP)
        gate.set()
        wait_for(lambda: not served.children(), 120)
        served.kill()
        info = served.start().wait(job)
        assert (info["state"], info["status"]["run"], len(pages.requests())) == ("finished", 1, 1)


def test_a_crawl_that_dies_is_resumed_and_a_signal_stops_all_in_order(site, gate, tmp_path):
    pages = site({"/": gate.page})
    with Served(tmp_path / "root", "--allow-private") as served:
        job = served.submit(pages.url())
        wait_for(pages.requests, 120)
        os.kill(next(pid for pid, line in served.children().items() if "tether" not in line), signal.SIGKILL)
        wait_for(lambda: len(pages.requests()) == 2, 120)
    assert (served.process.returncode, served.children()) == (143, {})
    assert json.loads((served.folder(job) / "crawl/runs/1/summary.json").read_text())["outcome"] == "interrupted"


def test_a_continuous_job_holds_no_slot_while_it_waits(site, tmp_path):
    pages = site({"/": html()})
    with Served(tmp_path / "root", "--allow-private", "--max-jobs", "1") as served:
        slow = served.submit(pages.url(), mode="continuous", interval=1e300)
        quick = served.submit(pages.url(), mode="continuous", interval=0.1)
        wait_for(lambda: (status := served.get(quick)["status"]) and status["run"] > 1, 120)
        served.post(f"{quick}/stop")
        assert served.get(slow)["next_run_at"]
        assert [served.post(f"{slow}/{step}")["state"] for step in ("pause", "resume")] == ["paused", "waiting"]
        assert served.get(slow)["status"]["run"] == 1


def test_command_line_jobs_are_trusted_and_not_repeated(site, tmp_path):
    pages, other = site({"/": html()}), site({"/": html()})
    (tmp_path / "urls.txt").write_text(pages.url())
    job = {"seeds_file": "urls.txt", "http": {"user_agent": "${AGENT}"}}
    (tmp_path / "tides.json").write_text(json.dumps(job))
    with Served(tmp_path / "root", tmp_path / "tides.json", environment={"AGENT": "ours"}) as served:
        [info] = served.every("/api/jobs")
        path = f"/api/jobs/{info['id']}"
        assert (info["name"], served.wait(path)["state"]) == ("tides", "finished")
        served.stop()
        assert states(served.start()) == ["finished"]
        assert [asked.headers["User-Agent"] for asked in pages.requests()] == ["ours"]

        assert served.ask("POST", f"{path}/feed", other.url(), seeds="true").status_code == 403
        served.post(f"{path}/feed", other.url())
        served.stop()
        (tmp_path / "tides.json").write_text(json.dumps(job | {"max_depth": 1}))
        assert served.start().wait(path)["status"]["run"] == 2
        assert other.log == []


def test_an_edit_that_an_open_run_cannot_take_starts_another(site, gate, tmp_path):
    pages, file = site({"/": gate.page}), tmp_path / "job.json"
    file.write_text(json.dumps({"start_urls": pages.url()}))
    with Served(tmp_path / "root", file) as served:
        wait_for(pages.requests, 120)
        served.kill()
        wait_for(lambda: not served.children())
        gate.set()
        file.write_text(json.dumps({"start_urls": pages.url(), "extractors": "links"}))
        job = f"/api/jobs/{served.start().every('/api/jobs')[0]['id']}"
        assert served.wait(job)["state"] == "finished"
        assert [record["type"] for record in served.every(f"{job}/runs/2/records")] == ["links"]


def test_by_default_no_private_address_is_reached_and_old_jobs_are_vetted_anew(site, tmp_path):
    pages = site({"/": html()})
    with Served(tmp_path / "root", "--allow-private", "--max-jobs", "0") as served:
        earlier = served.submit(pages.url())
        served.stop()
        served.flags = ["--allow-files"]
        assert "--allow-private" in served.start().wait(earlier, "failed")["message"]
        assert served.ask("POST", "/api/jobs", pages.url()).status_code == 422
        assert served.ask("POST", "/api/try", tmp_path.as_uri(), url=pages.url()).status_code == 403

        (tmp_path / "urls.txt").write_text(pages.url())  # Vetting does not see this address. The crawl does.
        job = served.post("/api/jobs", {"seeds_file": str(tmp_path / "urls.txt")})["id"]
        assert "public" in served.wait(f"/api/jobs/{job}", "failed")["message"]
        refusal = served.ask("POST", f"/api/jobs/{job}/feed", tmp_path.as_uri(), seeds="true")
        assert (refusal.status_code, "--allow-private" in refusal.text) == (422, True)
    assert pages.log == []


def test_a_late_look_at_a_deleted_job_leaves_no_folder(tmp_path):
    with closing(ServiceRoot(tmp_path, ensemble=False)) as root:
        assert CrawlManager(root, TrustPolicy(), None).latest_run(JobEntry(str(uuid.uuid4()), {}, {})) is None
        assert root.job_ids() == []


def test_a_token_is_made_once_and_printed_in_a_link(tmp_path):
    with Served(tmp_path / "root", environment={"SPONGE_TOKEN": ""}) as served:
        served.stop()
        served.start()
        first, second = re.findall(r"http://\S+\?token=\S+", served.log.read_text())
        assert first == second
        assert requests.get(first, timeout=60).ok
        assert (served.root / "token").stat().st_mode & 0o777 == 0o600

        command = [sys.executable, "-m", "spongescrapy", "serve", "--root", served.root, "--port", "0"]
        twin = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (twin.returncode, "Another service holds" in twin.stderr) == (DirectoryBusyError.exit_code, True)


def test_a_root_of_a_newer_format_or_another_kind_is_refused(tmp_path):
    ServiceRoot(tmp_path, ensemble=False).close()
    (tmp_path / "jobs" / "00000000-0000-0000-0000-000000000000").mkdir()
    with pytest.raises(UsageError, match="served without --redis"):
        ServiceRoot(tmp_path, ensemble=True)
    (tmp_path / "service.json").write_text('{"format": 3}')
    with pytest.raises(StoreError, match="has format 3"):
        ServiceRoot(tmp_path, ensemble=False)
