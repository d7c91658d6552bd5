"""Runs, the coordinator, the log, the history and notes."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from spongescrapy.errors import EvictedError, StoreError
from spongescrapy.frontier.model import Batch, Flag, HistoryRow, Kind, Outcome, Run, Verdict, Visit
from tests.frontier.workers import Crawler, add, keys, task


def test_runs_open_in_turn(store):
    assert store.status().run is None
    assert [store.open_run(Run(number, False, {"n": number}), keep_queue=False) for number in (2, 1, 1, 3, 2)] == [
        False,
        True,
        False,
        False,
        True,
    ]
    store.update_run({"paused": True}, ended=True)
    assert store.status().run == Run(2, True, {"n": 2, "paused": True})


def test_only_history_and_lasting_notes_need_no_run(store):
    store.commit(None, Batch(history=[HistoryRow("a/1", 0, False, b"x")], notes={"job": {"job": {"name": "n"}}}))
    assert (list(store.recall(["a/1", "a/2"])), store.notes("job")) == (["a/1"], {"job": {"name": "n"}})
    with pytest.raises(StoreError):
        add(store, "a/1")
    with pytest.raises(StoreError):
        store.join("early")


def test_an_ended_run_gives_no_leases_until_it_is_reopened(frontier):
    add(frontier, "a/1")
    worker = Crawler(frontier)
    frontier.update_run({}, ended=True)
    offer = worker.offer()
    assert (offer.grants, offer.run.ended) == ([], True)
    frontier.update_run({}, ended=False)
    assert keys(worker.take()) == ["a/1"]


@pytest.mark.parametrize("other_urls", [0, 9])
@pytest.mark.parametrize("keep_queue", [True, False])
def test_what_a_new_run_keeps(frontier, keep_queue, other_urls):
    fed = [task(key, flags=Flag.FED) for key in ("a/leased", "a/queued", "held/1")]
    rest = ["b/leased", *(f"c/{number}" for number in range(other_urls))]
    worker = Crawler(frontier)
    add(frontier, "a/done", *fed, *rest, holds={"held": 100}, log=[b"old"], counters={"old": 1})
    add(frontier, notes={"run:x": {"k": 1}, "x": {"k": 2}}, history=[HistoryRow("a/done", 1, True, b"")])
    worker.finish(worker.take(urls=2, new_hosts=2)[:1])
    frontier.open_run(Run(2, False, {}), keep_queue=keep_queue)

    status, kept = frontier.status(9), ["a/leased", "a/queued", *(rest if keep_queue else [])]
    assert (status.queued, status.leased, status.pages, status.written) == (len(kept) + 1, 0, 0, 0)
    assert (status.workers, status.counters, status.shares) == ([], {}, {})
    assert sum(size for _, size in status.hosts) == status.queued
    assert (frontier.read(0, 9), frontier.notes("run:x"), frontier.notes("x")) == ([], {}, {"k": 2})
    assert (frontier.lookup(["a/done"]), len(frontier.recall(["a/done"]))) == ({}, 1)
    assert sorted(keys(Crawler(frontier, "new").take(per_host=9, hosts={"a": 2}))) == sorted(kept)
    with pytest.raises(EvictedError):
        worker.offer()


def test_a_new_run_fetches_what_was_queued_for_a_replay(frontier):
    worker = Crawler(frontier)
    add(frontier, task("a/1", depth=2), "a/2")
    worker.finish(worker.take())
    worker.release("a", memo={"old": True})
    add(frontier, "a/1", replay=True)
    frontier.open_run(Run(2, False, {}), keep_queue=True)
    [grant] = Crawler(frontier).offer().grants
    assert (grant.memo, [lease.task for lease in grant.leases]) == ({}, [task("a/1")])


def test_only_the_coordinator_acknowledges_and_ends_the_run(frontier):
    child, lead = Crawler(frontier, "child"), Crawler(frontier, "lead", may_lead=True)
    assert (child.offer().coordinator, lead.offer().coordinator) == (False, True)
    with pytest.raises(EvictedError):
        frontier.acknowledge(child.token, {"jsonl": [9, 9]})
    with pytest.raises(EvictedError):
        frontier.update_run({}, ended=True, token=child.token)
    frontier.acknowledge(lead.token, {"jsonl": [1, 20]})
    frontier.acknowledge(lead.token, {"csv": [2, 30]})
    assert frontier.notes("run:cursors") == {"jsonl": [1, 20], "csv": [2, 30]}
    assert not frontier.status().run.ended


def test_outcomes_need_a_token(frontier):
    add(frontier, "a/1")
    [out] = Crawler(frontier).take()
    with pytest.raises(StoreError):
        frontier.commit(None, Batch([Outcome(Visit(out, Verdict.FETCHED))]))
    assert frontier.status().leased == 1


def test_status(frontier):
    add(frontier, "a/1", "b/1", "b/2", "b/3", "b/4", "c/1", task("c/2", kind=Kind.ASSET), counters={"x": 2, "y": 1})
    gone = Crawler(frontier, "gone")
    gone.finish(gone.take(new_hosts=1))
    frontier.leave(gone.token)
    worker = Crawler(frontier, may_lead=True)
    worker.finish(worker.take(urls=2, new_hosts=1)[:1])
    worker.commit(counters={"x": 3, "y": -1})
    status = frontier.status(2)
    assert (status.pages, status.queued, status.leased, status.hosts) == (2, 5, 1, [("b", 3), ("c", 2)])
    assert (status.shares, status.counters) == ({"gone": 1, "one": 1}, {"x": 5, "y": 0})
    assert [(each.name, each.coordinator, each.pages, each.leased) for each in status.workers] == [("one", True, 1, 1)]
    assert frontier.status().hosts == []


def test_any_stretch_of_the_log_reads_back_as_it_was_written(frontier):
    chance = random.Random(1)
    sizes = chance.choices([1, 300, 2047, 0, 2048, 70_000], weights=[10, 10, 10, 1, 1, 1], k=150)
    log = [chance.randbytes(size) for size in sizes]
    add(frontier, log=log)
    for after in range(len(log) + 1):
        limit = chance.randint(1, 20)
        assert frontier.read(after, limit) == list(enumerate(log, 1))[after : after + limit]


def test_the_log_counts_from_one(frontier):
    add(frontier, log=[b"a", b""])
    add(frontier, log=[b"\0c"])
    assert frontier.read(0, 2) + frontier.read(2, 9) == [(1, b"a"), (2, b""), (3, b"\0c")]
    assert (frontier.read(3, 9), Crawler(frontier).offer().written) == ([], 3)


def test_history_can_be_rewritten_while_it_is_read(frontier):
    rows = [HistoryRow(f"a/{number}", number % 3, number % 2 == 0, b"%d" % number) for number in range(1500)]
    add(frontier, history=rows, forgotten=["a/0", "a/unknown"])
    assert sorted(frontier.history()) == sorted(rows[1:])
    met = []
    for row in frontier.history(live_before=2):
        met.append(row)
        add(frontier, history=[row._replace(data=b"new")] if len(met) % 50 == 0 else [])
    assert sorted(met) == sorted(row for row in rows[1:] if row.live and row.run < 2)


def test_notes(frontier):
    values = {f"k{number}": {"n": [number, 0.5, None, "é", {}]} for number in range(600)} | {"": False}
    add(frontier, notes={"one": values, "two": {"k1": 1}})
    assert (frontier.notes("one"), sorted(frontier.note_keys("one"))) == (values, sorted(values))
    add(frontier, notes={"one": {"k1": None, "k2": 0}})
    assert (frontier.notes("one", ["k1", "k2"]), frontier.notes("one", []), frontier.notes("two")) == (
        {"k2": 0},
        {},
        {"k1": 1},
    )


def test_clones_in_threads_lease_each_url_once_and_agree_on_claims(frontier):
    names = [f"h{number % 7}/{number}" for number in range(300)]
    add(frontier, *names)

    def crawl(name, own):
        worker, got = Crawler(own, name), []
        while own.status().queued:
            tasks = worker.take(urls=3, capacity=3)
            worker.finish(tasks)
            got += keys(tasks)
        winner = own.claim("run:first", {"key": name})["key"]
        own.close()
        return got, winner

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(crawl, "xyz", [frontier.clone() for _ in "xyz"]))
    assert sorted(key for got, _ in results for key in got) == sorted(names)
    assert len({winner for _, winner in results}) == 1
