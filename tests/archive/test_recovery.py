import contextlib
import itertools
import os
import shutil
import signal
import sys

import pytest

from spongescrapy.archive import files
from spongescrapy.archive.recorder import FetchedExchange, recover
from spongescrapy.errors import WriterError
from spongescrapy.frontier.model import Batch
from tests.archive.support import ORIGIN, Archive, exchange, read_records


def urls(folder):
    return sorted(record.url.removeprefix(ORIGIN) for record in read_records(folder, "response", "revisit"))


def crawl(path):
    """Resumes, and commits two pages at a time. Each pair shares a payload, and some commits fill a file."""
    archive = Archive(path)
    recorder = archive.recorder(max_size=2500)
    for number in range(len(archive.frontier.notes("done")) // 2, 3):
        paths = [f"/{number}a", f"/{number}b"]
        _, notes = recorder.record([FetchedExchange(exchange(path, b"%d" % (number % 2)), None) for path in paths])
        archive.frontier.commit(None, Batch(notes=notes | {"done": dict.fromkeys(paths, True)}))
        recorder.committed()
    recorder.close()
    archive.frontier.close()


def was_killed(path, step):
    """Crawls in a child that gets SIGKILL just before that line, of those it runs in the code that handles files."""
    steps = itertools.count()

    def trace(frame, event, _):
        if frame.f_code.co_filename != files.__file__:
            return None
        if event == "line" and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    if (child := os.fork()) == 0:
        code = 1
        with contextlib.suppress(BaseException):
            sys.settrace(trace)
            crawl(path)
            code = 0
        os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def assert_resumes_whole(path, sponge):
    sealed = {file: file.read_bytes() for file in (path / "warc").glob("*.warc.gz")}
    crawl(path)
    assert urls(path / "warc") == ["/0a", "/0b", "/1a", "/1b", "/2a", "/2b"]
    assert {file.suffix for file in (path / "warc").iterdir()} == {".gz", ".cdxj"}
    assert {file: file.read_bytes() for file in sealed} == sealed
    sponge("verify", path)


def test_a_kill_at_any_line_of_writing_or_sealing_loses_and_repeats_nothing(tmp_path, sponge):
    step = 0
    while was_killed(tmp_path / str(step), step):
        assert_resumes_whole(tmp_path / str(step), sponge)
        step += 1
    assert step > 50


def test_a_kill_at_any_line_of_recovery_loses_and_repeats_nothing(tmp_path, sponge):
    archive = Archive(tmp_path / "start")
    recorder = archive.recorder()
    archive.commit(recorder, exchange("/0a", b"0"), exchange("/0b", b"0"))
    archive.frontier.commit(None, Batch(notes={"done": {"/0a": True, "/0b": True}}))
    recorder.record([FetchedExchange(exchange("/1a", b"1"), None)])
    recorder.close()
    archive.frontier.close()
    for step in itertools.count():
        path = shutil.copytree(archive.path, tmp_path / str(step))
        assert was_killed(path, step)
        recovered = any((path / "warc").glob("*.warc.gz"))
        assert_resumes_whole(path, sponge)
        if recovered:
            break
    assert step > 20


@pytest.fixture
def torn(archive):
    """An open file with one committed page, one that is not, and half of a third."""
    recorder = archive.recorder(worker="w-1")
    archive.commit(recorder, exchange("/kept", b"kept"))
    recorder.record(
        [
            FetchedExchange(exchange("/whole", b"whole"), None),
            FetchedExchange(exchange("/torn", os.urandom(4000)), None),
        ]
    )
    recorder.close()
    [path] = archive.folder.iterdir()
    os.truncate(path, path.stat().st_size - 2000)
    return path


def test_only_the_named_worker_is_recovered(archive, torn):
    recover(archive.folder, archive.frontier, "1")
    assert torn.exists()
    recover(archive.folder, archive.frontier, "w-1")
    assert urls(archive.folder) == ["/kept"]


def test_a_payload_that_was_never_committed_is_no_revisit_target(archive, torn, sponge):
    [stored] = archive.run(exchange("/copy", b"whole"), worker="w-1")
    assert stored.annotation is None
    sponge("verify", archive.path)


def test_a_file_of_a_lost_store_keeps_its_whole_records(archives, archive, torn, sponge, caplog):
    recover(archive.folder, archives("fresh").frontier)
    assert urls(archive.folder) == ["/kept", "/whole"]
    assert "knows nothing" in caplog.text
    sponge("verify", archive.path)


def test_a_file_that_lost_committed_bytes_is_sealed_whole_with_a_warning(archive, sponge, caplog):
    recorder = archive.recorder()
    archive.commit(recorder, exchange("/a", b"a"), exchange("/b", os.urandom(4000)))
    recorder.record([FetchedExchange(exchange("/c", b"c"), None)])
    recorder.close()
    os.truncate(next(archive.folder.iterdir()), 3000)
    recover(archive.folder, archive.frontier)
    assert urls(archive.folder) == ["/a"]
    assert "has lost its last" in caplog.text
    sponge("verify", archive.path)


@pytest.mark.parametrize("max_size", [1000, 1_000_000])
def test_a_power_cut_right_after_a_commit_costs_no_record_of_it(archive, sponge, monkeypatch, caplog, max_size):
    sizes, names = {}, set()

    def sync(descriptor):
        state = os.fstat(descriptor)
        sizes[state.st_ino] = state.st_size
        if state.st_ino == archive.folder.stat().st_ino:
            names.update(archive.folder.iterdir())

    recorder = archive.recorder(max_size=max_size)
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", sync)
        archive.commit(recorder, exchange("/a", b"a"))
        _, notes = recorder.record([FetchedExchange(exchange(path, path.encode()), None) for path in ("/b", "/c")])
        archive.frontier.commit(None, Batch(notes=notes))
        recorder.close()
    for path in list(archive.folder.iterdir()):
        os.truncate(path, sizes.get(path.stat().st_ino, 0))
        if path not in names:
            path.unlink()
    archive.run(exchange("/copy", b"/c"))
    assert urls(archive.folder) == ["/a", "/b", "/c", "/copy"]
    assert caplog.messages == []
    sponge("verify", archive.path)


def test_the_file_of_a_live_worker_is_left_alone(archive):
    recorder = archive.recorder()
    archive.commit(recorder, exchange("/a", b"a"))
    recover(archive.folder, archive.frontier)
    assert archive.files() == []
    archive.commit(recorder, exchange("/b", b"b"))
    recorder.close()
    assert urls(archive.folder) == ["/a", "/b"]


@pytest.mark.parametrize("took_effect", [True, False])
def test_after_a_commit_in_doubt_the_store_decides(archive, took_effect):
    recorder = archive.recorder()
    _, notes = recorder.record([FetchedExchange(exchange("/doubt", b"a"), None)])
    if took_effect:
        archive.frontier.commit(None, Batch(notes=notes))
    archive.commit(recorder, exchange("/next", b"b"))
    recorder.close()
    assert urls(archive.folder) == ["/doubt"] * took_effect + ["/next"]


def store(archive, recorder, path):
    _, notes = recorder.record([FetchedExchange(exchange(path, path.encode()), None)])
    archive.frontier.commit(None, Batch(notes=notes))
    recorder.committed()


@pytest.mark.parametrize("later", [[], ["/b"]])
@pytest.mark.parametrize(
    "damage", [lambda path: shutil.rmtree(path.parent), lambda path: path.unlink() or path.write_bytes(b"other")]
)
def test_an_open_file_that_is_deleted_or_replaced_is_put_back(archive, tmp_path, damage, later):
    recorder = archive.recorder()
    store(archive, recorder, "/a")
    damage(*(tmp_path / "crawl/warc").glob("*.open"))
    for path in later:
        store(archive, recorder, path)
    recorder.close()
    assert urls(tmp_path / "crawl/warc") == ["/a", *later]


@pytest.mark.parametrize("at_the_end", [False, True])
def test_an_open_file_that_is_cut_stops_the_run(archive, tmp_path, at_the_end):
    recorder = archive.recorder()
    store(archive, recorder, "/a")
    os.truncate(*(tmp_path / "crawl/warc").glob("*.open"), 0)
    with pytest.raises(WriterError, match="has cut or changed"):
        recorder.close() if at_the_end else store(archive, recorder, "/b")
    recorder.close()
    assert list((tmp_path / "crawl/warc").glob("*.warc.gz")) == []
