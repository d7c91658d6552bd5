import gzip
import random
import zipfile

import pytest

from spongescrapy.archive.files import index_path
from spongescrapy.formats.cdxj import IndexParser
from spongescrapy.formats.warc_reading import Damage, read_warc
from tests.archive.support import exchange


@pytest.fixture
def sealed(archive):
    archive.run(*(exchange(f"/{n}", b"body of %d" % n) for n in range(4)))
    return archive.files()[0]


def entries(sealed):
    return list(map(IndexParser().parse, index_path(sealed).read_text().splitlines()))


def test_a_sound_archive_passes_as_a_directory_or_as_a_folder(archive, sealed, sponge):
    assert "Files: 1. Records: 9." in sponge("verify", archive.path, archive.folder)


def test_a_cut_at_any_place_is_found(archive, sealed, sponge):
    whole, last = sealed.read_bytes(), entries(sealed)[-1]
    for size in [0, 1, last.offset, len(whole) - 1, *random.Random(3).sample(range(last.offset + last.length), 25)]:
        sealed.write_bytes(whole[:size])
        assert f"{sealed.name}, offset " in sponge("verify", archive.path, code=1)


def test_a_flipped_bit_costs_one_record_and_names_its_offset(archive, sealed, sponge):
    whole, chance = sealed.read_bytes(), random.Random(4)
    for entry in entries(sealed) * 8:
        spoiled = bytearray(whole)
        spoiled[entry.offset + chance.randrange(12, entry.length - 10)] ^= 1 << chance.randrange(8)
        sealed.write_bytes(spoiled)
        damage = [record.offset for record in read_warc(sealed) if isinstance(record, Damage)]
        if damage:  # A few bits of a Huffman table may be unused.
            assert damage == [entry.offset]
            said = sponge("verify", archive.path, code=1)
            assert f"offset {entry.offset}: " in said
            assert "Records: 8." in said
        else:
            assert gzip.decompress(spoiled) == gzip.decompress(whole)


def test_an_edited_body_fails_its_digest(archive, sealed, sponge):
    whole, last = sealed.read_bytes(), entries(sealed)[-1]
    edited = gzip.decompress(whole[last.offset : last.offset + last.length]).replace(b"body of", b"body in")
    sealed.write_bytes(whole[: last.offset] + gzip.compress(edited))
    assert f"offset {last.offset}: block digest failed" in sponge("verify", archive.path, code=1)


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda lines: lines[1:], "is not in"),
        (lambda lines: lines[::-1], "not sorted"),
        (lambda lines: [*lines[:3], lines[3][:60]], "line 4: its JSON"),
        (lambda lines: [lines[0].replace('"length":"', '"length":"1'), *lines[1:]], "line 1: it does not fit"),
        (lambda lines: ["a" + lines[0], *lines[1:]], "line 1: it does not fit"),
        (lambda lines: [lines[0].replace('"offset":"', '"offset":"1'), *lines[1:]], "should start here"),
    ],
)
def test_a_wrong_index_is_found(archive, sealed, sponge, edit, complaint):
    index_path(sealed).write_text("\n".join(edit(index_path(sealed).read_text().splitlines())))
    assert complaint in sponge("verify", archive.path, code=1)


@pytest.mark.parametrize("lost", [index_path, lambda sealed: sealed], ids=["index", "warc"])
def test_a_missing_half_of_a_pair_is_found(archive, sealed, sponge, lost):
    lost(sealed).unlink()
    assert "missing" in sponge("verify", archive.path, code=1)


def test_a_target_on_another_host_needs_that_directory(archive, sealed, sponge, tmp_path):
    archive.run(exchange("/copy", b"body of 1"), folder=tmp_path / "other" / "warc")
    assert "/copy refers to the capture of http://port.example/1" in sponge("verify", tmp_path / "other", code=1)
    sponge("verify", tmp_path / "other", archive.path)


def test_an_open_file_is_not_judged_but_holds_targets(archive, sponge):
    slow = archive.recorder("slow")
    archive.commit(slow, exchange("/a", b"same"))
    archive.run(exchange("/b", b"same"))
    assert "still open" in sponge("verify", archive.path)
    slow.close()


def test_a_directory_with_no_archive_is_a_usage_error(archive, sponge):
    assert "no archive" in sponge("verify", archive.path, code=2)
    assert "not a folder" in sponge("verify", archive.path / "typo", code=2)


def test_one_warc_file_needs_no_index_and_may_be_plain(sealed, sponge, tmp_path):
    alone = tmp_path / "alone.warc"
    alone.write_bytes(plain := gzip.decompress(sealed.read_bytes()))
    assert "Files: 2. Records: 18." in sponge("verify", sealed, alone)
    for spoiled in (plain.replace(b"body of 2", b"body of 9"), plain[:-30], b"", b"some text"):
        alone.write_bytes(spoiled)
        assert "alone.warc, offset " in sponge("verify", alone, code=1)
    assert "There is no file" in sponge("verify", tmp_path / "absent.wacz", code=2)


def test_one_warc_file_may_refer_to_others(archive, sealed, sponge):
    archive.run(exchange("/0", b"body of 0"))
    (later,) = set(archive.files()) - {sealed}
    assert "in other files: 1." in sponge("verify", later)
    assert "other files" not in sponge("verify", later, sealed)


@pytest.mark.parametrize(
    ("member", "spoil", "words"),
    [
        ("archive/", lambda data: data[:-20], "the file ends inside this record"),
        ("archive/", lambda data: None, "the file is missing"),
        (
            "indexes/",
            lambda data: data.replace(b'"offset":"', b'"offset":"1').replace(b't": "', b't": "1'),
            "should start",
        ),
        ("pages/", lambda data: data + b"\n", "does not have the hash"),
        ("datapackage.json", lambda data: data + b"\n", "does not have the hash"),
        ("datapackage.json", lambda data: b"[]", "gives no paths"),
    ],
)
def test_damage_in_a_wacz_is_found(archive, sealed, sponge, tmp_path, member, spoil, words):
    sound, spoiled = tmp_path / "sound.wacz", tmp_path / "spoiled.wacz"
    sponge("wacz", archive.path, sound)
    assert "Files: 1. Records: 9. Revisits: 0. No damage found." in sponge("verify", sound)
    with zipfile.ZipFile(sound) as old, zipfile.ZipFile(spoiled, "w") as new:
        for name in old.namelist():
            if (data := spoil(old.read(name)) if name.startswith(member) else old.read(name)) is not None:
                new.writestr(name, data)
    assert words in sponge("verify", spoiled, code=1)
    spoiled.write_bytes(sound.read_bytes()[:-40])
    assert "cannot be read as a ZIP file" in sponge("verify", spoiled, code=1)
