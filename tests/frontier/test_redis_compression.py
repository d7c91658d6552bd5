"""What Redis keeps in a short form comes back as it was given."""

import hashlib
import random

import pytest
import redis

from spongescrapy.frontier.history import LogEntry, PageHistory, Version
from spongescrapy.frontier.model import Batch, Kind, Run, Task, Verdict, Visit
from spongescrapy.frontier.redis import compression
from spongescrapy.frontier.redis.entries import pack_visit, unpack_visit
from tests.frontier.test_redis_faults import begin, fails_for_good


def page(name, chance, size):
    url = f"http://a.test/{name}"
    records = [{"id": name, "url": url, "text": chance.randbytes(size).hex()}]
    history = PageHistory(f"a.test/{name}", url, chance.randint(0, 3), True, version=Version(records=records))
    return history.to_row(), LogEntry("line", records).encode()


@pytest.mark.parametrize("seed", range(3))
def test_the_log_stays_whole_while_the_rows_that_it_repeats_change(store, seed):
    chance, history = random.Random(seed), {}
    for run in (1, 2):
        store.open_run(Run(run, False, {}), keep_queue=False)
        log = []
        for _ in range(40):
            batch = Batch(forgotten=[f"a.test/{chance.randrange(12)}"])
            for _ in range(chance.randrange(5)):
                row, entry = page(str(chance.randrange(6)), chance, chance.choice([0, 100, 3000]))
                batch.history += [row] * (chance.random() < 0.8)
                batch.log += chance.choice([[entry], [entry], [], [entry, entry], [b"z", b" ", b"{", b""]])
            store.commit(None, batch)
            log += batch.log
            history = history | {row.key: row for row in batch.history}
            history.pop(batch.forgotten[0], None)
        assert store.read(0, 1000) == list(enumerate(log, 1))
        assert {row.key: row for row in store.history()} == history


def test_a_pages_records_are_kept_once_and_a_lost_row_is_noticed(redis_server, tmp_path):
    frontier, token = begin(redis_server.url, tmp_path)
    row, entry = page("long", random.Random(1), 100_000)
    frontier.commit(token, Batch(history=[row], log=[entry]))
    admin = redis.Redis.from_url(redis_server.url)
    assert admin.memory_usage("sponge:{job}:log") < len(entry) / 10
    admin.hdel("sponge:{job}:history", row.key)
    fails_for_good(lambda: frontier.read(0, 9), "damaged")


@pytest.mark.parametrize("origin", ["http://a.test", "https://www.a.test", "http://a.test:81", "http://[::1]:81"])
def test_a_visit_comes_back_whole(origin):
    pick = random.Random(origin).choice
    for _ in range(300):
        key = pick(["a.test/x", "a.test:81/x", "[::1]:81/x", "sitemap a.test/x", "request 01", "/x"])
        url, host, via = pick([f"{origin}/x", f"{origin}/y"]), pick(["a.test", "[::1]", ""]), pick([None, f"{origin}/"])
        task = Task(key, url, host, Kind.PAGE, 1, pick(["", "L"]), via, tries=pick([0, 2]), chain=pick([(), ("k",)]))
        ending = (pick(["", "why"]), pick([0, 200]), pick([None, url]), pick([False, True]))
        visit = pick([Visit(task, Verdict.QUEUED), Visit(task, pick([Verdict.FETCHED, Verdict.FAILED]), *ending)])
        assert unpack_visit(key, pack_visit(visit).encode()) == visit


def test_the_dictionaries_are_those_of_format_2():
    assert hashlib.sha1(compression._ROW_WORDS + compression._ENTRY_WORDS).hexdigest()[:12] == "bc86edf7f378"
