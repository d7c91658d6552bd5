"""The sources of a running crawl: seeds file, recovery log and action directory."""

import gzip
import re
import sys
import time

import pytest

from spongescrapy.feeding.scope import SharedScope
from spongescrapy.frontier.model import Flag, Verdict
from spongescrapy.web.scope import Scope
from tests.frontier.workers import Crawler
from tests.support.programs import wait_for

HOME, DOCK = "http://port.example/", "http://dock.example/"

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whether a file is open")


def covered(bench, *urls):
    scope = Scope(bench.job)
    SharedScope(scope, bench.frontier).refresh()
    return [scope.covers(url) for url in urls]


def done_files(bench):
    return sorted(re.fullmatch(r"\d{17}\.(.*)", path.name)[1] for path in bench.directory.action.glob("done/*"))


def test_seeds_and_directives_shape_the_scope_of_their_run(bench):
    bench.write("seeds.txt", DOCK, "+quay.example", f"-{DOCK}private/", "ftp://dock.example/x")
    bench.open_run(seeds_file="seeds.txt", exclude=["dock"])
    bench.feed()
    assert [(task.url, task.flags) for task in Crawler(bench.frontier).take()] == [(DOCK, Flag.SEED)]
    assert covered(bench, DOCK + "a", "http://a.quay.example/", DOCK + "private/a") == [True, True, False]
    bench.close_feeders()
    bench.open_run()
    assert covered(bench, DOCK) == [False]


def test_an_edited_seeds_file_is_read_again(bench):
    path = bench.write("seeds.txt", DOCK)
    bench.open_run(seeds_file="seeds.txt")
    feeder = bench.feed()
    worker = Crawler(bench.frontier)
    worker.finish(worker.take())
    path.unlink()
    time.sleep(0.2)
    bench.write("seeds.txt", "quay.example", DOCK)
    assert wait_for(bench.urls) == ["http://quay.example/"]
    assert feeder.error is None


@only_on_linux
def test_a_seeds_file_that_stays_open_is_read_up_to_its_last_whole_line(bench, monkeypatch):
    monkeypatch.setattr("spongescrapy.feeding.feeder.MAX_WAIT_FOR_SEEDS", 0.2)
    path = bench.write("seeds.txt")
    bench.open_run(seeds_file="seeds.txt")
    feeder = bench.feed()
    with path.open("a", buffering=1) as growing:
        growing.write(f"{DOCK}\n{HOME}cut")
        wait_for(lambda: bench.urls() and not feeder.busy)
        assert bench.urls() == [DOCK]
    wait_for(lambda: bench.urls() == [DOCK, HOME + "cut"])


def test_a_recovery_log_counts_for_one_run(bench):
    bench.write("recover", f"F+ {HOME}", f"F+ {DOCK} LRE {HOME}", f"Ff {DOCK}", f"Fs {HOME}", f"Fe {HOME}out")
    bench.open_run(recovery_log="recover")
    bench.feed()
    worker = Crawler(bench.frontier)
    [left] = worker.take()
    assert (left.url, left.hops, left.via, left.depth) == (DOCK, "LRE", HOME, 2)
    assert bench.urls(Verdict.MARKED_DONE) == [HOME]
    worker.finish([left])
    bench.open_run(recovery_log="recover")
    bench.feed()
    assert list(bench.frontier.visits()) == []


def test_each_suffix_of_the_action_directory(bench, caplog):
    bench.open_run(exclude=["private"])
    bench.write("crawl/action/1.include", f"F+ {HOME}marked", f"{HOME}forced")
    bench.write("crawl/action/2.schedule", f"Fs {HOME}marked", f"Fs {DOCK}any", f"{DOCK}private")
    bench.write("crawl/action/3.FORCE", f"{HOME}forced")
    (bench.directory.action / "4.s.schedule.gz").write_bytes(gzip.compress(f"{HOME}in\n{DOCK}out\n".encode()))
    bench.write("crawl/action/5.seeds", "quay.example")
    bench.write("crawl/action/6.recover", f"F+ {HOME}left", f"F+ {HOME}had", f"Fs {HOME}had")
    bench.write("crawl/action/7.sh", f"{HOME}script")
    (bench.directory.action / "8.schedule").write_bytes(b"PK\x03\x04")
    bench.write("crawl/action/9.schedule.part", f"{HOME}early")
    bench.feed()
    assert bench.urls() == [DOCK + "any", HOME + "forced", HOME + "in", HOME + "left", "http://quay.example/"]
    assert (bench.urls(Verdict.OUT_OF_SCOPE), bench.urls(Verdict.EXCLUDED)) == ([DOCK + "out"], [DOCK + "private"])
    assert [name[0] for name in done_files(bench)] == list("12345678")
    assert "7.sh was not read" in caplog.text
    assert "8.schedule is a ZIP" in caplog.text
    bench.close_feeders()
    bench.open_run()
    assert covered(bench, "http://quay.example/a") == [True]


def test_marks_that_wait_in_the_action_directory_are_in_before_the_crawl_begins(bench):
    bench.open_run()
    bench.write("crawl/action/old.include", HOME)
    feeder = bench.start_feeder()
    wait_for(lambda: feeder.ready)
    assert bench.urls(Verdict.MARKED_DONE) == [HOME]


@only_on_linux
def test_a_file_that_is_being_written_waits_and_holds_up_no_other(bench):
    bench.open_run()
    feeder = bench.feed()
    with (bench.directory.action / "1.schedule").open("w", buffering=1) as slow:
        slow.write(f"{HOME}1\n{HOME}cut")
        bench.write("crawl/action/2.schedule", DOCK)
        wait_for(lambda: done_files(bench))
        time.sleep(0.3)
        assert (bench.urls(), feeder.busy) == ([DOCK], True)
        slow.write("-no-more\n")
    wait_for(lambda: not feeder.busy)
    assert bench.urls() == [DOCK, HOME + "1", HOME + "cut-no-more"]


def test_a_long_list_goes_to_a_child_that_close_ends(bench, caplog):
    bench.write("seeds.txt", "oops", *(f"{DOCK}{number}" for number in range(40_000)))
    bench.open_run(seeds_file="seeds.txt")
    feeder = bench.start_feeder()
    wait_for(lambda: bench.frontier.status().queued or feeder.error)
    assert feeder.progress.startswith("seeds.txt: ")
    feeder.close()
    assert feeder.error is None
    bench.feed()
    assert bench.frontier.status().queued == 40_000
    assert "seeds.txt, line 1: not a URL: oops" in caplog.text


def test_a_seeds_file_that_cannot_be_read_fails_the_run(bench):
    path = bench.write("seeds.txt", DOCK)
    bench.open_run(seeds_file="seeds.txt")
    path.unlink()
    feeder = bench.start_feeder()
    assert "seeds.txt: No such file" in str(wait_for(lambda: feeder.error))
    assert feeder.busy


@pytest.mark.parametrize(("public_only", "queued"), [("", 1), ("1", 0)])
def test_file_seeds(bench, monkeypatch, public_only, queued):
    monkeypatch.setenv("SPONGE_PUBLIC_ONLY", public_only)
    bench.write("seeds.txt", (bench.folder / "site").as_uri())
    bench.write("crawl/action/1.schedule", (bench.folder / "other").as_uri())
    bench.open_run(seeds_file="seeds.txt")
    bench.feed()
    assert len(bench.urls()) == queued
