import gzip
import hashlib
import json
import zipfile

from tests.archive.support import ORIGIN, exchange


def test_a_package_has_its_files_a_merged_index_and_titled_pages(archive, sponge, tmp_path):
    packed = gzip.compress("<title>Mar\xe9e &amp; vent</title>".encode("latin-1"))
    headers = {"Content-Type": "text/html; charset=iso-8859-1", "Content-Encoding": "gzip"}
    archive.run(
        exchange("/z", packed, headers=headers),
        exchange("/untitled", b"<p>"),
        exchange("/logo", b"png", headers={"Content-Type": "image/png"}),
        exchange("/missing", b"<title>No</title>", 404),
    )
    other = tmp_path / "other" / "warc"
    archive.run(exchange("/z", packed, headers=headers), exchange("/copy", packed, headers=headers), folder=other)
    sponge("wacz", archive.path, other.parent, tmp_path / "out.wacz", "--title", "Tides")
    with zipfile.ZipFile(tmp_path / "out.wacz") as wacz:
        package = json.loads(wacz.read("datapackage.json"))
        assert (package["title"], package["mainPageUrl"], len(package["resources"])) == ("Tides", f"{ORIGIN}/z", 5)
        for resource in package["resources"]:
            data = wacz.read(resource["path"])
            assert (resource["bytes"], resource["hash"]) == (len(data), f"sha256:{hashlib.sha256(data).hexdigest()}")
        assert wacz.getinfo(f"archive/{archive.files()[0].name}").compress_type == zipfile.ZIP_STORED
        own_lines = [line for index in tmp_path.glob("*/warc/*.cdxj") for line in index.read_bytes().splitlines()]
        assert wacz.read("indexes/index.cdxj").splitlines() == sorted(own_lines)
        assert gzip.decompress(wacz.read("indexes/pywb.cdx.gz")) == wacz.read("indexes/index.cdxj")
        _, *pages = map(json.loads, wacz.read("pages/pages.jsonl").splitlines())
    titles = [(page["url"].removeprefix(ORIGIN), page.get("title")) for page in pages]
    assert titles == [("/z", "Mar\xe9e & vent"), ("/untitled", None), ("/copy", "Mar\xe9e & vent")]


def test_a_package_that_would_not_replay_is_not_written(archive, sponge, tmp_path):
    out = tmp_path / "out" / "site.wacz"
    archive.run(exchange("/a", b"same"), folder=tmp_path / "other")
    archive.run(exchange("/b", b"same"))
    assert "directories of all hosts" in sponge("wacz", archive.path, out, code=1)
    [path] = archive.files()
    path.write_bytes(path.read_bytes()[:-5])
    assert f"{path.name}, offset" in sponge("wacz", archive.path, tmp_path / "other", out, code=1)
    assert list(out.parent.iterdir()) == []


def test_a_forgotten_last_argument_overwrites_nothing(archive, sponge):
    archive.run(exchange("/a", b"a"))
    assert "last argument" in sponge("wacz", archive.path, archive.path, code=2)
    assert "last argument" in sponge("wacz", archive.path, archive.files()[0], code=2)
    sponge("verify", archive.path)
