import os
import random
import re
import unicodedata

import pytest

from spongescrapy.errors import WriterError
from spongescrapy.files import replacing
from spongescrapy.job.schema import Job
from spongescrapy.web.urls import normalize
from spongescrapy.writers.base import WriterContext
from spongescrapy.writers.bodies import BodyWriters
from spongescrapy.writers.files import path_for

SEGMENTS = [
    *("a", "A", "a.html", "A.html", "a.HTML", "a.", "a%20", "", "index.html", "index", "con", "nul.txt", "COM1.a.b"),
    *("..%2f..%2fx", "%2e%2e%5c", "a%00", "a:b", "%C3%A9", "e%CC%81", "v1.2", ".hidden", "-rf", "~", "*", "a|b"),
    *("x" * 99, "x" * 300, "x" * 301, "%E6%97%A5" * 200, "%ff"),
]


def writers(folder, **job):
    return BodyWriters(Job.model_validate(job), WriterContext(1, folder, folder, folder, "test"))


@pytest.mark.parametrize(
    ("url", "media_type", "pattern"),
    [
        ("https://site.test/docs/v1.2/guide.pdf", "application/pdf", r"site.test/docs/v1.2/guide.pdf"),
        ("http://site.test:8000/", "text/html", r"site.test\+8000/index~\w{13}.html"),
        ("http://site.test/Caf%C3%A9.PDF?x", "application/pdf", r"site.test/Café~\w{13}.pdf"),
        ("file:///home/a.txt", "text/plain", r"file\+\+/home/a.txt"),
    ],
)
def test_names_stay_readable(url, media_type, pattern):
    assert re.fullmatch(pattern, str(path_for(url, media_type)))


def test_no_two_urls_collide_and_none_leaves_the_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    chance, urls = random.Random(1), set()
    for _ in range(1500):
        origin = chance.choice(["http://a.test", "https://a.test", "http://a.test:81", "http://con", "http://[::1]"])
        path = "/".join(chance.choices(SEGMENTS, k=chance.choice([1, 1, 2, 2, 3, 40])))
        urls.add(normalize(f"{origin}/{path}{chance.choice(['', '', '/', '?', '?a=/../..'])}"))
    bodies = writers(tmp_path, writers=[{"type": "files"}], identity={"scheme": False})
    for url in urls:
        bodies.store(url, "text/html", url.encode())
    paths = list((tmp_path / "files").rglob("*"))
    assert {path.read_text() for path in paths if path.is_file()} == urls
    assert list(tmp_path.iterdir()) == [tmp_path / "files"]
    assert len({unicodedata.normalize("NFD", str(path)).casefold() for path in paths}) == len(paths)
    unsafe = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ]$|^[.-]|^(con|nul|com1)(\.|$)', re.IGNORECASE)
    assert [path.name for path in paths if unsafe.search(path.name)] == []
    assert max(len(bytes(path.relative_to(tmp_path))) for path in paths) < 1000


def test_storing_again_replaces(tmp_path):
    bodies = writers(tmp_path, writers=[{"type": "files", "path": "saved"}])
    for body in (b"the first", b"second"):
        bodies.store("http://a.test/a.txt", "text/plain", body)
    assert [path.read_bytes() for path in (tmp_path / "saved/a.test").iterdir()] == [b"second"]
    assert bodies
    assert not writers(tmp_path)


def test_a_fault_names_the_file(tmp_path):
    bodies = writers(tmp_path, writers=[{"type": "files"}])
    (tmp_path / "files/a.test").touch()
    with pytest.raises(WriterError, match=r"files writer cannot write .*a\.txt"):
        bodies.store("http://a.test/a.txt", "text/plain", b"")


def test_a_body_and_its_names_are_on_the_disk_when_it_is_stored(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    writers(tmp_path, writers=["files"]).store("http://a.test/docs/a.txt", "text/plain", b"text")
    assert set(synced) == {path.stat().st_ino for path in (tmp_path, *tmp_path.rglob("*"))}


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs Linux")
def test_a_file_has_no_name_until_it_is_whole(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    with replacing(tmp_path / "a") as file:
        file.write(b"text")
        assert list(tmp_path.iterdir()) == []
    assert (tmp_path / "a").read_bytes() == b"text"


def test_the_draft_of_a_killed_worker_is_removed_and_that_of_a_live_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("spongescrapy.files._UNNAMED", 0)
    (folder := tmp_path / "files/a.test").mkdir(parents=True)
    for name in (f".{'0' * 32}.part", "mine.part"):
        (folder / name).touch()
    with replacing(folder / "live.txt"):
        writers(tmp_path, writers=["files"]).store("http://a.test/a.txt", "text/plain", b"")
    assert sorted(path.name for path in folder.iterdir()) == ["a.txt", "live.txt", "mine.part"]
