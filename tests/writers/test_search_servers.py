"""The `opensearch` and `meilisearch` writers. Each real server is slow to start, so one test has all its cases."""

import json

import pytest

from spongescrapy.job.loading import build_job
from spongescrapy.job.secrets import stored_form
from tests.support.programs import wait_for
from tests.support.search import Meilisearch, OpenSearch
from tests.support.site import Answer, moved
from tests.writers.bench import gone, settle
from tests.writers.replicas import follow_random_edits, outlast_the_loss_of_the_store, text, url


class Index:
    def __init__(self, server, name, **options):
        self.server, self.name = server, name
        self.writer = {"type": server.type, "url": server.url, "index": name} | server.credentials | options

    def texts(self):
        return {document["url"]: document["text"] for document in self.server.documents(self.name)}

    def drop(self):
        self.server.drop(self.name)


def hold_to_the_common_rules(bench, server, caplog):
    index = Index(server, "edits", batch_size=5)
    follow_random_edits(bench(index.writer), index)
    index = Index(server, "lost")
    outlast_the_loss_of_the_store(bench(index.writer), index, caplog)

    run = bench(Index(server, "empty").writer)
    run.job = {"recrawl": {"emit": "changes"}}
    run.deliver()
    for warns in (True, False):
        caplog.clear()
        run.new_run()
        run.deliver(text("a"))
        assert ("The index empty is new or empty" in caplog.text) == warns

    index = Index(server, "sizes")
    run = bench(index.writer)
    run.deliver([text(number, "x " * 200_000) for number in range(4)] + [text("small", "Neap tides")])
    assert server.search("sizes", "tides") == [url("small")]
    assert len(index.texts()) == 5
    assert f"the record of {url('huge')} is too large" in str(run.attempt(text("huge", "x " * 600_000)))

    index = Index(server, "restart", retry_for=120)
    run = bench(index.writer)
    with run.delivering() as delivery:
        delivery.notify(run.log(text("kept"), text("deleted")))
        settle(delivery)
        server.kill()
        caplog.clear()
        delivery.notify(run.log(gone("deleted", "deleted"), text("late")))
        wait_for(lambda: "is unavailable" in caplog.text)
        assert (delivery.lag, delivery.error) == (2, None)
        server.start()
        settle(delivery)
    assert sorted(index.texts()) == [url("kept"), url("late")]


def test_opensearch(bench, caplog):
    with OpenSearch() as server:
        hold_to_the_common_rules(bench, server, caplog)

        odd = [{"when": "2026-01-02", "n": 1, "data": {"a": 1}}, {"when": "soon", "n": "many", "data": {"a": {"b": 2}}}]
        bench({"type": "opensearch", "url": server.url}).deliver(*(text(n, **each) for n, each in enumerate(odd)))
        assert [document["data"] for document in server.documents("test")] == [each["data"] for each in odd]

        server.call("PUT", "/own", {"mappings": {"properties": {"n": {"type": "long"}}}, "aliases": {"alias": {}}})
        index = Index(server, "alias")
        run = bench(index.writer)
        error = str(run.attempt([text("good", n=1), text("bad", n="many")]))
        assert f"refused the record of {url('bad')}: mapper_parsing_exception" in error
        assert run.frontier.notes("run:cursors")["writers.0"] == {"entry": 0}
        server.call("PUT", "/own/_mapping", {"properties": {"n": {"type": "long", "ignore_malformed": True}}})
        run.deliver()
        assert sorted(index.texts()) == [url("bad"), url("good")]


def test_meilisearch(bench, tmp_path, caplog):
    with Meilisearch(tmp_path) as server:
        hold_to_the_common_rules(bench, server, caplog)

        index = Index(server, "tasks")
        run = bench(index.writer)
        run.deliver()
        server.finish("PUT", "/indexes/tasks/settings/filterable-attributes", ["_geo"])
        assert "did not succeed" in str(run.attempt(text("bad", _geo="nowhere")))
        assert run.frontier.notes("run:cursors")["writers.0"] == {"entry": 0}
        server.finish("DELETE", "/indexes/tasks/settings/filterable-attributes")
        run.deliver()
        assert list(index.texts()) == [url("bad")]

        server.finish("POST", "/indexes", {"uid": "own", "primaryKey": "sku"})
        assert "is `sku`" in str(bench(Index(server, "own").writer).attempt())

        error = str(bench(index.writer | {"api_key": "hunter2"}).attempt())
        assert ("API key is invalid" in error, "hunter2" in error) == (True, False)
        rights = {"actions": ["documents.add", "documents.delete", "tasks.get"], "indexes": ["*"], "expiresAt": None}
        key = server.call("POST", "/keys", rights)["key"]
        bench(index.writer | {"api_key": key}).deliver(text("new"), gone("bad", "bad"))
        assert list(index.texts()) == [url("new")]


def answer(body, status=200):
    return Answer(json.dumps(body), status=status)


BULK = "/test/_bulk?timeout=15s"


def test_an_item_that_is_put_off_is_sent_again(bench, site):
    busy = {"_id": "a", "status": 429, "error": {"type": "rejected_execution_exception"}}
    items = iter([busy, {"_id": "a", "status": 201}])
    server = site(
        {"/test": Answer(), "/test/_doc/a": Answer(), BULK: lambda _: answer({"items": [{"index": next(items)}]})}
    )
    bench({"type": "opensearch", "url": server.url()}).deliver(text("a"))
    assert [asked.path for asked in server.log].count(BULK) == 2


@pytest.mark.parametrize(
    ("login", "header"), [({"api_key": "abc="}, "ApiKey abc="), ({"user": "a", "password": "b@"}, "Basic YTpiQA==")]
)
def test_logins_are_sent(bench, site, login, header):
    server = site({"/test": Answer()})
    bench({"type": "opensearch", "url": server.url()} | login).deliver()
    assert [asked.headers["Authorization"] for asked in server.log] == [header]


def test_a_task_that_never_ends_is_not_taken_for_delivered(bench, site):
    routes = {"/indexes/test": answer({}), "/indexes/test/documents?primaryKey=id": answer({"taskUid": 7}, 202)}
    server = site(routes | {"/tasks/7": answer({"status": "enqueued"})})
    run = bench({"type": "meilisearch", "url": server.url(), "retry_for": 0, "timeout": 1})
    assert "task 7 is still enqueued" in str(run.attempt(text("a")))


@pytest.mark.parametrize("type", ["opensearch", "meilisearch"])
@pytest.mark.parametrize(
    ("reply", "words"),
    [(Answer("<p>Hello"), "Check `url`"), (answer({}), "Check `url`"), (moved("/b"), "not followed")],
)
def test_another_kind_of_server_is_not_taken_for_one(bench, site, type, reply, words):
    server = site(dict.fromkeys(["/test", BULK, "/indexes/test", "/indexes/test/documents?primaryKey=id"], reply))
    assert words in str(bench({"type": type, "url": server.url()}).attempt(text("a")))


def test_no_secret_is_stored(tmp_path):
    writers = [
        {"type": "opensearch", "url": "https://a.test", "user": "me", "password": "hunter2"},
        {"type": "opensearch", "url": "https://me:hunter2@a.test", "headers": {"X-Key": "hunter2"}},
        {"type": "meilisearch", "url": "https://a.test", "api_key": "hunter2"},
    ]
    raw = {"start_urls": ["https://site.test/"], "writers": writers}
    stored = json.dumps(stored_form(build_job(raw, source="job", folder=tmp_path, environment={})))
    assert (stored.count("a.test"), "hunter2" in stored) == (3, False)
