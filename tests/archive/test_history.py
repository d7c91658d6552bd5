import gzip
import json
import random
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from spongescrapy.archive.recorder import FetchedExchange
from spongescrapy.cli.main import main
from spongescrapy.formats.warc import EMPTY_DIGEST, digest_of
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.history import Capture, PageHistory, Version
from spongescrapy.frontier.model import Batch, Run
from tests.archive.support import ORIGIN, exchange
from tests.support.programs import need
from tests.support.project import BIN, clean_environment
from tests.support.site import Answer, html

ONE, TWO = digest_of(b"one"), digest_of(b"two")
URL = f"{ORIGIN}/a"


def read_page(path="/a", **version):
    version = {"fetched_at": "2026-03-02T08:00:00Z", "digest": ONE, "fingerprint": "f", "etag": '"1"'} | version
    records = [{"id": "r", "type": "page", "url": ORIGIN + path, "title": "Mar\xe9e\u2028"}]
    return PageHistory(
        f"port.example{path}", ORIGIN + path, 3, True, version=Version(records=records, **version), ids=["r"]
    )


def remember(archive, *pages, identity=None):
    notes = {} if identity is None else {"job": {"job": {"identity": identity}}}
    archive.frontier.commit(None, Batch(history=[page.to_row() for page in pages], notes=notes))


def cdx(day, digest, url=URL, media_type="text/html", status=200):
    return f"example,port)/a 202603{day:02}080000 {url} {media_type} {status} {digest[5:]} - - 500 0 a.warc.gz\n"


def heritrix_record(kind, url, day, block, **fields):
    fields = {"Type": kind, "Target-URI": url, "Date": f"2026-03-{day:02}T08:00:00Z"} | fields
    head = "".join(f"WARC-{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"WARC/1.0\r\n{head}Content-Length: {len(block)}\r\n\r\n{block}\r\n\r\n".encode()


@pytest.fixture
def take(archive, sponge, tmp_path):
    """Imports files with this content, under names that tell nothing."""

    def run(*contents, code=0):
        paths = [tmp_path / f"input{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sponge("history", "import", archive.path, *paths, code=code)

    return run


@pytest.fixture
def exported(archives, sponge):
    old = archives("old")
    remember(old, read_page("/a"), read_page("/b"), identity={})
    return sponge("history", "export", old.path, "-").removesuffix("URLs exported: 2.\n")


@pytest.mark.parametrize("way", ["history.jsonl", "history.jsonl.gz", "old"])
def test_history_moves_whole_to_a_directory_that_does_not_exist_yet(archives, sponge, tmp_path, way):
    page = replace(read_page(), capture=Capture(URL, "2026-03-02T08:00:00Z", ONE))
    remember(archives("old"), replace(page, held=Version(), held_in=3))
    if way != "old":
        sponge("history", "export", tmp_path / "old", tmp_path / way)
    sponge("history", "import", tmp_path / "new", tmp_path / way)
    assert archives("new").history() == {URL: replace(page, run=0)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_an_export_reads_as_editors_save_it(archive, take, exported, encoding):
    take(("\n" + exported + "\n" + exported).replace("\n", "\r\n").encode(encoding))
    assert archive.history() == {ORIGIN + path: replace(read_page(path), run=0) for path in ("/a", "/b")}


def test_a_newer_export_or_an_unknown_file_is_refused_before_anything_is_imported(archive, take, exported):
    assert "Upgrade" in take(exported, exported.replace('"version":1', '"version":2'), code=2)
    assert "input1 is not a history export" in take(exported, "http://port.example/\n", code=2)
    assert archive.history() == {}


def test_a_damaged_export_names_the_line_and_keeps_the_rest(archive, take, exported):
    assert "input0, line 2: version.links" in take(exported.replace('"links":[]', '"links":7', 1), code=1)
    assert list(archive.history()) == [f"{ORIGIN}/b"]
    assert "input0, line 3: it is no whole JSON" in take(exported[:-20], code=1)
    assert len(archive.history()) == 2


def test_keys_follow_the_stored_job_or_else_stay_as_exported(archives, sponge):
    old, fresh, used = map(archives, ("old", "fresh", "used"))
    page = replace(read_page(), key="www.port.example/a", url="http://www.port.example/a")
    remember(old, page, identity={"www": False})
    remember(used, identity={})
    for each in (fresh, used):
        sponge("history", "import", each.path, old.path)
    assert fresh.history()[page.url] == replace(page, run=0)
    assert (used.history()[page.url].key, used.history()[page.url].version.fingerprint) == ("port.example/a", "")


def test_an_imported_warc_gives_validators_and_targets_that_verify_only_mentions(archives, archive, sponge):
    old, packed = archives("old"), gzip.compress(b"one")
    headers = {"Content-Encoding": "gzip", "ETag": 'W/"1"', "Last-Modified": "yesterday"}
    first, *_ = old.run(*(exchange(path, packed, headers=headers) for path in ("/a", "/b")), exchange("/c", b"", 404))
    sponge("history", "import", archive.path, *old.files())
    history = archive.history()
    assert {url: page.capture for url, page in history.items()} == {URL: first.capture, f"{ORIGIN}/b": first.capture}
    page, version = history[URL], history[URL].version
    assert (page.live, page.run, version.fingerprint) == (False, 0, "")
    assert (version.digest, version.etag, version.last_modified) == (ONE, 'W/"1"', "yesterday")
    [stored] = archive.run(FetchedExchange(exchange("/a", packed, headers=headers), page.capture))
    assert stored == (first.capture, "duplicate:digest")
    assert "in another archive: 1." in sponge("verify", archive.path)
    assert "another archive" not in sponge("verify", archive.path, old.path)


@pytest.mark.parametrize(
    "pack", [b"".join, lambda parts: b"".join(map(gzip.compress, parts)), lambda parts: gzip.compress(b"".join(parts))]
)
def test_a_heritrix_warc(archive, take, pack):
    ok = "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n"
    records = [
        heritrix_record("response", "dns:port.example", 1, "20260301080000\nport.example. 60 IN A 192.0.2.1"),
        heritrix_record("revisit", URL, 2, ok, Payload_Digest=ONE),
        heritrix_record("response", URL, 1, ok + "one", Payload_Digest=ONE),
        heritrix_record("metadata", URL, 1, "via: -"),
        heritrix_record("revisit", URL, 3, "", Payload_Digest=EMPTY_DIGEST),
        heritrix_record("response", f"{ORIGIN}/cut", 1, ok + "two", Payload_Digest=TWO, Truncated="length"),
    ]
    take(pack(records))
    assert {url: page.capture for url, page in archive.history().items()} == {
        URL: Capture(URL, "2026-03-01T08:00:00Z", ONE)
    }


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_damaged_warc_names_the_offset_and_keeps_what_lies_on_both_sides(archive, take, pack):
    a, b, c = (pack(heritrix_record("response", f"{ORIGIN}/{n}", 1, "HTTP/1.0 200 OK\r\n\r\none")) for n in "abc")
    said = take(a + b[:-30] + bytes(50) + c + c[:-10], code=1)
    assert f"input0, offset {len(a)}: " in said
    assert f"input0, offset {len(a + b + c) + 20}: " in said
    assert sorted(archive.history()) == [URL, f"{ORIGIN}/c"]


@pytest.mark.parametrize(
    "text",
    [
        " CDX N b a m s k r M S V g\n" + cdx(1, ONE) + cdx(2, TWO, status=404),
        cdx(1, ONE) + cdx(2, EMPTY_DIGEST, media_type="warc/revisit", status="-"),
        cdx(1, ONE).replace(" - - 500", " -"),
        "!meta 0 {}\nx 20260301080000123 " + json.dumps({"url": URL, "status": 200, "digest": ONE, "offset": 5}),
        f"2026-03-01T08:00:01.250Z 200 3 {URL} L {ORIGIN}/ text/html #001 20260301080000100+142 {ONE} - -\n"
        f"2026-03-02T08:00:01.250Z 200 3 {URL} L - text/html #001 20260302080000100+9 {ONE} - duplicate:digest\n"
        f"2026-03-03T08:00:01.250Z 304 0 {URL} L - no-type #001 20260303080000100+9 {EMPTY_DIGEST} - -\n"
        f"2026-03-03T08:00:01.300Z -9998 - {ORIGIN}/staff L - no-type #001 - - - -\n",
    ],
    ids=["cdx", "no header", "nine columns", "cdxj", "crawl.log"],
)
def test_indexes_and_logs_give_captures(archive, take, text):
    take(text)
    [page] = archive.history().values()
    assert (page.key, page.version.digest) == ("port.example/a", ONE)
    assert page.capture == Capture(URL, "2026-03-01T08:00:00Z", ONE)


def test_a_cut_gzip_index_keeps_its_first_lines(archive, take):
    packed = gzip.compress("".join(cdx(1, digest_of(b"%d" % n), f"{ORIGIN}/{n}") for n in range(2000)).encode())
    said = take(packed[: len(packed) // 2], code=1)
    assert 900 < len(archive.history()) < 1100
    assert f"line {len(archive.history()) + 1}: the gzip data is cut short" in said


@pytest.mark.parametrize("seed", range(3))
def test_the_newest_capture_wins_in_any_order(archive, take, seed):
    lines = [cdx(day, digest_of(b"%d" % day)) for day in range(1, 9)]
    random.Random(seed).shuffle(lines)
    take("".join(lines[:4]), *lines[4:])
    assert archive.history()[URL].capture == Capture(URL, "2026-03-08T08:00:00Z", digest_of(b"8"))


def test_an_import_never_costs_a_live_page_its_records(archive, take):
    page = read_page()
    remember(archive, page)
    take(cdx(1, TWO))
    assert archive.history()[URL] == page
    take(cdx(3, ONE))
    assert archive.history()[URL] == replace(page, capture=Capture(URL, "2026-03-03T08:00:00Z", ONE))
    take(cdx(4, TWO))
    now = archive.history()[URL]
    assert (now.live, now.ids, now.version.records) == (True, page.ids, page.version.records)
    assert (now.version.fingerprint, now.version.etag, now.capture.digest) == ("", None, TWO)


def test_spoiled_files_never_end_in_a_traceback(archives, archive, exported, tmp_path):
    old, chance = archives("old"), random.Random(5)
    old.run(exchange("/a", b"one"), exchange("/b", b"one"))
    warc = old.files()[0].read_bytes()
    log = f"2026-03-01T08:00:01.250Z 200 3 {URL} L - text/html #001 20260301080000100+142 {ONE} - -\n"
    texts = [exported, cdx(1, ONE) * 2, log * 2, next(old.folder.glob("*.cdxj")).read_text()]
    for sample in [warc, gzip.decompress(warc), *map(str.encode, texts)] * 25:
        spoiled = bytearray(sample)
        for _ in range(3):
            at = chance.randrange(len(spoiled))
            spoiled[at : at + chance.choice([0, 1, 20])] = chance.choice([b"", b"\n", b"\xff", b" ", b"9", b"\r\n\r\n"])
        (tmp_path / "spoiled").write_bytes(spoiled)
        assert main(["history", "import", str(archive.path), str(tmp_path / "spoiled")]) in (0, 1, 2)


@pytest.mark.parametrize(("flags", "name"), [([], "w.warc.gz"), (["--no-warc-compression"], "w.warc"), ([], "w.cdx")])
def test_what_wget_wrote(archive, site, sponge, tmp_path, flags, name):
    chunked = b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n3\r\ntwo\r\n0\r\n\r\n"
    served = site({"/": html("/a", "/chunked", "/missing"), "/a": Answer("one"), "/chunked": Answer(wire=[chunked])})
    command = [need("wget"), "--no-config", "-qr", "--warc-file=w", "--warc-cdx", *flags, served.url()]
    subprocess.run(command, cwd=tmp_path, env=clean_environment(), timeout=60, check=False)
    sponge("history", "import", archive.path, tmp_path / name)
    history = archive.history()
    assert sorted(history) == sorted(map(served.url, served.pages))
    assert history[served.url("/a")].capture.digest == ONE
    assert history[served.url("/a")].capture.record_id.startswith("<urn:uuid:")
    if name != "w.cdx":
        assert (history[served.url("/chunked")].version.digest, history[served.url("/chunked")].capture) == (TWO, None)


def test_a_directory_that_a_crawl_holds_is_refused(archive, tmp_path):
    (tmp_path / "index").write_text(cdx(1, ONE))
    with archive.directory.lock():
        done = subprocess.run([BIN / "sponge", "history", "import", archive.path, tmp_path / "index"], check=False)
    assert done.returncode == 4


def test_history_goes_into_redis_and_comes_out(redis_server, sponge, exported, tmp_path):
    (tmp_path / "export").write_text(exported)
    command, there = ["history", "import", tmp_path / "new", tmp_path / "export"], ["--redis", redis_server.url]
    assert "needs --name" in sponge(*command, *there, code=2)
    sponge(*command, *there, "--name", "tides")
    assert "URLs exported: 2." in sponge("history", "export", tmp_path / "new", "-", *there, "--name", "tides")
    backend = {"type": "redis", "name": "tides", "options": {"url": redis_server.url}}
    with closing(open_backend(backend, tmp_path)) as frontier:
        assert frontier.recall(["port.example/a"])["port.example/a"].live
        frontier.open_run(Run(1, False, {}), keep_queue=False)
        frontier.join("elsewhere")
        assert "Workers are crawling" in sponge(*command, *there, "--name", "tides", code=4)
