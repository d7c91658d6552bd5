import json
import time

import pytest

from tests.support.programs import unused_port
from tests.support.site import Answer, moved
from tests.writers.bench import record


def posted(hook):
    return [[each["id"] for each in json.loads(asked.body)] for asked in hook.log if asked.status < 300]


def test_batches_carry_the_headers(bench, site, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    hook = site({"/in": Answer()})
    headers = {"Authorization": "Bearer abc"}
    bench({"type": "webhook", "url": hook.url("/in"), "headers": headers, "batch_size": 2}).deliver(*map(record, "abc"))
    assert posted(hook) == [["a", "b"], ["c"]]
    sent = {(asked.method, asked.headers["Authorization"], asked.headers["Content-Type"]) for asked in hook.log}
    assert sent == {("POST", "Bearer abc", "application/json")}


def test_a_login_in_the_url(bench, site):
    hook = site({"/": Answer()})
    bench({"type": "webhook", "url": hook.url().replace("//", "//a:b%40@")}).deliver(record(0))
    assert hook.log[0].headers["Authorization"] == "Basic YTpiQA=="


def test_passing_faults_are_retried(bench, site):
    answers = iter([Answer(status=503), Answer(status=429), Answer(status=500, wire=[]), Answer(status=202)])
    hook = site({"/": lambda asked: next(answers)})
    bench({"type": "webhook", "url": hook.url()}).deliver(record(0))
    assert (posted(hook), len(hook.log)) == ([["0"]], 4)


@pytest.mark.parametrize(("header", "least"), [("1", 1), ("soon", 0)])
def test_retry_after_is_kept(bench, site, header, least):
    times = []

    def answer(asked):
        times.append(time.monotonic())
        return Answer() if times[1:] else Answer(status=429, headers={"Retry-After": header})

    bench({"type": "webhook", "url": site({"/": answer}).url()}).deliver(record(0))
    assert times[1] - times[0] >= least


def test_a_batch_that_is_too_large_is_split(bench, site):
    hook = site({"/": lambda asked: Answer(status=413 if len(json.loads(asked.body)) > 1 else 200)})
    bench({"type": "webhook", "url": hook.url()}).deliver(list(map(record, "abc")))
    assert posted(hook) == [["a"], ["b"], ["c"]]


@pytest.mark.parametrize(("answer", "words"), [(Answer(status=401), "401"), (moved("/other", 307), "not followed")])
def test_a_refusal_fails_at_once(bench, site, answer, words):
    hook = site({"/hunter2": answer})
    error = str(bench({"type": "webhook", "url": hook.url("/hunter2")}).attempt(record(0)))
    assert (words in error, "hunter2" in error, len(hook.log)) == (True, False, 1)


def test_a_server_that_is_down_is_named_without_its_path(bench, caplog):
    url = f"http://127.0.0.1:{unused_port()}/hunter2"
    error = str(bench({"type": "webhook", "url": url, "retry_for": 0.1}).attempt(record(0)))
    assert "Connection refused" in error
    assert "hunter2" not in error + caplog.text
