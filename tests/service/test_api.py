"""The routes and their guards, on one service with one finished job."""

import gzip
import http.client
import json
import re
import threading

import pytest
import requests

from tests.service.serving import TOKEN, Served
from tests.support.programs import wait_for
from tests.support.site import Site, html, pyramid

SECRET = "hunter2-secret"


@pytest.fixture(scope="module")
def pages():
    site = Site(pyramid(12) | {"/5": html("/lost", title="Low tide"), "/6": html(text="<script>1</script>")})
    yield site
    site.close()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    flags = ["--allow-private", "--max-upload", "0.01", "--allow-host", "Proxy.example:8443", "--allow-host", "fd00::1"]
    with Served(tmp_path_factory.mktemp("api") / "root", *flags) as served:
        yield served


@pytest.fixture(scope="module")
def job(served, pages):
    """Has had two runs, between which one page changed."""
    job = served.submit(
        pages.url(),
        name="a${1}, b",
        http={"auth": {"user": "me", "password": SECRET}},
        extractors=["page", "links"],
        writers=["jsonl", "files", "warc"],
    )
    assert served.wait(job)["state"] == "finished"
    pages.pages["/5"] = html("/lost", title="High tide")
    served.post(f"{job}/run")
    assert served.wait(job)["status"]["run"] == 2
    return job


def test_every_route_but_the_health_check_needs_the_token(served):
    paths = served.get("/openapi.json")["paths"] | dict.fromkeys(("/", "/app.js", "/openapi.json"), ("get",))
    statuses = {
        (method, path): requests.request(method, served.url + re.sub(r"{\w+}", "1", path), timeout=60).status_code
        for path, methods in paths.items()
        for method in methods
    }
    assert len(statuses) > 25
    assert {route for route, status in statuses.items() if status != 401} == {("get", "/health")}


@pytest.mark.parametrize("header", ["Bearer wrong", "Bearer", "Basic ???", "Basic \xe9", f"Token {TOKEN}"])
def test_a_wrong_token_is_refused(served, header):
    assert served.ask("GET", "/api/jobs", headers={"Authorization": header}).status_code == 401


def test_the_link_signs_a_browser_in(served):
    with requests.Session() as browser:
        assert "<form" in browser.get(f"{served.url}/?token=wrong").text
        assert browser.get(f"{served.url}/api/jobs?token={TOKEN}").status_code == 401
        page = browser.get(f"{served.url}/?token={TOKEN}")
        assert (page.url, page.status_code) == (f"{served.url}/", 200)
        assert "script-src 'self';" in page.headers["Content-Security-Policy"]
        cookie = page.history[0].headers["Set-Cookie"]
        assert "HttpOnly" in cookie
        assert "SameSite=strict" in cookie
        assert TOKEN not in cookie
        assert browser.get(f"{served.url}/api/jobs", headers={"Origin": served.url}).ok


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 421),
        ({"Host": "localhost.rebound.example:80"}, 421),
        ({"Host": "localhost:9"}, 200),
        ({"Host": "proxy.example:8443"}, 200),
        ({"Host": "[fd00::1]:8443"}, 200),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_foreign_names_and_origins_are_refused_even_with_the_token(served, headers, status):
    assert served.ask("GET", "/api/jobs", headers=headers).status_code == status


def test_a_wrong_job_is_told_every_mistake_with_its_line(served):
    text = '{"start_urls": "file:///a", // comment\n"max_pages": 0,\n"scoop": "any",\n}'
    answer = served.ask("POST", "/api/jobs", text.encode("utf-16"))
    assert answer.status_code == 422
    assert {each["key"]: each["line"] for each in answer.json()["mistakes"]} == {
        "start_urls": 1,
        "max_pages": 2,
        "scoop": 3,
    }
    assert served.ask("POST", "/api/validate", '{\n"a": tru}').json()["mistakes"][0]["line"] == 2


def test_a_body_is_never_the_path_of_a_job(served, tmp_path):
    (tmp_path / "job.json").write_text('{"start_urls": "http://a.example/"}')
    assert served.ask("POST", "/api/validate", str(tmp_path / "job.json")).status_code == 422


def test_bodies_past_their_limits_are_refused_as_they_stream(served, job):
    for path, size in (("/api/jobs", 1 << 20), (f"{job}/feed", 11_000)):
        connection = http.client.HTTPConnection("127.0.0.1", served.port, timeout=60)
        connection.request("POST", path, headers={"Authorization": f"Bearer {TOKEN}", "Transfer-Encoding": "chunked"})
        connection.send(b"%x\r\n%b\r\n" % (size + 1, b" " * (size + 1)))  # The body's end never comes.
        assert connection.getresponse().status == 413
        connection.close()
    assert list((served.root / "uploads").iterdir()) == []


def test_a_page_is_tried(served, pages):
    assert served.post("/api/try", pages.url(), url=pages.url("/1"))["records"][0]["title"] == "Page 1"
    assert served.ask("POST", "/api/try", pages.url(), url="file:///a").status_code == 403


@pytest.mark.parametrize("run", [1, "latest"])
def test_output_is_paged(served, job, pages, run):
    records = served.every(f"{job}/runs/{run}/records", limit=5)
    assert len({record["id"] for record in records}) == len(records) == 24
    assert served.every(f"{job}/runs/{run}/records", type="links", limit=5) == [r for r in records if "anchors" in r]
    [error] = served.every(f"{job}/runs/{run}/errors", limit=1)
    assert (error["url"], error["status"], error["via"]) == (pages.url("/lost"), 404, pages.url("/5"))


def test_runs_changes_and_why(served, job, pages):
    assert [run["changes"]["new"] for run in served.every(f"{job}/runs", limit=1)] == [0, 12]
    [change] = served.every(f"{job}/runs/2/changes", change="changed")
    assert "High tide" in change["diff"]
    assert served.every(f"{job}/runs/2/changes", change="new") == []
    assert served.get(f"{job}/why", url=pages.url("/lost"))["path"][-2] == pages.url("/5")
    assert served.ask("GET", f"{job}/runs/3/records").status_code == 404
    assert served.ask("GET", f"{job}/runs/2/records", after="x").status_code == 422


def test_the_pace_and_the_report(served, job):
    assert served.get(f"{job}/runs/1/pace")["points"]
    answer = served.ask("GET", f"{job}/runs/2/report")
    assert (answer.headers["Content-Type"], "High tide" in answer.text) == ("application/octet-stream", True)


def test_files_are_listed_and_served_inert(served, job):
    files = served.every(f"{job}/runs/1/files", limit=3)
    assert files == served.get(f"{job}/runs/1/files")["items"]
    assert {file["path"].partition("/")[0] for file in files} >= {"records.jsonl", "files", "warc"}
    for file in files:
        answer = served.ask("GET", f"{job}/runs/1/files/{file['path']}")
        assert len(answer.content) == file["size"]
        assert answer.headers["Content-Type"] == "application/octet-stream"
        assert answer.headers["Content-Disposition"].startswith("attachment")
        assert answer.headers["Content-Security-Policy"].startswith("sandbox")
    assert served.ask("GET", f"{job}/runs/1/files/records.jsonl", headers={"Range": "bytes=2-3"}).content == b"id"


@pytest.mark.parametrize(
    "path", ["..%2F..%2F..%2Fentry.json", "warc%2F..%2F..%2Fentry.json", "link", "ROOT", "%00", ""]
)
def test_a_download_cannot_leave_the_run(served, job, path):
    secrets, link = served.folder(job) / "entry.json", served.folder(job) / "crawl/runs/2/link"
    if not link.exists():
        link.symlink_to(secrets)
    assert served.ask("GET", f"{job}/runs/2/files/{path.replace('ROOT', str(secrets))}").status_code == 404


def test_secrets_are_used_and_kept_but_never_shown(served, job, pages):
    assert pages.requests()[0].headers["Authorization"]
    shown = [served.ask("GET", path).text for path in (job, "/api/jobs", "/job", "/metrics")]
    assert SECRET not in "".join([*shown, served.log.read_text()])
    holders = [path for path in served.root.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert {(path.resolve().name, path.stat().st_mode & 0o777) for path in holders} == {("entry.json", 0o600)}


def test_metrics_and_events(served, job):
    job_id = job.rpartition("/")[2]
    assert f'sponge_job_pages{{id="{job_id}",name="a${{1}}, b"}} 12\n' in served.ask("GET", "/metrics").text
    with requests.get(f"{served.url}{job}/events", auth=("", TOKEN), stream=True, timeout=60) as answer:
        lines = answer.iter_lines()
        assert next(lines) == b"event: status"
        assert json.loads(next(lines).removeprefix(b"data: ")) == served.get(job)


def test_steps_that_do_not_fit_the_state_are_conflicts(served, job):
    assert [served.ask("POST", f"{job}/{step}").status_code for step in ("pause", "resume", "stop")] == [409] * 3
    assert served.ask("POST", f"{job}/run", **{"continue": "true"}).status_code == 409


def test_a_fed_list_brings_no_file_seed_in(served, job, tmp_path):
    for line in (tmp_path.as_uri(), f"F+ {tmp_path.as_uri().upper()} L -"):
        answer = served.ask("POST", f"{job}/feed", gzip.compress(f"http://a.example/\n{line}\n".encode()), seeds="true")
        assert "Line 2 is refused" in answer.json()["detail"]


def test_a_file_seed_that_another_process_fed_is_not_read(served, site, project, tmp_path):
    (tmp_path / "private.txt").write_text("words")
    gate = threading.Event()
    pages = site({"/": lambda asked: gate.wait(120) and html()})
    job = served.submit(pages.url())
    wait_for(pages.requests, 120)
    project().sponge("feed", served.folder(job) / "crawl", "-", "--seeds", input=(tmp_path / "private.txt").as_uri())
    gate.set()
    served.wait(job)
    assert [record["url"] for record in served.every(f"{job}/runs/1/records")] == [pages.url()]
    assert "may not read" in served.every(f"{job}/runs/1/errors")[0]["detail"]


def test_the_queue_is_fed_listed_and_dropped_and_a_limit_is_continued(served, site, tmp_path):
    pages = site(pyramid(5) | {"*": html()})
    job = served.submit(pages.url(), max_pages=1, sitemaps=False, writers=["urls"], extractors=["page", "links"])
    assert served.wait(job)["status"]["outcome"] == "limit"
    assert sorted(item["url"] for item in served.every(f"{job}/queue", limit=3)) == [pages.url(f"/{n}") for n in "1234"]
    assert served.every(f"{job}/queue", host="other.example") == []
    assert len(served.every(f"{job}/queue", host=pages.url("/1"))) == 4
    assert served.every(f"{job}/queue", pattern="^(.*.*)*x$") == []  # Python's engine would never finish this.
    assert "look-around" in served.ask("GET", f"{job}/queue", pattern="(?=a)").json()["detail"]
    assert served.ask("DELETE", f"{job}/queue").status_code == 422
    assert served.call("DELETE", f"{job}/queue", pattern="/[123]$") == {"dropped": 3, "finished": True}
    served.post(f"{job}/run", **{"continue": "true"})
    assert served.wait(job)["status"]["run"] == 1
    assert pages.counts() == {"/": 1, "/4": 1}
    assert [record["type"] for record in served.every(f"{job}/runs/1/records", limit=1)] == ["page", "links"] * 2

    served.call("DELETE", job)
    assert served.ask("GET", job).status_code == 404
    wait_for(lambda: not served.folder(job).exists())


def test_data_sponge_s_routes(served, site):
    pages = site({"/": html(delay=60)})
    old = {"jobName": "Tide tables", "mode": "ONCE", "startUrls": [pages.url()], "includePatterns": [".*"], "guid": "x"}
    assert requests.get(f"{served.url}/job", timeout=60).headers["WWW-Authenticate"].startswith("Basic")
    posted = requests.post(f"{served.url}/job", json=old, auth=("anyone", TOKEN), timeout=60)
    guid = posted.text
    assert posted.status_code == 200
    assert served.get(f"/job/{guid}").items() >= (old | {"guid": guid, "maxThreads": 5}).items()
    wait_for(pages.requests, 120)
    assert served.call("DELETE", f"/job/{guid}") is True
    assert [each["guid"] for each in served.get("/job", status="ABORTED")] == [guid]
    assert served.ask("GET", "/job", status="NONSENSE").status_code == 422
    assert [served.ask(method, "/job/unknown").status_code for method in ("GET", "DELETE")] == [404, 404]
