"""Which URLs and hosts a worker gets, and when."""

import time
from dataclasses import replace

import pytest

from spongescrapy.errors import EvictedError
from spongescrapy.frontier import contract
from spongescrapy.frontier.model import HistoryRow, Kind, Verdict
from tests.frontier.workers import Crawler, add, keys, leased, task
from tests.support.programs import wait_for


def test_the_order_within_a_host(frontier):
    add(frontier, task("a/crowd", rank=1), task("a/deep", depth=2), task("a/z", depth=1), task("a/y", depth=1))
    add(frontier, task("a/asset", kind=Kind.ASSET, depth=9, rank=5), task("a/nearer", depth=7), "a/nearer")
    worker = Crawler(frontier)
    assert keys(worker.take(urls=2) + worker.take()) == ["a/asset", "a/nearer", "a/z", "a/y", "a/deep", "a/crowd"]


def test_a_lease_brings_its_history(frontier):
    row = HistoryRow("a/1", 3, True, b"\0\xff")
    add(frontier, "a/1", "a/2", history=[row])
    assert [lease.history for lease in Crawler(frontier).offer().grants[0].leases] == [row, None]


def test_hosts_go_out_the_longest_due_first(frontier):
    for host in "cab":
        add(frontier, f"{host}/1", f"{host}/2")
    worker = Crawler(frontier)
    offer = worker.offer(urls=1, new_hosts=1)
    assert (keys(leased(offer)), offer.hosts, offer.hosts_waiting) == (["c/1"], 3, True)
    worker.finish(leased(offer))
    worker.release("c")
    offer = worker.offer(urls=1)
    assert (keys(leased(offer)), offer.hosts_waiting) == (["a/1", "b/1", "c/2"], False)


def test_overdue_leaves_fresh_hosts_to_others(frontier):
    add(frontier, "a/1")
    offer = Crawler(frontier).offer(overdue=60)
    assert (offer.grants, offer.hosts_waiting) == ([], True)


def test_workers_share_a_host_as_far_as_its_capacity_goes(frontier):
    add(frontier, *(f"a/{number}" for number in range(20)))
    one, two = Crawler(frontier), Crawler(frontier, "two")
    one.offer(urls=1)
    assert two.offer(urls=1).grants == []
    assert one.offer(urls=1, slots=2, capacity=3).grants[0].slots == 2
    assert two.offer(urls=1).grants[0].slots == 1
    assert two.offer(urls=1, slots=3, capacity=3).grants[0].slots == 1
    assert one.offer(urls=1, slots=2, capacity=1).grants[0].slots == 2
    assert one.offer(urls=1, slots=1, capacity=3).grants[0].slots == 1
    assert two.offer(urls=1, slots=3, capacity=3).grants[0].slots == 2


def test_a_released_host_rests_and_keeps_its_memo(frontier):
    add(frontier, "a/1", "a/2")
    one, two = Crawler(frontier), Crawler(frontier, "two")
    one.finish(one.take(urls=1))
    released_at = time.time()
    one.release("a", 0.2, {"robots": ["é", None]})
    [grant] = wait_for(lambda: two.offer().grants)
    assert time.time() - released_at >= 0.2
    assert (grant.memo, grant.wait) == ({"robots": ["é", None]}, 0)


def test_a_hold_reaches_holders_and_others_and_never_shortens(frontier):
    add(frontier, "a/1", "a/2")
    worker = Crawler(frontier)
    worker.finish(worker.take(urls=1))
    add(frontier, holds={"a": 100})
    add(frontier, holds={"a": 1})
    assert worker.offer(urls=0).grants[0].wait == pytest.approx(100, abs=20)
    worker.release("a")
    offer = worker.offer()
    assert (offer.grants, offer.drained, offer.hosts_waiting) == ([], False, False)
    assert offer.next_due == pytest.approx(100, abs=20)


def test_a_retry_waits_without_holding_up_its_host(frontier):
    add(frontier, "a/late", "a/soon", "a/next")
    worker = Crawler(frontier)
    late, soon = worker.take(urls=2)
    worker.retry(late, 100)
    worker.finish(worker.take())
    worker.retry(replace(soon, tries=1, host="b"), 0.05)
    assert wait_for(worker.take) == [replace(soon, tries=1, host="b")]
    worker.finish([replace(soon, tries=1, host="b")])
    offer = worker.offer()
    assert (offer.drained, offer.hosts, frontier.status().queued) == (False, 1, 1)
    assert offer.next_due == pytest.approx(100, abs=20)


def test_no_more_pages_go_out_than_the_allowance_has(frontier):
    add(frontier, *(f"{host}/{number}" for host in "ab" for number in range(5)))
    one, two = Crawler(frontier), Crawler(frontier, "two")
    first = one.take(urls=2, new_hosts=1, pages=3)
    second = two.take(pages=3)
    assert (len(first), len(second), one.take(pages=3)) == (2, 1, [])
    one.finish(first)
    two.finish(second, Verdict.FAILED, is_page=False)
    assert not two.offer(urls=0, pages=3).drained
    two.finish(two.take(pages=3))
    assert one.offer(pages=3).drained
    assert (frontier.status().pages, frontier.status().queued) == (3, 6)
    assert len(one.take(pages=4)) == 1


def test_host_limits_can_be_edited_and_renewed(frontier):
    add(frontier, *(f"{host}/{number}" for host in "abc" for number in range(5)))
    worker = Crawler(frontier)

    def crawl(**limits):
        tasks = worker.take(**limits)
        worker.finish(tasks)
        for host in list(worker.hosts):
            worker.release(host)
        assert worker.offer(**limits).drained
        return "".join(sorted(each.host for each in tasks))

    assert crawl(per_host=1, hosts={"b": 2, "c": 0}) == "abb"
    assert crawl(per_host=2) == "acc"
    frontier.update_run({}, renew=True)
    assert crawl(per_host=2) == "aabbcc"
    assert crawl() == "abc"
    assert frontier.status().pages == 15


@pytest.mark.parametrize("limits", [{"pages": 0}, {"per_host": 0}])
def test_checks_and_assets_ignore_limits(frontier, limits):
    add(frontier, "a/page", "b/page", task("b/check", kind=Kind.CHECK), task("b/asset", kind=Kind.ASSET))
    worker = Crawler(frontier)
    check, asset = worker.take(**limits)
    assert (worker.hosts, check.key, asset.key) == (["b"], "b/check", "b/asset")
    worker.finish([check], is_page=False)
    worker.retry(asset, 100)
    assert not worker.offer(**limits).drained
    frontier.drop([asset.key])
    assert worker.offer(**limits).drained


def test_a_retry_past_the_limit_does_not_keep_the_run_open(frontier):
    add(frontier, "a/1", "a/2")
    worker = Crawler(frontier)
    worker.retry(worker.take(urls=1, per_host=1)[0], 100)
    worker.finish(worker.take(per_host=1))
    assert worker.offer(per_host=1).drained
    assert not worker.offer(per_host=2).drained


def test_a_feeding_worker_leases_nothing_and_keeps_the_run_open(frontier):
    worker, feeder = Crawler(frontier), Crawler(frontier, "feed", feeding=True)
    offer = worker.offer()
    assert (offer.drained, offer.workers) == (False, 1)
    add(frontier, "a/1")
    assert feeder.take() == []
    worker.finish(worker.take())
    frontier.leave(feeder.token)
    assert worker.offer().drained


def test_leaving_puts_leases_back_in_place_and_rests_the_host(frontier):
    add(frontier, "a/1", "a/2", "a/3", "b/1")
    worker = Crawler(frontier)
    worker.take(urls=1, new_hosts=1)
    frontier.leave(worker.token)
    frontier.leave(worker.token)
    worker = Crawler(frontier)
    assert [key for key in keys(worker.take()) if key != "b/1"] == ["a/1", "a/2", "a/3"]
    worker.offer(delay=100)
    offer = Crawler(frontier).offer()
    assert (offer.grants, frontier.status().leased) == ([], 0)
    assert offer.next_due == pytest.approx(100, abs=20)


def test_a_silent_worker_is_replaced_and_fenced_off(frontier, monkeypatch):
    add(frontier, "a/1")
    one, two = Crawler(frontier, may_lead=True), Crawler(frontier, "two", may_lead=True)
    first = one.offer()
    assert (first.coordinator, two.offer().coordinator) == (True, False)
    monkeypatch.setattr(contract, "WORKER_TIMEOUT", 0.05)
    time.sleep(0.1)
    second = two.offer()
    assert (keys(leased(second)), second.coordinator, second.workers) == (["a/1"], True, 1)
    for late in (one.offer, lambda: one.finish(leased(first)), lambda: one.commit(log=[b"late"])):
        with pytest.raises(EvictedError):
            late()
    assert (frontier.status().pages, frontier.read(0, 9)) == (0, [])


def test_an_empty_commit_is_a_sign_of_life(frontier, monkeypatch):
    monkeypatch.setattr(contract, "WORKER_TIMEOUT", 1.0)
    one, two = Crawler(frontier), Crawler(frontier, "two")
    time.sleep(1.1)
    one.commit()
    assert two.offer().workers == 2
