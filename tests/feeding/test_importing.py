"""An import that is cut off anywhere ends as an undisturbed one does."""

import random

import pytest

from spongescrapy.errors import StoreError
from spongescrapy.feeding import importing, sorting
from spongescrapy.feeding.importing import ListImport
from spongescrapy.feeding.requests import ImportAction, ImportRequest
from tests.frontier.workers import Crawler


class CutOffError(Exception):
    pass


@pytest.fixture
def listed(bench, monkeypatch):
    """The URLs of a list that takes several sorted runs. Each hundredth line is bad."""
    for module, name, value in [
        (importing, "UNSORTED", 100),
        (importing, "BATCH", 30),
        (importing, "_LINES_A_TICK", 40),
        (sorting, "RUN_BYTES", 20_000),
        (sorting, "_BLOCK_BYTES", 2000),
    ]:
        monkeypatch.setattr(module, name, value)
    lines = [f"http://h{number % 3}.example/{number}" for number in random.Random(0).sample(range(1000), 1000)]
    lines[::100] = ["oops"] * 10
    bench.write("list.txt", *lines)
    bench.open_run()
    return [line for line in lines if line != "oops"]


def run_import(bench, ticks=10**6):
    told = []

    def on_progress(progress):
        told.append(progress)
        if len(told) > ticks:
            raise CutOffError

    request = ImportRequest(bench.folder / "list.txt", "list.txt", "1", ImportAction.FORCE)
    return ListImport(bench.job, bench.directory, request, marks=False).run(bench.frontier, on_progress), told


@pytest.mark.parametrize("ticks", [0, 2, 4, 9, 17, 24, 30, 50])
def test_each_url_goes_in_once_wherever_the_import_is_cut(bench, listed, ticks):
    with pytest.raises(CutOffError):
        run_import(bench, ticks)
    worker = Crawler(bench.frontier)
    worker.finish(early := worker.take(urls=1000))
    report, _ = run_import(bench)
    assert sorted([task.url for task in early] + bench.urls()) == sorted(listed)
    assert (report.counts.earlier, report.counts.queued, report.counts.unreadable) == (len(early), 990 - len(early), 10)
    rejected = (bench.directory.path / "bad-lines" / "list.txt.txt").read_text()
    assert rejected == "".join(f"line {number}: not a URL: oops\n" for number in range(1, 1000, 100))
    assert not list(bench.directory.state.glob("sorting/*"))
    assert run_import(bench)[0].was_done


def test_a_resume_does_not_read_again_what_is_sorted(bench, listed):
    with pytest.raises(CutOffError):
        run_import(bench, 30)
    assert not any("read" in progress for progress in run_import(bench)[1])


def test_the_start_of_a_list_keeps_its_order(bench, listed):
    run_import(bench)
    first = [url for url in listed[:100] if "//h0." in url]
    assert [task.url for task in Crawler(bench.frontier).take(urls=len(first)) if task.host == "h0.example"] == first


def test_damaged_sorted_runs_are_made_again(bench, listed):
    with pytest.raises(CutOffError):
        run_import(bench, 30)
    [runs] = bench.directory.state.glob("sorting/*.runs")
    runs.write_bytes(bytes(runs.stat().st_size))
    with pytest.raises(StoreError, match="again"):
        run_import(bench)
    run_import(bench)
    assert bench.urls() == sorted(listed)
