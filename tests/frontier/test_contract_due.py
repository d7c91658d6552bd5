"""The index of due times, on each back end."""

from spongescrapy.frontier.model import Batch, DueEntry, DueGroup, Run

PAGES, SPARED = DueGroup.PAGES, DueGroup.SPARED


def test_a_key_is_in_one_group_until_it_is_taken_out(store):
    store.commit(None, Batch(due={"a": DueEntry(PAGES, 1798761600.123456), "b": DueEntry(PAGES, 0)}))
    assert store.due_entries(["a", "b", "c"]) == {"a": (PAGES, 1798761600.123456), "b": (PAGES, 0)}
    store.commit(None, Batch(due={"a": DueEntry(SPARED, 5), "b": None, "c": None}))
    assert store.due_entries(["a", "b", "c"]) == {"a": (SPARED, 5)}
    assert [store.due_count(group) for group in DueGroup] == [0, 1, 0, 0]
    assert store.due_entries([]) == {}


def test_due_keys_come_in_order_and_outlast_the_run(frontier):
    times = {f"key {n:04}": n // 2500 * (9000 - n) for n in range(5000)}  # Half of them share one time.
    frontier.commit(None, Batch(due={key: DueEntry(PAGES, at) for key, at in times.items()}))
    frontier.open_run(Run(2, False, {}), keep_queue=False)
    assert list(frontier.due_keys(PAGES, 6000)) == sorted((key for key in times if times[key] <= 6000), key=times.get)
    assert list(frontier.due_keys(SPARED, 6000)) == []
    assert len(frontier.due_entries(list(times))) == 5000
