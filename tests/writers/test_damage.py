"""Another program deletes, replaces or cuts an output file while it is written."""

import os
import shutil

import pytest

from spongescrapy.errors import EvictedError
from spongescrapy.writers.output import OutputFile
from tests.support.programs import wait_for
from tests.writers.bench import ids_in, record, rows, settle

APPEND = {"type": "csv", "path": "all.csv", "append": True, "fields": ["id", "v"]}


def replace(path, edit):
    path.with_suffix(".new").write_bytes(edit(path.read_bytes()))
    path.with_suffix(".new").replace(path)


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "its folder deleted": lambda path: shutil.rmtree(path.parent),
    "moved": lambda path: path.rename(path.with_suffix(".old")),
    "emptied": lambda path: os.truncate(path, 0),
    "cut": lambda path: os.truncate(path, 20),
    "replaced by as many bytes": lambda path: replace(path, bytes.upper),
    "overwritten": lambda path: path.write_bytes(b"other\n" * 500),
}


@pytest.mark.parametrize("more", [[], [2]], ids=["at the end", "midway"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_written_anew(bench, caplog, damage, more):
    run = bench({"type": "jsonl", "path": "j/out"}, {"type": "csv", "path": "c/out"})
    delivery = run.lead()
    delivery.start()
    delivery.notify(run.log(record(0), record(1)))
    settle(delivery)
    for name in ("j/out", "c/out"):
        DAMAGE[damage](run.output(name))
    delivery.notify(run.log(*(record(number, late=1) for number in more)))
    delivery.close(40)
    assert delivery.error is None
    expected = list(map(str, [0, 1, *more]))
    assert ids_in(run.output("j/out")) == [row[0] for row in rows(run.output("c/out"))[1:]] == expected
    assert "j/out was deleted or changed" in caplog.text


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_before_a_resume_is_mended(bench, damage):
    run = bench("jsonl")
    run.deliver(record(0), record(1))
    DAMAGE[damage](run.output("records.jsonl"))
    run.deliver(record(2))
    assert ids_in(run.output("records.jsonl")) == ["0", "1", "2"]


def test_a_cut_just_before_a_write_leaves_no_hole(bench, monkeypatch):
    run, pwrite, cuts = bench("jsonl"), os.pwrite, [0]

    def cut_first(descriptor, data, offset):
        if b'"id":"late"' in bytes(data) and cuts:
            os.ftruncate(descriptor, cuts.pop())
        return pwrite(descriptor, data, offset)

    run.deliver(record(0))
    monkeypatch.setattr(os, "pwrite", cut_first)
    run.deliver(record("late"))
    assert (ids_in(run.output("records.jsonl")), cuts) == (["0", "late"], [])


def test_damage_too_late_to_mend_is_an_error(bench, monkeypatch):
    run, close = bench("jsonl"), OutputFile.close
    with monkeypatch.context() as patch:  # The crawl's own log is closed first.
        patch.setattr(OutputFile, "close", lambda self: run.output("records.jsonl").write_text("") or close(self))
        assert "records.jsonl: another program has changed it" in str(run.attempt(record(0)))
    run.deliver()
    assert ids_in(run.output("records.jsonl")) == ["0"]


def test_endless_damage_stops_the_run(bench, monkeypatch):
    monkeypatch.setattr("spongescrapy.writers.output.is_at", lambda descriptor, path: path.name != "records.jsonl")
    assert "keeps changing it" in str(bench("jsonl").attempt(record(0)))


def test_a_successors_writing_is_not_cut_as_damage(bench):
    run = bench("jsonl")
    run.log(record(0))
    with run.delivering() as old:
        settle(old)
        run.deliver(record(1))
        assert isinstance(wait_for(lambda: old.error), EvictedError)
    assert ids_in(run.output("records.jsonl")) == ["0", "1"]


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        (DAMAGE["deleted"], []),
        (lambda path: os.truncate(path, path.stat().st_size - 3), ["a", "b"]),
        (lambda path: os.truncate(path, path.read_bytes().index(b"lines")), ["a"]),
        (lambda path: replace(path, lambda text: text.replace(b"a,1", b"a,1\r\nmine,2")), ["a", "mine", "b", "0"]),
    ],
    ids=["deleted", "cut in this run", "cut in an earlier run", "edited"],
)
def test_a_file_that_grows_over_runs_keeps_the_whole_rows_that_are_left(bench, damage, left):
    run = bench(APPEND)
    run.deliver(record("a", v=1), record("b", v="two\nlines"))
    run.new_run()
    with run.delivering() as delivery:
        delivery.notify(run.log(record(0, v=1)))
        settle(delivery)
        damage(run.folder / "a/all.csv")
        delivery.notify(run.log(record(1, v=1)))
        settle(delivery)
    assert [row[0] for row in rows(run.folder / "a/all.csv")] == ["id", *left, "0", "1"]
