"""What becomes of URLs that are found again, marked, refused, replayed and dropped."""

from dataclasses import replace

import pytest

from spongescrapy.frontier.model import MAX_RANK, REFUSALS, Batch, Flag, Kind, Outcome, Verdict, Visit, with_payload
from tests.frontier.workers import Crawler, add, keys, known, task


def crawl(frontier, first, verdict=Verdict.FETCHED, **result):
    worker = Crawler(frontier)
    add(frontier, first)
    worker.finish(worker.take(), verdict, **result)
    return worker


def test_every_field_comes_back(frontier):
    odd = task("a/é \"'%\\", "https://www.", kind=Kind.SITEMAP, depth=100_000, hops="7+LR", via="http://b/", flags=11)
    odd = replace(odd, rank=MAX_RANK, tries=2, chain=("b/", "c/"), spellings=(odd.url, "http://a/x"))
    visit = Visit(odd, Verdict.REDIRECTED, "a\0b\n😀", -9998, "http://c/", True)
    worker = Crawler(frontier)
    add(frontier, odd)
    assert known(frontier, odd.key) == Visit(odd, Verdict.QUEUED)
    assert worker.take() == [odd]
    assert known(frontier, odd.key) == Visit(odd, Verdict.QUEUED)
    worker.commit(outcomes=[Outcome(visit)])
    assert frontier.lookup([odd.key, "a/other"]) == {odd.key: visit}


def test_a_url_is_queued_once(frontier):
    assert add(frontier, "a/1", "a/2", "a/1") == (2, 1)
    assert add(frontier, "a/2", "b/1") == (1, 1)
    assert frontier.status().queued == 3


def test_a_queued_url_takes_the_best_of_each_finding(frontier):
    add(frontier, task("a/1", kind=Kind.ASSET, depth=3, hops="LLE", via="http://far/", flags=Flag.SEED, rank=4))
    add(frontier, task("a/1", "https://", depth=5, flags=Flag.FED), task("a/1", kind=Kind.CHECK, depth=1, hops="L"))
    spellings = ("http://a/1", "https://a/1")
    merged = task("a/1", depth=1, hops="L", flags=Flag.SEED | Flag.FED, rank=4, spellings=spellings)
    assert Crawler(frontier).take() == [merged]


def test_at_most_four_spellings_are_kept(frontier):
    origins = ["http://", "https://", "https://", "http://www.", "https://www.", "ftp://"]
    add(frontier, *(task("a/1", origin) for origin in origins))
    assert known(frontier, "a/1").task.spellings == ("http://a/1", "https://a/1", "http://www.a/1", "https://www.a/1")


def test_a_done_url_is_queued_again_for_a_higher_kind_only(frontier):
    worker = crawl(frontier, task("a/1", kind=Kind.ASSET))
    assert add(frontier, task("a/1", kind=Kind.CHECK), task("a/1", kind=Kind.ASSET)) == (0, 2)
    assert add(frontier, task("a/1", depth=2)) == (1, 0)
    assert worker.take() == [task("a/1", depth=2)]


def test_each_spelling_of_an_unreachable_url_gets_one_try(frontier):
    worker = crawl(frontier, "a/1", Verdict.FAILED, unreachable=True)
    assert add(frontier, "a/1").new == 0
    assert add(frontier, task("a/1", "https://")).new == 1
    [second] = worker.take()
    assert (second.url, second.spellings) == ("https://a/1", ("http://a/1", "https://a/1"))
    worker.finish([second], Verdict.FAILED, unreachable=True)
    assert add(frontier, "a/1", task("a/1", "https://")).new == 0


def test_a_shorter_path_to_a_done_url_is_stored(frontier):
    crawl(frontier, task("a/1", depth=3), status=200)
    add(frontier, task("a/1", depth=1, hops="L", via="http://a/"), task("a/1", depth=2))
    assert known(frontier, "a/1") == Visit(task("a/1", depth=1, hops="L", via="http://a/"), Verdict.FETCHED, status=200)
    assert frontier.status().queued == 0


def test_a_replay_puts_the_earlier_visit_back(frontier):
    worker = crawl(frontier, task("a/1", depth=3), status=200, detail="first")
    add(frontier, task("a/1", depth=2, hops="LL"), task("a/1", depth=1, hops="L"), replay=True)
    assert [visit.verdict for visit in frontier.visits()] == [Verdict.QUEUED]
    [again] = worker.take()
    assert again == task("a/1", depth=1, hops="L", flags=Flag.REPLAY)
    worker.retry(again)
    worker.finish(worker.take(), Verdict.FAILED, is_page=False)
    assert known(frontier, "a/1") == Visit(task("a/1", depth=1, hops="L"), Verdict.FETCHED, "first", 200)


def test_an_asset_is_not_replayed(frontier):
    crawl(frontier, task("a/1", kind=Kind.ASSET, depth=3))
    add(frontier, task("a/1", kind=Kind.ASSET, depth=1), replay=True)
    assert frontier.status().queued == 0


def test_forcing_turns_a_replay_into_a_fetch(frontier):
    worker = crawl(frontier, task("a/1", depth=3))
    add(frontier, task("a/1", depth=1), replay=True, forced=[task("a/1", depth=1)])
    [again] = worker.take()
    assert again.flags == 0
    worker.finish([again], Verdict.FAILED)
    assert known(frontier, "a/1").verdict == Verdict.FAILED


def test_what_finds_a_leased_url_acts_after_its_outcome(frontier):
    worker = Crawler(frontier)
    add(frontier, task("a/asset", kind=Kind.ASSET), task("a/deep", depth=4), "a/forced", "a/same")
    out = worker.take()
    add(frontier, "a/asset", task("a/deep", depth=1), "a/same", forced=[task("a/forced")], replay=True)
    assert worker.take() == []
    worker.finish(out)
    again = {each.key: (each.kind, each.flags) for each in worker.take()}
    assert again == {"a/asset": (Kind.PAGE, 0), "a/deep": (Kind.PAGE, Flag.REPLAY), "a/forced": (Kind.PAGE, 0)}


def test_what_finds_a_leased_url_acts_after_it_is_put_back(frontier):
    worker = Crawler(frontier)
    add(frontier, task("a/1", kind=Kind.ASSET, depth=4))
    worker.take()
    add(frontier, task("a/1", depth=1))
    frontier.leave(worker.token)
    assert Crawler(frontier).take() == [task("a/1", depth=1)]


def test_marks_yield_to_force_alone(frontier):
    add(frontier, "a/queued")
    assert add(frontier, marked=[task("a/queued"), task("a/marked")]) == (1, 1)
    assert add(frontier, task("a/marked", kind=Kind.SITEMAP), replay=True) == (0, 1)
    assert known(frontier, "a/marked").verdict == Verdict.MARKED_DONE
    assert add(frontier, forced=[task("a/marked")]) == (1, 0)
    assert keys(Crawler(frontier).take()) == ["a/queued", "a/marked"]


@pytest.mark.parametrize("verdict", sorted(REFUSALS))
def test_a_refusal_explains_and_does_not_bar(frontier, verdict):
    refusals = [Visit(task("a/1", depth=depth), verdict, f"at {depth}") for depth in (3, 2, 2, 4)]
    add(frontier, refused=refusals)
    assert known(frontier, "a/1") == refusals[1]
    assert add(frontier, task("a/1", depth=9), refused=refusals) == (1, 0)
    assert known(frontier, "a/1").verdict == Verdict.QUEUED


def test_only_waiting_urls_are_dropped(frontier):
    worker = Crawler(frontier)
    add(frontier, "a/done", "a/retry", "a/leased", "a/queued")
    done, retry, out = worker.take(urls=3)
    worker.finish([done])
    worker.retry(retry, 60)
    assert frontier.drop(["a/done", "a/retry", "a/leased", "a/queued", "a/queued", "a/unknown"]) == 2
    assert add(frontier, "a/queued", "a/retry").new == 0
    worker.finish([out])
    offer = worker.offer()
    assert (offer.drained, offer.next_due, frontier.status().queued) == (True, None, 0)
    assert sorted(visit.task.key for visit in frontier.visits([Verdict.DROPPED])) == ["a/queued", "a/retry"]


def test_visits_meets_each_url_once_while_the_caller_commits(frontier):
    names = [f"{host}/{number}" for host in "ab" for number in range(1300)]
    add(frontier, *names)
    met = []
    for visit in frontier.visits():
        met.append(visit.task.key)
        if len(met) == 5:
            frontier.drop(names[::2])
    assert sorted(met) == sorted(names)
    assert sorted(visit.task.key for visit in frontier.visits([Verdict.QUEUED], "b")) == sorted(names[1301::2])
    assert list(frontier.visits([])) == []


def test_the_parts_of_a_batch_act_in_order(frontier):
    worker = Crawler(frontier)
    add(frontier, task("a/1", kind=Kind.ASSET))
    outcomes = [Outcome(Visit(each, Verdict.FETCHED)) for each in worker.take()]
    both = [task("a/1"), task("a/2")]
    batch = Batch(outcomes, found=both, marked=both, refused=[Visit(task("a/2"), Verdict.TRAP)])
    assert frontier.commit(worker.token, batch) == (2, 2)
    assert worker.take() == both


def test_requests_come_back_whole_in_the_order_of_their_priority(frontier):
    priorities = [0, 1001, -5, 10**12, 1000, 0]
    sent = [
        with_payload(task(f"a/{n}", depth=9 - n, rank=n), f'{{"body": "\\/é/{n}"}}', priority)
        for n, priority in enumerate(priorities)
    ]
    add(frontier, *sent)
    crawler = Crawler(frontier)
    taken = crawler.take()
    assert taken == [sent[n] for n in (3, 1, 4, 0, 5, 2)]
    crawler.retry(replace(taken[0], tries=1, payload="again"))
    crawler.finish(taken[1:2])
    frontier.leave(crawler.token)
    assert [each.payload for each in Crawler(frontier, "two").take()][:2] == ["again", sent[4].payload]
    assert known(frontier, "a/1").task == task("a/1", depth=8, rank=1)


def test_only_a_forced_request_replaces_the_payload_of_a_queued_one(frontier):
    add(frontier, with_payload(task("a/1"), "first"), "a/2")
    add(frontier, with_payload(task("a/1"), "second"), forced=[with_payload(task("a/2"), "forced")])
    assert [each.payload for each in Crawler(frontier).take()] == ["first", "forced"]
