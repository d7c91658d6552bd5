import json
import random
import threading

import pytest

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import StoreError
from spongescrapy.queries import files, paging
from spongescrapy.service.children import ChildEnvironment, ConcurrencyLimiter, run_child
from spongescrapy.service.errors import BusyError
from spongescrapy.service.scans import Scans


def drain(page_after):
    page = page_after(None)
    items = list(page.items)
    while page.next is not None:
        page = page_after(page.next)
        items += page.items
    return items


@pytest.mark.parametrize("seed", range(20))
def test_lines_come_once_each_however_they_are_cut(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(paging, "_BLOCK_BYTES", chance.randint(1, 300))
    monkeypatch.setattr(paging, "SECONDS", chance.choice([0, 10]))
    lines = [{"n": n, "type": chance.choice("aab"), "text": "x" * chance.randrange(80)} for n in range(60)]
    path = tmp_path / "lines"
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines) + '{"type": "b", "torn')
    limit = chance.randint(1, 9)
    found = drain(lambda after: paging.page_of_lines(path, b'"b"', json.loads, after, limit))
    assert found == [line for line in lines if line["type"] == "b"]


@pytest.mark.parametrize("seed", range(10))
def test_files_come_once_each(seed, tmp_path):
    chance, directory = random.Random(seed), CrawlDirectory(tmp_path)
    names = {"/".join([*chance.choices(["a", "a-b", "z"], k=chance.randrange(4)), f"{n}.txt"]) for n in range(40)}
    for path in [directory.warc / "1.warc.gz", *(directory.run_folder(1) / name for name in names)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    limit = chance.randint(1, 7)
    found = [item["path"] for item in drain(lambda after: files.listing(directory, 1, after, limit))]
    assert sorted(found) == sorted([*names, "warc/1.warc.gz"])


def numbers():
    yield from ({"n": n} if n % 3 else None for n in range(900))


def test_a_cursor_outlives_its_scan():
    expected, scans = [item for item in numbers() if item], Scans()
    assert drain(lambda after: scans.page("q", numbers, after, 70)) == expected
    assert drain(lambda after: Scans().page("q", numbers, after, 70)) == expected


def test_a_slow_scan_gives_an_empty_page_and_then_its_fault():
    go_on, scans = threading.Event(), Scans()

    def slow():
        go_on.wait(60)
        yield None
        raise StoreError("lost")

    assert scans.page("q", slow, None, 10) == ([], "0")
    go_on.set()
    with pytest.raises(StoreError, match="lost"):
        drain(lambda after: scans.page("q", slow, after or "0", 10))


def test_an_errand_that_hangs_in_a_pattern_is_killed(tmp_path):
    arguments = ["timeit", "-s", "import re", "re.match('(a*)*b', 'a' * 60)"]
    assert run_child(arguments, None, ChildEnvironment(tmp_path, {}), 0.3).code is None


def test_a_full_gate_refuses_at_once():
    gate = ConcurrencyLimiter(1, 0)
    with gate.passage(), pytest.raises(BusyError), gate.passage():
        pass
    with gate.passage():
        pass
