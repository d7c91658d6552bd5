"""What every writer that keeps a store equal to the site is held to.

Each takes a `store`, which has the `writer` to name in a job, its `texts` by URL, and a way to `drop` it.
"""

import random

from tests.writers.bench import gone, record, settle


def text(name, words="words", **fields):
    return record(name, **{"type": "text", "title": f"Title {name}", "text": words} | fields)


def url(name):
    return record(name)["url"]


def follow_random_edits(run, store):
    """With resumes, repeated entries, and ids that a user's code made up."""
    chance, expected = random.Random(1), {}
    names = [*"abcdef", "A", "a b/é", "_x", "x" * 600]
    for step in range(4):
        pages = []
        for _ in range(12):
            name = chance.choice(names)
            if chance.random() < 0.35:
                pages.append(gone(name, name, "never there", type=chance.choice(["gone", "removed"])))
                expected.pop(url(name), None)
            else:
                expected[url(name)] = f"version {chance.randrange(3)}"
                pages.append(text(name, expected[url(name)], type=chance.choice(["text", "chunk"])))
        run.deliver(*pages, record("link", type="broken_link", text="a link's words"))
        assert store.texts() == expected
        if step == 1:
            run.rewind()
            run.deliver()
            assert store.texts() == expected
            run.new_run()


def outlast_the_loss_of_the_store(run, store, caplog):
    with run.delivering() as delivery:
        delivery.notify(run.log(text("a"), text("b"), gone("b", "b"), text("c")))
        settle(delivery)
        store.drop()
        delivery.notify(run.log(text("d")))
        settle(delivery)
    assert sorted(store.texts()) == [url(name) for name in "acd"]
    assert "has lost records" in caplog.text

    delivery = run.lead()
    delivery.start()
    settle(delivery)
    store.drop()
    delivery.close(40)
    assert "has lost records. Run the same command" in str(delivery.error)
    run.deliver()
    assert sorted(store.texts()) == [url(name) for name in "acd"]
