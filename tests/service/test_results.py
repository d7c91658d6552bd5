"""A run's result as one file, the search among its records, and why for an earlier run."""

import csv
import io
import json
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest
import requests

from spongescrapy.queries import paging
from spongescrapy.queries.record_search import RecordQuery
from spongescrapy.queries.runs import parse_record
from tests.archive.test_replay import REPLAY_BIN
from tests.service.serving import Served
from tests.stored.test_stored import HERE as STORED
from tests.stored.test_stored import unpack
from tests.support.programs import Server, need, unused_port, wait_for
from tests.support.project import clean_environment
from tests.support.site import Answer, Site, html, moved

FIELDS = {"type": "fields", "each": "li", "fields": {"name": "b", "price": "i"}}


def shop(*items, **options):
    return html(text="".join(f"<li><b>{name}</b><i>{price}</i></li>" for name, price in items), **options)


def table(answer):
    assert answer.ok, answer.text
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))


def prices(answer):
    return {row["name"]: row["price"] for row in table(answer)}


def files_in(answer):
    assert answer.ok, answer.text
    with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("results") / "root", "--allow-private", "--allow-code") as served:
        yield served


def run_again(service, job):
    service.post(f"{job}/run")
    assert service.wait(job)["state"] == "finished"


@pytest.fixture(scope="module")
def rerun(service):
    """Three runs that emit only changes. Before the second, a price changes, an item goes, and a page goes."""
    pages = {
        "/": html("/same", "/edited", "/gone", "/old", "/dead", "/private", head="<link rel=stylesheet href=/s.css>"),
        "/same": shop(("=Stool", "5"), title="Café “Zoë”", headers={"ETag": '"1"'}),
        "/edited": shop(("Chair", "10"), ("Lamp", "7")),
        "/gone": shop(("Sofa", "90")),
        "/old": moved("/same", 301),
    }
    with closing(Site(pages)) as web:
        job = service.submit(
            web.url(),
            name="shop",
            exclude=["private"],
            recrawl={"emit": "changes"},
            extractors=[FIELDS, {"type": "text", "format": "markdown", "main": False}],
            writers=["jsonl", "warc", "mirror"],
        )
        service.wait(job)
        time.sleep(1 - time.time() % 1)  # A replay tells captures apart by the second.
        pages["/edited"] = shop(("Chair", "12"))
        del pages["/gone"]
        run_again(service, job)
        pages["/edited"] = shop(("Chair", "14"))
        run_again(service, job)

    def result(run, kind):
        return service.ask("GET", f"{job}/runs/{run}/result", kind=kind)

    return SimpleNamespace(job=job, web=web, result=result)


def test_the_table_is_the_whole_site_as_of_each_run(rerun):
    assert prices(rerun.result(1, "table")) == {"'=Stool": "5", "Chair": "10", "Lamp": "7", "Sofa": "90"}
    assert prices(rerun.result(2, "table")) == {"'=Stool": "5", "Chair": "12"}
    latest = rerun.result("latest", "table")
    assert prices(latest) == {"'=Stool": "5", "Chair": "14"}
    assert list(table(latest)[0]) == ["name", "price", "url"]
    assert (latest.headers["Sponge-Count"], latest.headers["Sponge-Partial"]) == ("2", "[]")
    assert latest.headers["Content-Disposition"] == 'attachment; filename="shop-run-3.csv"'


def test_the_zips_have_the_unchanged_pages_and_not_those_that_are_gone(service, rerun):
    texts = b"".join(files_in(rerun.result(3, "markdown")).values()).decode()
    assert 'title: "Café “Zoë”"' in texts
    assert [word in texts for word in ("Stool", "14", "Sofa", "Lamp")] == [True, True, False, False]
    copy = b"".join(files_in(rerun.result(3, "mirror")).values())
    assert (b"Stool" in copy, b"Sofa" in copy) == (True, False)
    assert "only as the latest run" in rerun.result(2, "mirror").json()["detail"]
    assert "results are: archive, mirror, table, markdown" in rerun.result(3, "links").json()["detail"]
    assert not list((service.root / "uploads").iterdir())


def test_the_wacz_of_a_rerun_replays_its_revisits(rerun, tmp_path):
    answer = rerun.result(2, None)
    assert sum(name.endswith(".warc.gz") for name in files_in(answer)) == 2
    (tmp_path / "shop.wacz").write_bytes(answer.content)
    manager, port = need("wb-manager", REPLAY_BIN), unused_port()
    for arguments in (["init", "shop"], ["add", "--unpack-wacz", "shop", "shop.wacz"]):
        subprocess.run([manager, *arguments], cwd=tmp_path, check=True, env=clean_environment(), capture_output=True)
    command = [need("wayback", REPLAY_BIN), "--bind", "127.0.0.1", "--port", port, "--directory", tmp_path]
    with Server(command, port, env=clean_environment()):
        for path, wanted in (("/same", "Stool"), ("/edited", "<i>12</i>")):
            replayed = requests.get(f"http://127.0.0.1:{port}/shop/2999id_/{rerun.web.url(path)}", timeout=60)
            assert wanted in replayed.text


def test_why_answers_for_an_earlier_run_from_what_it_kept(service, rerun):
    def why(path, run):
        return service.get(f"{rerun.job}/why", url=rerun.web.url(path), run=run)

    first = why("/gone", 1)
    assert (first["verdict"], first["path"]) == ("fetched", [rerun.web.url(), rerun.web.url("/gone")])
    assert why("/gone", 2)["detail"] == why("/gone", 3)["detail"] == "the server answered 404 (Not Found)"
    assert why("/old", 1)["verdict"] == "redirected"
    assert why("/same?utm_source=x", 1)["record_url"] == rerun.web.url("/same")
    assert [why("/private", run)["verdict"] for run in (1, 3)] == ["not_fetched", "excluded"]
    assert "kept only for the latest run" in why("/private", 1)["detail"]
    assert "no run 4" in service.ask("GET", f"{rerun.job}/why", url=rerun.web.url(), run=4).text
    command = ["why", service.folder(rerun.job) / "crawl", rerun.web.url("/gone"), "--run", "1", "--json"]
    assert json.loads(subprocess.check_output([sys.executable, "-m", "spongescrapy", *command])) == first


def test_a_result_that_lacks_an_earlier_runs_files_says_so(service, rerun):
    crawl = service.folder(rerun.job) / "crawl"
    paths = [crawl / "runs/1/records.jsonl", min(crawl.glob("warc/*.warc.gz"))]
    aside = [path.rename(path.with_name("aside")) for path in paths]
    try:
        assert "run 1 are not kept" in rerun.result(1, "table").json()["detail"]
        second = rerun.result(2, "table")
        assert "last read in run 1" in second.headers["Sponge-Partial"]
        assert "-partial.csv" in second.headers["Content-Disposition"]
        assert prices(rerun.result(3, "table")) == {"'=Stool": "5", "Chair": "14"}
        assert "lacks 1 WARC file" in service.get(f"{rerun.job}/runs/3/results")["items"][0]["partial"][0]
        assert "which is missing" in rerun.result(3, "archive").json()["detail"]
    finally:
        for path, moved_to in zip(paths, aside, strict=True):
            moved_to.rename(path)


def test_a_service_without_the_files_gives_the_table_and_says_what_it_lacks(site, redis_server, tmp_path):
    web, flags = site({"/": html("/a"), "/a": shop(("Chair", "10"))}), ("--redis", redis_server.url)
    writers = ["jsonl", "warc", "mirror"]
    with Served(tmp_path / "a", *flags, "--allow-private") as first, Served(tmp_path / "b", *flags) as other:
        job = first.submit(web.url(), extractors=[FIELDS], writers=writers, recrawl={"revisit": "adaptive"})
        first.wait(job)
        run_again(first, job)
        assert first.get(job)["status"]["not_due"]
        assert prices(other.ask("GET", f"{job}/runs/2/result", kind="table")) == {"Chair": "10"}
        (other.folder(job) / "crawl/mirror").mkdir(parents=True)  # As if it had ended an earlier run.
        assert "on the host that ended it" in other.ask("GET", f"{job}/runs/2/result", kind="mirror").json()["detail"]
        archive, _, earlier = other.every(f"{job}/runs/1/results")
        assert archive["partial"] == ["It lacks 1 WARC file, on another host or moved away."]
        assert "not kept here" in earlier["unavailable"]
        assert other.ask("GET", f"{job}/why", url=web.url(), run=1).status_code == 404


def test_a_job_of_the_first_release_gives_its_results(tmp_path):
    unpack(STORED / "format-1/service.tar.xz", tmp_path)
    with Served(tmp_path / "root") as served:  # Its flags let it fetch nothing.
        job = next(f"/api/jobs/{each['id']}" for each in served.every("/api/jobs") if each["name"] == "finished")
        assert len(table(served.ask("GET", f"{job}/runs/1/result", kind="table"))) == 3
        assert served.ask("GET", f"{job}/runs/1/result").headers["Sponge-Count"] == "3"
        assert served.every(f"{job}/runs")[0]["started_at"]


def edit_and_run(service, job, **keys):
    service.call("PUT", job, service.get(f"{job}/source")["job"] | keys)
    run_again(service, job)


def test_each_run_of_an_edited_job_has_its_own_results(service, site):
    pages = {"/": shop(("Chair", "10"), ("Lamp", "7"), head="<a href=/dead></a>")}
    options = {"extractors": [FIELDS | {"key": "name"}], "recrawl": {"emit": "changed_records"}, "check_links": True}
    job = service.submit(site(pages).url(), writers=[{"type": "jsonl", "path": "all.jsonl"}, "warc"], **options)
    service.wait(job)
    pages["/"] = shop(("Chair", "12"), ("Lamp", "7"), head="<a href=/dead></a>")
    edit_and_run(service, job, writers=["jsonl"])
    edit_and_run(service, job, writers=["csv"], extractors=["page"], check_links=False)
    kinds = [[each["kind"] for each in service.every(f"{job}/runs/{run}/results")] for run in (1, 2, 3)]
    assert kinds == [["archive", "table", "links"], ["table", "links"], ["table"]]
    # Its one page changed, and its only `unchanged` record is the broken link's.
    assert prices(service.ask("GET", f"{job}/runs/2/result")) == {"Chair": "12", "Lamp": "7"}
    assert len(service.every(f"{job}/runs/1/records", q="lamp")) == 1


def test_the_markdown_has_chunks_where_a_page_has_no_text_and_says_what_is_old(service, site):
    pages = {"/": html("/b?id=wiki:bees", text="Front"), "/b?id=wiki:bees": html(text="Bees make honey")}
    extractors = [{"type": "text", "urls": ["/$"], "main": False}, "chunks"]
    job = service.submit(site(pages).url(), extractors=extractors, writers=["jsonl", "warc"])
    service.wait(job)
    pages["/b?id=wiki:bees"] = html(title="")
    run_again(service, job)
    (said_of_archive,) = service.every(f"{job}/runs/2/results")[0]["partial"]
    assert "For 1 unknown page, a replay may show this run's error" in said_of_archive
    answer = service.ask("GET", f"{job}/runs/2/result?kind=markdown")
    assert sorted((b"Front" in text, b"honey" in text) for text in files_in(answer).values()) == [(0, 1), (1, 0)]
    assert sorted(name.split("/")[1].split("~")[0] for name in files_in(answer)) == ["b-id_wiki_bees", "index"]
    assert json.loads(answer.headers["Sponge-Partial"]) == ["What it has of 1 unknown page is from an earlier run."]


def test_a_rerun_keeps_what_an_enhancer_made_of_an_unchanged_page(service, site, tmp_path):
    script = tmp_path / "enhance.py"
    script.write_text("def enhance(item):\n    return item | {'price': 'hidden'} if item['name'] == 'Chair' else None")
    web = site({"/": shop(("Chair", "10"), ("Lamp", "7"))})
    enhancers = [{"type": "script", "path": str(script)}]
    job = service.submit(web.url(), extractors=[FIELDS], enhancers=enhancers, recrawl={"emit": "changes"})
    service.wait(job)
    run_again(service, job)
    assert prices(service.ask("GET", f"{job}/runs/2/result")) == {"Chair": "hidden"}
    edit_and_run(service, job, enhancers=[])
    assert prices(service.ask("GET", f"{job}/runs/3/result")) == {"Chair": "10", "Lamp": "7"}
    edit_and_run(service, job, enhancers=enhancers)
    assert "lacks 1 record" in service.ask("GET", f"{job}/runs/4/result").json()["detail"]
    assert "had other enhancers" in service.ask("GET", f"{job}/runs/3/result").json()["detail"]


def test_a_run_under_way_with_no_file_of_records_is_searched_and_downloaded_as_partial(service, site):
    gate = threading.Event()
    refusal = Answer(status=403)
    web = site({"/": html("/slow", title="Front"), "/slow": lambda asked: gate.wait(200) and refusal})
    job = service.submit(web.url(), writers=["warc"], http={"timeout": 200})
    try:
        wait_for(lambda: (service.get(job)["status"] or {}).get("records"), 120)
        archive = service.ask("GET", f"{job}/runs/1/result")
        assert b"Front" in files_in(archive)["pages/pages.jsonl"]
        assert json.loads(archive.headers["Sponge-Partial"]) == ["The run is still under way."]
        assert [row["title"] for row in table(service.ask("GET", f"{job}/runs/1/result", kind="table"))] == ["Front"]
        assert [len(service.every(f"{job}/runs/1/records", q=q)) for q in ("FRONT", "slow")] == [1, 0]
    finally:
        gate.set()
    assert service.wait(job)["state"] == "finished"
    assert service.every(f"{job}/runs/1/results")[0]["partial"] == ["1 URL could not be fetched or read."]


RECORDS = [
    {"type": "page", "url": "http://a.test/caf%C3%89/", "title": "Straße", "links": ["http://a.test/linked"]},
    {"type": "text", "url": "http://a.test/1", "text": 'She said "hi\\there"\nand left.\u2028Ζωή'},
    {"type": "item", "url": "http://a.test/2", "id": "cafe", "sizes": [{"width": 120.5}], "name": "Cafe\u0301"},
    {"type": "text", "url": "http://b.test/a%2Fb", "text": "A **bold**, [wide](http://b.test/) x\\[0\\] 很**重要**的"},
]


@pytest.mark.parametrize("escapes", [False, True])
@pytest.mark.parametrize(
    ("phrase", "found"),
    [
        ("STRASSE", [0]),
        ("café", [0, 2]),
        ('"HI\\there"  and', [1]),
        ("left. ΖΩΉ", [1]),
        ("120.5", [2]),
        *((as_read, [3]) for as_read in ("bold, wide x[0]", "**bold**", "很重要的", "a/b")),
        ("A.TEST/", [0, 1, 2]),
        *((absent, []) for absent in ("title", "width", "linked", "item", "nand", "said left", ".*")),
    ],
)
def test_a_search_finds_values_and_goes_on_where_its_time_ran_out(phrase, found, escapes, tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(paging, "SECONDS", -1)
    path, query = tmp_path / "records.jsonl", RecordQuery(phrase)
    path.write_bytes("".join(f"{json.dumps(each, ensure_ascii=escapes)}\n" for each in RECORDS).encode())

    def read(line):
        return record if query.fits(record := parse_record(line)) else None

    def page(after, limit):
        return paging.page_of_chosen_lines(path, query.candidates, read, after, limit)

    assert page(None, 10).next is not None
    assert list(paging.every_item(page)) == [RECORDS[index] for index in found]
