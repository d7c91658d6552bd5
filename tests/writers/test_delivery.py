import json
import os
import random
import resource
import subprocess
import sys

import pytest

from spongescrapy.errors import EvictedError, StoreError, StoreUnavailableError, WriterError
from spongescrapy.frontier.history import LogEntry, log_entries
from spongescrapy.frontier.model import Batch
from tests.support.programs import wait_for
from tests.support.project import ROOT
from tests.writers.bench import gone, ids_in, record, rows, settle

JSONL = {"type": "jsonl"}
APPEND = {"type": "csv", "path": "all.csv", "append": True}
PLUGIN = """
import json, sys, time
from spongescrapy.writers.base import ServerOptions, Writer, WriterUnavailableError

class Options(ServerOptions):
    api_key: str = ""

class Mine(Writer):
    Options = Options

    def write(self, records):
        folder = self.place.job_folder
        while (folder / "hang").exists():
            time.sleep(0.01)
        ids = [record.pop("id") for record in records]
        if (folder / "down").exists():
            raise WriterUnavailableError(f"no answer for {self.options.api_key}")
        if (folder / "broken").exists():
            raise KeyError(self.options.api_key)
        with open(folder / "got.jsonl", "a") as file:
            file.writelines(json.dumps({"id": id}) + "\\n" for id in ids)

    def close(self):
        if (self.place.job_folder / "exit").exists():
            sys.exit("no flush")
"""


def with_plugin(bench, **options):
    run = bench({"type": "mine.py:Mine", "api_key": "hunter2"} | options, JSONL)
    (run.folder / "mine.py").write_text(PLUGIN)
    return run


def numbers(count):
    return [str(number) for number in range(count)]


def test_files_exist_when_there_is_nothing_to_write(bench):
    run = bench(JSONL, {"type": "urls", "path": "deep/u.txt"}, {"type": "print", "path": "p.txt"}, {"type": "warc"})
    run.deliver()
    for name in ("crawl.log", "changes.jsonl", "records.jsonl", "deep/u.txt", "p.txt"):
        assert run.output(name).read_bytes() == b""


def test_each_outlet_gets_its_part(bench):
    run = bench(JSONL, {"type": "jsonl", "path": "gone.jsonl", "types": ["gone"]})
    run.frontier.commit(None, Batch(log=[LogEntry(line="only a line").encode()]))
    run.deliver([record("a", text="x\u2028y\x85"), record("b")], gone("c"))
    assert ids_in(run.output("records.jsonl")) == ["a", "b", "gone c"]
    assert ids_in(run.output("gone.jsonl")) == ["gone c"]
    assert run.output("crawl.log").read_text() == "only a line\nhttp://site.test/a\nhttp://site.test/c\n"
    assert len(run.output("changes.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes() + b'{"id": "2"}\n{"id": "torn' * 50),
        lambda path: os.truncate(path, 20),
        lambda path: path.unlink(),
    ],
    ids=["longer", "shorter", "missing"],
)
def test_a_resume_mends_a_file(bench, damage):
    run = bench(JSONL)
    run.deliver(record(0), record(1))
    damage(run.output("records.jsonl"))
    run.deliver(record(2))
    assert ids_in(run.output("records.jsonl")) == numbers(3)


def test_a_new_coordinator_writes_files_anew_and_carries_the_others_on(bench):
    run = with_plugin(bench)
    run.writers.append(APPEND)
    run.deliver(record("earlier"))
    run.new_run()
    for number, host in enumerate("abab"):
        run.deliver(record(number, **{f"field{number}": 1}), host=host)
        assert ids_in(run.output("records.jsonl", host)) == numbers(number + 1)
        earlier = ["earlier"] if host == "a" else []
        assert [row[0] for row in rows(run.folder / host / "all.csv")] == ["id", *earlier, *numbers(number + 1)]
    assert ids_in(run.folder / "got.jsonl") == ["earlier", *numbers(4)]


def test_an_evicted_coordinator_leaves_the_files_alone(bench):
    run = bench(JSONL)
    old = run.lead()
    run.deliver(record(0))
    old.start()
    old.close(5)
    assert isinstance(old.error, EvictedError)
    assert ids_in(run.output("records.jsonl")) == ["0"]


def test_a_coordinator_that_slept_into_the_next_run_writes_none_of_it(bench, monkeypatch):
    monkeypatch.setattr("spongescrapy.crawl.run.delivery.TRUST_SECONDS", 0)
    run = bench(JSONL)
    path = run.output("records.jsonl")
    with run.delivering() as delivery:
        settle(delivery)
        run.new_run()
        delivery.notify(run.log(record(0)))
        assert isinstance(wait_for(lambda: delivery.error), EvictedError)
    assert path.read_bytes() == b""


def test_an_outage_of_the_store_is_waited_out(bench, monkeypatch):
    run = bench(JSONL, APPEND)
    chance, store = random.Random(1), type(run.frontier)
    acknowledge = store.acknowledge

    def flaky(*args):
        if chance.random() < 0.5:
            acknowledge(*args)
        if chance.random() < 0.4:
            raise StoreUnavailableError("away")
        acknowledge(*args)

    monkeypatch.setattr(store, "acknowledge", flaky)
    run.deliver(*(record(number, late=1) for number in range(40)))
    assert ids_in(run.output("records.jsonl")) == [row[0] for row in rows(run.folder / "a/all.csv")[1:]] == numbers(40)


def test_a_flush_and_a_close_do_not_wait_for_more_entries(bench, monkeypatch):
    monkeypatch.setattr("spongescrapy.crawl.run.delivery.GATHER_SECONDS", 3600)
    run = bench(JSONL)
    with run.delivering() as delivery:
        delivery.notify(run.log(record("a")))
        settle(delivery)
        delivery.notify(run.log(record("b")))
        delivery.flush()
        settle(delivery)
        delivery.notify(run.log(record("c")))
        delivery.close(40)
    assert ids_in(run.output("records.jsonl")) == ["a", "b", "c"]


@pytest.mark.parametrize("data", [b"x\x01 rubbish", b"", "{}", 7, None])
def test_a_damaged_entry_is_named(bench, data):
    run = bench(JSONL)
    run.frontier.commit(None, Batch(log=[data]))
    with pytest.raises(StoreError, match="Entry 1"):
        list(log_entries(run.frontier))
    error = run.attempt()
    assert isinstance(error, StoreError)
    assert "Entry 1" in str(error)


def test_level_writers_share_one_decoding(bench, monkeypatch):
    run = with_plugin(bench)
    decoded, decode = [], LogEntry.decode
    monkeypatch.setattr(LogEntry, "decode", lambda data: decoded.append(1) or decode(data))
    with run.delivering() as delivery:
        settle(delivery)
        delivery.notify(run.log(*map(record, range(300))))
        settle(delivery)
    assert len(decoded) == 300
    assert ids_in(run.folder / "got.jsonl") == ids_in(run.output("records.jsonl")) == numbers(300)


def test_a_hanging_writer_holds_up_no_file_and_no_close_and_hoards_nothing(bench):
    run = with_plugin(bench)
    (run.folder / "hang").touch()
    run.log(*(record(number, text="x" * 500_000) for number in range(40)))
    with run.delivering() as delivery:
        wait_for(lambda: run.frontier.notes("run:cursors").get("writers.1.path", {}).get("entry") == 40)
        assert (delivery.lag, delivery.idle) == (40, False)
        assert delivery._sinks["writers.0"].offered < 15
    assert delivery.error is None
    (run.folder / "hang").unlink()
    run.deliver()
    assert set(ids_in(run.folder / "got.jsonl")) == set(numbers(40))


def test_a_call_that_never_returns_ends_the_run(bench):
    run = with_plugin(bench, retry_for=0, timeout=0.05)
    (run.folder / "hang").touch()
    assert "has not answered" in str(run.attempt(record(0)))
    (run.folder / "hang").unlink()


def test_a_writer_that_is_down_is_tried_again_with_whole_records(bench, caplog):
    run = with_plugin(bench)
    (run.folder / "down").touch()
    run.log(record(0))
    with run.delivering() as delivery:
        wait_for(lambda: "unavailable: no answer for ***" in caplog.text)
        (run.folder / "down").unlink()
        settle(delivery)
    assert ids_in(run.folder / "got.jsonl") == ["0"]


@pytest.mark.parametrize(("fault", "cause"), [("down", "after 0.2 s"), ("broken", "KeyError"), ("exit", "no flush")])
def test_a_failing_writer_is_named_and_a_resume_delivers_the_rest(bench, fault, cause):
    run = with_plugin(bench, retry_for=0.2)
    run.deliver(record(0))
    (run.folder / fault).touch()
    error = run.attempt(record(1))
    assert isinstance(error, WriterError)
    assert [word in str(error) for word in ("mine.py:Mine", cause, "hunter2")] == [True, True, False]
    (run.folder / fault).unlink()
    run.writers[0]["api_key"] = "edited"
    run.deliver(record(2))
    assert ids_in(run.folder / "got.jsonl") == ids_in(run.output("records.jsonl")) == numbers(3)


def test_two_writers_may_not_share_a_file(bench):
    assert "Two writers" in str(bench(JSONL, {"type": "urls", "path": "./records.jsonl"}).attempt())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_named(bench):
    error = bench({"type": "jsonl", "path": "/dev/full"}).attempt(record(0))
    assert str(error) == "The jsonl writer (writers.0) cannot write /dev/full: No space left on device."


def deliver_in_a_child(run, *lines, **options):
    prelude = ["import os, pathlib, sys", "from tests.writers.bench import *"]
    made = f"run = Bench(pathlib.Path({str(run.folder)!r}), *json.loads({json.dumps(run.writers)!r}))"
    command = [sys.executable, "-c", "\n".join([*prelude, made, *lines])]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60, **options)


def test_a_write_that_fails_halfway_leaves_whole_records(bench):
    run = bench(JSONL)
    run.log(*(record(number, text="x" * 100_000) for number in range(60)))
    limit = (3_000_000, 3_000_000)
    done = deliver_in_a_child(
        run, "print(run.attempt())", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert "records.jsonl: File too large" in done.stdout
    assert 0 < len(ids_in(run.output("records.jsonl"))) < 60
    run.deliver()
    assert ids_in(run.output("records.jsonl")) == numbers(60)


KILL_AT_EVERY_STEP = """
import signal
from spongescrapy.job.plugins import plugin_class
plugin_class("writer", "csv", run.folder)
folder, writers, store = run.folder, run.writers, type(run.frontier)
run.frontier.close()

def fatal(function, tears=False):
    def call(*args):
        global steps
        steps -= 1
        if steps == 0:
            if tears:
                function(args[0], args[1][: len(args[1]) // 2], args[2])
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*args)
    return call

def child(work):
    if (pid := os.fork()) == 0:
        work()
        os._exit(0)
    return os.waitpid(pid, 0)[1]

def dying():
    os.pwrite, os.ftruncate, os.replace = fatal(os.pwrite, True), fatal(os.ftruncate), fatal(os.replace)
    store.acknowledge = fatal(store.acknowledge)
    Bench(copy, *writers).deliver()

import shutil
os.fsync = lambda descriptor: None
for steps in range(1, 200):
    copy = shutil.copytree(folder, folder.with_name(f"killed{steps}"))
    if child(dying) == 0:
        break
"""


def test_a_kill_at_any_step_leaves_each_record_once(bench):
    run = bench(JSONL, APPEND)
    run.deliver(record("earlier", text="two\r\nlines"))
    run.new_run()
    run.log(*(record(number, text='a "b"\r\nc', **{f"late{number // 9}": 1}) for number in range(12)))
    assert deliver_in_a_child(run, KILL_AT_EVERY_STEP).stderr == ""
    run.deliver()
    assert [row[0] for row in rows(run.folder / "a/all.csv")] == ["id", "earlier", *numbers(12)]
    copies = list(run.folder.parent.glob("killed*"))
    assert 20 < len(copies) < 199
    for folder in copies:
        resumed = type(run)(folder, *run.writers)
        resumed.deliver()
        for name in ("all.csv", "runs/2/records.jsonl", "runs/2/crawl.log", "runs/2/changes.jsonl"):
            assert (folder / "a" / name).read_bytes() == (run.folder / "a" / name).read_bytes(), folder
        resumed.frontier.close()


def test_a_closed_pipe_ends_the_printing_only(bench):
    run = bench({"type": "print", "path": "out.txt"})
    run.log(record(0), record(1))
    done = deliver_in_a_child(
        run, "reader, writer = os.pipe()", "os.dup2(writer, 1)", "os.close(reader)", "run.deliver()"
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert run.output("out.txt").read_text().count("http://site.test/") == 2


def test_a_pipe_that_nobody_reads_does_not_keep_the_process(bench):
    run = bench({"type": "print"})
    run.log(record(0, text="x" * 1_000_000))
    stuck = ["reader, writer = os.pipe()", "os.dup2(writer, 1)", "with run.delivering(): os.read(reader, 1)"]
    assert deliver_in_a_child(run, *stuck).returncode == 0


def test_standard_output_that_is_a_file_keeps_what_it_held(bench, tmp_path):
    run = bench({"type": "urls", "path": "/dev/stdout"})
    run.log(record(0))
    (out := tmp_path / "all.txt").write_text("earlier\n")
    deliver_in_a_child(run, f"os.dup2(os.open({str(out)!r}, os.O_WRONLY | os.O_APPEND), 1)", "run.deliver()")
    assert out.read_text().splitlines() == ["earlier", record(0)["url"]]
