"""Real crawls, judged by the tools that archivists use."""

import gzip
import http.client
import shutil
import subprocess
import time
from contextlib import closing
from datetime import datetime
from email.utils import parsedate_to_datetime

import pytest

from spongescrapy.formats.cdxj import index_time
from tests.archive.support import read_records
from tests.support.programs import Server, need, unused_port
from tests.support.project import BIN, ROOT, Project, clean_environment
from tests.support.site import Answer, Site, document, html, moved

REPLAY_BIN = ROOT / ".venv-replay/bin"
STYLE, LOGO = b"p { background: url(/copy.png) }", b"\x89PNG\r\n\x1a\n logo"
ZIPPED = b"<title>Zipped</title>"


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """Two runs. Gives the project, the site, and the second run's record for each path."""
    links = ["/plain", "/zipped", "/edited", "/old", "/missing", "/empty", "/Odd%20Name/?b=2&a=1"]
    pages = {
        "/": html(
            *links, head="<link rel=stylesheet href=/s.css>", text="<img src=/logo.png>", headers={"ETag": '"1"'}
        ),
        "/s.css": document(STYLE, "text/css"),
        "/logo.png": Answer(LOGO, headers={"Content-Type": "image/png", "ETag": '"2"'}),
        "/copy.png": Answer(LOGO, headers={"Content-Type": "image/png", "ETag": '"3"'}),
        "/plain": html(title="Plain"),
        "/zipped": Answer(gzip.compress(ZIPPED), headers={"Content-Type": "text/html", "Content-Encoding": "gzip"}),
        "/edited": html(title="One"),
        "/old": moved("/plain", 301),
        "/empty": Answer(headers={"Content-Type": "text/plain", "ETag": '"4"'}),
        "/Odd%20Name/?b=2&a=1": html(title="Odd", headers={"ETag": '"5"'}),
    }
    with closing(Site(pages)) as site:
        project = Project(tmp_path_factory.mktemp("replay"), start_urls=[site.url()], writers=[{"type": "warc"}])
        project.crawl()
        time.sleep(1 - time.time() % 1)  # A replay tells captures apart by the second.
        pages["/edited"] = html(title="Two")
        project.crawl()
    records = read_records(project.dir / "warc", "response", "revisit")
    return project, site, {record.url.removeprefix(site.origin): record for record in records}


def test_warcio_and_verify_accept_the_archive(crawled):
    project, _, _ = crawled
    files = list(project.dir.glob("warc/*.warc.gz"))
    assert len(files) == 2
    subprocess.run([BIN / "warcio", "check", *files], check=True)
    assert "No damage found" in project.sponge("verify", project.dir).stdout


def test_pywb_replays_the_second_run(crawled, tmp_path):
    project, site, latest = crawled
    profiles = {path: (record.warc["WARC-Profile"] or "").rpartition("/")[2] for path, record in latest.items()}
    assert {profiles[path] for path in ("/", "/logo.png", "/copy.png")} == {"server-not-modified"}
    assert {profiles[path] for path in ("/s.css", "/plain", "/zipped", "/missing")} == {"identical-payload-digest"}
    assert (
        latest["/copy.png"].warc["WARC-Refers-To-Target-URI"] == latest["/logo.png"].warc["WARC-Refers-To-Target-URI"]
    )
    for folder, other_kind in (("archive", "*.cdxj"), ("indexes", "*.gz")):
        collection = tmp_path / "collections" / "site"
        shutil.copytree(project.dir / "warc", collection / folder, ignore=shutil.ignore_patterns(other_kind))
    port = unused_port()
    command = [need("wayback", REPLAY_BIN), "--bind", "127.0.0.1", "--port", port, "--directory", tmp_path]
    with Server(command, port, env=clean_environment()):
        for path, served in (site.pages | {"/missing": Answer("Nothing here", 404)}).items():
            date = latest[path].warc["WARC-Date"]
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
                connection.request(
                    "GET", f"/site/{index_time(date)}id_/{site.url(path)}", headers={"Accept-Encoding": "gzip"}
                )
                replayed = connection.getresponse()
                body = served.body if isinstance(served.body, bytes) else served.body.encode()
                assert (path, replayed.status, replayed.read()) == (path, served.status, body)
            for name in {"Content-Type", "Content-Encoding"} & served.headers.keys():
                assert replayed.headers[name] == served.headers[name]
            shown = parsedate_to_datetime(replayed.headers["Memento-Datetime"])
            assert (path, shown) == (path, datetime.fromisoformat(date).replace(microsecond=0))


def test_py_wacz_validates_the_package(crawled, tmp_path):
    project, _, _ = crawled
    project.sponge("wacz", project.dir, tmp_path / "site.wacz")
    command = [need("wacz", REPLAY_BIN), "validate", "--file", tmp_path / "site.wacz"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=clean_environment())
    assert "Validation succeeded" in done.stdout
