"""Stores that are emptied, older than the directory or read-only."""

import json
import os
import subprocess
from contextlib import closing

import pytest
import redis

from spongescrapy.cli.main import main
from spongescrapy.crawl.commit_buffer import URLS_AT_ONCE, CommitBuffer
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.run.opening import RunOpener
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.summary import describe, write_summary
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import StoreError
from spongescrapy.frontier.model import Batch, Run, Verdict, Visit, with_payload
from spongescrapy.job.schema import Job
from tests.frontier.workers import task
from tests.support.programs import need, wait_for
from tests.support.project import BIN
from tests.support.site import html, pyramid


@pytest.fixture
def directory(tmp_path):
    directory = CrawlDirectory(tmp_path)
    directory.create()
    return directory


@pytest.fixture
def frontier(directory):
    with closing(directory.open_frontier()) as opened:
        yield opened


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("number", "records", "outcome", "ended", "is_lost"),
    [
        (0, 0, "finished", True, True),
        (2, 9, "limit", True, True),
        (2, 9, "failed", True, True),
        (3, 4, "finished", True, True),
        (3, 5, "finished", True, False),  # A kill came between the summary and the end of the run.
        (4, 0, "finished", True, False),
        (3, 4, "interrupted", False, False),  # A power cut took the last commits.
        (3, 4, "failed", False, False),
    ],
)
def test_only_a_frontier_that_is_behind_an_ended_run_is_refused(
    directory, frontier, number, records, outcome, ended, is_lost
):
    directory.run_folder(3).mkdir()
    write_summary(directory, {"run": 3, "outcome": outcome, "pages": 0, "records": 5}, ended=ended)
    for each in range(1, number + 1):
        frontier.open_run(Run(each, False, {}), keep_queue=False)
        frontier.commit(None, Batch(counters={"records": records}))
    job = Job(start_urls=["http://a.test/"])
    if not is_lost:
        assert RunOpener(Invocation(job, directory), frontier).enter().number == number
        return
    with pytest.raises(StoreError, match=r"lost run 3.*--new-run"):
        RunOpener(Invocation(job, directory), frontier).enter()
    run = RunOpener(Invocation(job, directory, new_run=True, run_key="k"), frontier).enter()
    assert (run.number, RunState.of(run).emit_all, RunState.of(run).paused) == (4, True, False)
    assert not RunOpener(Invocation(job, directory, run_key="k"), frontier).key_has_ended(run)


def test_an_emptied_store_is_refused_and_a_new_run_goes_on(site, project):
    web = site(pyramid(3))
    job = project(start_urls=[web.url()], writers=[{"type": "jsonl"}, {"type": "warc"}])
    job.crawl()
    before = files_in(job.dir / "runs/1")
    os.truncate(job.dir / "state/frontier.sqlite", 0)
    assert "add --new-run" in job.crawl(code=1).stderr
    assert "lost run 1" in job.sponge("status", job.dir, code=1).stderr
    job.crawl("--new-run")
    assert (files_in(job.dir / "runs/1"), job.urls(2)) == (before, job.urls(1))


def test_a_damaged_store_is_replaced_by_an_export_of_its_history(site, project):
    job = project(start_urls=[site(pyramid(3)).url()])
    job.crawl()
    assert main(["history", "export", str(job.dir), str(job.folder / "backup.jsonl")]) == 0
    (store := job.dir / "state/frontier.sqlite").write_bytes(b"damaged" * 999)
    assert "move it away and crawl with --new-run" in job.crawl(code=1).stderr
    store.unlink()
    assert main(["history", "import", str(job.dir), str(job.folder / "backup.jsonl")]) == 0
    job.crawl("--new-run")
    assert [record["change"] for record in job.records(2)] == ["unchanged"] * 3


def test_a_redis_that_comes_back_older_or_empty_overwrites_no_run(site, project, redis_server):
    web, flags = site(pyramid(3)), ("--redis", redis_server.url)
    job = project(start_urls=[web.url()], recrawl={"emit": "changes"})
    assert "no append-only file" in job.crawl(*flags).stderr
    redis.Redis.from_url(redis_server.url).save()
    web.pages["/1"] = html(title="Edited")
    job.crawl(*flags)
    before = files_in(job.dir / "runs/2")
    redis_server.kill()
    redis_server.start()
    web.pages["/1"] = pyramid(3)["/1"]
    assert "lost run 2" in job.crawl(*flags, code=1).stderr
    job.crawl(*flags, "--new-run")
    assert job.urls(3) == job.urls(1)  # The edit was undone, which the older history cannot tell.

    redis.Redis.from_url(redis_server.url).flushall()
    assert "redis-store-id and add --new-run" in job.crawl(*flags, code=1).stderr
    (job.dir / "state/redis-store-id").unlink()
    job.crawl(*flags, "--new-run")
    assert (files_in(job.dir / "runs/2"), job.urls(4)) == (before, job.urls(1))


def test_a_continuous_crawl_stops_when_redis_comes_back_older(site, project, redis_server):
    job = project(start_urls=[site(pyramid(1)).url()], mode="continuous", interval=1)
    process = job.start("--redis", redis_server.url)
    wait_for(job.output("summary.json").exists)
    redis.Redis.from_url(redis_server.url).save()
    wait_for(job.output("summary.json", 3).exists)
    before = files_in(job.dir / "runs/2")
    redis_server.kill()
    redis_server.start()
    assert (process.wait(30), files_in(job.dir / "runs/2")) == (1, before)
    assert "has lost run" in job.said()


def test_a_read_only_directory_answers_questions_and_refuses_a_crawl(site, project):
    web = site(pyramid(3))
    job = project(start_urls=[web.url()])
    job.crawl()
    subprocess.run(["chmod", "-R", "a-w", job.dir], check=True)
    powerless = [need("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def sponge(*args):
        return subprocess.run([*powerless, BIN / "sponge", *args], env=job.env, capture_output=True, text=True)

    try:
        assert json.loads(sponge("status", job.dir, "--json").stdout)["pages"] == 3
        assert "fetched" in sponge("why", job.dir, web.url("/1")).stdout
        assert web.url("/2") in sponge("changes", job.dir).stdout
        refused = sponge("crawl", job.file, "--dir", job.dir)
        assert refused.returncode == 1
        assert refused.stderr == f"{job.dir} is read-only. Make it writable, or use another --dir.\n"
    finally:
        subprocess.run(["chmod", "-R", "u+w", job.dir], check=True)


def test_a_name_with_an_accent_has_the_same_directory_under_an_ascii_locale(site, project):
    job = project(name="café", start_urls=[site(pyramid(3)).url()], writers=[{"type": "jsonl"}, {"type": "warc"}])
    job.file.write_text(json.dumps(job.job))
    job.env |= {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    job.sponge("crawl", job.file)
    job.dir = job.folder / os.fsdecode("crawls/café".encode())
    assert len(job.records()) == 3
    assert "3 pages" in job.sponge("status", job.dir).stdout


def test_many_links_are_committed_in_chunks_before_the_rest(frontier, monkeypatch):
    frontier.open_run(Run(1, False, {}), keep_queue=False)
    buffer, batches, commit = CommitBuffer(frontier, frontier.join("a"), None, 1, replay=False), [], frontier.commit
    monkeypatch.setattr(frontier, "commit", lambda token, batch: batches.append(batch) or commit(token, batch))
    buffer.queue(request := with_payload(task("a/form"), "{}"))
    for number in range(2500):
        buffer.queue(task(f"a/{number}"))
        buffer.refuse(Visit(task(f"b/{number}"), Verdict.EXCLUDED))
    buffer.count("sitemaps")
    buffer.commit()
    assert max(len(batch.found) + len(batch.refused) for batch in batches) == URLS_AT_ONCE
    assert batches[-1] == Batch(found=[request], counters={"sitemaps": 1})
    assert (frontier.status().queued, len(list(frontier.visits([Verdict.EXCLUDED])))) == (2501, 2500)


def test_too_few_open_files_are_refused_by_name(site, project):
    job = project(start_urls=[site({"/": html()}).url("/")])
    job.file.write_text(json.dumps(job.job))
    command = ["sh", "-c", 'ulimit -n 20 && exec "$@"', "sh", BIN / "sponge", "crawl", "job.json"]
    done = subprocess.run(command, cwd=job.folder, capture_output=True, text=True, check=False)
    assert (done.returncode, "Raise ulimit -n" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_a_lost_table_makes_runs_incomplete_until_a_full_one(site, project, tmp_path):
    database = tmp_path / "pages.db"
    writers = [{"type": "sql", "url": f"sqlite:///{database}"}]
    job = project(start_urls=[site({"/": html()}).url("/")], recrawl={"emit": "changes"}, writers=writers)
    job.crawl()
    database.unlink()
    for run in (2, 3):
        job.crawl()
        assert job.summary(run)["incomplete"]
        assert describe(job.summary(run))[0].startswith("The table records is incomplete")
    job.crawl("--full")
    assert (job.summary(4)["incomplete"], job.summary(4)["unfilled"], job.summary(4)["records"]) == (False, [], 1)
