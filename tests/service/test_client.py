import json
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from betamax import Betamax

from spongescrapy.client import Client, ServiceError
from tests.service.serving import TOKEN, Served
from tests.support.site import Answer, document, html

CASSETTES = Path(__file__).with_name("cassettes")


def scenario(client, origin, folder, interval):
    with pytest.raises(ServiceError) as caught:
        client.validate({"start_urls": origin, "max_page": 1, "seeds_file": "urls.txt"})
    assert caught.value.status == 422
    assert {mistake["key"] for mistake in caught.value.mistakes} == {"max_page", "seeds_file"}
    assert client.validate(origin)["scope"] == "host"

    job = client.submit({"name": "tides", "start_urls": origin, "politeness": {"delay": 0}})["id"]
    assert client.pause(job)["state"] == "paused"
    assert client.stop(job)["state"] == "stopped"
    assert client.resume(job)["state"] == "queued"
    assert client.wait(job, 120, interval=interval)["status"]["pages"] == 2
    assert [each["name"] for each in client.jobs()] == ["tides"]
    assert [record["title"] for record in client.records(job, type="page")] == ["Home", "Tides"]
    assert [(error["url"], error["status"]) for error in client.errors(job)] == [(f"{origin}/lost", 404)]
    assert client.why(job, f"{origin}/tides")["path"] == [f"{origin}/", f"{origin}/tides"]
    assert list(client.queue(job, pattern="tides")) == []
    assert client.drop(job, all=True) == {"dropped": 0, "finished": True}
    assert "records.jsonl" in [file["path"] for file in client.files(job)]
    client.download(job, "records.jsonl", folder / "records.jsonl")
    assert len((folder / "records.jsonl").read_text().splitlines()) == 2

    assert client.feed(job, [f"{origin}/unlinked"], scoped=True)["waiting"] == 1
    client.run(job, full=True)
    assert client.wait(job, 120, interval=interval)["state"] == "finished"
    assert list(client.changes(job, 2)) == [{"url": f"{origin}/unlinked", "change": "new"}]
    assert [run["run"] for run in client.runs(job)] == [2, 1]
    client.delete(job)
    with pytest.raises(ServiceError, match="404: There is no such job"):
        client.job(job)


def play(folder, mode, url, origin, scratch):
    session = requests.Session()
    session.trust_env = False
    recorder = Betamax(session, cassette_library_dir=str(folder))
    with recorder.use_cassette("client", record=mode, placeholders=[{"placeholder": "<TOKEN>", "replace": TOKEN}]):
        scenario(Client(url, TOKEN, session=session), origin, scratch, 0 if mode == "none" else 0.5)


def exchanges_in(folder):
    return json.loads((folder / "client.json").read_text())["http_interactions"]


def outline(exchange):
    """What a client relies on: the request's form, the status, and the answer's keys."""
    request, response = exchange["request"], exchange["response"]
    target = urlsplit(request["uri"])
    is_json = response["headers"]["content-type"] == ["application/json"]
    answer = json.loads(response["body"]["string"]) if is_json else {}
    keys = (*answer, *(key for item in answer.get("items", [])[:1] for key in item if key in ("url", "id", "run")))
    return request["method"], re.sub(r"[0-9a-f-]{36}", "ID", target.path), response["status"]["code"], frozenset(keys)


def test_the_cassette_is_replayed_with_no_service(tmp_path):
    first = exchanges_in(CASSETTES)[0]["request"]
    url, origin = first["uri"].removesuffix("/api/validate"), json.loads(first["body"]["string"])["start_urls"]
    play(CASSETTES, "none", url, origin, tmp_path)


def test_the_live_service_still_answers_as_the_cassette_does(site, tmp_path):
    pages = site({"/": html("/tides", "/lost", title="Home"), "/tides": html(title="Tides"), "/unlinked": html()})
    with Served(tmp_path / "root", "--allow-private") as served:
        play(tmp_path, "once", served.url, pages.origin, tmp_path)
    recorded = (tmp_path / "client.json").read_text()
    assert TOKEN not in recorded
    assert str(tmp_path) not in recorded
    if os.environ.get("SPONGE_RECORD"):
        (CASSETTES / "client.json").write_text(json.dumps(json.loads(recorded), indent=1) + "\n")
    assert set(map(outline, exchanges_in(tmp_path))) == set(map(outline, exchanges_in(CASSETTES)))


def test_lists_go_on_past_an_empty_page(site):
    pages = {"": ([{"n": 1}], "a"), "a": ([], "b"), "b": ([{"n": 2}], None)}

    def page(asked):
        items, cursor = pages["".join(re.findall(r"after=(\w)", asked.path))]
        return document(json.dumps({"items": items, "next": cursor}), "application/json")

    assert list(Client(site({"*": page}).origin, "token").jobs()) == [{"n": 1}, {"n": 2}]


def test_a_token_as_read_from_its_file_is_taken(site):
    service = site({"*": document("{}", "application/json")})
    Client(service.origin, "token\n").job("job")
    assert service.log[0].headers["Authorization"] == "Bearer token"


def test_a_wait_gives_up(site):
    service = site({"*": document('{"state": "running"}', "application/json")})
    with pytest.raises(TimeoutError, match="still running"):
        Client(service.origin, "token").wait("job", 0)


def test_a_proxy_s_error_page_is_an_error_and_saves_no_file(site, tmp_path):
    with pytest.raises(ServiceError, match="502: Bad Gateway"):
        Client(site({"*": Answer("<h1>Down", 502)}).origin, "token").download("job", "a.csv", tmp_path / "a.csv")
    assert not (tmp_path / "a.csv").exists()
