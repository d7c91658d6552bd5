"""The file itself: kills, locks, damage, space and cost."""

import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from spongescrapy.errors import StoreError, StoreUnavailableError
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.model import Batch, Run, Verdict
from spongescrapy.frontier.sqlite import SqliteFrontier, database, mounts
from tests.frontier.workers import Crawler, add, keys, known
from tests.support.project import ROOT

WALKER = """
import pathlib, sys
from spongescrapy.frontier.model import Outcome, Verdict, Visit
from spongescrapy.frontier.sqlite import SqliteFrontier
from tests.frontier.workers import Crawler, task

worker = Crawler(SqliteFrontier(pathlib.Path(sys.argv[1])))
while True:
    tasks = worker.take(urls=5)
    worker.commit(
        outcomes=[Outcome(Visit(each, Verdict.FETCHED), is_page=True) for each in tasks],
        found=[task(each.key + step) for each in tasks for step in "01"],
        log=[each.key.encode() for each in tasks],
    )
    print(flush=True)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "frontier.sqlite"


@pytest.fixture
def frontier(path):
    with closing(open_backend(None, path.parent)) as opened:
        opened.open_run(Run(1, False, {}), keep_queue=False)
        yield opened


def test_kills_lose_and_repeat_nothing(frontier, path):
    add(frontier, "a/")
    moments = random.Random(1)
    for _ in range(4):
        with subprocess.Popen([sys.executable, "-c", WALKER, path], cwd=ROOT, stdout=subprocess.PIPE) as walker:
            assert walker.stdout.readline()
            time.sleep(moments.uniform(0, 0.05))
            walker.kill()
    logged = [data.decode() for _, data in frontier.read(0, 10**6)]
    assert sorted(logged) == sorted(visit.task.key for visit in frontier.visits([Verdict.FETCHED]))
    assert {visit.task.key for visit in frontier.visits()} == {"a/", *(key + step for key in logged for step in "01")}
    assert (frontier.status().pages, frontier.status().queued) == (len(logged), len(logged) + 1)


def test_an_idle_lease_needs_no_write_lock(frontier, path, monkeypatch):
    add(frontier, "a/1")
    worker = Crawler(frontier)
    monkeypatch.setattr("spongescrapy.frontier.contract.WORKER_TIMEOUT", 1500)
    monkeypatch.setattr(database, "LOCK_PATIENCE", 0.05)
    worker.take()
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert worker.take() == []
        with pytest.raises(StoreUnavailableError, match="locked"):
            add(frontier, "a/2")
    assert add(frontier, "a/2").new == 1


@pytest.mark.parametrize(
    ("pragma", "words"), [("user_version = 99", r"format 99.*Upgrade"), ("application_id = 1", "another program")]
)
def test_a_foreign_file_is_refused(frontier, path, pragma, words):
    with closing(sqlite3.connect(path)) as other:
        other.execute(f"PRAGMA {pragma}")
    with pytest.raises(StoreError, match=words):
        SqliteFrontier(path)


@pytest.mark.parametrize("kept", [0, 8192])
def test_damage_is_named(frontier, path, kept):
    add(frontier, *(f"a/{number}" for number in range(500)))
    frontier.close()
    content = path.read_bytes()
    path.write_bytes(content[:kept].ljust(len(content), b"x"))
    with pytest.raises(StoreError, match=r"frontier\.sqlite is damaged"):
        list(SqliteFrontier(path).visits())


def test_a_full_disk_costs_only_the_batch(frontier):
    add(frontier, "a/1")
    frontier._database.execute("PRAGMA max_page_count = 50")
    with pytest.raises(StoreError, match="disk is full"):
        add(frontier, "a/2", log=[bytes(10**6)])
    assert keys(Crawler(frontier).take()) == ["a/1"]


def test_a_new_run_reuses_the_space_of_the_last(frontier):
    sizes = []
    for run in (2, 3, 4):
        add(frontier, *(f"a/{run}/{number}" for number in range(3000)), log=[bytes(1000)] * 300)
        frontier.open_run(Run(run, False, {}), keep_queue=False)
        sizes.append(frontier._database.value("PRAGMA page_count"))
    assert sizes[-1] < sizes[0] * 1.1


def test_a_clock_that_is_set_back_stalls_nothing(frontier, monkeypatch):
    add(frontier, "a/1")
    monkeypatch.setattr(time, "time", lambda real=time.time: real() - 3600)
    assert keys(Crawler(frontier).take()) == ["a/1"]


def test_half_a_surrogate_pair_in_a_detail_is_kept(frontier):
    add(frontier, "a/1", counters={"bad \udc80": 1})
    worker = Crawler(frontier)
    worker.finish(worker.take(), Verdict.FAILED, detail="bad \udc80")
    assert known(frontier, "a/1").detail == "bad \udc80"


@pytest.mark.parametrize("limits", [{}, {"pages": 1}, {"per_host": 0}])
def test_the_work_of_a_round_does_not_grow_with_the_queue(frontier, limits):
    worker, steps, work = Crawler(frontier), [], []
    frontier._database._connection.set_progress_handler(lambda: steps.append(1), 10)
    for size in (50, 5000):
        add(frontier, *(f"h{number % (size // 5)}/{size}/{number}" for number in range(size)))
        worker.offer(new_hosts=0, **limits)
        steps.clear()
        worker.finish(worker.take(urls=2, new_hosts=3, **limits))
        for host in list(worker.hosts):
            worker.release(host)
        frontier.status(5)
        work.append(len(steps))
    assert work[1] < work[0] * 1.5


def test_a_checkpoint_runs_only_under_the_write_lock_and_keeps_the_log_short(path, monkeypatch):
    monkeypatch.setattr(database, "WAL_BYTES", 200_000)
    was_locked, rows = [], database.Database.rows

    def watched(self, sql, *arguments):
        if "wal_checkpoint" in sql:
            with closing(sqlite3.connect(path, timeout=0)) as other, pytest.raises(sqlite3.Error, match="locked"):
                other.execute("BEGIN IMMEDIATE")
            was_locked.append(True)
        return rows(self, sql, *arguments)

    monkeypatch.setattr(database.Database, "rows", watched)
    with closing(SqliteFrontier(path)) as frontier:
        frontier.open_run(Run(1, False, {}), keep_queue=False)
        for _ in range(200):
            frontier.commit(None, Batch(log=[bytes(10_000)]))
            assert os.path.getsize(f"{path}-wal") < 300_000
        assert frontier._database.value("PRAGMA wal_autocheckpoint") == 0
    assert 10 < len(was_locked) < 50


@pytest.mark.parametrize("left", [(), ("-wal",), ("-wal", "-shm")])
def test_a_read_only_store_is_read_whole_and_left_as_it_is(frontier, path, tmp_path, monkeypatch, left):
    add(frontier, "a/")
    if not left:
        frontier.close()
    (folder := tmp_path / "copy ?#%").mkdir()
    for suffix in ("", *left):
        subprocess.run(["cp", f"{path}{suffix}", folder], check=True)
    names = sorted(os.listdir(folder))
    monkeypatch.setattr(os, "access", lambda *_: False)  # No file is read-only to root.
    with closing(open_backend(None, folder)) as copy:
        assert copy.status().queued == 1
        with pytest.raises(StoreError, match="read-only"):
            add(copy, "a/more")
    assert sorted(os.listdir(folder)) == names


@pytest.mark.parametrize(("kind", "warnings"), [("ext4", 0), ("nfs4", 1), ("fuse.sshfs", 1)])
def test_a_network_file_system_gets_a_warning(frontier, path, tmp_path, monkeypatch, kind, warnings):
    device = path.stat().st_dev
    monkeypatch.setattr(mounts, "MOUNTS", tmp_path / "mountinfo")
    mounts.MOUNTS.write_text(
        "20 1 999:9 / /other rw - cifs //nas/share rw\n"
        f"21 1 {os.major(device)}:{os.minor(device)} / /data rw shared:1 - {kind} nas:/data rw\n"
    )
    assert len(frontier.risks()) == warnings
