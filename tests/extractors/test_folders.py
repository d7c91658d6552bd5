import asyncio
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from scrapy import Request

from spongescrapy.handlers.file import FileDownloadHandler
from spongescrapy.job.loading import build_job
from spongescrapy.web.exchange import TOO_LARGE, FetchError
from spongescrapy.web.scope import Scope
from spongescrapy.web.urls import normalize


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "my files"
    (root / "sub").mkdir(parents=True)
    (root / "sub" / "é #1?.txt").write_text("abc")
    (root / "README").write_text("words")
    (root / os.fsdecode(b"\xff\n%41\\")).write_text("")
    (tmp_path / "outside.txt").write_text("private")
    for name, target in {"loop": root, "self": "self", "twin": "README", "out": tmp_path, "dead": "none"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    return root


def server(seed, *, in_job=True, **keys):
    job = build_job({"start_urls": [seed], **keys}, source="job", folder=Path(), environment={})
    spider = SimpleNamespace(job=job if in_job else job.model_copy(update={"start_urls": []}), covers=Scope(job).covers)
    handler = FileDownloadHandler(SimpleNamespace(spider=spider))

    def get(url, headers=None, wanted=True):
        meta = {"verbatim_url": True, "http": job.http, "wants_body": lambda status, content_type: wanted}
        return asyncio.run(handler.download_request(Request(normalize(url), headers=headers, meta=meta)))

    return get


@pytest.mark.parametrize("ending", ["", "/"])
def test_listings_reach_each_file_once(root, ending):
    get, waiting, files = server(root.as_uri() + ending), [root.as_uri() + ending], {}
    while waiting:
        response = get(waiting.pop())
        assert response.status == 200
        if response.headers["Content-Type"] == b"inode/directory":
            waiting += response.body.decode().splitlines()
        else:
            files[response.url.removeprefix(root.as_uri())] = response.body
    assert files == {"/README": b"words", "/%FF%0A%2541%5C": b"", "/sub/%C3%A9%20%231%3F.txt": b"abc"}


@pytest.mark.parametrize("in_job", [True, False])
@pytest.mark.parametrize(
    ("path", "status", "location"),
    [
        ("twin", 301, "README"),
        ("loop/loop/README", 301, "README"),
        ("README?x=1", 301, "README"),
        ("sub", 301, "sub/"),
        ("sub//", 301, "sub/"),
        ("out/outside.txt", 403, None),
        ("sub%2F..%2F..%2Foutside.txt", 403, None),
        ("pipe", 403, None),
        ("self", 404, None),
        ("dead", 404, None),
        ("README/x", 404, None),
        ("a%00", 404, None),
    ],
)
def test_other_ways_in(root, in_job, path, status, location):
    base = root.as_uri() + "/"
    response = server(base, in_job=in_job)(base + path)
    assert (response.status, response.body) == (status, b"")
    assert response.headers.get("Location") == (location and (base + location).encode())


def test_a_seed_may_be_a_link_or_a_file(root):
    assert server((root / "out").as_uri())((root / "out" / "outside.txt").as_uri()).body == b"private"
    assert server((root / "twin").as_uri())((root / "twin").as_uri()).body == b"words"


def test_an_unreadable_file(root, monkeypatch):
    get, real_open = server(root.as_uri()), os.open

    def refusing(path, *args, **keywords):
        if os.fsdecode(path).endswith("README"):
            raise PermissionError(13, "Permission denied")  # File modes do not stop root, who may run the tests.
        return real_open(path, *args, **keywords)

    monkeypatch.setattr(os, "open", refusing)
    assert get((root / "README").as_uri()).status == 403


def test_validators(root):
    get, file = server(root.as_uri()), root / "README"
    first = get(file.as_uri()).headers
    known = {"If-None-Match": first["ETag"], "If-Modified-Since": first["Last-Modified"]}
    assert first["Content-Type"] == b"text/plain"
    assert get(file.as_uri(), known).status == 304
    assert get(file.as_uri(), {"If-Modified-Since": first["Last-Modified"]}).status == 304
    file.write_text("more words")
    assert get(file.as_uri(), known).body == b"more words"


def test_a_huge_file_is_refused_skipped_or_listed_but_never_read(root, reader):
    file = root / "disk.img"
    with open(file, "wb") as sparse:
        sparse.truncate(2**36)
    os.utime(file, (0, 86_400))
    with pytest.raises(FetchError, match=TOO_LARGE):
        server(root.as_uri())(file.as_uri())
    assert server(root.as_uri())(file.as_uri(), wanted=False).meta["exchange"].body_skipped
    response = server(root.as_uri(), extractors=[{"type": "directory"}])(file.as_uri())
    headers = {name.lower(): value for name, value in response.headers.to_unicode_dict().items()}
    inventory = reader({"type": "directory"})
    assert inventory.fields(response.body, url=file.as_uri(), headers=headers) == [
        {"path": str(file), "size": 2**36, "modified": "1970-01-02T00:00:00Z"}
    ]
    assert inventory.fields("<p>A web page") == []


def test_a_folder_is_crawled_and_crawled_again(root, project):
    (root / "index.html").write_text("<a href=twin></a><a href='loop/README?x'></a><a href=out/outside.txt></a>")
    crawl = project(start_urls=[root.as_uri()], extractors=[{"type": "directory"}, {"type": "text"}])

    def changes(run):
        crawl.crawl()
        return sorted((each["path"].removeprefix(f"{root}/"), each["change"]) for each in crawl.records(run, "file"))

    names = ["README", "\\xff\n%41\\", "index.html", "sub/é #1?.txt"]
    assert changes(1) == [(name, "new") for name in names]
    os.utime(root / "README", (0, 0))
    (root / names[3]).unlink()
    assert changes(2) == [("README", "changed"), (names[1], "unchanged"), ("index.html", "unchanged")]
    assert [record["url"] for record in crawl.records(2, "gone")] == [(root / names[3]).as_uri()]
