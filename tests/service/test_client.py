import csv
import json
import os
import re
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from betamax import Betamax

from spongescrapy.client import Client, PartialResultError, ServiceError
from tests.service.serving import TOKEN, Served
from tests.support.site import Answer, document, html

CASSETTES = Path(__file__).with_name("cassettes")


def scenario(client, origin, folder):
    with pytest.raises(ServiceError) as caught:
        client.validate({"start_urls": origin, "max_page": 1, "seeds_file": "urls.txt"})
    assert caught.value.status == 422
    assert {mistake["key"] for mistake in caught.value.mistakes} == {"max_page", "seeds_file"}
    assert client.validate(origin)["scope"] == "host"

    job = client.submit({"name": "tides", "start_urls": origin, "politeness": {"delay": 0}})["id"]
    assert client.pause(job)["state"] == "paused"
    assert client.stop(job)["state"] == "stopped"
    assert client.resume(job)["state"] == "queued"
    assert client.wait(job)["status"]["pages"] == 2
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
    assert client.wait(job)["state"] == "finished"
    assert list(client.changes(job, 2)) == [{"url": f"{origin}/unlinked", "change": "new"}]
    assert [run["run"] for run in client.runs(job)] == [2, 1]
    client.delete(job)
    with pytest.raises(ServiceError, match="404: There is no such job"):
        client.job(job)


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def take_a_partial_run_home(client, job, shop, folder):
    assert client.wait(job)["status"]["outcome"] == "limit"
    assert [each["problems"][0]["kind"] for each in client.job_list(search="shop", problems=True)] == ["limit"]
    assert list(client.job_list(search="quay")) == []
    with pytest.raises(PartialResultError, match="limit"):
        list(client.links(job))
    assert list(client.links(job, allow_partial=True)) == []
    assert [each["kind"] for each in client.results(job)] == ["links", "table"]
    for kind in (None, "table"):
        with pytest.raises(PartialResultError, match="limit") as caught:
            client.download_result(job, folder / "part.csv", kind=kind)
        assert not (folder / "part.csv").exists()
    assert client.download_result(job, folder / "part.csv", kind="table", allow_partial=True) == caught.value.reasons
    assert [row["url"] for row in rows_of(folder / "part.csv")] == [shop]


def steer_the_queue(client, job, shop, folder):
    assert [each["url"] for each in client.queue(job, section="/café/")] == [f"{shop}caf%C3%A9/"]
    assert (client.count(job), client.count(job, section="?sort")) == (3, 1)
    assert client.drop(job, section="?sort") == {"dropped": 1, "finished": True}
    assert client.exclude(job, section="/café/") == {"dropped": 1, "finished": True}

    fed = client.feed(job, [f"{shop}extra", "/no-host"], name="extras")
    client.download_bad_lines(job, fed["upload"], folder / "bad.txt")
    assert (folder / "bad.txt").read_text() == "line 2: it is a path with no host: /no-host\n"
    [kept] = client.backlog(job)
    assert (kept["name"], list(client.backlog_urls(job, kept["id"]))) == ("extras", [{"url": f"{shop}extra"}])
    client.remove_list(job, kept["id"])
    assert list(client.backlog(job)) == []


def edit_and_copy(client, job):
    source = client.source(job)
    assert "sesame" not in json.dumps(source)
    assert source["job"].pop("max_pages") == 1
    with pytest.raises(ServiceError, match="412"):
        client.edit(job, source["job"], revision=0)  # Keeping a section out was an edit.
    for choice in ("new_run", "accept_loss"):
        with pytest.raises(ServiceError, match=f"409: .*`{choice}` starts another"):
            client.run(job, carry_on=True, **{choice: True})
    assert client.edit(job, source["job"], revision=source["revision"], run=True)["revision"] == 2
    assert client.wait(job)["status"]["outcome"] == "finished"
    copy = client.copy(job)["id"]
    assert client.source(copy) == {"job": source["job"], "revision": 0}
    assert client.wait(copy)["state"] == "finished"
    assert client.copy(job, source["job"] | {"name": "stall"})["name"] == "stall"


def read_the_second_run(client, job, shop, folder):
    [finding] = client.links(job, type="broken_link")
    assert (finding["url"], finding["status"]) == (f"{shop}sold", 404)
    assert [each["page"] for each in client.links(job, by="page")] == [f"{shop}axe"]
    assert client.download_result(job, folder / "links.csv") == []
    assert [(row["url"], row["page"]) for row in rows_of(folder / "links.csv")] == [(f"{shop}sold", f"{shop}axe")]
    assert [record["url"] for record in client.records(job, search="FELLING axe")] == [f"{shop}axe"]
    assert [record["title"] for record in client.records(job, 1, url=shop)] == ["Shop, day 1"]
    assert list(client.records(job, 1, url=f"{shop}axe")) == []
    assert [client.why(job, f"{shop}axe", run)["verdict"] for run in (1, "latest")] == ["not_fetched", "fetched"]
    [changed] = [each for each in client.changes(job, details=True) if each["change"] == "changed"]
    assert changed["edits"] == [{"field": "title", "parts": [["=", "Shop, day "], ["-", "1"], ["+", "2"]]}]
    assert [error["url"] for error in client.errors(job, details=True)] == [f"{shop}sold"]
    assert [seed["url"] for seed in client.seeds(job)] == [shop]


def audit_scenario(client, origin, folder):
    shop = f"{origin}/shop/"
    http = {"headers": {"Authorization": "Bearer sesame"}}
    written = {"start_urls": shop, "check_links": True, "max_pages": 1, "http": http, "politeness": {"delay": 0}}
    job = client.submit(written)["id"]
    take_a_partial_run_home(client, job, shop, folder)
    steer_the_queue(client, job, shop, folder)
    edit_and_copy(client, job)
    read_the_second_run(client, job, shop, folder)


def play(folder, mode, url, origin, scratch):
    session = requests.Session()
    session.trust_env = False
    recorder = Betamax(session, cassette_library_dir=str(folder))
    with recorder.use_cassette("client", record=mode, placeholders=[{"placeholder": "<TOKEN>", "replace": TOKEN}]):
        client = Client(url, TOKEN, session=session)
        client.wait = partial(client.wait, timeout=120, interval=0 if mode == "none" else 1)
        scenario(client, origin, scratch)
        audit_scenario(client, origin, scratch)


def exchanges_in(folder):
    return json.loads((folder / "client.json").read_text())["http_interactions"]


def outline(exchange):
    """What a client relies on: the request's form, the status, and the answer's keys."""
    request, response = exchange["request"], exchange["response"]
    target = urlsplit(request["uri"])
    is_json = response["headers"]["content-type"] == ["application/json"]
    answer = json.loads(response["body"]["string"]) if is_json else {}
    keys = (*answer, *(key for item in answer.get("items", [])[:1] for key in item if key in ("url", "id", "run")))
    path = re.sub(r"[0-9a-f-]{32,}|(?<=backlog/).+", "ID", target.path)
    return request["method"], path, response["status"]["code"], frozenset(keys)


def test_the_cassette_is_replayed_with_no_service(tmp_path):
    first = exchanges_in(CASSETTES)[0]["request"]
    url, origin = first["uri"].removesuffix("/api/validate"), json.loads(first["body"]["string"])["start_urls"]
    play(CASSETTES, "none", url, origin, tmp_path)


def test_the_live_service_still_answers_as_the_cassette_does(site, tmp_path):
    pages = site({"/": html("/tides", "/lost", title="Home"), "/tides": html(title="Tides"), "/unlinked": html()})
    days = count(1)
    pages.pages |= {
        "/shop/": lambda asked: html("axe", "café/", "?sort=price", title=f"Shop, day {next(days)}"),
        "/shop/axe": html("sold", title="Felling axe"),
        "/shop/?sort=price": html(),
        "/shop/caf%C3%A9/": html(),
    }
    with Served(tmp_path / "root", "--allow-private") as served:
        play(tmp_path, "once", served.url, pages.origin, tmp_path)
    sent = [asked.headers["Authorization"] for asked in pages.requests() if asked.path == "/shop/"]
    assert sent[:3] == ["Bearer sesame"] * 3  # The job, its edit and its copy.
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


def test_a_count_adds_up_its_pages(site):
    def page(asked):
        answer = {"count": 2, "next": None} if "after=a" in asked.path else {"count": 5, "next": "a"}
        return document(json.dumps(answer), "application/json")

    assert Client(site({"*": page}).origin, "token").count("job") == 7


@pytest.mark.parametrize("name", ["changes", "errors"])
def test_details_that_a_run_did_not_keep_are_not_passed_over(site, name):
    answer = json.dumps({"items": [{"n": 1}], "next": None, "note": "Run 1 kept no causes."})
    read = getattr(Client(site({"*": document(answer, "application/json")}).origin, "token"), name)
    with pytest.raises(PartialResultError, match="kept no causes"):
        list(read("job", 1, details=True))
    assert list(read("job", 1, details=True, allow_partial=True)) == [{"n": 1}]


DOWNLOADS = {
    "file": lambda client, target: client.download("job", "a.csv", target, 1),
    "result": lambda client, target: client.download_result("job", target, 1, kind="table"),
    "bad lines": lambda client, target: client.download_bad_lines("job", "upload", target),
}


@pytest.mark.parametrize("download", DOWNLOADS.values(), ids=DOWNLOADS)
@pytest.mark.parametrize("framing", [b"Content-Length: 999999\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\nf423f\r\n"])
def test_a_download_that_breaks_off_raises_and_leaves_the_folder_as_it_was(site, tmp_path, download, framing):
    wire = [b"HTTP/1.1 200 OK\r\nSponge-Partial: []\r\n", framing, b"row\n" * 50_000]
    client = Client(site({"*": Answer(wire=wire)}).origin, "token")
    (tmp_path / "old.csv").write_text("whole")
    for name in ("old.csv", "new.csv"):
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            download(client, tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "whole"}


def test_a_download_goes_through_a_link_or_a_pipe_and_keeps_a_file_private(site, tmp_path):
    client = Client(site({"*": document("rows")}).origin, "token")
    file, link = tmp_path / "a.csv", tmp_path / "link.csv"
    file.touch(0o600)
    link.symlink_to(file)
    client.download("job", "a.csv", link, 1)
    assert (file.read_text(), file.stat().st_mode & 0o777, link.is_symlink()) == ("rows", 0o600, True)
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        with open(writing, "wb"):
            client.download("job", "a.csv", f"/dev/fd/{writing}", 1)
        assert pipe.read() == b"rows"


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
